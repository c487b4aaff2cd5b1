#include "fleet/dial.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/files.h"

#define EXPIRY SIGRTMIN
#define NEVER_MS (3600 * 1000)

struct attempt {
    timer_t timer;
    struct itimerspec allowed;
    int socket; // A copy, so that its number cannot become another's.
    volatile sig_atomic_t has_expired;
};

static _Thread_local struct attempt *current;

// The end of its socket is the one thing that libnats stops for.
static void on_expiry(int signal)
{
    static const char last_words[] = "picket-fleet: libnats is stuck in a handshake with the server\n";
    int error = errno;
    if (!current)
        return;
    // Not even that, once TLS has failed. On a host, the daemon starts this program again.
    if (current->has_expired)
        _exit(write(STDERR_FILENO, last_words, sizeof last_words - 1) < 0 ? 2 : 1);
    current->has_expired = true;
    shutdown(current->socket, SHUT_RDWR);
    timer_settime(current->timer, 0, &current->allowed, NULL);
    errno = error;
}

// libnats does not tell which socket it uses, so this stands in for the C library's function.
int socket(int domain, int type, int protocol)
{
    int made = (int)syscall(SYS_socket, domain, type, protocol);
    if (current && made >= 0) {
        timer_settime(current->timer, 0, &current->allowed, NULL);
        current->has_expired = false;
        close_descriptor(&current->socket);
        current->socket = fcntl(made, F_DUPFD_CLOEXEC, 0);
    }
    return made;
}

natsStatus dial(natsConnection **nats, natsOptions *options, int seconds)
{
    struct attempt attempt = {.allowed.it_value.tv_sec = seconds, .socket = -1};
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = EXPIRY};
    event._sigev_un._tid = gettid();
    if (sigaction(EXPIRY, &(struct sigaction){.sa_handler = on_expiry, .sa_flags = SA_RESTART}, NULL) < 0 ||
        timer_create(CLOCK_MONOTONIC, &event, &attempt.timer) < 0)
        return NATS_SYS_ERROR;
    current = &attempt;
    natsStatus status = natsOptions_SetTimeout(options, NEVER_MS) ?: natsConnection_Connect(nats, options);
    current = NULL;
    timer_delete(attempt.timer);
    close_descriptor(&attempt.socket);
    return attempt.has_expired ? NATS_TIMEOUT : status;
}

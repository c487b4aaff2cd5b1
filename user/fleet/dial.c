// natsConnection_Connect with a deadline that holds. In libnats 3.4 the TLS handshake has none, and the wait
// for the server's answer after it turns into an endless loop when its own runs out.
// The end of its socket is the one thing that libnats stops for, and it does not tell which socket it uses.
// So attempts take turns, and a watchdog shuts down the TCP socket that has been opened since one began.
#include <netinet/in.h>
#include <pthread.h>
#include <semaphore.h>

#include "base/error.h"
#include "base/files.h"
#include "fleet/connection.h"

#define NEVER_MS (3600 * 1000)

struct attempt {
    int seconds;
    sem_t is_over;
    VECTOR(ino_t) earlier; // The TCP sockets that were open before it.
    ino_t expired;         // The last socket that ran out of time, or 0.
};

static void note_as_earlier(struct attempt *attempt, int socket, ino_t inode)
{
    vector_push(&attempt->earlier, inode);
}

static void expire_if_new(struct attempt *attempt, int socket, ino_t inode)
{
    vector_each(earlier, &attempt->earlier)
        if (*earlier == inode)
            return;
    // Once TLS has failed, libnats ignores even a shutdown. On a host, the daemon starts this program again.
    if (attempt->expired == inode) {
        say("libnats is stuck in a handshake with the server");
        _exit(1);
    }
    attempt->expired = inode;
    shutdown(socket, SHUT_RDWR);
}

static void visit_tcp_sockets(struct attempt *attempt, void (*visit)(struct attempt *, int, ino_t))
{
    AUTO_STRINGS strings numbers = {0};
    directory_list(AT_FDCWD, "/proc/self/fd", &numbers);
    vector_each(number, &numbers) {
        int descriptor = (int)strtol(*number, NULL, 10), protocol = 0;
        struct stat status;
        getsockopt(descriptor, SOL_SOCKET, SO_PROTOCOL, &protocol, &(socklen_t){sizeof protocol});
        if (protocol == IPPROTO_TCP && fstat(descriptor, &status) == 0)
            visit(attempt, descriptor, status.st_ino);
    }
}

static bool ends_in_time(struct attempt *attempt)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += attempt->seconds;
    return TEMP_FAILURE_RETRY(sem_clockwait(&attempt->is_over, CLOCK_MONOTONIC, &deadline)) == 0;
}

static void *watch(void *attempt)
{
    while (!ends_in_time(attempt))
        visit_tcp_sockets(attempt, expire_if_new);
    return NULL;
}

natsStatus dial(natsConnection **nats, natsOptions *options, int seconds)
{
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&turn);
    struct attempt attempt = {.seconds = seconds};
    visit_tcp_sockets(&attempt, note_as_earlier);
    sem_init(&attempt.is_over, 0, 0);
    natsStatus status = NATS_SYS_ERROR;
    pthread_t watchdog;
    if (pthread_create(&watchdog, NULL, watch, &attempt) == 0) {
        status = natsOptions_SetTimeout(options, NEVER_MS) ?: natsConnection_Connect(nats, options);
        sem_post(&attempt.is_over);
        pthread_join(watchdog, NULL);
    }
    pthread_mutex_unlock(&turn);
    free(attempt.earlier.items);
    return status && attempt.expired ? NATS_TIMEOUT : status;
}

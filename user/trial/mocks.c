#include "trial/mocks.h"

#include <netinet/in.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "host/listeners.h"
#include "trial/subprocess.h"

#define START_SECONDS 60
#define GRACE_NS (2 * NS_PER_SECOND)
#define POLL_MS 20

// All are held until the last is chosen, so that they differ.
static int choose_ports(unsigned *ports, size_t count)
{
    int held[MAX_MOCKS], result = 0;
    for (size_t index = 0; index < count; index++) {
        struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
        socklen_t length = sizeof address;
        held[index] = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (held[index] < 0 || bind(held[index], (struct sockaddr *)&address, length) < 0 ||
            getsockname(held[index], (struct sockaddr *)&address, &length) < 0)
            result = fail_errno("cannot find a free port on 127.0.0.1");
        ports[index] = ntohs(address.sin_port);
    }
    for (size_t index = 0; index < count; index++)
        close_descriptor(&held[index]);
    return result;
}

// Read from the kernel's tables, because a mock would count a connection that only tested it.
static bool is_listening(unsigned port)
{
    struct pk_endpoint wanted = {.port = port};
    pk_set_ipv4(&wanted, htonl(INADDR_LOOPBACK));
    AUTO_VECTOR endpoints listeners = listeners_list();
    bool is_found = false;
    vector_each(listener, &listeners)
        is_found |=
            pk_same_endpoint(listener, &wanted) || (listener->port == port && pk_is_wildcard(listener));
    return is_found;
}

static _Noreturn void become_mock(const struct trial *trial, char **argv, uint32_t seed, unsigned port,
                                  const char *state)
{
    setenv(SEED_VARIABLE, format_string("%u", seed), true);
    setenv("PICKET_PORT", format_string("%u", port), true);
    setenv(STATE_VARIABLE, state, true);
    setenv("PWD", trial->scenario.directory, true);
    subprocess_exec(&trial->identity, trial->scenario.directory, argv);
    say("%s", error_message());
    _exit(127);
}

// Does not reap it, so that its process group's id cannot be reused before the group is killed.
static bool has_ended(pid_t pid, siginfo_t *end)
{
    *end = (siginfo_t){0};
    return waitid(P_PID, (id_t)pid, end, WEXITED | WNOHANG | WNOWAIT) < 0 || end->si_pid;
}

int mocks_check(struct mocks *mocks)
{
    for (size_t index = 0; index < mocks->count; index++) {
        siginfo_t end;
        if (!has_ended(mocks->pids[index], &end))
            continue;
        mocks->broken_log = mocks->logs[index];
        return fail(ECHILD, "the mock for %s ended with %s %d",
                    mocks->scenario->mocks.items[index].destination,
                    end.si_code == CLD_EXITED ? "status" : "signal", end.si_status);
    }
    return 0;
}

static int await_listeners(struct mocks *mocks)
{
    uint64_t deadline = clock_since_boot() + START_SECONDS * NS_PER_SECOND;
    for (size_t index = 0; index < mocks->count; index++) {
        while (!is_listening(mocks->ports[index])) {
            TRY(mocks_check(mocks));
            if (subprocess_interruption())
                return fail(EINTR, "interrupted");
            if (clock_since_boot() > deadline) {
                mocks->broken_log = mocks->logs[index];
                return fail(ETIMEDOUT, "the mock for %s did not listen on 127.0.0.1:$PICKET_PORT within %d s",
                            mocks->scenario->mocks.items[index].destination, START_SECONDS);
            }
            subprocess_wait(POLL_MS);
        }
    }
    return mocks_check(mocks);
}

int mocks_start(struct mocks *mocks, const struct trial *trial, uint32_t seed, const char *directory,
                const char *state)
{
    mocks->scenario = &trial->scenario;
    TRY(choose_ports(mocks->ports, trial->scenario.mocks.count));
    vector_each(server, &trial->scenario.mocks) {
        size_t index = mocks->count;
        AUTO_FREE char *path = format_string("%s/mock-%zu.log", directory, index + 1);
        AUTO_CLOSE int log = subprocess_open_log(path);
        TRY(log);
        TRY(mocks->pids[index] = subprocess_fork(-1, log, log));
        if (mocks->pids[index] == 0)
            become_mock(trial, server->argv.items, seed, mocks->ports[index], state);
        mocks->logs[mocks->count++] = TAKE(path);
    }
    return await_listeners(mocks);
}

void mocks_stop(struct mocks *mocks)
{
    for (size_t index = 0; index < mocks->count; index++)
        subprocess_signal_group(mocks->pids[index], SIGTERM);
    uint64_t deadline = clock_since_boot() + GRACE_NS;
    for (size_t index = 0; index < mocks->count; index++) {
        siginfo_t end;
        while (!has_ended(mocks->pids[index], &end) && clock_since_boot() < deadline)
            subprocess_wait(POLL_MS);
        subprocess_end(mocks->pids[index]);
        free(mocks->logs[index]);
    }
    *mocks = (struct mocks){0};
}

// Stands in for the user's shell: it owns the terminal, and runs the launcher as a job in the foreground.
#include <pty.h>
#include <signal.h>
#include <sodium.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <time.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "control/client.h"
#include "vm/inside/inside.h"
#include "vm/sockets.h"

#define EVENTS_DESCRIPTOR 3

struct agent {
    struct mux mux;
    cJSON *job;
    listeners watched; // The services, and last the signals.
    uint32_t next_stream;
    int terminal;                      // Its master, or -1.
    int ends[STREAM_FIRST_CONNECTION]; // The launcher's end of each stream.
    pid_t launcher;                    // 0 when there is none.
    struct report *report;
};

static void resize(const struct agent *agent, const cJSON *message)
{
    ioctl(agent->terminal, TIOCSWINSZ,
          &(struct winsize){(unsigned short)json_count(message, "rows", 0),
                            (unsigned short)json_count(message, "columns", 0)});
}

// The launcher forwards signals from processes but not from the terminal, so those are raised on the
// terminal.
static void pass_signal(const struct agent *agent, const cJSON *message)
{
    int number = (int)json_count(message, "number", 0);
    bool is_from_terminal = json_is_true(message, "fromTerminal");
    if (agent->launcher && !(is_from_terminal && ioctl(agent->terminal, TIOCSIG, number) == 0))
        kill(number == SIGCONT ? -agent->launcher : agent->launcher, number);
}

static int on_message(const cJSON *message, void *context)
{
    struct agent *agent = context;
    const char *op = json_string(message, "op", "");
    if (text_equal(op, "job"))
        agent->job = json_copy(message);
    if (text_equal(op, "resize"))
        resize(agent, message);
    if (text_equal(op, "signal"))
        pass_signal(agent, message);
    return 0;
}

// The user owns each end, or /dev/stdout could not be opened.
static int keep_end(struct agent *agent, enum vm_stream stream, int ours, int theirs)
{
    agent->ends[stream] = theirs;
    return fcntl(ours, F_SETFL, O_NONBLOCK) < 0 ||
                   fchown(theirs, (uid_t)json_count(agent->job, "uid", 0), (gid_t)-1) < 0
               ? fail_errno("cannot set a stream up")
               : 0;
}

static int open_terminal(struct agent *agent, const char *hex)
{
    struct termios settings;
    int slave;
    if (sodium_hex2bin((void *)&settings, sizeof settings, hex, strlen(hex), NULL, NULL, NULL) < 0 ||
        openpty(&agent->terminal, &slave, NULL, &settings, NULL) < 0 || ioctl(slave, TIOCSCTTY, 0) < 0)
        return fail_errno("cannot make a terminal");
    resize(agent, agent->job);
    mux_add(&agent->mux, (struct stream){STREAM_TERMINAL, dup(agent->terminal), dup(agent->terminal)});
    return keep_end(agent, STREAM_TERMINAL, agent->terminal, slave);
}

static int open_pipe(struct agent *agent, uint32_t stream)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno("cannot make a pipe");
    bool is_input = stream == STDIN_FILENO;
    mux_add(&agent->mux, (struct stream){stream, is_input ? -1 : ends[0], is_input ? ends[1] : -1});
    return keep_end(agent, stream, ends[is_input], ends[!is_input]);
}

static int carrier_of(const struct agent *agent, int stream)
{
    return cJSON_GetArrayItem(json_member(agent->job, "streams"), stream)->valueint;
}

static int open_streams(struct agent *agent)
{
    const char *terminal = json_string(agent->job, "terminal", NULL);
    if (setsid() < 0)
        return fail_errno("cannot start a session");
    TRY(terminal ? open_terminal(agent, terminal) : 0);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (carrier_of(agent, stream) == stream)
            TRY(open_pipe(agent, (uint32_t)stream));
    return open_pipe(agent, STREAM_RECORDS);
}

static _Noreturn void become_launcher(const struct agent *agent)
{
    setpgid(0, 0);
    tcsetpgrp(agent->ends[STREAM_TERMINAL], getpid());
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        dup2(agent->ends[carrier_of(agent, stream)], stream);
    dup3(agent->ends[STREAM_RECORDS], EVENTS_DESCRIPTOR, O_CLOEXEC);
    closefrom(EVENTS_DESCRIPTOR + 1);
    // A terminal that no stream is on must not hang up.
    if (agent->terminal >= 0)
        open("/dev/tty", O_RDWR | O_CLOEXEC);
    sigprocmask(SIG_SETMASK, &(sigset_t){0}, NULL);
    launcher_run(agent->job, EVENTS_DESCRIPTOR, agent->report);
}

static int start_launcher(struct agent *agent)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    vector_push(&agent->watched, {signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK), POLLIN});
    agent->report =
        mmap(NULL, sizeof *agent->report, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (agent->report == MAP_FAILED || (agent->launcher = fork()) < 0)
        return fail_errno("cannot start a process");
    if (agent->launcher == 0)
        become_launcher(agent);
    for (size_t stream = 0; stream < ARRAY_LENGTH(agent->ends); stream++)
        close_descriptor(&agent->ends[stream]);
    mux_send(&agent->mux, mux_message("started"));
    return 0;
}

static void watch_launcher(struct agent *agent)
{
    while (read(agent->watched.items[agent->watched.count - 1].fd, &(struct signalfd_siginfo){0},
                sizeof(struct signalfd_siginfo)) > 0)
        continue;
    int status;
    if (!agent->launcher || waitpid(agent->launcher, &status, WNOHANG | WUNTRACED) <= 0)
        return;
    if (WIFSTOPPED(status)) {
        mux_send(&agent->mux, mux_message("stopped"));
        return;
    }
    agent->launcher = 0;
    if (!agent->report->is_made)
        agent->report->status = 128 + (WIFSIGNALED(status) ? WTERMSIG(status) : SIGKILL);
}

static void accept_caller(struct agent *agent, size_t service)
{
    int connection = accept4(agent->watched.items[service].fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (connection < 0)
        return;
    cJSON *message = mux_message("connect");
    json_set_count(message, "service", (long long)service);
    json_set_count(message, "stream", agent->next_stream);
    mux_send(&agent->mux, message);
    sockets_carry(&agent->mux, agent->next_stream++, connection);
}

static bool has_more_to_send(const struct agent *agent)
{
    vector_each(stream, &agent->mux.streams)
        if (stream->input >= 0 && !stream->is_connection)
            return true;
    return false;
}

static int run_loop(struct agent *agent)
{
    while (agent->launcher || has_more_to_send(agent)) {
        TRY(mux_step(&agent->mux, agent->watched.items, agent->watched.count, -1));
        for (size_t service = 0; service + 1 < agent->watched.count; service++)
            if (agent->watched.items[service].revents)
                accept_caller(agent, service);
        if (agent->watched.items[agent->watched.count - 1].revents)
            watch_launcher(agent);
    }
    // Pages that were written through a mapping.
    sync();
    return agent->report->status < 0 ? fail(EIO, "%s", agent->report->cause) : 0;
}

static int do_job(struct agent *agent)
{
    const cJSON *job = agent->job;
    clock_settime(CLOCK_REALTIME,
                  &(struct timespec){json_count(job, "seconds", 0), json_count(job, "nanoseconds", 0)});
    TRY(network_start(job, &agent->watched));
    TRY(root_enter(job));
    if (client_ensure_daemon() < 0)
        return fail(ENOSYS, "the guest's kernel cannot enforce, so nothing was run: %s", error_message());
    TRY(open_streams(agent));
    TRY(start_launcher(agent));
    return run_loop(agent);
}

static cJSON *describe_end(const struct agent *agent, int result)
{
    cJSON *message = mux_message(result < 0 ? "failed" : "ended");
    if (result < 0) {
        json_set_string(message, "cause", error_message());
        return message;
    }
    json_set_count(message, "status", agent->report->status);
    json_set_bool(message, "started", agent->report->has_started);
    json_set_bool(message, "expired", agent->report->has_expired);
    json_set_bool(message, "recorded", agent->report->is_recorded);
    return message;
}

int agent_run(void)
{
    static struct agent agent = {.mux = {.on_message = on_message, .context = &agent},
                                 .next_stream = STREAM_FIRST_CONNECTION,
                                 .terminal = -1,
                                 .ends = {[0 ... STREAM_FIRST_CONNECTION - 1] = -1}};
    TRY(agent.mux.channel = boot_open_port(PORT_MUX));
    mux_send(&agent.mux, mux_message("ready"));
    while (!agent.job)
        TRY(mux_step(&agent.mux, NULL, 0, -1));
    mux_send(&agent.mux, describe_end(&agent, do_job(&agent)));
    // The host kills the guest once it has this message.
    for (;;)
        TRY(mux_step(&agent.mux, NULL, 0, -1));
}

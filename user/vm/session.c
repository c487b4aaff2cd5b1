#include "vm/session.h"

#include <signal.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/progress.h"
#include "base/text.h"
#include "launch/child.h"
#include "vm/connect_filter.h"
#include "vm/protocol.h"
#include "vm/sockets.h"
#include "vm/streams.h"

#define TICK_MS 200
#define BOOT_SECONDS 600
// For an emulated guest to start the sandbox, and to end it and send its record.
#define EXPIRY_SLACK_SECONDS 15
#define MAX_STREAMS 256
#define KEPT_CONSOLE_BYTES 3000

enum phase {
    PHASE_BOOTING,
    PHASE_PREPARING,
    PHASE_RUNNING,
    PHASE_OVER,
};

struct session {
    struct machine *machine;
    const struct egress *egress;
    struct record_file *record;
    struct outcome *outcome;
    cJSON *job;
    enum phase phase;
    uint64_t began, deadline; // By CLOCK_BOOTTIME. The second is 0 for none.
    struct mux mux;
    struct host_streams streams;
    struct buffer console;
    int signals, records;
};

static void send_signal(struct session *session, int number, bool is_from_terminal)
{
    cJSON *message = mux_message("signal");
    json_set_count(message, "number", number);
    json_set_bool(message, "fromTerminal", is_from_terminal);
    mux_send(&session->mux, message);
}

// The guest stops too, so that it cannot run unsupervised.
static void suspend(struct session *session)
{
    streams_release(&session->streams);
    kill(session->machine->qemu, SIGSTOP);
    child_stop_too(SIGTSTP);
    kill(session->machine->qemu, SIGCONT);
    send_signal(session, SIGCONT, true);
}

static void send_job(struct session *session)
{
    uint64_t now = clock_ns(CLOCK_REALTIME);
    json_set_count(session->job, "seconds", (long long)(now / NS_PER_SECOND));
    json_set_count(session->job, "nanoseconds", (long long)(now % NS_PER_SECOND));
    mux_send(&session->mux, TAKE(session->job));
    session->phase = PHASE_PREPARING;
}

// The guest's kernel enforces the duration. The host's deadline is a backstop in case it does not.
static void note_start(struct session *session)
{
    const struct plan *plan = &session->record->launch->plan;
    double minutes = plan->policy.duration_minutes;
    for (size_t layer = 0; layer < PK_CEILING_AUDITED; layer++) {
        double hosts = plan->ceiling.layers[layer].duration_minutes;
        minutes = hosts > 0 && (minutes <= 0 || hosts < minutes) ? hosts : minutes;
    }
    session->deadline =
        minutes > 0 ? clock_since_boot() + (uint64_t)((minutes * 60 + EXPIRY_SLACK_SECONDS) * NS_PER_SECOND)
                    : 0;
    session->phase = PHASE_RUNNING;
    progress_clear();
}

static void note_end(struct session *session, const cJSON *message)
{
    long long status = json_count(message, "status", -1);
    session->outcome->status = status < 0 || status > UINT8_MAX ? STATUS_CANNOT_ENFORCE : (int)status;
    session->outcome->has_started = json_is_true(message, "started");
    session->outcome->has_expired |= json_is_true(message, "expired");
    session->outcome->is_recorded = json_is_true(message, "recorded");
    session->phase = PHASE_OVER;
}

static int connect_service(struct session *session, const cJSON *message)
{
    long long service = json_count(message, "service", -1), stream = json_count(message, "stream", 0);
    if (service < 0 || (size_t)service >= session->egress->services.count ||
        stream < STREAM_FIRST_CONNECTION || stream > UINT32_MAX || mux_find(&session->mux, (uint32_t)stream))
        return fail(EPROTO, "it asked for a connection that it was not offered");
    const struct pk_endpoint *endpoint = &session->egress->services.items[service];
    bool goes_ahead =
        session->mux.streams.count < MAX_STREAMS && egress_opens_service(session->egress, endpoint);
    sockets_carry(&session->mux, (uint32_t)stream, goes_ahead ? sockets_connect(endpoint) : -1);
    return 0;
}

static int on_message(const cJSON *message, void *context)
{
    struct session *session = context;
    const char *op = json_string(message, "op", ""), *cause = json_string(message, "cause", "");
    bool is_running = session->phase == PHASE_RUNNING;
    if (text_equal(op, "failed"))
        return fail(EREMOTE, "%.1000s", *cause ? cause : "the guest failed, and did not say why");
    if (text_equal(op, "connect") && is_running)
        return connect_service(session, message);
    if (text_equal(op, "ready") && session->phase == PHASE_BOOTING)
        send_job(session);
    else if (text_equal(op, "started") && session->phase == PHASE_PREPARING)
        note_start(session);
    else if (text_equal(op, "stopped") && is_running)
        suspend(session);
    else if (text_equal(op, "ended") && is_running)
        note_end(session, message);
    else
        return fail(EPROTO, "it sent an unexpected \"%.40s\" message", op);
    return 0;
}

// Forwards signals to the command. Returns true for a terminating signal that comes when no command is
// running.
static bool take_signals(struct session *session)
{
    for (struct signalfd_siginfo received; read(session->signals, &received, sizeof received) > 0;) {
        int number = (int)received.ssi_signo;
        bool asks_to_end = number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT;
        if (session->phase != PHASE_RUNNING && asks_to_end) {
            session->outcome->status = 128 + number;
            return true;
        }
        if (session->phase != PHASE_RUNNING || number == SIGCHLD || (pid_t)received.ssi_pid == getpid())
            continue;
        if (number == SIGWINCH)
            streams_send_size(&session->streams);
        else
            send_signal(session, number, received.ssi_code == SI_KERNEL);
    }
    return false;
}

static int check_clock(struct session *session)
{
    uint64_t now = clock_since_boot();
    if (session->phase < PHASE_RUNNING && progress_is_due())
        progress_show("starting the virtual machine: %llu s", (now - session->began) / NS_PER_SECOND);
    if (session->phase == PHASE_OVER || !session->deadline || now < session->deadline)
        return 0;
    if (session->phase < PHASE_RUNNING)
        return fail(ETIMEDOUT, "it took more than %d s", BOOT_SECONDS);
    session->outcome->has_expired = true;
    return fail(ETIMEDOUT, "it ran past its time");
}

// Keeps the end of what the guest's kernel and QEMU print, which is shown only if they fail.
static void read_console(int console, struct buffer *text)
{
    char chunk[65536];
    ssize_t length = read(console, chunk, sizeof chunk);
    if (length > 0)
        buffer_add(text, chunk, (size_t)length);
    if (text->length > KEPT_CONSOLE_BYTES)
        buffer_drop_front(text, text->length - KEPT_CONSOLE_BYTES);
}

// Returns 1 if a signal asks us to end.
static int step(struct session *session)
{
    struct machine *machine = session->machine;
    struct pollfd others[] = {{session->signals, POLLIN},
                              {machine->filter, POLLIN},
                              {machine->console, POLLIN},
                              {mux_find(&session->mux, STREAM_RECORDS) ? session->records : -1, POLLIN}};
    int result = mux_step(&session->mux, others, ARRAY_LENGTH(others), TICK_MS);
    record_file_read(session->record, session->records);
    if (others[1].revents & POLLIN)
        connect_filter_answer(machine->filter, session->egress);
    if (others[2].revents || result < 0)
        read_console(machine->console, &session->console);
    return take_signals(session) ? 1 : result;
}

static int run_loop(struct session *session)
{
    while (session->phase != PHASE_OVER) {
        int result = step(session);
        if (result)
            return session->phase == PHASE_OVER ? 0 : result == -EPIPE ? fail(EPIPE, "it stopped") : result;
        if (machine_has_lost_files(session->machine))
            return fail(EPIPE, "its file server stopped");
        TRY(check_clock(session));
        if (session->phase == PHASE_RUNNING)
            streams_take_input(&session->streams);
    }
    return 0;
}

// Output that a slow reader has yet to take.
static void deliver_rest(struct session *session)
{
    session->phase = PHASE_OVER;
    mux_hang_up(&session->mux);
    while (session->mux.streams.count && step(session) == 0)
        continue;
    streams_release(&session->streams);
    if (!session->mux.output_error)
        return;
    say("some of the command's output was lost: %s", strerror(session->mux.output_error));
    session->outcome->status += !session->outcome->status;
}

static int connect_streams(struct session *session)
{
    sigset_t all;
    sigfillset(&all);
    int ends[2];
    session->signals = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
    if (session->signals < 0 || pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return fail_errno("cannot supervise the virtual machine");
    session->records = ends[0];
    mux_add(&session->mux, (struct stream){STREAM_RECORDS, -1, ends[1]});
    streams_connect(&session->streams, &session->mux, session->job);
    return 0;
}

static int conclude(struct session *session, int result)
{
    bool has_begun = session->phase >= PHASE_RUNNING;
    bool has_expired = session->outcome->has_expired;
    AUTO_FREE char *cause = copy_string(error_message());
    progress_clear();
    machine_end(session->machine);
    deliver_rest(session);
    session->outcome->has_expired |= has_expired;
    if (result == -EPIPE || (result == -ETIMEDOUT && !has_begun))
        for (char *rest = session->console.bytes, *line; (line = strsep(&rest, "\r\n"));)
            if (*line)
                say("console: %s", line);
    // Without a start record there was no sandbox.
    if (result == -EREMOTE && !session->record->sandbox)
        return fail(EREMOTE, "%s", cause);
    if (result < 0 && !has_begun)
        return fail(-result, "the virtual machine did not start, so nothing was run: %s", cause);
    if (result < 0) {
        say("the virtual machine failed before the command ended: %s", cause);
        session->outcome->status = 128 + SIGKILL;
    }
    if (has_begun)
        record_file_print_summary(session->record);
    return 0;
}

int session_run(struct machine *machine, cJSON *job, const struct egress *egress, struct record_file *record)
{
    struct session session = {machine, egress, record, record->outcome, job, .signals = -1, .records = -1};
    session.began = clock_since_boot();
    session.deadline = session.began + BOOT_SECONDS * NS_PER_SECOND;
    session.mux = (struct mux){take_descriptor(&machine->mux), on_message, &session};
    int result = connect_streams(&session);
    result = conclude(&session, result < 0 ? result : run_loop(&session));
    mux_free(&session.mux);
    json_free(&session.job);
    buffer_free(&session.console);
    close_descriptor(&session.signals);
    close_descriptor(&session.records);
    return result;
}

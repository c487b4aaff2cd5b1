#include "launch/supervise.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/terminal.h"
#include "control/client.h"
#include "control/made.h"
#include "control/owners.h"
#include "control/records.h"
#include "host/cgroup.h"
#include "host/commits.h"
#include "launch/child.h"
#include "launch/notices.h"
#include "launch/rescue.h"
#include "policy/repository.h"

#define EVENTS_INTERVAL_MS 200
#define LONGEST_WAIT_MS 60000
#define MAX_KILL_ROUNDS 200

struct supervisor {
    struct launch *launch;
    struct outcome *outcome;
    struct child child;
    struct rescue rescue;
    struct made made;
    struct notices notices;
    struct writer writer;
    struct log_place place;
    char *cgroup;
    long long expires_ms; // From boot; 0 for never.
    struct buffer unwritten;
};

static void supervisor_free(struct supervisor *supervisor)
{
    rescue_free(&supervisor->rescue);
    made_free(&supervisor->made);
    notices_free(&supervisor->notices);
    if (supervisor->launch->plan.compiled.has_lock_files)
        writer_await_tick(&supervisor->writer);
    writer_free(&supervisor->writer);
    log_place_free(&supervisor->place);
    free(supervisor->cgroup);
    buffer_free(&supervisor->unwritten);
}

static long long now_ms(void)
{
    return (long long)(clock_since_boot() / NS_PER_MS);
}

static void begin_writing(struct supervisor *supervisor)
{
    AUTO_FREE char *cgroup = supervisor->cgroup ? cgroup_mounted_path(supervisor->cgroup) : NULL;
    supervisor->writer = plan_writer(&supervisor->launch->plan);
    owners_begin_writer(&supervisor->writer, cgroup);
}

static int confine(struct supervisor *supervisor, struct message *request)
{
    const struct launch *launch = supervisor->launch;
    const struct pk_tables_header *tables = launch->plan.compiled.tables;
    plan_describe(&launch->plan, request->body);
    launch_describe_command(launch->argv, request->body);
    commits_describe(repository_checkout(&launch->plan.context), request->body);
    json_set_count(request->body, "askMs", launch->ask_ms);
    json_set_count(request->body, "pid", supervisor->child.pid);
    json_set_count(request->body, "uid", launch->identity.uid);
    json_set_count(request->body, "ownerUid", launch->identity.owner);
    AUTO_MESSAGE struct message reply = {0};
    long long id = launch->plan.compiled.tables_id;
    json_set_count(request->body, "tablesId", id);
    bool is_kept = id && id == launch->kept_tables_id;
    if (is_kept)
        TRY(client_call(request, &reply));
    if (!is_kept || json_is_true(reply.body, "needsTables"))
        TRY(client_call(&(struct message){request->body, {(char *)tables, tables->bytes}}, &reply));
    if (launch->note_start)
        TRY(launch->note_start(launch->note_context, reply.body));
    supervisor->place =
        (struct log_place){copy_string(json_string(reply.body, "id", "")),
                           json_count(reply.body, "logAfter", 0), .skips_bulk = launch->events < 0};
    supervisor->cgroup = json_raw_string(reply.body, "cgroup");
    supervisor->expires_ms = json_count(reply.body, "expiresMs", 0);
    // Before the keeper is forked, after which each page that is written costs a fault.
    begin_writing(supervisor);
    return rescue_prepare(launch, supervisor->child.pid, &supervisor->place, supervisor->cgroup,
                          &supervisor->rescue);
}

static void take_record(const cJSON *record, const char *line, void *context)
{
    struct supervisor *supervisor = context;
    rescue_note(&supervisor->rescue, record);
    made_note(record, line, &supervisor->made);
    if (supervisor->launch->events >= 0)
        buffer_format(&supervisor->unwritten, "%s\n", line);
    outcome_note(supervisor->outcome, record);
    if (!record_is(record, "alert", NULL))
        return;
    if (json_is_true(record, "waiting") || stderr_is_taken())
        desktop_notify(supervisor->launch, record);
    notices_add_alert(&supervisor->notices, record);
}

static int collect_records(struct supervisor *supervisor)
{
    struct launch *launch = supervisor->launch;
    int result = records_visit(&supervisor->place, false, &(struct log_visitor){take_record, supervisor});
    if (descriptor_write(launch->events, supervisor->unwritten.bytes, supervisor->unwritten.length) < 0) {
        strings_format(&supervisor->notices.lines, "%s: %s; `picket events %s` has the whole record",
                       launch->events_file, error_message(), supervisor->place.sandbox);
        close_descriptor(&launch->events);
        supervisor->outcome->is_recorded = false;
    }
    buffer_truncate(&supervisor->unwritten, 0);
    return result;
}

// The daemon's job, for when there is none.
static void kill_processes(const struct supervisor *supervisor)
{
    AUTO_CLOSE int cgroup = supervisor->cgroup ? cgroup_open(supervisor->cgroup) : -1;
    for (int round = 0; cgroup >= 0 && round < MAX_KILL_ROUNDS && cgroup_is_populated(cgroup); round++) {
        AUTO_VECTOR pid_list pids = {0};
        cgroup_list_processes(cgroup, &pids);
        vector_each(pid, &pids)
            kill(*pid, SIGKILL);
        usleep(2000);
    }
}

// A reload may have moved the expiry, which only the daemon can tell.
static void check_expiry(struct supervisor *supervisor)
{
    AUTO_MESSAGE struct message reply = {0};
    if (client_ask("describe", supervisor->place.sandbox, &reply) == 0)
        supervisor->expires_ms = json_count(reply.body, "expiresMs", 0);
    if (supervisor->expires_ms && now_ms() >= supervisor->expires_ms + EXPIRY_GRACE_MS)
        kill_processes(supervisor);
}

static void wait_for_command(struct supervisor *supervisor)
{
    for (;;) {
        // Well after the daemon should have ended it.
        long long left = supervisor->expires_ms ? supervisor->expires_ms + 2 * EXPIRY_GRACE_MS - now_ms()
                                                : LONGEST_WAIT_MS;
        bool streams = supervisor->launch->events >= 0;
        // Nothing announces a change of the terminal's mode.
        bool polls = streams || notices_are_held(&supervisor->notices);
        if (child_wait(&supervisor->child,
                       polls ? EVENTS_INTERVAL_MS : (int)MAX(EVENTS_INTERVAL_MS, MIN(left, LONGEST_WAIT_MS))))
            return;
        if (left <= 0)
            check_expiry(supervisor);
        // Not restarted from here: whoever stopped the daemon may be upgrading it.
        if ((streams || supervisor->child.has_alerted) && client_daemon_is_up()) {
            supervisor->child.has_alerted = false;
            collect_records(supervisor);
        }
        notices_show(&supervisor->notices);
        // The SIGCONT that ends this is passed on like any other signal.
        if (supervisor->child.stopped_by)
            child_stop_too(supervisor->child.stopped_by);
    }
}

// Processes that could not be ended can still write.
static void end_writing(struct supervisor *supervisor)
{
    AUTO_CLOSE int cgroup =
        supervisor->cgroup && !supervisor->outcome->has_ended ? cgroup_open(supervisor->cgroup) : -1;
    if (cgroup < 0 || !cgroup_is_populated(cgroup))
        writer_end(&supervisor->writer);
}

static void finish(struct supervisor *supervisor)
{
    struct outcome *outcome = supervisor->outcome;
    AUTO_MESSAGE struct message request = message_request("finish");
    AUTO_MESSAGE struct message reply = {0};
    json_set_string(request.body, "sandbox", supervisor->place.sandbox);
    json_set_count(request.body, "status", outcome->status);
    int result = client_call(&request, &reply);
    if (result == -ECONNRESET)
        result = client_call(&request, &reply);
    if (result == 0 && (result = collect_records(supervisor)) == 0 && !outcome->has_ended)
        result = fail(EIO, "the log is not being written");
    notices_finish(&supervisor->notices);
    if (result == 0)
        return;
    say("the record of sandbox %s is incomplete: %s", supervisor->place.sandbox, error_message());
    kill_processes(supervisor);
    outcome->is_recorded = false;
    outcome->has_expired = supervisor->expires_ms && now_ms() >= supervisor->expires_ms;
}

int supervise(struct launch *launch, struct message *request, struct outcome *outcome)
{
    CLEANUP(supervisor_free) struct supervisor supervisor = {launch, outcome};
    TRY(child_start(launch, &supervisor.child));
    int confined = confine(&supervisor, request);
    if (confined < 0) {
        AUTO_FREE char *cause = copy_string(error_message());
        child_abandon(&supervisor.child);
        writer_end(&supervisor.writer);
        return fail(-confined, "%s", cause);
    }
    if (launch->plan.context.audits)
        say("audit mode: what the policy would deny is logged, and goes ahead");

    child_release(&supervisor.child, supervisor.place.sandbox);
    *outcome = (struct outcome){.is_recorded = true, .is_dry_run = launch->plan.context.is_dry_run};
    denials_locate(&outcome->denials, supervisor.place.sandbox, json_member(request->body, "context"));
    wait_for_command(&supervisor);
    outcome->has_started = child_has_started(&supervisor.child);
    if (!outcome->has_started)
        say("%s", error_message());
    outcome->status = supervisor.child.status;
    finish(&supervisor);
    end_writing(&supervisor);
    made_save(&supervisor.made, &launch->plan);
    if (outcome->was_tripped)
        outcome->status = 128 + SIGKILL;
    if (!launch->is_quiet)
        outcome_print_summary(outcome, launch, supervisor.place.sandbox);
    rescue_finish(&supervisor.rescue, outcome->is_recorded);
    return 0;
}

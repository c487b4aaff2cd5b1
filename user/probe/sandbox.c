#include "probe/sandbox.h"

#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "control/client.h"
#include "event/action.h"
#include "event/vocabulary.h"
#include "trial/subprocess.h"

#define POLL_INTERVAL_MS 100
#define LONGEST_ATTEMPT_SECONDS 60

static int confine(struct probe_sandbox *sandbox)
{
    const struct launch *launch = &sandbox->launch;
    AUTO_MESSAGE struct message request = probe_config_start_request();
    AUTO_MESSAGE struct message reply = {0};
    plan_describe(&launch->plan, request.body);
    json_set_strings(request.body, "command", (char *[]){"picket", "probe"}, 2);
    json_set_count(request.body, "pid", sandbox->worker);
    json_set_count(request.body, "uid", launch->identity.uid);
    json_set_count(request.body, "ownerUid", launch->identity.owner);
    buffer_add(&request.payload, launch->plan.compiled.tables, launch->plan.compiled.tables->bytes);
    TRY(client_call(&request, &reply));
    sandbox->place = (struct log_place){copy_string(json_string(reply.body, "id", "")),
                                        json_count(reply.body, "logAfter", 0)};
    return 0;
}

int sandbox_open(struct probe_sandbox *sandbox)
{
    if (sandbox->worker && !sandbox->is_finished)
        return 0;
    sandbox_close(sandbox);
    if (client_ensure_daemon() == 0 && worker_start(sandbox) == 0 && confine(sandbox) == 0 &&
        worker_release(sandbox) == 0) {
        sandbox->first_uses = json_object();
        return 0;
    }
    AUTO_FREE char *cause = copy_string(error_message());
    sandbox_close(sandbox);
    return fail(ECONNREFUSED, "cannot enforce: %s", cause);
}

static bool ends_sandbox(const cJSON *record)
{
    return response_named(json_string(record, "response", "")) > PK_RESPONSE_ALERT ||
           record_has(record, "class", class_name(PK_EXPIRED)) ||
           record_has(record, "rule", builtin_rule_name(PK_RULE_TRIPPED)) ||
           record_is(record, "sandbox", "end");
}

static void take_record(const cJSON *record, const char *line, void *context)
{
    struct probe_sandbox *sandbox = context;
    struct observation *observation = &sandbox->latest;
    sandbox->is_finished |= ends_sandbox(record);
    sandbox->was_reloaded |= record_is(record, "sandbox", "reload");
    observation->has_losses |= record_is(record, "loss", NULL);
    if (!record_is_action(record))
        return;
    if (record_has(record, "verdict", "allow") &&
        (record_is(record, "file", "read") || record_is(record, "file", "write"))) {
        AUTO_FREE char *key =
            format_string("%s %s", json_string(record, "target", ""), json_string(record, "op", ""));
        cJSON_AddItemToObject(sandbox->first_uses, key, json_copy(record));
    }
    if (json_count(record, "pid", observation->pid) == observation->pid)
        json_append(observation->records, json_copy(record));
}

int sandbox_observe(struct probe_sandbox *sandbox)
{
    return records_visit(&sandbox->place, true, &(struct log_visitor){take_record, sandbox});
}

// Leaves the number as it is if the sandbox freezes or ends first.
static int await_number(struct probe_sandbox *sandbox, int *number)
{
    uint64_t deadline = clock_since_boot() + LONGEST_ATTEMPT_SECONDS * NS_PER_SECOND;
    while (poll(&(struct pollfd){.fd = sandbox->channel, .events = POLLIN}, 1, POLL_INTERVAL_MS) <= 0) {
        if (subprocess_interruption())
            return fail(EINTR, "interrupted");
        if (clock_since_boot() > deadline)
            return fail(ETIMEDOUT, "the attempt had not ended after %d s", LONGEST_ATTEMPT_SECONDS);
        if (sandbox->is_finished)
            return 0;
        // Until the pid is known, the attempt's records cannot be told from others.
        if (sandbox->latest.pid)
            TRY(sandbox_observe(sandbox));
    }
    sandbox->is_finished |= recv(sandbox->channel, number, sizeof *number, 0) <= 0;
    return 0;
}

static int follow_attempt(struct probe_sandbox *sandbox, const struct attempt *attempt)
{
    size_t length = offsetof(struct attempt, argv) + attempt->argv_length;
    if (send(sandbox->channel, attempt, length, MSG_NOSIGNAL) < 0 && errno != EPIPE)
        return fail_errno("cannot hand the attempt to the sandbox");
    TRY(await_number(sandbox, &sandbox->latest.pid));
    TRY(await_number(sandbox, &sandbox->latest.outcome));
    return sandbox_observe(sandbox);
}

int sandbox_attempt(struct probe_sandbox *sandbox, const struct attempt *attempt)
{
    json_free(&sandbox->latest.records);
    sandbox->latest = (struct observation){.outcome = ATTEMPT_UNANSWERED, .records = json_array()};
    int result = follow_attempt(sandbox, attempt);
    // An answer that came late would pass for the next attempt's.
    sandbox->is_finished |= result < 0;
    return result;
}

const cJSON *sandbox_first_use(const struct probe_sandbox *sandbox, const char *op, const char *path)
{
    AUTO_FREE char *escaped = text_escaped(path);
    AUTO_FREE char *key = format_string("%s %s", escaped, op);
    return json_member(sandbox->first_uses, key);
}

void sandbox_close(struct probe_sandbox *sandbox)
{
    if (!sandbox->worker)
        return;
    kill(sandbox->worker, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(sandbox->worker, NULL, 0));
    AUTO_MESSAGE struct message reply = {0};
    // If this fails, the daemon ends it once we are gone.
    if (sandbox->place.sandbox)
        client_ask("finish", sandbox->place.sandbox, &reply);
    close_descriptor(&sandbox->channel);
    close_descriptor(&sandbox->decoys);
    close_descriptor(&sandbox->listeners);
    log_place_free(&sandbox->place);
    json_free(&sandbox->first_uses);
    sandbox->worker = 0;
    sandbox->is_finished = sandbox->was_reloaded = false;
}

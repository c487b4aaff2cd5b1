#include "probe/stage.h"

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

#define LOOK_INTERVAL_MS 100
#define LONGEST_ATTEMPT_SECONDS 60

static int confine(struct stage *stage)
{
    const struct launch *launch = &stage->launch;
    AUTO_MESSAGE struct message request = setting_start_request();
    AUTO_MESSAGE struct message reply = {0};
    plan_describe(&launch->plan, request.body);
    json_set_strings(request.body, "command", (char *[]){"picket", "probe"}, 2);
    json_set_count(request.body, "pid", stage->member);
    json_set_count(request.body, "uid", launch->identity.uid);
    json_set_count(request.body, "ownerUid", launch->identity.owner);
    buffer_add(&request.payload, launch->plan.compiled.tables, launch->plan.compiled.tables->bytes);
    TRY(client_call(&request, &reply));
    stage->place = (struct log_place){copy_string(json_string(reply.body, "id", "")),
                                      json_count(reply.body, "logAfter", 0)};
    return 0;
}

int stage_open(struct stage *stage)
{
    if (stage->member && !stage->is_spent)
        return 0;
    stage_close(stage);
    if (client_ensure_daemon() == 0 && worker_start(stage) == 0 && confine(stage) == 0 &&
        worker_release(stage) == 0) {
        stage->first_uses = json_object();
        return 0;
    }
    AUTO_FREE char *cause = copy_string(error_message());
    stage_close(stage);
    return fail(ECONNREFUSED, "cannot enforce: %s", cause);
}

static bool spends(const cJSON *record)
{
    return response_named(json_string(record, "response", "")) > PK_RESPONSE_ALERT ||
           record_has(record, "class", class_name(PK_EXPIRED)) ||
           record_has(record, "rule", builtin_rule_name(PK_RULE_TRIPPED)) ||
           record_is(record, "sandbox", "end");
}

struct watcher {
    struct stage *stage;
    struct observation *observation;
};

static void take_record(const cJSON *record, const char *line, void *context)
{
    struct stage *stage = ((struct watcher *)context)->stage;
    struct observation *observation = ((struct watcher *)context)->observation;
    stage->is_spent |= spends(record);
    stage->was_reloaded |= record_is(record, "sandbox", "reload");
    observation->has_losses |= record_is(record, "loss", NULL);
    if (!record_is_action(record))
        return;
    if (record_has(record, "verdict", "allow") &&
        (record_is(record, "file", "read") || record_is(record, "file", "write"))) {
        AUTO_FREE char *key =
            format_string("%s %s", json_string(record, "target", ""), json_string(record, "op", ""));
        cJSON_AddItemToObject(stage->first_uses, key, must(cJSON_Duplicate(record, true)));
    }
    if (json_count(record, "pid", observation->pid) == observation->pid)
        cJSON_AddItemToArray(observation->records, must(cJSON_Duplicate(record, true)));
}

int stage_observe(struct stage *stage, struct observation *observation)
{
    return records_visit(&stage->place, true,
                         &(struct log_visitor){take_record, &(struct watcher){stage, observation}});
}

// Leaves the number as it is if the sandbox freezes or ends first.
static int await_number(struct stage *stage, struct observation *observation, int *number)
{
    uint64_t deadline = clock_since_boot() + LONGEST_ATTEMPT_SECONDS * NS_PER_SECOND;
    while (poll(&(struct pollfd){.fd = stage->channel, .events = POLLIN}, 1, LOOK_INTERVAL_MS) <= 0) {
        if (interruption())
            return fail(EINTR, "interrupted");
        if (clock_since_boot() > deadline)
            return fail(ETIMEDOUT, "the attempt had not ended after %d s", LONGEST_ATTEMPT_SECONDS);
        if (stage->is_spent)
            return 0;
        // Until the pid is known, the attempt's records could not be told.
        if (observation->pid)
            TRY(stage_observe(stage, observation));
    }
    stage->is_spent |= recv(stage->channel, number, sizeof *number, 0) <= 0;
    return 0;
}

static int follow_attempt(struct stage *stage, const struct order *order, struct observation *observation)
{
    if (send(stage->channel, order, offsetof(struct order, argv) + order->argv_length, MSG_NOSIGNAL) < 0 &&
        errno != EPIPE)
        return fail_errno("cannot hand the attempt to the sandbox");
    TRY(await_number(stage, observation, &observation->pid));
    TRY(await_number(stage, observation, &observation->ending));
    return stage_observe(stage, observation);
}

int stage_attempt(struct stage *stage, const struct order *order, struct observation *observation)
{
    *observation = (struct observation){.ending = ATTEMPT_UNANSWERED, .records = must(cJSON_CreateArray())};
    int result = follow_attempt(stage, order, observation);
    // An answer that came late would pass for the next attempt's.
    stage->is_spent |= result < 0;
    return result;
}

const cJSON *stage_first_use(const struct stage *stage, const char *op, const char *path)
{
    AUTO_FREE char *escaped = text_escaped(path);
    AUTO_FREE char *key = format_string("%s %s", escaped, op);
    return json_member(stage->first_uses, key);
}

void stage_close(struct stage *stage)
{
    if (!stage->member)
        return;
    kill(stage->member, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(stage->member, NULL, 0));
    AUTO_MESSAGE struct message reply = {0};
    // If this fails, the daemon ends it once we are gone.
    if (stage->place.sandbox)
        client_ask("finish", stage->place.sandbox, &reply);
    close_descriptor(&stage->channel);
    close_descriptor(&stage->decoys);
    close_descriptor(&stage->listeners);
    log_place_free(&stage->place);
    json_free(&stage->first_uses);
    stage->member = 0;
    stage->is_spent = stage->was_reloaded = false;
}

void observation_free(struct observation *observation)
{
    json_free(&observation->records);
}

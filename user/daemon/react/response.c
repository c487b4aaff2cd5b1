#include "daemon/react/response.h"

#include "base/clock.h"
#include "base/files.h"
#include "daemon/react/lifecycle.h"
#include "daemon/record/notes.h"
#include "daemon/state/registry.h"
#include "host/cgroup.h"
#include "policy/tripwires.h"

// The rule that each cap is in the log.
static const char *const cap_rules[RETRY_CAPS] = {"retries", "ceiling:retries", "ceiling:fleet:retries"};

// An attached cgroup that is killed stays closed: whoever manages it may put new processes in.
static void carry_out(struct sandbox *sandbox)
{
    if (!sandbox->shared->tripped || sandbox->is_ending)
        return;
    bool kills = sandbox_is_killed(sandbox);
    if (kills && !sandbox->saved.is_attached) {
        lifecycle_end(sandbox, END_TRIPWIRE);
        return;
    }
    enum pk_response response = kills ? PK_RESPONSE_KILL : PK_RESPONSE_FREEZE;
    bool *is_done = kills ? &sandbox->saved.was_killed : &sandbox->saved.was_frozen;
    if (*is_done)
        return;
    AUTO_CLOSE int cgroup = registry_open_cgroup(sandbox);
    if (cgroup < 0)
        return;
    if (sandbox->response_logged != response)
        note_announce(sandbox, kills ? NOTE_KILL : NOTE_FREEZE, json_object());
    sandbox->response_logged = response;
    if ((kills ? cgroup_kill(cgroup) : file_write(cgroup, "cgroup.freeze", "1")) < 0)
        return;
    *is_done = true;
    registry_save(sandbox);
}

static void on_turn(evutil_socket_t descriptor, short what, void *context)
{
    each_sandbox(sandbox)
        carry_out(sandbox);
    journal_flush();
}

void response_schedule(void)
{
    static struct event *turn;
    if (!turn)
        turn = must(evtimer_new(picketd.loop, on_turn, NULL));
    event_active(turn, EV_TIMEOUT, 0);
}

static void follow_caps(struct sandbox *sandbox)
{
    if (sandbox->retries_generation == sandbox->shared->generation)
        return;
    sandbox->retries_generation = sandbox->shared->generation;
    const struct saved *saved = &sandbox->saved;
    const cJSON *sources[RETRY_CAPS] = {saved->policy, saved->ceiling, json_member(saved->fleet, "ceiling")};
    for (size_t index = 0; index < RETRY_CAPS; index++) {
        struct policy read = {.file = ""};
        const cJSON *value = json_member(sources[index], "retries");
        if (value)
            retries_read(&read, value);
        if (read.retries.most != sandbox->retries[index].cap.most)
            retries_free(&sandbox->retries[index]);
        sandbox->retries[index].cap = read.retries;
    }
}

static uint64_t hash_denial(const struct action *action)
{
    AUTO_BUFFER struct buffer identity = {0};
    action_add_identity(&identity, action);
    uint64_t hash;
    crypto_shorthash((unsigned char *)&hash, (const unsigned char *)identity.bytes, identity.length,
                     (const unsigned char *)picketd.log.id);
    return hash;
}

static void count_retries(struct sandbox *sandbox, struct action *action, uint64_t count)
{
    follow_caps(sandbox);
    for (size_t index = 0; index < RETRY_CAPS; index++) {
        struct retry_counter *counter = &sandbox->retries[index];
        if (counter->cap.most && retries_count(counter, hash_denial(action), clock_since_boot(), count) &&
            (!action->exhaustion.rule || counter->cap.response > action->exhaustion.response))
            action->exhaustion =
                (struct exhaustion){cap_rules[index], counter->cap.most + 1, counter->cap.response};
    }
    if (!action->exhaustion.rule)
        return;
    sandbox_trip(sandbox, action->exhaustion.response);
    response_schedule();
}

static void annotate(struct sandbox *sandbox, struct action *action, uint64_t count)
{
    const struct pk_event *head = &action->head;
    // Whoever gave the verdict has tripped the sandbox already.
    if (head->response)
        response_schedule();
    if (action_is_denial(action) && !(head->flags & PK_EVENT_QUIET) && head->class != PK_TRIPWIRE)
        count_retries(sandbox, action, count);
}

const struct observer response_observer = {.annotate = annotate};

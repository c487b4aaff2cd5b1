#include "daemon/react/watch.h"

#include "base/clock.h"
#include "daemon/react/response.h"
#include "daemon/state/registry.h"
#include "policy/tripwires.h"

// The rule that each cap is in the log.
static const char *const cap_rules[RETRY_CAPS] = {"retries", "ceiling:retries", "ceiling:fleet:retries"};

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

const struct observer watch_observer = {.annotate = annotate};

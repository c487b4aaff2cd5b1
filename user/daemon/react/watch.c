#include "daemon/react/watch.h"

#include "base/clock.h"
#include "base/text.h"
#include "daemon/react/alerts.h"
#include "daemon/react/response.h"
#include "event/record.h"
#include "event/vocabulary.h"
#include "policy/tripwires.h"

// The rule that each cap is in the log.
static const char *const cap_rules[RETRY_CAPS] = {"retries", "ceiling:retries", "ceiling:fleet:retries"};

void watch_action(struct sandbox *sandbox, uint64_t wall_ns, const char *members, enum pk_response tripwire)
{
    if (tripwire) {
        alerts_raise(sandbox, "tripwire", wall_ns, members);
        response_schedule();
    }
    alerts_remember(sandbox, wall_ns, members);
}

static void follow_caps(struct sandbox *sandbox)
{
    if (sandbox->retries_generation == sandbox->shared->generation)
        return;
    sandbox->retries_generation = sandbox->shared->generation;
    const cJSON *record = sandbox->record;
    const cJSON *sources[RETRY_CAPS] = {json_member(record, "policy"), json_member(record, "ceiling"),
                                        json_member(json_member(record, "fleet"), "ceiling")};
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

// What was tried and why it was denied, whichever process or tool call tried it.
static uint64_t hash_denial(const char *members)
{
    const char *process = strstr(members, ",\"pid\":");
    process = process ? process : strstr(members, ",\"callId\":");
    uint64_t hash;
    crypto_shorthash((unsigned char *)&hash, (const unsigned char *)members,
                     process ? (size_t)(process - members) : strlen(members),
                     (const unsigned char *)picketd.log.id);
    return hash;
}

static bool is_counted(const char *members)
{
    return !strstr(members, ",\"quiet\":true") && !strstr(members, ",\"class\":\"TRIPWIRE\"");
}

static char *as_exhausted(const char *members, const struct retry_cap *cap, const char *rule)
{
    AUTO_JSON cJSON *event = record_parse_members(members);
    cJSON *repeated = json_section(event, "repeated");
    json_copy_member(repeated, event, "class");
    json_copy_member(repeated, event, "rule");
    json_set_string(event, "class", class_name(PK_RETRY_EXHAUSTED));
    json_set_string(event, "rule", rule);
    json_set_count(event, "attempts", (long long)cap->most + 1);
    json_set_string(event, "response", response_name(cap->response));
    return record_print_members(event);
}

char *watch_retries(struct sandbox *sandbox, const char *members, uint64_t count)
{
    follow_caps(sandbox);
    const struct retry_counter *passed = NULL;
    for (struct retry_counter *counter = sandbox->retries; counter < sandbox->retries + RETRY_CAPS; counter++)
        if (counter->cap.most && is_counted(members) &&
            retries_count(counter, hash_denial(members), clock_since_boot(), count) &&
            (!passed || counter->cap.response > passed->cap.response))
            passed = counter;
    if (!passed)
        return NULL;
    response_begin(sandbox, passed->cap.response);
    return as_exhausted(members, &passed->cap, cap_rules[passed - sandbox->retries]);
}

void watch_forget(struct sandbox *sandbox)
{
    alerts_forget(sandbox);
    for (size_t index = 0; index < RETRY_CAPS; index++)
        retries_free(&sandbox->retries[index]);
}

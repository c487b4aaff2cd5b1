#include "policy/tripwires.h"

#include "base/error.h"
#include "base/text.h"
#include "log/vocabulary.h"
#include "policy/command.h"
#include "policy/destination.h"
#include "policy/pattern.h"
#include "policy/source.h"
#include "shared/endpoint.h"

#define MAX_NAME_BYTES 64
#define MAX_RETRIES 10000
#define MAX_SECONDS 86400
#define DEFAULT_SECONDS 60

static int validate_path(const char *text)
{
    return *text == '!' ? fail(EINVAL, "a tripwire takes no exception")
                        : pattern_validate(text, PATTERN_BLOCKING);
}

static int validate_command(const char *text)
{
    AUTO_STRINGS strings words = {0};
    return command_split(text, &words);
}

static int validate_destination(const char *text)
{
    struct destination destination;
    TRY(destination_parse(text, &destination));
    if (destination_is_wildcard(&destination))
        return fail(EINVAL, "that is no destination; write 0.0.0.0/0 or ::/0 for every address");
    return destination.endpoint.port == PK_DNS_PORT
               ? fail(EINVAL,
                      "DNS goes to picket's resolver, and never there; name the host that is looked up")
               : 0;
}

static const struct kind {
    const char *key;
    enum policy_list list;
    int (*validate)(const char *text);
} kinds[] = {
    {"path", LIST_TRIP_PATHS, validate_path},
    {"command", LIST_TRIP_COMMANDS, validate_command},
    {"connect", LIST_TRIP_DESTINATIONS, validate_destination},
};

enum pk_response tripwire_response(const struct entry *entry)
{
    return text_starts_with(entry->rule, "tripwires")
               ? response_named(json_string(entry->value, "response", "alert"))
               : PK_RESPONSE_NONE;
}

static int read_response(const struct policy *policy, const cJSON *object)
{
    const cJSON *member = json_member(object, "response");
    enum pk_response response =
        member ? response_named(json_string(object, "response", "")) : PK_RESPONSE_ALERT;
    return response ? (int)response
                    : source_reject(policy->file, member,
                                    "\"response\" must be \"alert\", \"freeze\" or \"kill\"");
}

static int read_kind(const struct policy *policy, const cJSON *tripwire)
{
    int found = -1, count = 0;
    for (int index = 0; index < (int)ARRAY_LENGTH(kinds); index++)
        if (json_member(tripwire, kinds[index].key)) {
            found = index;
            count++;
        }
    return count == 1
               ? found
               : source_reject(policy->file, tripwire,
                               "a tripwire needs exactly one of \"path\", \"command\" and \"connect\"");
}

static int add_tripwire(struct policy *policy, const cJSON *tripwire, int index)
{
    const char *file = policy->file, *name = json_string(tripwire, "name", "");
    int which = read_kind(policy, tripwire);
    TRY(which);
    const struct kind *kind = &kinds[which];
    if (json_member(tripwire, "name") && (!*name || strlen(name) > MAX_NAME_BYTES))
        return source_reject(file, tripwire, "a tripwire's \"name\" must be a string of 1 to %d bytes",
                             MAX_NAME_BYTES);
    if (++policy->rule_count > PK_MAX_POLICY_RULES)
        return source_reject(file, tripwire, "more than the limit of %d rules", PK_MAX_POLICY_RULES);
    const cJSON *target = json_member(tripwire, kind->key);
    char *rule = *name ? format_string("tripwires.%s", name) : format_string("tripwires[%d]", index);
    struct entry entry = {json_string(tripwire, kind->key, ""), tripwire, strings_keep(&policy->owned, rule),
                          file, source_line(target)};
    if (!*entry.text)
        return source_reject(file, target, "a tripwire's \"%s\" must be a string, and not empty", kind->key);
    if (kind->validate(entry.text) < 0)
        return entry_blame(&entry);
    vector_push(&policy->lists[kind->list], entry);
    return 0;
}

int tripwires_read(struct policy *policy, const cJSON *value)
{
    if (!cJSON_IsArray(value))
        return source_reject(policy->file, value, "\"tripwires\" must be a list of objects, in [ ]");
    for (int pass = PK_RESPONSE_ALERT; pass <= PK_RESPONSE_KILL; pass++) {
        int index = 0, response;
        const cJSON *tripwire;
        cJSON_ArrayForEach(tripwire, value) {
            TRY(source_check_object(policy->file, tripwire, "a tripwire",
                                    KEYS("name", "path", "command", "connect", "response")));
            TRY(response = read_response(policy, tripwire));
            if (response == pass)
                TRY(add_tripwire(policy, tripwire, index));
            index++;
        }
    }
    return 0;
}

int retries_read(struct policy *policy, const cJSON *value)
{
    TRY(source_check_object(policy->file, value, "\"retries\"", KEYS("max", "withinSeconds", "response")));
    const cJSON *most = json_member(value, "max"), *seconds = json_member(value, "withinSeconds");
    long long cap = json_count(value, "max", 0);
    if (cap < 1 || cap > MAX_RETRIES || (double)cap != most->valuedouble)
        return source_reject(policy->file, most ? most : value,
                             "\"retries.max\" must be a whole number from 1 to %d", MAX_RETRIES);
    if (seconds &&
        !(cJSON_IsNumber(seconds) && seconds->valuedouble >= 1 && seconds->valuedouble <= MAX_SECONDS))
        return source_reject(policy->file, seconds, "\"retries.withinSeconds\" must be a number from 1 to %d",
                             MAX_SECONDS);
    int response = read_response(policy, value);
    TRY(response);
    policy->retries =
        (struct retry_cap){(uint64_t)cap, seconds ? seconds->valuedouble : DEFAULT_SECONDS, response};
    return 0;
}

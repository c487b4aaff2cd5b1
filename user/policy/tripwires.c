#include "policy/tripwires.h"

#include "base/error.h"
#include "base/text.h"
#include "event/vocabulary.h"
#include "policy/keys.h"
#include "policy/source.h"

#define MAX_NAME_BYTES 64
#define MAX_RETRIES 10000
#define MAX_SECONDS 86400
#define DEFAULT_SECONDS 60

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

static int add_tripwire(struct policy *policy, const cJSON *tripwire, int index)
{
    const char *name = json_string(tripwire, "name", "");
    if (json_member(tripwire, "name") && (!*name || strlen(name) > MAX_NAME_BYTES))
        return source_reject(policy->file, tripwire,
                             "a tripwire's \"name\" must be a string of 1 to %d bytes", MAX_NAME_BYTES);
    AUTO_FREE char *rule =
        *name ? format_string("tripwires.%s", name) : format_string("tripwires[%d]", index);
    return target_read(policy, tripwire, "a tripwire", rule, LIST_TRIP_PATHS);
}

int tripwires_read(struct policy *policy, const cJSON *value)
{
    if (!cJSON_IsArray(value))
        return source_reject(policy->file, value, "\"tripwires\" must be a list of objects, in [ ]");
    for (int pass = PK_RESPONSE_ALERT; pass <= PK_RESPONSE_KILL; pass++) {
        int index = 0, response;
        json_each(tripwire, value) {
            TRY(source_check_object(policy->file, tripwire, "a tripwire",
                                    STRINGS("name", "path", "command", "connect", "response")));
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
    TRY(source_check_object(policy->file, value, "\"retries\"", STRINGS("max", "withinSeconds", "response")));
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

// `picket fleet setup`.
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/terminal.h"
#include "fleet/admin.h"
#include "fleet/connection.h"
#include "fleet/names.h"

#define GIB (1024.0 * 1024 * 1024)
#define NS_PER_DAY (24.0 * 60 * 60 * NS_PER_SECOND)
#define DEFAULT_DAYS 30
#define DEFAULT_GIB 10
#define TIMEOUT_SECONDS 30
#define RETRY_US 100000

// A full stream refuses more, so that no host's flood displaces another's records. A host may send any
// header, so rollup headers are refused where hosts write.
#define COMMON "\"storage\":\"file\",\"discard\":\"new\",\"allow_direct\":true,\"deny_delete\":true,"
#define BUCKET(bucket)                                                                                       \
    "{\"name\":\"" BUCKET_STREAM(bucket) "\",\"subjects\":[\"" BUCKET_PREFIX(bucket) ">\"],"

static const char policy_config[] = BUCKET(POLICY_BUCKET) COMMON
    "\"max_msgs_per_subject\":64,\"allow_rollup_hdrs\":true,"
    "\"republish\":{\"src\":\"" BUCKET_PREFIX(POLICY_BUCKET) ">\",\"dest\":\"" POLICY_UPDATE_PREFIX ">\"}}";
static const char hosts_config[] = BUCKET(HOSTS_BUCKET) COMMON
    "\"max_msgs_per_subject\":1,\"allow_rollup_hdrs\":false,\"max_msg_size\":65536}";
static const char events_config[] = "{\"name\":\"" EVENTS_STREAM "\",\"subjects\":[\"" EVENTS_PREFIX
                                    ">\"]," COMMON "\"allow_rollup_hdrs\":false}";

struct limit {
    const char *key;
    double unit, usual, given; // The last is 0 if the user gave none.
};

static int parse_limit(const struct fleet_args *args, const char *flag, double least, double most,
                       struct limit *limit)
{
    const char *text = args_value(args, flag);
    char *end;
    if (text && !((limit->given = strtod(text, &end)) >= least && limit->given <= most && !*end))
        return fail(EINVAL, "--%s takes a number from %g to %g, not \"%.50s\"", flag, least, most, text);
    return 0;
}

// A cluster that has just started has yet to elect its leaders, and to hear from each peer.
static bool is_transient(int result)
{
    return result == -EAGAIN || result == -ETIMEDOUT ||
           (result == -EREMOTE && strstr(error_message(), "no suitable peers") &&
            !strstr(error_message(), "storage"));
}

static int call_with_retries(const char *verb, const char *stream, const cJSON *request, cJSON **reply)
{
    AUTO_FREE char *call = format_string("STREAM.%s.%s", verb, stream);
    uint64_t deadline = clock_since_boot() + TIMEOUT_SECONDS * NS_PER_SECOND;
    for (;; usleep(RETRY_US)) {
        int result = connection_call(call, request, reply);
        if (!is_transient(result) || clock_since_boot() > deadline)
            return result;
    }
}

// cJSON would print a large number with an exponent, which the server does not take for a whole one.
static void set_whole_number(cJSON *object, const char *key, double number)
{
    AUTO_FREE char *digits = format_string("%.0f", number);
    json_set(object, key, cJSON_CreateRaw(digits));
}

// `limits` end with one that has no key. Each is left with what now holds as its `given`.
static int ensure_stream(const char *form, struct limit *limits)
{
    AUTO_JSON cJSON *wanted = must(cJSON_Parse(form));
    const char *name = json_string(wanted, "name", "");
    AUTO_JSON cJSON *info = NULL;
    int found = call_with_retries("INFO", name, NULL, &info);
    if (found != -ENOENT)
        TRY(found);
    const cJSON *present = json_member(info, "config");
    for (struct limit *limit = limits; limit->key; limit++) {
        const cJSON *kept = json_member(present, limit->key);
        if (!limit->given)
            limit->given = cJSON_IsNumber(kept) ? MAX(kept->valuedouble, 0) / limit->unit : limit->usual;
        set_whole_number(wanted, limit->key, limit->given * limit->unit);
    }
    long long copies = MAX((long long)MIN(admin_connection.credentials.servers.count, 5),
                           json_count(present, "num_replicas", 1));
    json_set_count(wanted, "num_replicas", copies);
    if (call_with_retries(info ? "UPDATE" : "CREATE", name, wanted, NULL) < 0)
        return fail(EIO, "cannot set up %s: %s%s", name, error_message(),
                    limits->key ? "; if its disk is too small, give a lower --max-gib" : "");
    print_line(stdout, "%s %s, on %lld %s.", info ? "Checked" : "Made", name, copies,
               copies == 1 ? "server" : "servers");
    return 0;
}

int fleet_setup(const struct fleet_args *args)
{
    struct limit limits[] = {{"max_age", NS_PER_DAY, DEFAULT_DAYS}, {"max_bytes", GIB, DEFAULT_GIB}, {0}};
    TRY(parse_limit(args, "keep-days", EVENTS_LEAST_DAYS, 36500, &limits[0]));
    TRY(parse_limit(args, "max-gib", 0.001, 1e6, &limits[1]));
    TRY(connection_open_admin(args_value(args, "credentials")));
    TRY(ensure_stream(policy_config, &limits[2]));
    TRY(ensure_stream(hosts_config, &limits[2]));
    TRY(ensure_stream(events_config, limits));
    print_line(stdout, "Events are kept for %g days, and may take %.4g GiB on each server.", limits[0].given,
               limits[1].given);
    return 0;
}

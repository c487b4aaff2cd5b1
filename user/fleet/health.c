// What a host's last heartbeat says of it. A host can write anything there.
#include <sys/param.h>

#include "base/clock.h"
#include "base/text.h"
#include "bundle/subscriber.h"
#include "config/host_labels.h"
#include "event/record.h"
#include "fleet/heartbeats.h"

#define MISSED_HEARTBEATS 3
#define GRACE_SECONDS 2
#define MAX_WORD_BYTES 64
#define MAX_SENTENCE_BYTES 1000

static void copy_texts(cJSON *to, const cJSON *from, size_t most, const char *const *keys)
{
    for (; *keys; keys++) {
        const char *text = json_string(from, *keys, NULL);
        AUTO_FREE char *cut = text ? must(strndup(text, most)) : NULL;
        json_set_string(to, *keys, cut);
    }
}

static void copy_counts(cJSON *to, const cJSON *from, const char *const *keys)
{
    for (; *keys; keys++)
        if (json_count(from, *keys, -1) >= 0)
            json_set_count(to, *keys, json_count(from, *keys, 0));
}

// Only what is known, of the right type and of a sane size, gets into the report.
static void copy_known_fields(cJSON *entry, const struct heartbeat *last, uint64_t now_ns)
{
    const cJSON *heartbeat = last->json, *labels = json_member(heartbeat, "labels");
    copy_texts(entry, heartbeat, MAX_WORD_BYTES,
               STRINGS("policyHash", "auditHash", "digest", "kernel", "version"));
    copy_texts(entry, heartbeat, MAX_SENTENCE_BYTES, STRINGS("refusal", "unproven", "problem"));
    copy_counts(
        entry, heartbeat,
        STRINGS("bundle", "sandboxes", "pendingSandboxes", "closedSandboxes", "lostDenials", "lostAllowed"));
    json_set_bool(entry, "localCeiling", json_is_true(heartbeat, "localCeiling"));
    json_set(entry, "labels", host_labels_check(labels) == 0 ? cJSON_Duplicate(labels, true) : json_object());
    cJSON *forwarding = json_section(entry, "forwarding");
    copy_counts(forwarding, json_member(heartbeat, "forwarding"), STRINGS("shipped", "waiting"));
    copy_texts(forwarding, json_member(heartbeat, "forwarding"), MAX_SENTENCE_BYTES, STRINGS("problem"));

    // An age, so that the host's own clock does not come into it.
    long long ago_ms = json_count(heartbeat, "provenAgoMs", -1);
    if (ago_ms < 0 || (uint64_t)ago_ms > last->stored_ns / NS_PER_MS)
        return;
    uint64_t proven_ns = last->stored_ns - (uint64_t)ago_ms * NS_PER_MS;
    record_set_time(entry, "lastProvenDenial", proven_ns);
    json_set_count(entry, "provenSecondsAgo", (long long)((now_ns - proven_ns) / NS_PER_SECOND));
}

// Takes `reason` over.
static cJSON *conclude(cJSON *entry, const char *state, char *reason)
{
    json_set_string(entry, "state", state);
    if (reason)
        json_set(entry, "reason", cJSON_CreateString(reason));
    free(reason);
    return entry;
}

static bool is_up_to_date(const cJSON *entry, const char *host, const struct bundle *latest)
{
    struct selection meant = bundle_select(latest, host, json_member(entry, "labels"));
    return text_equal(json_string(entry, "digest", ""), latest->digest) &&
           text_equal(json_string(entry, "policyHash", ""), meant.enforced ? meant.enforced : "") &&
           text_equal(json_string(entry, "auditHash", ""), meant.audited ? meant.audited : "");
}

static cJSON *assess_live(cJSON *entry, const char *host, const struct bundle *latest, long long timeout)
{
    const char *forwarding = json_string(json_member(entry, "forwarding"), "problem", NULL);
    if (json_member(entry, "unproven") || json_count(entry, "provenSecondsAgo", INT32_MAX) > 2 * timeout)
        return conclude(entry, "unproven",
                        copy_string(json_string(entry, "unproven", "no canary was refused lately")));
    if (json_member(entry, "refusal"))
        return conclude(entry, "refused", copy_string(json_string(entry, "refusal", "")));
    if (json_member(entry, "problem"))
        return conclude(entry, "degraded", copy_string(json_string(entry, "problem", "")));
    if (!*latest->digest && json_member(entry, "digest"))
        return conclude(entry, "degraded", copy_string("the server has lost the bundle that it enforces"));
    if (!is_up_to_date(entry, host, latest))
        return conclude(entry, "updating", copy_string("it has not taken the latest bundle"));
    if (json_count(entry, "pendingSandboxes", 0))
        return conclude(entry, "updating",
                        format_string("the ceiling has yet to reach %lld of its sandboxes",
                                      json_count(entry, "pendingSandboxes", 0)));
    return forwarding ? conclude(entry, "degraded", format_string("its log is not forwarded: %s", forwarding))
                      : conclude(entry, "healthy", NULL);
}

cJSON *health_assess(const struct heartbeat *last, uint64_t now_ns, const struct bundle *latest)
{
    cJSON *entry = json_object();
    json_set_string(entry, "host", last->host);
    if (!last->stored_ns)
        return conclude(entry, "unknown", copy_string("it has never reported"));
    now_ns = MAX(now_ns, last->stored_ns);
    long long silent = (long long)((now_ns - last->stored_ns) / NS_PER_SECOND);
    record_set_time(entry, "lastSeen", last->stored_ns);
    json_set_count(entry, "seenSecondsAgo", silent);
    if (json_count(last->json, "v", 0) != HEARTBEAT_VERSION)
        return conclude(entry, "unknown", copy_string("its heartbeat cannot be read"));
    copy_known_fields(entry, last, now_ns);
    long long interval = MIN(json_count(last->json, "heartbeatSeconds", 1), MAX_HEARTBEAT_SECONDS);
    long long timeout = MISSED_HEARTBEATS * interval + GRACE_SECONDS;
    return silent >= timeout ? conclude(entry, "unknown", copy_string("it is silent"))
                             : assess_live(entry, last->host, latest, timeout);
}

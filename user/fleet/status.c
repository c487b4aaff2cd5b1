// `picket fleet status`. It needs no key: the hosts have verified whatever they say they enforce.
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/terminal.h"
#include "base/text.h"
#include "config/host_labels.h"
#include "fleet/admin.h"
#include "fleet/bundle_log.h"
#include "fleet/heartbeats.h"
#include "fleet/names.h"

#define POLL_US 100000

static const char *const states[] = {"healthy", "updating", "refused", "unproven", "degraded", "unknown"};

static bool is_asked_about(const struct status_query *query, const cJSON *entry)
{
    bool is_named =
        !query->names || text_is_any(json_string(entry, "host", ""), (const char *const *)query->names);
    // One whose labels are not known might have them.
    const cJSON *labels = json_member(entry, "labels");
    return is_named && (!labels || host_labels_include(labels, query->labels));
}

static int compare_hosts(const void *one, const void *other)
{
    return strverscmp(json_string(*(cJSON *const *)one, "host", ""),
                      json_string(*(cJSON *const *)other, "host", ""));
}

// Sets "hosts", "counts" and "healthy", and returns the last.
static bool assess_all(const struct status_query *query, cJSON *report)
{
    cJSON *hosts = json_set_array(report, "hosts"), *counts = json_section(report, "counts");
    vector_each(heartbeat, &heartbeats.hosts) {
        AUTO_JSON cJSON *entry = health_assess(heartbeat, heartbeats.now_ns, query->latest);
        if (is_asked_about(query, entry))
            json_append(hosts, TAKE(entry));
    }
    json_sort(hosts, compare_hosts);
    for (size_t index = 0; index < ARRAY_LENGTH(states); index++) {
        long long count = 0;
        json_each(entry, hosts)
            count += text_equal(json_string(entry, "state", ""), states[index]);
        json_set_count(counts, states[index], count);
    }
    bool is_healthy = hosts->child && json_count(counts, "healthy", 0) == cJSON_GetArraySize(hosts);
    json_set_bool(report, "healthy", is_healthy);
    return is_healthy;
}

static char *format_count(const cJSON *object, const char *key)
{
    return json_member(object, key) ? format_string("%lld", json_count(object, key, 0)) : copy_string("-");
}

static char *format_age(const cJSON *entry, const char *key)
{
    long long seconds = json_count(entry, key, -1);
    if (seconds < 120)
        return seconds < 0 ? copy_string("never") : format_string("%llds ago", seconds);
    return seconds < 7200 ? format_string("%lldm ago", seconds / 60)
                          : format_string("%lldh ago", seconds / 3600);
}

static void add_row(strings *cells, const cJSON *entry)
{
    const char *audited = json_string(entry, "auditHash", NULL);
    strings_add(cells, json_string(entry, "host", ""));
    strings_add(cells, json_string(entry, "state", ""));
    strings_keep(cells, format_count(entry, "bundle"));
    strings_format(cells, "%.12s%s%s%.12s", json_string(entry, "policyHash", "-"),
                   json_is_true(entry, "localCeiling") ? " +local" : "", audited ? " audit:" : "",
                   audited ? audited : "");
    strings_add(cells, json_string(entry, "kernel", "-"));
    strings_keep(cells, format_count(entry, "sandboxes"));
    strings_keep(cells, format_age(entry, "provenSecondsAgo"));
    strings_keep(cells, json_member(entry, "lostDenials")
                            ? format_string("%lld", json_count(entry, "lostDenials", 0) +
                                                        json_count(entry, "lostAllowed", 0))
                            : copy_string("-"));
    strings_keep(cells, format_count(json_member(entry, "forwarding"), "waiting"));
    strings_keep(cells, format_age(entry, "seenSecondsAgo"));
}

static void print_hosts(const cJSON *report)
{
    const cJSON *hosts = json_member(report, "hosts"), *counts = json_member(report, "counts");
    if (!hosts->child) {
        print_line(stdout, "No such host has reported.");
        return;
    }
    AUTO_STRINGS strings cells = {0};
    json_each(entry, hosts)
        add_row(&cells, entry);
    putchar('\n');
    print_table(STRINGS("HOST", "STATE", "BUNDLE", "POLICY", "KERNEL", "SANDBOXES", "PROVEN DENIAL", "LOST",
                        "UNSENT", "SEEN"),
                &cells);
    putchar('\n');
    json_each(entry, hosts)
        if (json_member(entry, "reason"))
            print_line(stdout, "%s: %s", json_string(entry, "host", ""), json_string(entry, "reason", ""));
    AUTO_BUFFER struct buffer line = {0};
    json_each(entry, counts)
        if (entry->valuedouble > 0)
            buffer_format(&line, "%s%.0f %s", line.length ? ", " : "", entry->valuedouble, entry->string);
    print_line(stdout, "%s", buffer_text(&line));
}

int status_await(const struct status_query *query, cJSON *report)
{
    uint64_t deadline = clock_since_boot() + (uint64_t)query->seconds * NS_PER_SECOND;
    AUTO_JSON cJSON *own = json_object();
    for (char *const *name = query->names; name && *name; name++)
        heartbeats_find(*name);
    for (;; usleep(POLL_US)) {
        int updated = heartbeats_update();
        bool is_late = clock_since_boot() >= deadline;
        TRY(is_late ? updated : 0);
        bool is_healthy = updated == 0 && assess_all(query, report ? report : own);
        if (!is_healthy && !is_late)
            continue;
        if (!report)
            print_hosts(own);
        return !is_healthy;
    }
}

// Not by a direct get: a stale replica would make hosts that are behind look healthy.
static int read_latest(struct bundle *latest, cJSON **report)
{
    TRY(bundle_log_read());
    natsMsg *last = bundle_log.last;
    if (!last || *nats_message_header(last, "KV-Operation")) {
        *report = json_object();
    } else if (bundle_read(natsMsg_GetData(last), (size_t)natsMsg_GetDataLength(last), &skip_verification,
                           latest) == 0) {
        *report = bundle_summarise(latest);
    } else {
        digest_hex(natsMsg_GetData(last), (size_t)natsMsg_GetDataLength(last), latest->digest);
        *report = json_object();
        json_set_string(*report, "fault", error_message());
    }
    return 0;
}

int fleet_status(const struct fleet_args *args)
{
    long long seconds = 0;
    TRY(args_number(args, "wait", 1, MAX_WAIT_SECONDS, &seconds));
    AUTO_JSON cJSON *labels = json_object();
    TRY(args_labels(args, labels));
    for (char **name = args->operands; *name; name++)
        TRY(fleet_name_check(*name));
    TRY(connection_open_admin(args_value(args, "credentials")));
    AUTO_BUNDLE struct bundle latest = {0};
    AUTO_JSON cJSON *report = NULL;
    TRY(read_latest(&latest, &report));

    bool as_json = args_value(args, "json");
    if (!as_json && latest.json) {
        print_line(stdout, "Bundle %lld:", latest.number);
        bundle_print_releases(report);
    } else if (!as_json) {
        print_line(stdout, "The server has no bundle%s%s.", *latest.digest ? " that can be read: " : "",
                   json_string(report, "fault", ""));
    }
    struct status_query query = {&latest, seconds, *args->operands ? args->operands : NULL, labels};
    int status = status_await(&query, as_json ? report : NULL);
    if (status >= 0 && as_json)
        json_print(report);
    return status;
}

int fleet_forget(const struct fleet_args *args)
{
    for (char **name = args->operands; *name; name++)
        TRY(fleet_name_check(*name));
    TRY(connection_open_admin(args_value(args, "credentials")));
    for (char **name = args->operands; *name; name++) {
        AUTO_FREE char *subject = format_string(BUCKET_PREFIX(HOSTS_BUCKET) "%s", *name);
        AUTO_JSON cJSON *request = json_object();
        AUTO_JSON cJSON *reply = NULL;
        json_set_string(request, "filter", subject);
        TRY(connection_call("STREAM.PURGE." BUCKET_STREAM(HOSTS_BUCKET), request, &reply));
        if (!json_count(reply, "purged", 0))
            return fail(ENOENT, "the host %s has not reported; `picket fleet status` lists those that have",
                        *name);
        print_line(stdout, "Forgot %s, until it reports again. Its events are kept.", *name);
    }
    return 0;
}

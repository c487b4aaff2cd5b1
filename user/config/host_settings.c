#include "config/host_settings.h"

#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "config/host_labels.h"
#include "policy/source.h"

#define MIB (1 << 20)
#define MAX_WEBHOOKS 16
#define MAX_URL_BYTES 2048
#define HEARTBEAT_SECONDS 10

static int read_size(const char *file, const cJSON *log, const char *key, double least, double most,
                     uint64_t *bytes)
{
    const cJSON *value = json_member(log, key);
    if (value && !(cJSON_IsNumber(value) && value->valuedouble >= least && value->valuedouble <= most))
        return source_reject(file, value, "\"log.%s\" must be a number from %.10g to %.10g", key, least,
                             most);
    if (value)
        *bytes = (uint64_t)(value->valuedouble * MIB);
    return 0;
}

static int read_log(const char *file, const cJSON *log, struct log_limits *limits)
{
    *limits = (struct log_limits){.budget = 1024 * (uint64_t)MIB};
    if (log)
        TRY(source_check_object(file, log, "\"log\"", STRINGS("budgetMiB", "shareMiB")));
    TRY(read_size(file, log, "budgetMiB", 1, 1 << 20, &limits->budget));
    limits->share = limits->budget / 16;
    TRY(read_size(file, log, "shareMiB", 0.0625, (double)limits->budget / MIB, &limits->share));
    limits->segment = limits->budget / 8 < 8 * (uint64_t)MIB ? limits->budget / 8 : 8 * (uint64_t)MIB;
    return 0;
}

static bool is_list_of_ops(const cJSON *ops)
{
    bool is_list = cJSON_IsArray(ops) && ops->child;
    json_each(op, ops)
        is_list &=
            text_is_any(cJSON_GetStringValue(op), STRINGS("tripwire", "retries", "approval", "enforcement"));
    return is_list;
}

static int read_webhook(const char *file, const cJSON *webhook, struct host_settings *settings)
{
    TRY(source_check_object(file, webhook, "a webhook", STRINGS("url", "format", "secret", "on")));
    const cJSON *format = json_member(webhook, "format"), *secret = json_member(webhook, "secret");
    int chosen = format ? text_index(cJSON_GetStringValue(format), STRINGS("json", "slack", "alertmanager"))
                        : SINK_JSON;
    if (chosen < 0)
        return source_reject(file, format, "\"format\" must be \"json\", \"slack\" or \"alertmanager\"");
    struct sink_settings sink = {chosen, json_string(webhook, "url", ""), cJSON_GetStringValue(secret),
                                 json_member(webhook, "on")};
    if (!(text_starts_with(sink.url, "http://") || text_starts_with(sink.url, "https://")) ||
        strlen(sink.url) > MAX_URL_BYTES || strpbrk(sink.url, " \t\r\n"))
        return source_reject(
            file, webhook, "a webhook needs a \"url\" that starts with http:// or https://, with no spaces");
    if (secret && (!sink.secret || !*sink.secret))
        return source_reject(file, secret, "\"secret\" must be a string, and not empty");
    if (sink.ops && !is_list_of_ops(sink.ops))
        return source_reject(
            file, sink.ops,
            "\"on\" must be a list of \"tripwire\", \"retries\", \"approval\" and \"enforcement\"");
    vector_each(other, &settings->sinks)
        if (text_equal(other->url, sink.url))
            return source_reject(file, webhook, "an earlier webhook has the same \"url\"");
    vector_push(&settings->sinks, sink);
    return 0;
}

static int read_alerts(const char *file, const cJSON *alerts, struct host_settings *settings)
{
    if (alerts)
        TRY(source_check_object(file, alerts, "\"alerts\"", STRINGS("syslog", "webhooks")));
    const cJSON *syslog = json_member(alerts, "syslog"), *webhooks = json_member(alerts, "webhooks");
    if (syslog && !cJSON_IsBool(syslog))
        return source_reject(file, syslog, "\"alerts.syslog\" must be true or false, without quotes");
    if (!cJSON_IsFalse(syslog))
        vector_push(&settings->sinks, {SINK_SYSLOG, "syslog"});
    if (webhooks && (!cJSON_IsArray(webhooks) || cJSON_GetArraySize(webhooks) > MAX_WEBHOOKS))
        return source_reject(file, webhooks, "\"alerts.webhooks\" must be a list of up to %d objects",
                             MAX_WEBHOOKS);
    json_each(webhook, webhooks)
        TRY(read_webhook(file, webhook, settings));
    return 0;
}

static int read_path(const char *file, const cJSON *fleet, const char *key, const char **path)
{
    const cJSON *value = json_member(fleet, key);
    *path = value ? json_string(fleet, key, "") : *path;
    if (**path != '/')
        return source_reject(file, value, "\"fleet.%s\" must be an absolute path", key);
    return 0;
}

static int read_fleet(const char *file, const cJSON *fleet, struct fleet_settings *settings)
{
    if (!fleet)
        return 0;
    TRY(source_check_object(file, fleet, "\"fleet\"",
                            STRINGS("credentials", "trustedKeys", "labels", "heartbeatSeconds")));
    *settings = (struct fleet_settings){FLEET_CREDENTIALS, FLEET_KEYS_FILE, json_member(fleet, "labels"),
                                        HEARTBEAT_SECONDS};
    TRY(read_path(file, fleet, "credentials", &settings->credentials));
    TRY(read_path(file, fleet, "trustedKeys", &settings->trusted_keys));
    if (settings->labels && host_labels_check(settings->labels) < 0)
        return source_reject(file, settings->labels, "%s", error_message());
    const cJSON *interval = json_member(fleet, "heartbeatSeconds");
    if (!interval)
        return 0;
    long long seconds = json_count(fleet, "heartbeatSeconds", 0);
    settings->heartbeat_seconds = seconds;
    if (seconds < 1 || seconds > MAX_HEARTBEAT_SECONDS || (double)seconds != interval->valuedouble)
        return source_reject(file, interval, "\"fleet.heartbeatSeconds\" must be a whole number from 1 to %d",
                             MAX_HEARTBEAT_SECONDS);
    return 0;
}

int host_settings_load(const char *path, struct host_settings *settings)
{
    *settings = (struct host_settings){0};
    struct stat status = {0};
    if (stat(path, &status) == 0 || errno != ENOENT) {
        TRY(source_read(path, &settings->document));
        TRY(source_check_object(path, settings->document, "the settings", STRINGS("log", "alerts", "fleet")));
    }
    const cJSON *alerts = json_member(settings->document, "alerts");
    TRY(read_log(path, json_member(settings->document, "log"), &settings->log));
    TRY(read_alerts(path, alerts, settings));
    TRY(read_fleet(path, json_member(settings->document, "fleet"), &settings->fleet));
    if (cJSON_GetArraySize(json_member(alerts, "webhooks")) && (status.st_mode & S_IRWXO))
        return fail(EPERM, "%s holds webhooks, and is open to every user. Fix: chmod 600 %s", path, path);
    return 0;
}

void host_settings_free(struct host_settings *settings)
{
    json_free(&settings->document);
    free(settings->sinks.items);
    *settings = (struct host_settings){0};
}

#include "remedy/alert.h"

#include <stdio.h>
#include <syslog.h>
#include <unistd.h>

#include "base/text.h"
#include "event/action.h"
#include "event/reader.h"

#define SHOWN_BYTES 200

char *alert_describe_action(const cJSON *event)
{
    AUTO_FREE char *subject = action_subject(event);
    AUTO_FREE char *text = format_string("%s %.*s%s", json_string(event, "op", ""), SHOWN_BYTES, subject,
                                         strlen(subject) > SHOWN_BYTES ? "..." : "");
    return text_for_terminal(text);
}

// Parts are set off by `separator`.
static char *describe(const cJSON *alert, const char *separator)
{
    AUTO_STRINGS strings parts = {0};
    strings_add(&parts, json_string(alert, "summary", ""));
    const cJSON *event = json_member(alert, "event");
    AUTO_BUFFER struct buffer chain = {0};
    json_each(item, json_member(event, "chain"))
        buffer_format(&chain, "%s%s", chain.length ? " > " : "",
                      cJSON_IsString(item) ? item->valuestring : "");
    if (chain.length)
        strings_format(&parts, "process: %s (pid %lld)", chain.bytes, json_count(event, "pid", 0));
    const cJSON *preceding = json_member(alert, "preceding");
    json_each(item, preceding) {
        AUTO_FREE char *action = alert_describe_action(item);
        strings_format(&parts, "%s %s%s", item == preceding->child ? "before:" : "       ", action,
                       record_has(item, "verdict", "deny") ? " (denied)" : "");
    }
    struct buffer text = {0};
    vector_each(part, &parts) {
        AUTO_FREE char *shown = text_for_terminal(*part + (*separator == '\n' ? 0 : strspn(*part, " ")));
        buffer_format(&text, "%s%s", text.length ? separator : "", shown);
    }
    return buffer_take(&text);
}

void alert_print(const cJSON *alert, bool is_brief)
{
    // A full-screen program that was killed leaves the terminal raw, where a line break alone keeps the
    // column.
    bool is_terminal = isatty(STDERR_FILENO);
    AUTO_FREE char *text = is_brief ? text_for_terminal(json_string(alert, "summary", ""))
                                    : describe(alert, is_terminal ? "\n\r        " : "\n        ");
    // In one write, so that the command's own output cannot split it.
    AUTO_FREE char *all =
        format_string(is_terminal ? "\rpicket: alert: %s\n\r" : "picket: alert: %s\n", text);
    fputs(all, stderr);
}

// Escaped, a file's name cannot mention a channel or make a link.
static cJSON *for_slack(const cJSON *alert)
{
    AUTO_FREE char *text = describe(alert, "\n");
    AUTO_FREE char *all = format_string("picket on %s: %s", json_string(alert, "host", ""), text);
    AUTO_FREE char *escaped = text_for_markup(all);
    cJSON *message = json_object();
    json_set(message, "text", cJSON_CreateString(escaped));
    json_set_bool(message, "mrkdwn", false);
    json_set_bool(message, "unfurl_links", false);
    json_set_bool(message, "unfurl_media", false);
    return message;
}

static cJSON *for_alertmanager(const cJSON *alert)
{
    bool is_approval = record_is(alert, "alert", "approval");
    cJSON *list = json_array(), *item = json_append(list, json_object());
    cJSON *labels = json_section(item, "labels"), *notes = json_section(item, "annotations");
    json_set_string(labels, "alertname",
                    is_approval                                ? "PicketApprovalRequest"
                    : record_is(alert, "alert", "retries")     ? "PicketRetryStorm"
                    : record_is(alert, "alert", "enforcement") ? "PicketEnforcementLapse"
                                                               : "PicketTripwire");
    json_set_string(labels, "severity", is_approval ? "info" : "critical");
    json_copy_members(labels, alert, STRINGS("host", "sandbox"));
    json_copy_members(labels, json_member(alert, "event"), STRINGS("tripwire", "approval"));
    AUTO_FREE char *text = describe(alert, "\n");
    json_copy_member(notes, alert, "summary");
    json_set(notes, "description", cJSON_CreateString(text));
    json_set(item, "startsAt", cJSON_CreateString(json_string(alert, "ts", "")));
    return list;
}

// Without the members that only the log's copy has, so that a retry sends the same bytes.
static cJSON *for_generic(const cJSON *alert)
{
    cJSON *copy = json_copy(alert);
    for (const char *const *key = STRINGS("seq", "count", "link", "hash", "sig"); *key; key++)
        cJSON_DeleteItemFromObjectCaseSensitive(copy, *key);
    return copy;
}

char *alert_payload(const cJSON *alert, enum sink_format format)
{
    if (format == SINK_SYSLOG) {
        AUTO_FREE char *text = describe(alert, "; ");
        return format_string("<%d>picket: %s",
                             LOG_AUTHPRIV | (record_is(alert, "alert", "approval") ? LOG_NOTICE : LOG_CRIT),
                             text);
    }
    AUTO_JSON cJSON *body = format == SINK_SLACK          ? for_slack(alert)
                            : format == SINK_ALERTMANAGER ? for_alertmanager(alert)
                                                          : for_generic(alert);
    AUTO_FREE char *text = json_text(body);
    return text_json_for_terminal(text);
}

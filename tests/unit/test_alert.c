#include "support.h"
#include "tree.h"

#include "remedy/alert.h"

static const char record[] =
    "{\"v\":1,\"seq\":9,\"ts\":\"2026-01-02T03:04:05.678901Z\",\"host\":\"ci-7\",\"sandbox\":\"k3\",\"type\":"
    "\"alert\","
    "\"op\":\"tripwire\",\"number\":5,\"summary\":\"read <!channel> & "
    "\\u001b[2J\",\"event\":{\"tripwire\":\"key\",\"pid\":7,"
    "\"chain\":[\"sh\",\"c\\nat\"]},\"preceding\":[{\"op\":\"exec\",\"argv\":[\"cat\",\"a b\"]},"
    "{\"op\":\"connect\",\"target\":\"192.0.2.1:80\",\"name\":\"a.example\",\"verdict\":\"deny\"}],\"count\":"
    "1,\"link\":4,\"hash\":\"x\"}";

static char *payload_in(enum sink_format format)
{
    AUTO_JSON cJSON *alert = cJSON_Parse(record);
    return alert_payload(alert, format);
}

static void syslog_gets_one_line_of_text(void **state)
{
    AUTO_FREE char *line = payload_in(SINK_SYSLOG);
    expect_text(
        line,
        "<82>picket: read <!channel> & \\x1b[2J; process: sh > c\\x0aat (pid 7); before: exec cat 'a b'; "
        "connect 192.0.2.1:80 (a.example) (denied)");
}

static void slack_gets_no_markup(void **state)
{
    AUTO_FREE char *text = payload_in(SINK_SLACK);
    AUTO_JSON cJSON *message = cJSON_Parse(text);
    expect_part(json_string(message, "text", ""),
                "picket on ci-7: read &lt;!channel&gt; &amp; \\x1b[2J\nprocess: sh &gt; c");
    assert_true(cJSON_IsFalse(json_member(message, "mrkdwn")));
}

static void the_generic_form_leaves_out_what_only_the_log_has(void **state)
{
    AUTO_FREE char *text = payload_in(SINK_JSON);
    AUTO_JSON cJSON *body = cJSON_Parse(text);
    assert_true(json_member(body, "preceding") && !json_member(body, "seq") && !json_member(body, "hash"));
}

static int load(const char *text, mode_t mode, struct host_settings *settings)
{
    AUTO_FREE char *json = copy_string(text);
    for (char *quote; (quote = strchr(json, '\''));)
        *quote = '"';
    const char *path = tree_write("/daemon.json", json, strlen(json));
    chmod(path, mode);
    return host_settings_load(path, settings);
}

static void settings_have_defaults(void **state)
{
    CLEANUP(host_settings_free) struct host_settings settings;
    expect_success(host_settings_load(tree_path("/missing.json"), &settings));
    assert_true(settings.log.budget == 1 << 30 && settings.log.share == 64 << 20 &&
                settings.log.segment == 8 << 20);
    assert_true(settings.sinks.count == 1 && settings.sinks.items->format == SINK_SYSLOG);
    host_settings_free(&settings);
    expect_success(load("{'log': {'budgetMiB': 16}, 'alerts': {'syslog': false, 'webhooks': [{'url': "
                        "'https://a.example', 'format': 'slack'}]}}",
                        0600, &settings));
    assert_true(settings.log.share == 1 << 20 && settings.log.segment == 2 << 20);
    assert_true(settings.sinks.count == 1 && settings.sinks.items->format == SINK_SLACK);
}

static void bad_settings_are_named(void **state)
{
    static const struct {
        const char *text, *message;
    } cases[] = {
        {"[]", "must be an object"},
        {"{\n'alert': {}}", "daemon.json:2: unknown key \"alert\"; did you mean \"alerts\"?"},
        {"{'log': {'budgetMiB': '1G'}}", "\"log.budgetMiB\" must be a number from 1 to 1048576"},
        {"{'log': {'budgetMiB': 8, 'shareMiB': 9}}", "from 0.0625 to 8"},
        {"{'alerts': {'syslog': 'yes'}}", "true or false"},
        {"{'alerts': {'webhooks': {}}}", "must be a list"},
        {"{'alerts': {'webhooks': [{'url': 'file:///etc/passwd'}]}}", "http:// or https://"},
        {"{'alerts': {'webhooks': [{'url': 'http://a', 'format': 'teams'}]}}", "\"format\" must be"},
        {"{'alerts': {'webhooks': [{'url': 'http://a', 'secret': ''}]}}", "\"secret\" must be"},
        {"{'alerts': {'webhooks': [{'url': 'http://a', 'on': ['all']}]}}", "\"on\" must be"},
        {"{'alerts': {'webhooks': [{'url': 'http://a'}, {'url': 'http://a'}]}}", "the same \"url\""},
        {"{'alerts': {'webhooks': [{'url': 'http://a'}]}}", "Fix: chmod 600"},
    };
    each_case(item, cases) {
        CLEANUP(host_settings_free) struct host_settings settings;
        expect_refusal(load(item->text, 0644, &settings), item->message);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(syslog_gets_one_line_of_text),
        cmocka_unit_test(slack_gets_no_markup),
        cmocka_unit_test(the_generic_form_leaves_out_what_only_the_log_has),
        cmocka_unit_test(settings_have_defaults),
        cmocka_unit_test(bad_settings_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

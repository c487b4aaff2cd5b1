#include "support.h"

#include <limits.h>

#include "report/histogram.h"

static void add(struct histogram *histogram, const char *text)
{
    AUTO_JSON cJSON *record = parsed(text);
    histogram_add(histogram, record);
}

static struct histogram sample(void)
{
    static const char *const records[] = {
        "{'verdict': 'deny', 'class': 'BLOCKED_PATH', 'rule': 'b', 'exe': '/cat', 'target': '/\\u001b[2J'}",
        "{'verdict': 'deny', 'class': 'SCOPE_ESCAPE', 'rule': 'a', 'exe': '/cat', 'target': '/x', 'count': "
        "2}",
        "{'verdict': 'deny', 'class': 'SCOPE_ESCAPE', 'rule': 'a', 'target': '/X'}",
        "{'verdict': 'deny', 'class': 'SCOPE_ESCAPE', 'quiet': true, 'count': 5}",
        "{'verdict': 'audit', 'class': 'EGRESS_DENIED', 'rule': 'c', 'exe': '/curl', 'target': 'h', 'count': "
        "6}",
        "{'verdict': 'allow', 'count': 100}",
        "{'type': 'loss', 'count': 7}",
        "{'type': 'sandbox', 'op': 'start'}",
    };
    struct histogram histogram = {0};
    each_case(record, records)
        add(&histogram, *record);
    return histogram;
}

static void attempts_are_counted_on_each_axis(void **state)
{
    AUTO_HISTOGRAM struct histogram histogram = sample();
    AUTO_JSON cJSON *actual = histogram_to_json(&histogram);
    AUTO_JSON cJSON *expected =
        parsed("{'denied': 4, 'lost': 7, 'quiet': 5, 'audited': 6, 'faults': 0, 'notFound': 0, "
               "'byClass': {'SCOPE_ESCAPE': 3, 'BLOCKED_PATH': 1}, 'byRule': {'a': 3, 'b': 1}, "
               "'byProgram': {'/cat': 3, '(unknown)': 1}, 'byTarget': {'/x': 2, '/\\u001b[2J': 1, '/X': 1}, "
               "'audit': {'byClass': {'EGRESS_DENIED': 6}, 'byRule': {'c': 6}, 'byProgram': {'/curl': 6}, "
               "'byTarget': {'h': 6}}}");
    AUTO_FREE char *actual_text = json_text(actual), *expected_text = json_text(expected);
    expect_text(actual_text, expected_text);
}

static void bars_are_to_scale_and_labels_stay_text(void **state)
{
    AUTO_HISTOGRAM struct histogram histogram = sample();
    capture_begin(stdout);
    histogram_print(&histogram, 2);
    AUTO_FREE char *printed = capture_end(stdout);
    AUTO_FREE char *quarter = repeated("\u2588", 6);
    AUTO_FREE char *bars =
        format_string("  3 %1$s%1$s%1$s%2$6s SCOPE_ESCAPE\n  1 %1$s%2$18s BLOCKED_PATH\n", quarter, "");
    expect_part(printed, "4 denied\n7 more were counted");
    expect_part(printed, bars);
    expect_part(printed, " /\\x1b[2J\n  and 1 more");
    assert_null(strchr(printed, '\033'));
}

static void an_empty_log_prints_one_line(void **state)
{
    capture_begin(stdout);
    histogram_print(&(struct histogram){0}, 10);
    AUTO_FREE char *printed = capture_end(stdout);
    expect_text(printed, "0 denied\n");
}

static void huge_counts_do_not_wrap(void **state)
{
    AUTO_HISTOGRAM struct histogram histogram = {0};
    for (int round = 0; round < 1100; round++)
        add(&histogram, "{'verdict': 'deny', 'count': 9007199254740992}");
    assert_true(histogram.denied.total == LLONG_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(attempts_are_counted_on_each_axis),
        cmocka_unit_test(bars_are_to_scale_and_labels_stay_text),
        cmocka_unit_test(an_empty_log_prints_one_line),
        cmocka_unit_test(huge_counts_do_not_wrap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

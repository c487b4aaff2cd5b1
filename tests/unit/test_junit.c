#include "support.h"

#include "report/junit.h"

static void each_result_has_its_element_and_its_count(void **state)
{
    AUTO_JUNIT struct junit report = {.suite = "suite"};
    junit_add_property(&report, "seed", "7");
    junit_add(&report, &(struct junit_case){"a", JUNIT_PASSED, 1, .message = "unseen"});
    junit_add(&report, &(struct junit_case){"b", JUNIT_FAILED, 0.5, "why", "more", "said"});
    junit_add(&report, &(struct junit_case){"c", JUNIT_ERROR});
    AUTO_FREE char *xml = junit_text(&report);
    AUTO_FREE char *expected =
        with_double_quotes("<?xml version='1.0' encoding='UTF-8'?>\n"
                           "<testsuites tests='3' failures='1' errors='1' time='1.500'>\n"
                           "  <testsuite name='suite' tests='3' failures='1' errors='1' time='1.500'>\n"
                           "    <properties>\n"
                           "      <property name='seed' value='7'/>\n"
                           "    </properties>\n"
                           "    <testcase classname='suite' name='a' time='1.000'>\n"
                           "    </testcase>\n"
                           "    <testcase classname='suite' name='b' time='0.500'>\n"
                           "      <failure message='why'>more</failure>\n"
                           "      <system-out>said</system-out>\n"
                           "    </testcase>\n"
                           "    <testcase classname='suite' name='c' time='0.000'>\n"
                           "      <error message=''></error>\n"
                           "    </testcase>\n"
                           "  </testsuite>\n"
                           "</testsuites>\n");
    expect_text(xml, expected);
}

static void any_bytes_stay_text(void **state)
{
    static const struct {
        const char *given, *in_attribute, *in_element;
    } cases[] = {
        {"<a b=\"&\">]]>", "&#60;a b=&#34;&#38;&#34;&#62;]]&#62;"},
        {"a\tb\n", "a&#9;b&#10;", "a\tb\n"},
        {"\x01\r\x1b\x7f", "\\x01\\x0d\\x1b\\x7f"},
        {"\xff\xed\xa0\x80\xc3", "\\xff\\xed\\xa0\\x80\\xc3"},
        {"\xef\xbf\xbe\xef\xbf\xbf", "\\xef\\xbf\\xbe\\xef\\xbf\\xbf"},
        {"\u00e9\ufffd\U0001f600", "\u00e9\ufffd\U0001f600"},
    };
    each_case(item, cases) {
        AUTO_JUNIT struct junit report = {.suite = "suite"};
        junit_add(&report, &(struct junit_case){"a", JUNIT_FAILED, 0, item->given, item->given});
        AUTO_FREE char *xml = junit_text(&report);
        AUTO_FREE char *expected = format_string("<failure message=\"%s\">%s</failure>", item->in_attribute,
                                                 item->in_element ? item->in_element : item->in_attribute);
        expect_part(xml, expected);
    }
}

static void a_report_that_cannot_be_written_is_an_error(void **state)
{
    AUTO_JUNIT struct junit report = {.suite = "suite"};
    expect_refusal(junit_open("/dev/null/report.xml"),
                   "cannot write the JUnit report to /dev/null/report.xml");
    AUTO_CLOSE int full = junit_open("/dev/full");
    expect_refusal(junit_write(&report, full, "report.xml"), "report.xml: cannot write: No space");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_result_has_its_element_and_its_count),
        cmocka_unit_test(any_bytes_stay_text),
        cmocka_unit_test(a_report_that_cannot_be_written_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

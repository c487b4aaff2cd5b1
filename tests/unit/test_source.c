// The forms that a policy file can take, and the lines in its errors.
#include "support.h"
#include "tree.h"

#include "policy/source.h"
#include "shared/limits.h"

static void every_accepted_form_gives_the_same_document(void **state)
{
    static const struct {
        const char *bytes;
        size_t length;
    } forms[] = {
        {BYTES("{\"a\":[\"\u00e9\"]}")},
        {BYTES("\xef\xbb\xbf{\"a\":[\"\\u00e9\"]}\r\n")},
        {BYTES("// \"{\n{/* , */\"a\"/**/:[\"\u00e9\" // ]\r]}// end")},
        {BYTES("{\"a\":[\"\u00e9\", /* last */ ],\n}")},
        {BYTES("\xff\xfe{\0\"\0a\0\"\0:\0[\0\"\0\xe9\0\"\0]\0}\0")},
        {BYTES("{\0\"\0a\0\"\0:\0[\0\"\0\xe9\0\"\0]\0}\0")},
        {BYTES("\xfe\xff\0{\0\"\0a\0\"\0:\0[\0\"\0\xe9\0\"\0]\0}")},
        {BYTES("\0{\0\"\0a\0\"\0:\0[\0\"\0\xe9\0\"\0]\0}")},
    };
    each_case(form, forms) {
        AUTO_JSON cJSON *document = NULL;
        expect_success(source_parse("f", form->bytes, form->length, &document));
        AUTO_FREE char *text = json_text(document);
        expect_text(text, "{\"a\":[\"\u00e9\"]}");
    }
}

static void a_string_holds_no_comment(void **state)
{
    AUTO_JSON cJSON *document = NULL;
    expect_success(source_parse("f", BYTES("{\"a\": \"/**/x//y,]\\\"\\\\\"}"), &document));
    expect_text(json_string(document, "a", NULL), "/**/x//y,]\"\\");
}

static void lines_are_counted_whatever_ends_them(void **state)
{
    static const char *const endings[] = {"\n", "\r\n", "\r"};
    each_case(ending, endings) {
        AUTO_FREE char *text =
            format_string("/*%1$s*/ {\"a\":%1$s[1, {},%1$s// x%1$s\"two\"],%1$s\"b\"%1$s:null}", *ending);
        AUTO_JSON cJSON *document = NULL;
        expect_success(source_parse("f", text, strlen(text), &document));
        const cJSON *list = json_member(document, "a");
        assert_int_equal(source_line(list), 2);
        assert_int_equal(source_line(list->child), 3);
        assert_int_equal(source_line(cJSON_GetArrayItem(list, 2)), 5);
        assert_int_equal(source_line(json_member(document, "b")), 6);
    }
}

static void bad_text_gets_its_line_and_cause(void **state)
{
    static const struct {
        const char *bytes;
        size_t length;
        const char *message;
    } cases[] = {
        {BYTES(""), "f:1: the file is empty"},
        {BYTES("\xef\xbb\xbf // nothing\n"), "f:1: the file is empty"},
        {BYTES("{\n\"a\": 1\n\"b\": 2}"), "f:3: not valid JSON near: \"b\": 2}"},
        {BYTES("{\n'a': 1}"), "f:2: not valid JSON near: 'a': 1}"},
        {BYTES("{\n\u201ca\u201d: 1}"), "f:2: not valid JSON near: \u201ca\u201d: 1}"},
        {BYTES("{\n# note\n}"), "f:2: not valid JSON near: # note"},
        {BYTES("{}\n{}"), "f:2: not valid JSON"},
        {BYTES("{\"a\": [1,,]}"), "f:1: not valid JSON"},
        {BYTES("{\"a\": \"\\ud800\"}"), "f:1: not valid JSON"},
        {BYTES("{\n\"a\": ["), "f:2: not valid JSON: it ends before a closing bracket"},
        {BYTES("{\n\"a\": 1,"), "f:2: not valid JSON: it ends before a closing bracket"},
        {BYTES("{\n/* open\n}"), "f:2: a /* comment is never closed"},
        {BYTES("{\n\"a\": \"open\n}"), "f:2: a string is not closed"},
        {BYTES("{\"a\": \"C:\\Users\"}"), "f:1: a backslash in a JSON string must be doubled"},
        {BYTES("{\"a\": \"\\"), "f:1: a backslash"},
        {BYTES("{\"a\": \"/etc\\u0000/x\"}"), "cannot be \\u0000"},
        {BYTES("{\"a\": \"C:\\users\"}"), "\\u needs four hex digits"},
        {BYTES("{\n\"caf\xe9\": 1}"), "f:2: byte 0xe9 is not UTF-8"},
        {BYTES("{}\n\0{}"), "f:2: byte 0x00 is not UTF-8"},
        {BYTES("\xff\xfe{\0}"), "f:1: starts like UTF-16LE text but is not"},
        {BYTES("\xff\xfe\0\0{\0\0\0}\0\0\0"), "save the file as UTF-8"},
    };
    each_case(item, cases) {
        AUTO_JSON cJSON *document = NULL;
        expect_refusal(source_parse("f", item->bytes, item->length, &document), item->message);
    }
}

static void deep_nesting_is_refused_by_name(void **state)
{
    AUTO_FREE char *text = repeated("[", 100000);
    AUTO_JSON cJSON *document = NULL;
    expect_refusal(source_parse("f", text, strlen(text), &document), "f:1: nested deeper than the limit");
}

static void a_file_is_read_up_to_the_limit(void **state)
{
    AUTO_FREE char *spaces = repeated(" ", PK_MAX_POLICY_BYTES - 1), *text = format_string("{}%s", spaces);
    AUTO_JSON cJSON *document = NULL;
    expect_refusal(source_read(tree_write("/big.json", text, PK_MAX_POLICY_BYTES + 1), &document),
                   "/big.json: larger than the limit of 1048576 bytes");
    expect_refusal(source_read("/dev/zero", &document), "larger than the limit");
    expect_refusal(source_read(tree_path("/none.json"), &document), "/none.json: cannot open: No such file");
    expect_refusal(source_read(tree_path(""), &document), "Is a directory");
    expect_success(source_read(tree_write("/big.json", text, PK_MAX_POLICY_BYTES), &document));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_accepted_form_gives_the_same_document),
        cmocka_unit_test(a_string_holds_no_comment),
        cmocka_unit_test(lines_are_counted_whatever_ends_them),
        cmocka_unit_test(bad_text_gets_its_line_and_cause),
        cmocka_unit_test(deep_nesting_is_refused_by_name),
        cmocka_unit_test(a_file_is_read_up_to_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

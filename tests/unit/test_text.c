#include "support.h"

#include <locale.h>
#include <wchar.h>

#include "base/json.h"

struct conversion {
    const char *from, *to;
};

static void check_conversion(char *(*convert)(const char *), const struct conversion *conversion)
{
    AUTO_FREE char *converted = convert(conversion->from);
    expect_text(converted, conversion->to);
}

// The C library's decoder is the reference, though it also takes what lies past U+10FFFF.
static size_t reference_length(const char *bytes, size_t available)
{
    wchar_t character;
    size_t length = mbrtowc(&character, bytes, available, &(mbstate_t){0});
    return length <= 4 && character <= 0x10ffff ? length : 0;
}

static void characters_are_those_of_the_c_library(void **state)
{
    static const unsigned char tails[] = {0x00, 0x7f, 0x80, 0xbf, 0xc0};
    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
    for (unsigned pair = 0x100; pair <= 0xffff; pair++)
        each_case(tail, tails) {
            const char bytes[] = {(char)(pair >> 8), (char)pair, (char)*tail, (char)random_item(tails)};
            size_t available = 1 + random_below(4);
            expect(text_character_length(bytes, available) == reference_length(bytes, available),
                   "%04x %02x, %zu available", pair, *tail, available);
        }
}

static void only_what_is_not_text_is_escaped(void **state)
{
    static const struct conversion cases[] = {
        {"", ""},
        {"caf\xc3\xa9 \xf0\x9f\x94\x91", "caf\xc3\xa9 \xf0\x9f\x94\x91"},
        {"line\nbreak", "line\nbreak"},
        {"caf\xe9", "caf\\xe9"},
        {"\xc0\xaf", "\\xc0\\xaf"},
        {"\xed\xa0\x80", "\\xed\\xa0\\x80"},
        {"cut \xe2\x82", "cut \\xe2\\x82"},
        {"C:\\new\\xyz\\x4", "C:\\new\\xyz\\x4"},
        {"\\x41", "\\x5cx41"},
    };
    each_case(item, cases)
        check_conversion(text_escaped, item);
}

static void escaping_loses_nothing(void **state)
{
    static const char *const pieces[] = {"\\",   "x",    "5",    "c",    "\\x", "\"",   "\n",  "\x7f",
                                         "\xc3", "\xa9", "\xe2", "\x80", "/",   "\xff", "\x01"};
    for (int round = 0; round < 20000; round++) {
        AUTO_BUFFER struct buffer name = {0}, quoted = {0};
        for (uint32_t left = random_below(9); left; left--)
            buffer_add_string(&name, random_item(pieces));
        AUTO_FREE char *escaped = text_escaped(buffer_text(&name));
        for (size_t at = 0, width; escaped[at]; at += width)
            expect((width = text_character_length(escaped + at, strlen(escaped + at))), "%s", escaped);
        AUTO_FREE char *restored = text_unescaped(escaped);
        expect_text(restored, buffer_text(&name));

        text_add_json(&quoted, buffer_text(&name), name.length);
        AUTO_JSON cJSON *parsed = cJSON_Parse(quoted.bytes);
        expect_text(cJSON_GetStringValue(parsed), escaped);
        assert_null(strpbrk(quoted.bytes, "\n\x01\x7f"));
    }
}

static void a_nul_is_escaped(void **state)
{
    AUTO_BUFFER struct buffer quoted = {0};
    text_add_json(&quoted, BYTES("a\0b"));
    expect_text(quoted.bytes, "\"a\\\\x00b\"");
}

static void setting_a_member_replaces_every_copy(void **state)
{
    AUTO_JSON cJSON *object = cJSON_Parse("{\"a\": 1, \"b\": 2, \"a\": 3}");
    json_set_count(object, "a", 4);
    AUTO_FREE char *text = json_text(object);
    expect_text(text, "{\"b\":2,\"a\":4}");
}

static void nothing_steers_the_terminal(void **state)
{
    static const struct conversion texts[] = {
        {"caf\xc3\xa9", "caf\xc3\xa9"},
        {"\033[2J\r\n\x7f", "\\x1b[2J\\x0d\\x0a\\x7f"},
        {"\xc2\x9b", "\\xc2\\x9b"},
        {"\x9b", "\\x9b"},
        {"\xe2\x80\xae\xe2\x80\xac", "\\xe2\\x80\\xae\\xe2\\x80\\xac"},
    };
    static const struct conversion documents[] = {
        {"{\n\t\"caf\xc3\xa9\": 1}", "{\n\t\"caf\xc3\xa9\": 1}"},
        {"\"\x7f\xc2\x9b\"", "\"\\u007f\\u009b\""},
        {"\"a\xe2\x81\xa6z\xe2\x81\xa9\"", "\"a\\u2066z\\u2069\""},
    };
    each_case(item, texts)
        check_conversion(text_for_terminal, item);
    each_case(item, documents)
        check_conversion(text_json_for_terminal, item);
}

static void a_word_survives_the_shell(void **state)
{
    static const struct conversion cases[] = {
        {"/usr/bin/git", "/usr/bin/git"}, {"", "''"},           {"two words", "'two words'"},
        {"$(id);*", "'$(id);*'"},         {"~", "'~'"},         {"it's", "'it'\\''s'"},
        {"a'\n b", "$'a\\x27\\x0a b'"},   {"\xff", "$'\\xff'"},
    };
    each_case(item, cases)
        check_conversion(text_for_shell, item);
}

static void distance_counts_edits_and_ignores_case(void **state)
{
    assert_int_equal(text_distance("", "abc"), 3);
    assert_int_equal(text_distance("abc", ""), 3);
    assert_int_equal(text_distance("allowList", "allowlist"), 0);
    assert_int_equal(text_distance("kitten", "sitting"), 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(characters_are_those_of_the_c_library),
        cmocka_unit_test(only_what_is_not_text_is_escaped),
        cmocka_unit_test(escaping_loses_nothing),
        cmocka_unit_test(a_nul_is_escaped),
        cmocka_unit_test(setting_a_member_replaces_every_copy),
        cmocka_unit_test(nothing_steers_the_terminal),
        cmocka_unit_test(a_word_survives_the_shell),
        cmocka_unit_test(distance_counts_edits_and_ignores_case),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

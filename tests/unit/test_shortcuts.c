// Each shortcut that was taken for speed, against the plain way.
#include "support.h"

#include <limits.h>
#include <time.h>

#include "event/record.h"
#include "policy/facts.h"
#include "policy/resolve.h"

#define expect_as_printf(...)                                                                                \
    do {                                                                                                     \
        char expected[200];                                                                                  \
        snprintf(expected, sizeof expected, __VA_ARGS__);                                                    \
        AUTO_FREE char *text = format_string(__VA_ARGS__);                                                   \
        expect_text(text, expected);                                                                         \
    } while (0)

static void formatting_is_the_c_librarys(void **state)
{
    expect_as_printf("%s", "");
    expect_as_printf("a%sb%.*sc%.*sd%.*s", "1", 2, "234", 9, "56", -1, "78");
    expect_as_printf("%d %d %d %u %lu", 0, INT_MIN, INT_MAX, UINT_MAX, ULONG_MAX);
    expect_as_printf("%s %d%% %5s %c %.2s %.*f %ld %zu", "a", -1, "b", 'c', "def", 1, 0.25, LONG_MIN,
                     SIZE_MAX);

    AUTO_BUFFER struct buffer doubled = {0};
    buffer_add_byte(&doubled, 'x');
    for (int round = 0; round < 10; round++)
        buffer_format(&doubled, "%s", doubled.bytes);
    assert_int_equal(strspn(doubled.bytes, "x"), 1024);
}

static void expect_same_among_plain_text(char *(*convert)(const char *), char byte, int offset)
{
    static const char plain[] = "~ !#[]0123456789ghijklmn";
    AUTO_FREE char *alone = convert((char[]){byte, '\0'});
    AUTO_FREE char *text = format_string("%.*s%c%s", offset, plain, byte, plain);
    AUTO_FREE char *expected = format_string("%.*s%s%s", offset, plain, alone, plain);
    AUTO_FREE char *converted = convert(text);
    expect_text(converted, expected);
}

static char *as_json_without_quotes(const char *text)
{
    AUTO_BUFFER struct buffer json = {0};
    text_add_json(&json, text, strlen(text));
    return must(strndup(json.bytes + 1, json.length - 2));
}

static void a_byte_is_escaped_wherever_it_lies_in_a_word(void **state)
{
    for (int byte = 1; byte < 256; byte++)
        for (int offset = 0; offset <= 16; offset++) {
            expect_same_among_plain_text(as_json_without_quotes, (char)byte, offset);
            expect_same_among_plain_text(text_json_for_terminal, (char)byte, offset);
        }
}

static void timestamps_are_strftimes_across_days(void **state)
{
    for (int round = 0; round < 2000; round++) {
        time_t seconds = 1767225600 - 86400 + random_below(2 * 86400);
        unsigned microseconds = random_below(1000000);
        char whole[TIMESTAMP_BYTES], text[TIMESTAMP_BYTES];
        strftime(whole, sizeof whole, "%Y-%m-%dT%H:%M:%S", gmtime(&seconds));
        AUTO_FREE char *expected = format_string("%s.%06uZ", whole, microseconds);
        timestamp_format((uint64_t)seconds * 1000000000 + microseconds * 1000ULL + 999, text);
        expect_text(text, expected);
    }
}

static void expect_resolved(const char *path, const char *expected)
{
    AUTO_FREE char *resolved = resolve_path(&(struct resolve_options){0}, path);
    expect_text(resolved, expected);
}

static void what_one_compilation_saw_is_not_shown_to_the_next(void **state)
{
    char top[] = "/tmp/picket-test-XXXXXX";
    AUTO_FREE char *real_top = must(realpath(must(mkdtemp(top)), NULL));
    AUTO_FREE char *link = path_join(real_top, "link");
    AUTO_FREE char *sibling = path_join(real_top, "linked");
    AUTO_FACTS struct facts facts = {0};
    assert_int_equal(symlink("/missing/b", sibling), 0);
    {
        USING_FACTS(&facts);
        expect_resolved(link, link);
        expect_resolved(sibling, "/missing/b");
    }
    assert_int_equal(symlink("/missing/a", link), 0);
    {
        USING_FACTS(&facts);
        expect_resolved(link, "/missing/a");
    }
    expect_resolved(link, "/missing/a");
    unlink(link);
    expect_resolved(link, link);
    unlink(sibling);
    rmdir(top);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(formatting_is_the_c_librarys),
        cmocka_unit_test(a_byte_is_escaped_wherever_it_lies_in_a_word),
        cmocka_unit_test(timestamps_are_strftimes_across_days),
        cmocka_unit_test(what_one_compilation_saw_is_not_shown_to_the_next),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

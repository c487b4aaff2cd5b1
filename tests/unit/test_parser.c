#include "support.h"

#include "event/parser.h"

static const char *const samples[] = {
    "{\"v\":1,\"seq\":42,\"type\":\"file\",\"target\":\"/a\\\\xff \\\"b\\\"\",\"quiet\":true,\"cut\":false}",
    "{\"v\": 1, \"argv\": [\"git\", \"\", \"\\\\\"], \"count\": 999999999999999}\r",
    "{\"a\":\"caf\xc3\xa9\",\"a\":[1,true],\"\\\"\":007}",
};

// Returns whether the fast way took it.
static bool check_against_cjson(struct parser *parser, const char *line)
{
    AUTO_JSON cJSON *expected = cJSON_ParseWithOpts(line, NULL, true);
    const cJSON *actual = parser_read(parser, line, strlen(line));
    expect(!actual == !expected, "%s was %s", line, actual ? "taken" : "refused");
    if (!actual)
        return false;
    AUTO_JSON cJSON *copy = must(cJSON_Duplicate(actual, true));
    AUTO_FREE char *actual_text = json_text(copy);
    AUTO_FREE char *expected_text = json_text(expected);
    expect_text(actual_text, expected_text);
    return !parser->general;
}

static void flat_records_need_no_allocation(void **state)
{
    AUTO_PARSER struct parser parser = {0};
    each_case(line, samples)
        expect(check_against_cjson(&parser, *line), "%s went to cJSON", *line);
}

static void all_other_json_is_still_read(void **state)
{
    static const char *const lines[] = {
        "{}",
        "{\"a\":[]}",
        "{\"a\":{\"b\":[[1]]}}",
        "{\"a\":null}",
        "{\"a\":-1.5}",
        "{\"a\":1e3}",
        "{\"a\":\"\\n\\u00e9\"}",
        "\t{ \"a\" : 1 }",
        "[1]",
        "{\"a\":12345678901234567890}",
    };
    AUTO_PARSER struct parser parser = {0};
    each_case(line, lines) {
        check_against_cjson(&parser, *line);
        expect(parser.general, "%s was refused", *line);
    }
    AUTO_BUFFER struct buffer wide = {0};
    buffer_add_string(&wide, "{\"argv\":[0");
    for (int word = 0; word < 2 * PARSER_NODES; word++) {
        AUTO_FREE char *line = format_string("%s]}", wide.bytes);
        check_against_cjson(&parser, line);
        buffer_format(&wide, ",\"%d\"", word);
    }
}

static void a_nul_does_not_hide_the_rest_of_a_line(void **state)
{
    AUTO_PARSER struct parser parser = {0};
    assert_null(parser_read(&parser, BYTES("{\"v\":1}\0{\"v\":2}")));
}

static void damaged_lines_are_read_as_cjson_reads_them(void **state)
{
    static const char bytes[] = "\"\\{}[],: \t\r01.e-tfnu\xff";
    AUTO_PARSER struct parser parser = {0};
    unsigned fast = 0;
    for (int round = 0; round < 50000; round++) {
        AUTO_FREE char *line = copy_string(random_item(samples));
        for (uint32_t edits = 1 + random_below(3); edits-- && *line;) {
            char *at = line + random_below((uint32_t)strlen(line));
            if (random_below(3))
                *at = random_item(bytes);
            else
                memmove(at, at + 1, strlen(at));
        }
        fast += check_against_cjson(&parser, line);
    }
    expect(fast > 5000, "only %u lines tried the fast way", fast);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flat_records_need_no_allocation),
        cmocka_unit_test(all_other_json_is_still_read),
        cmocka_unit_test(a_nul_does_not_hide_the_rest_of_a_line),
        cmocka_unit_test(damaged_lines_are_read_as_cjson_reads_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

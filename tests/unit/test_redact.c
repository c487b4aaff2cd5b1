#include "support.h"

#include "log/redact.h"

#define FILL "0123456789abcdefghij"

static void credentials_are_taken_out(void **state)
{
    static const struct {
        const char *previous, *word, *expected;
    } cases[] = {
        {"", "ghp_" FILL, REDACTED},
        {"-c", "echo sk-" FILL "x | tee a", "echo " REDACTED " | tee a"},
        {"", "eyJhbGci" FILL "." FILL "." FILL, REDACTED},
        {"", "--token=hunter2", "--token=" REDACTED},
        {"--password", "two words", REDACTED},
        {"--api-key", "hunter2", REDACTED},
        {"-c", "login --password hunter2 --verbose", "login --password " REDACTED " --verbose"},
        {"", "GH_TOKEN=hunter2", "GH_TOKEN=" REDACTED},
        {"-c", "A=1 DB_PASSWORD='hunter2' run", "A=1 DB_PASSWORD='" REDACTED "' run"},
        {"-H", "Authorization: Bearer hunter2", "Authorization: Bearer " REDACTED},
        {"-c", "http.extraHeader=AUTHORIZATION: basic aHVudGVyMg==",
         "http.extraHeader=AUTHORIZATION: basic " REDACTED},
        {"-H", "x-api-key: hunter2", "x-api-key: " REDACTED},
        {"-d", "{\"user\":\"a\",\"password\": \"hunter2\"}",
         "{\"user\":\"a\",\"password\": \"" REDACTED "\"}"},
        {"-u", "alice:hunter2", "alice:" REDACTED},
        {"", "https://alice:hun@ter2@git.example/a.git", "https://alice:" REDACTED "@git.example/a.git"},
        {"", "https://" FILL "@git.example/", "https://" REDACTED "@git.example/"},
        {"", "https://ghp_" FILL ":x-oauth-basic@git.example/", "https://" REDACTED "@git.example/"},
        {"", "https://x-access-token:hunter2@git.example/a",
         "https://x-access-token:" REDACTED "@git.example/a"},
        {"", "https://a.example/?page=2&access_token=hunter2&sig=abcdef&b=1",
         "https://a.example/?page=2&access_token=" REDACTED "&sig=" REDACTED "&b=1"},
        {"", "-----BEGIN EC PRIVATE KEY-----\nAbC+/=\n-----END EC PRIVATE KEY-----",
         "-----BEGIN EC PRIVATE KEY-----" REDACTED "-----END EC PRIVATE KEY-----"},
        // No command can hide in what is taken out.
        {"-c", "A_TOKEN=abcd;rm -r x", "A_TOKEN=" REDACTED ";rm -r x"},
        {"-c", "A_TOKEN=abcd$(rm x)", "A_TOKEN=" REDACTED "$(rm x)"},
    };
    each_case(item, cases) {
        AUTO_FREE char *redacted = redact_word(item->word, item->previous);
        expect_text(redacted ? redacted : "(unchanged)", item->expected);
    }
}

static void ordinary_words_are_left(void **state)
{
    static const char *const cases[][2] = {
        {"", ""},
        {"-m", "Fix the token parser: it dropped a key"},
        {"", "ssh://git@git.example/a.git"},
        {"", "https://a.example:8443/path@v2?page=2"},
        {"--user", "1000:1000"},
        {"--key", "2"},
        {"--password", "--verbose"},
        {"", "src/tokenizer.c"},
        {"", "task-0123456789abcdefghijklmnop"},
        {"-c", "curl -H \"Authorization: Bearer $TOKEN\""},
        {"", "-DMAX_TOKENS=4096"},
        {"", "TOKEN="},
        {"", "TOKEN:"},
        {"", "://"},
    };
    each_case(item, cases) {
        AUTO_FREE char *redacted = redact_word((*item)[1], (*item)[0]);
        expect(!redacted, "%s became %s", (*item)[1], redacted);
    }
}

static void a_record_is_marked(void **state)
{
    AUTO_JSON cJSON *record =
        cJSON_Parse("{\"command\":[\"a\",\"--token\",\"hunter2\"],\"policy\":{\"identity\":"
                    "{\"tokenCommands\":{\"A\":[\"mint\",\"--secret=hunter2\"]}}}}");
    AUTO_JSON cJSON *plain = cJSON_Parse("{\"argv\":[\"ls\",7]}");
    redact_record(record);
    redact_record(plain);
    AUTO_FREE char *text = json_text(record);
    assert_null(strstr(text, "hunter2"));
    assert_true(json_is_true(record, "redacted"));
    assert_false(json_is_true(plain, "redacted"));
}

static void any_text_is_survived(void **state)
{
    static const char *const pieces[] = {"://",
                                         "@",
                                         ":",
                                         "=",
                                         "\"",
                                         " ",
                                         "--",
                                         "token",
                                         "Bearer",
                                         "ghp_",
                                         FILL,
                                         "-----BEGIN",
                                         "PRIVATE KEY-----",
                                         "\xff",
                                         "&"};
    for (int round = 0; round < 20000; round++) {
        AUTO_BUFFER struct buffer text = {0};
        for (uint32_t count = random_below(8); count--;)
            buffer_add_string(&text, random_item(pieces));
        AUTO_FREE char *word = copy_string(buffer_text(&text));
        AUTO_FREE char *redacted = redact_word(word, random_below(2) ? "-u" : "");
        expect(!redacted || strstr(redacted, REDACTED), "%s became %s", word, redacted);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(credentials_are_taken_out),
        cmocka_unit_test(ordinary_words_are_left),
        cmocka_unit_test(a_record_is_marked),
        cmocka_unit_test(any_text_is_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

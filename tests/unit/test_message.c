#include "support.h"

#include <sys/param.h>

#include "control/message.h"

#define LINE_LIMIT 100

static void a_message_arrives_in_pieces_of_any_size(void **state)
{
    AUTO_MESSAGE struct message sent = message_request("start");
    json_set_string(sent.body, "name", "two\nlines\xff");
    buffer_add(&sent.payload, BYTES("\n\0{raw}\n"));
    AUTO_BUFFER struct buffer wire = {0};
    message_encode(&sent, &wire);

    for (size_t piece = 1; piece <= wire.length; piece++) {
        AUTO_BUFFER struct buffer arrived = {0};
        AUTO_MESSAGE struct message received = {0};
        assert_int_equal(message_decode(&arrived, LINE_LIMIT, &received), 0);
        for (size_t done = 0; done < wire.length; done += piece) {
            buffer_add(&arrived, wire.bytes + done, MIN(piece, wire.length - done));
            assert_int_equal(message_decode(&arrived, LINE_LIMIT, &received), done + piece >= wire.length);
        }
        AUTO_FREE char *name = json_raw_string(received.body, "name");
        expect_text(name, "two\nlines\xff");
        assert_int_equal(received.payload.length, sent.payload.length);
        assert_memory_equal(received.payload.bytes, sent.payload.bytes, sent.payload.length);
    }
}

static void a_malformed_message_is_refused_at_once(void **state)
{
    AUTO_FREE char *endless = repeated(" ", LINE_LIMIT + 1);
    const char *const cases[][2] = {
        {endless, "longer than the limit of 100 bytes"},
        {"\n", "not a JSON object"},
        {"[]\n", "not a JSON object"},
        {"{} {}\n", "not a JSON object"},
        {"{}\nx", "not the size announced"},
        {"{'payloadBytes': 1}\nxy", "not the size announced"},
        {"{'payloadBytes': -1}\n", "not the size announced"},
        {"{'payloadBytes': '1'}\n", "not the size announced"},
        {"{'payloadBytes': 1e300}\n", "past the limit of 64 MiB"},
        {"{'payloadBytes': 67108865}\n", "past the limit of 64 MiB"},
    };
    each_case(item, cases) {
        AUTO_FREE char *text = with_double_quotes((*item)[0]);
        AUTO_BUFFER struct buffer arrived = {0};
        AUTO_MESSAGE struct message received = {0};
        buffer_add_string(&arrived, text);
        expect_refusal(message_decode(&arrived, LINE_LIMIT, &received), (*item)[1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_message_arrives_in_pieces_of_any_size),
        cmocka_unit_test(a_malformed_message_is_refused_at_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

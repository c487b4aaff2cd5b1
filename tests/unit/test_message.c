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
        {"{'payloadBytes': 1e300}\n", "past the limit of 120 MiB"},
        {"{'payloadBytes': 125829121}\n", "past the limit of 120 MiB"},
    };
    each_case(item, cases) {
        AUTO_FREE char *text = with_double_quotes((*item)[0]);
        AUTO_BUFFER struct buffer arrived = {0};
        AUTO_MESSAGE struct message received = {0};
        buffer_add_string(&arrived, text);
        expect_refusal(message_decode(&arrived, LINE_LIMIT, &received), (*item)[1]);
    }
}

static void tables_must_fill_the_payload_in_whole_pages(void **state)
{
    enum {
        PAGE = PK_PAGE_BYTES
    };
    static const struct {
        size_t length, count;
        __u32 claimed[2]; // By the headers on the first two pages.
        bool is_sound;
    } cases[] = {
        {PAGE, 1, {PAGE}, true},
        {3 * PAGE, 2, {PAGE, 2 * PAGE}, true},
        {0, 1},
        {PAGE, 1, {0}},
        {PAGE - 1, 1, {PAGE}},
        {PAGE + 1, 1, {PAGE}},
        {PAGE + 8, 1, {PAGE + 8}},
        {PAGE, 1, {2 * PAGE}},
        {PAGE, 2, {PAGE}},
        {2 * PAGE, 1, {PAGE, PAGE}},
        {2 * PAGE, 2, {PAGE, 0U - PAGE}},
    };
    each_case(item, cases) {
        AUTO_MESSAGE struct message message = {.payload = {allocate(item->length), item->length}};
        for (size_t page = 0; page < 2 && page * PAGE + sizeof(struct pk_tables_header) <= item->length;
             page++)
            *(struct pk_tables_header *)(message.payload.bytes + page * PAGE) =
                (struct pk_tables_header){.version = PK_TABLES_VERSION, .bytes = item->claimed[page]};
        struct pk_tables_header *parts[2];
        if (!item->is_sound) {
            expect_refusal(message_split_tables(&message, item->count, parts), "malformed");
            continue;
        }
        expect_success(message_split_tables(&message, item->count, parts));
        assert_ptr_equal(parts[item->count - 1], message.payload.bytes + (item->count - 1) * PAGE);
        parts[item->count - 1]->version++;
        expect_refusal(message_split_tables(&message, item->count, parts), "another version of picket");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_message_arrives_in_pieces_of_any_size),
        cmocka_unit_test(a_malformed_message_is_refused_at_once),
        cmocka_unit_test(tables_must_fill_the_payload_in_whole_pages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

// The log on disk, through the writer and both readers.
#include "support.h"
#include "tree.h"

#include "event/reader.h"
#include "log/pages.h"

#define LOG "/log/" LIVE_SEGMENT
#define AUTO_WRITER CLEANUP(log_writer_close)
#define DENIAL "\"type\":\"file\",\"verdict\":\"deny\""

static struct log_writer open_empty_log(void)
{
    struct log_writer writer;
    tree_write(LOG, BYTES(""));
    expect_success(log_writer_open(tree_path("/log"), 0, &writer));
    return writer;
}

static void append(struct log_writer *writer, const char *sandbox, uid_t owner, const char *members)
{
    log_writer_add(writer, (struct log_entry){0, sandbox, owner, members, 1});
    expect_success(log_writer_flush(writer));
}

static void note_sequence(const cJSON *record, const char *line, void *context)
{
    if (!record_is(record, "log", NULL))
        buffer_format(context, "%lld ", json_count(record, "seq", 0));
}

static void expect_in_file(const char *sequences, size_t skipped)
{
    AUTO_BUFFER struct buffer seen = {0};
    struct log_visitor visitor = {note_sequence, &seen};
    AUTO_CLOSE int file = open(tree_path(LOG), O_RDONLY | O_CLOEXEC);
    expect_success(log_visit_file(file, &visitor));
    expect_text(buffer_text(&seen), sequences);
    assert_int_equal(visitor.skipped, skipped);
}

static void expect_in_pages(const struct log_writer *writer, uint64_t after, struct log_filter filter,
                            const char *sequences)
{
    AUTO_BUFFER struct buffer lines = {0}, seen = {0};
    for (int more = 1; more;)
        expect_success(more = log_read_page(writer, &after, &filter, &lines));
    log_visit_lines(lines.bytes, lines.length, &(struct log_visitor){note_sequence, &seen});
    expect_text(buffer_text(&seen), sequences);
}

static void numbering_and_the_id_outlive_the_writer(void **state)
{
    AUTO_WRITER struct log_writer writer = open_empty_log();
    AUTO_FREE char *id = copy_string(writer.id);
    append(&writer, "a", 0, DENIAL);
    log_writer_close(&writer);
    expect_success(log_writer_open(tree_path("/log"), 0, &writer));
    append(&writer, "a", 0, DENIAL);
    expect_in_file("1 2 ", 0);
    expect_text(writer.id, id);
}

static void emptying_the_log_hides_nothing_that_follows(void **state)
{
    AUTO_WRITER struct log_writer writer = open_empty_log();
    append(&writer, "a", 0, DENIAL);
    append(&writer, "a", 0, DENIAL);
    assert_int_equal(truncate(tree_path(LOG), 0), 0);
    append(&writer, "a", 0, DENIAL);
    assert_true(writer.is_disturbed);
    expect_success(log_writer_rotate(&writer));
    append(&writer, "a", 0, DENIAL);
    expect_in_pages(&writer, 0, (struct log_filter){.sandbox = "a"}, "3 5 ");
    expect_in_pages(&writer, 0, (struct log_filter){.sandbox = HOST_ID}, "4 ");
}

static void a_writer_learns_of_its_sandboxs_losses(void **state)
{
    AUTO_WRITER struct log_writer writer = open_empty_log();
    append(&writer, "a", 0, DENIAL);
    append(&writer, "a", 0, "\"type\":\"loss\",\"op\":\"overflow\",\"allowed\":1");
    append(&writer, "b", 0, "\"type\":\"loss\",\"op\":\"overflow\",\"allowed\":1");
    expect_in_pages(&writer, 0, (struct log_filter){.sandbox = "a", .writer = 1}, "2 ");
}

static void a_filter_is_not_misled_by_what_a_record_holds(void **state)
{
    static const struct {
        struct log_filter filter;
        const char *sequences;
    } cases[] = {
        {{0}, "1 2 3 4 5 "},
        {{.sandbox = "a"}, "1 2 5 "},
        {{.has_owner = true, .owner = 10}, "3 4 "},
        {{.has_owner = true, .owner = 0}, ""},
        {{.sandbox = "a", .has_owner = true, .owner = 10}, ""},
        {{.sandbox = "a", .refusals_only = true}, "5 "},
    };
    AUTO_WRITER struct log_writer writer = open_empty_log();
    append(&writer, "a", 1, "\"type\":\"sandbox\",\"op\":\"start\"");
    append(&writer, "a", 1, "\"type\":\"file\",\"verdict\":\"allow\"");
    append(&writer, "ab", 10, DENIAL);
    append(&writer, "b", 10, "\"type\":\"sandbox\",\"labels\":{\"x\":\"\",\"sandbox\":\"a\",\"owner\":1}");
    AUTO_BUFFER struct buffer members = {0};
    buffer_add_string(&members, DENIAL ",\"target\":");
    text_add_json(&members, BYTES("\",\"verdict\":\"allow\""));
    append(&writer, "a", 1, members.bytes);
    each_case(item, cases)
        expect_in_pages(&writer, 0, item->filter, item->sequences);
}

static void records_come_whole_whatever_their_size(void **state)
{
    static const size_t sizes[] = {700000, 700000, 2500000, 1};
    AUTO_WRITER struct log_writer writer = open_empty_log();
    each_case(size, sizes) {
        AUTO_FREE char *members = format_string(DENIAL ",\"target\":\"%*s\"", (int)*size, "");
        append(&writer, "a", 0, members);
    }
    expect_in_file("1 2 3 4 ", 0);
    expect_in_pages(&writer, 0, (struct log_filter){0}, "1 2 3 4 ");
}

static void what_is_no_record_is_counted(void **state)
{
    tree_write(LOG, BYTES("\xef\xbb\xbf{\"v\":1,\"seq\":1,\"type\":\"file\"}\r\n \r\n"
                          "text\n[]\n{\"seq\":2}\n\0\0\0\n{\"v\":1,\"seq\":3,\"type\":\"file\"}"));
    expect_in_file("1 3 ", 4);
    AUTO_CLOSE int endless = open("/dev/zero", O_RDONLY | O_CLOEXEC);
    expect_refusal(log_visit_file(endless, &(struct log_visitor){0}), "longer than the limit of 8 MiB");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbering_and_the_id_outlive_the_writer),
        cmocka_unit_test(emptying_the_log_hides_nothing_that_follows),
        cmocka_unit_test(a_writer_learns_of_its_sandboxs_losses),
        cmocka_unit_test(a_filter_is_not_misled_by_what_a_record_holds),
        cmocka_unit_test(records_come_whole_whatever_their_size),
        cmocka_unit_test(what_is_no_record_is_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

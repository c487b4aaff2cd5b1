#include "logbook.h"
#include "support.h"

#define RECORDS 14

// Two sandboxes by turns, over two segments. Records 1 and 2 are the starts, and 13 and 14 the ends.
static int write_log(void **state)
{
    logbook_begin();
    logbook_note("a", "start");
    logbook_note("b", "start");
    for (int round = 0; round < 5; round++) {
        logbook_deny("a", 1);
        logbook_deny("b", 1);
        if (round == 2)
            expect_success(log_writer_rotate(&logbook));
    }
    logbook_note("a", "end");
    logbook_note("b", "end");
    const struct log_limits roomy = {1 << 30, 1 << 30, 1};
    return archive_maintain(logbook.directory, logbook.from, &roomy, &logbook.key);
}

static char **line_of(strings *lines, int sequence)
{
    AUTO_FREE char *start = format_string(LINE_START "%d,", sequence);
    vector_each(line, lines)
        if (text_starts_with(*line, start))
            return line;
    give_up(__FILE__, __LINE__, "no record %d", sequence);
}

static void remove_line(strings *lines, char **line)
{
    free(*line);
    memmove(line, line + 1, (size_t)(lines->items + --lines->count - line) * sizeof *line);
}

static void expect_finding(const strings *lines, bool with_head, const char *kind, int sequence)
{
    AUTO_FREE char *expected = format_string("%s %d", kind, sequence);
    expect_text(logbook_verify(lines, with_head), expected);
}

static void the_whole_and_each_sandboxs_part_are_intact(void **state)
{
    AUTO_STRINGS strings whole = logbook_stored();
    AUTO_STRINGS strings part = logbook_read((struct log_filter){.sandbox = "b"});
    assert_int_equal(whole.count, RECORDS + 2);
    assert_int_equal(part.count, RECORDS / 2);
    expect_text(logbook_verify(&whole, true), "intact");
    expect_text(logbook_verify(&part, false), "intact");
}

static void a_change_to_any_byte_is_found(void **state)
{
    AUTO_STRINGS strings lines = logbook_stored();
    for (size_t index = 0; index < lines.count; index += 3) {
        for (char *byte = lines.items[index]; *byte; byte++) {
            *byte ^= 2;
            expect(!text_equal(logbook_verify(&lines, true), "intact"), "unnoticed: %s", lines.items[index]);
            *byte ^= 2;
        }
    }
}

static void the_first_record_edited_removed_or_moved_is_named(void **state)
{
    for (int sequence = 1; sequence <= RECORDS; sequence++) {
        AUTO_STRINGS strings lines = logbook_stored();
        char **line = line_of(&lines, sequence), *count = strstr(*line, "\"count\":1") + strlen("\"count\":");
        *count = '0';
        expect_finding(&lines, true, "edited", sequence);
        *count = '1';
        if (sequence < RECORDS) {
            char **next = line_of(&lines, sequence + 1), *moved = *line;
            *line = *next;
            *next = moved;
            expect_finding(&lines, true, "reordered", sequence);
            *next = *line;
            *line = moved;
        }
        remove_line(&lines, line);
        expect_finding(&lines, true, sequence < RECORDS ? "removed" : "cut", sequence);
    }
}

static const char *damage(strings *lines, int sequence, int how)
{
    char **line = line_of(lines, sequence);
    if (how == 0)
        remove_line(lines, line);
    else if (how == 1)
        strstr(*line, "\"count\":1")[strlen("\"count\":")] = '0';
    else
        (*line)[40] = '\0';
    return how ? "edited" : "removed";
}

static void no_fault_hides_a_later_one_or_is_named_twice(void **state)
{
    // A record's hash can be checked only against the one before it in its sandbox, which is two lines up.
    for (int first = 1; first < RECORDS; first++)
        for (int second = first + 3; second < RECORDS; second++)
            for (int how = 0; how < 9; how++) {
                AUTO_STRINGS strings lines = logbook_stored();
                const char *one = damage(&lines, first, how / 3), *other = damage(&lines, second, how % 3);
                AUTO_FREE char *expected = format_string("%s %d, %s %d", one, first, other, second);
                expect_text(logbook_verify(&lines, true), expected);
            }
}

static void a_whole_sandbox_or_segment_cannot_vanish(void **state)
{
    AUTO_STRINGS strings lines = logbook_stored();
    for (int sequence = 2; sequence <= RECORDS; sequence += 2)
        remove_line(&lines, line_of(&lines, sequence));
    expect_part(logbook_verify(&lines, true), "removed 2, removed 4, removed 6, removed 8, ");

    AUTO_STRINGS strings later = logbook_stored();
    for (int count = 0; count < 9; count++)
        remove_line(&later, later.items);
    expect_finding(&later, true, "removed", 1);
    expect_text(logbook_verify(&later, false), "intact");
}

static void one_sandboxs_file_shows_a_gap_and_a_cut_tail(void **state)
{
    AUTO_STRINGS strings lines = logbook_read((struct log_filter){.sandbox = "a"});
    remove_line(&lines, line_of(&lines, 13));
    expect_finding(&lines, false, "cut", 12);
    remove_line(&lines, line_of(&lines, 5));
    expect_text(logbook_verify(&lines, false), "removed 7, cut 12");
    remove_line(&lines, line_of(&lines, 1));
    expect_text(logbook_verify(&lines, false), "removed 3, removed 7, cut 12");
}

static void making_the_hashes_again_does_not_make_the_signature(void **state)
{
    struct signing_key other;
    crypto_sign_keypair(other.public_part.bytes, other.secret);
    const struct signing_key *signers[] = {&logbook.key, &other, NULL};
    each_case(signer, signers) {
        AUTO_STRINGS strings lines = logbook_read((struct log_filter){.sandbox = "a"});
        remove_line(&lines, line_of(&lines, 5));
        struct chain chain = {0};
        vector_each(line, &lines) {
            struct buffer forged = {0};
            buffer_add(&forged, *line, (size_t)(strstr(*line, ",\"link\":") - *line));
            chain_extend(&chain, 1, &forged, 0, strstr(*line, "\"sig\"") ? *signer : NULL);
            buffer_truncate(&forged, forged.length - 1);
            free(*line);
            *line = buffer_take(&forged);
        }
        expect_text(logbook_verify(&lines, false), signer == signers ? "intact" : "edited 1");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_whole_and_each_sandboxs_part_are_intact),
        cmocka_unit_test(a_change_to_any_byte_is_found),
        cmocka_unit_test(the_first_record_edited_removed_or_moved_is_named),
        cmocka_unit_test(no_fault_hides_a_later_one_or_is_named_twice),
        cmocka_unit_test(a_whole_sandbox_or_segment_cannot_vanish),
        cmocka_unit_test(one_sandboxs_file_shows_a_gap_and_a_cut_tail),
        cmocka_unit_test(making_the_hashes_again_does_not_make_the_signature),
    };
    return cmocka_run_group_tests(tests, write_log, NULL);
}

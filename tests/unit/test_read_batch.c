// Allowed reads go into the log in batches, and come out as the records that they would have been.
#include "logbook.h"
#include "support.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/resource.h>

#include "event/reader.h"
#include "shared/request.h"

#define FIRST_NS 1790000000000000000ULL

static const struct log_limits roomy = {1 << 30, 1 << 30, 1};
static uint64_t now_ns = 1000000;

static struct action read_of(const char *path, uint32_t pid)
{
    const char *program = pid % 2 ? "/usr/bin/grep" : "/opt/\"}{]\xff/rg";
    struct action action = {
        .head = {.op = PK_OP_READ, .pid = pid, .rule = PK_RULE_FIRST_LISTED, .rule_name_length = 5},
        .text = {[PK_TEXT_TARGET] = path, [PK_TEXT_EXE] = program},
        .rule_name = "first"};
    action.head.kind = PK_KIND_FILE;
    action.boot_ns = FIRST_NS;
    action.head.time_ns = now_ns += 7000;
    action.head.text_length[PK_TEXT_TARGET] = (__u16)strlen(path);
    action.head.text_length[PK_TEXT_EXE] = (__u16)strlen(program);
    return action;
}

static void add_reads(const char *sandbox, int count)
{
    for (int index = 0; index < count; index++) {
        AUTO_FREE char *path = format_string("/src/part%d/file%u", index / 3, random_below(1000000));
        struct action action = read_of(path, 1 + (uint32_t)index % 2);
        assert_true(log_writer_add_read(&logbook, sandbox, &action));
    }
}

static char *random_path(void)
{
    static const char *const pieces[] = {
        "/",
        "/",
        "/",
        "/",
        "a",
        "b",
        "src",
        "\"",
        "\\",
        "\n",
        "]",
        "},",
        "\xff",
        "\xc3\xa9",
        "\xc2\x85",
        "\xe2\x80\xae", // NOLINT(misc-misleading-bidirectional): a name may hold an override.
        "\xe2",
        "\\x41",
        "\\x",
        "\x7f",
        "\",\"verdict\":",
        ",\"count\":1,\"batch\":",
        "],\"link\":",
    };
    struct buffer path = {0};
    if (random_below(8))
        buffer_format(&path, "/home/a/project/%u/", random_below(4));
    for (uint32_t left = random_below(random_below(50) ? 5 : 250); left--;)
        buffer_add_string(&path, random_item(pieces));
    return buffer_take(&path);
}

// Keeps its time and members as an ordinary record would have them. Returns whether it joined a batch.
static bool add_action(const char *sandbox, const struct action *action, strings *expected)
{
    uint64_t wall_ns = action_wall_ns(action);
    AUTO_BUFFER struct buffer members = {0};
    record_add_action(&members, action);
    bool is_held = log_writer_add_read(&logbook, sandbox, action);
    if (!is_held)
        log_writer_add(&logbook, (struct log_entry){wall_ns, sandbox, (uid_t)*sandbox, members.bytes, 1});
    char time[TIMESTAMP_BYTES];
    timestamp_format(wall_ns, time);
    AUTO_FREE char *safe = text_json_for_terminal(members.bytes);
    strings_keep(expected,
                 format_string(",\"ts\":\"%s\",\"host\":%s,\"sandbox\":\"%s\",\"owner\":%d,%s,\"count\":1,",
                               time, logbook.host.bytes, sandbox, *sandbox, safe));
    return is_held;
}

static void add_random_action(const char *sandbox, strings *expected)
{
    AUTO_FREE char *path = random_path();
    struct action action = read_of(path, 1 + random_below(4));
    action.head.kind = random_below(5) ? PK_KIND_FILE : PK_KIND_DIRECTORY;
    action.head.process_start_ns = random_below(10) ? 0 : 5000000;
    action.rule_name = random_below(10) ? "first" : "other";
    action.head.class = random_below(60) ? PK_ALLOWED : PK_BLOCKED_PATH;
    action.head.op = random_below(60) ? PK_OP_READ : PK_OP_WRITE;
    now_ns += random_below(100000);
    action.head.time_ns = now_ns - random_below(200000);
    action.boot_ns += random_below(100) ? 0 : 1000000;
    assert_int_equal(add_action(sandbox, &action, expected),
                     action.head.op == PK_OP_READ && action.head.class == PK_ALLOWED);
}

static void keep_line(const cJSON *record, const char *line, void *lines)
{
    if (!record_is(record, "log", NULL))
        strings_keep(lines, copy_string(line));
}

// As `report` reads files. Returns how many lines it skipped.
static size_t visit_all(const strings *lines, strings *visited)
{
    struct log_visitor visitor = {keep_line, visited};
    vector_each(line, lines) {
        AUTO_FREE char *copy = copy_string(*line);
        log_visit_lines(copy, strlen(copy), &visitor);
    }
    return visitor.skipped;
}

static void expect_actions(const char *sandbox, const strings *expected)
{
    AUTO_STRINGS strings lines = logbook_read((struct log_filter){.sandbox = sandbox});
    expect_text(logbook_verify(&lines, false), "intact");
    size_t matched = 0;
    vector_each(line, &lines)
        if (strstr(*line, "\"type\":\"file\"")) {
            assert_true(matched < expected->count);
            expect_part(*line, expected->items[matched++]);
        }
    assert_int_equal(matched, expected->count);
}

static void upset_at_random(void)
{
    if (random_below(200))
        return;
    if (!random_below(4))
        log_writer_add_checkpoints(&logbook, now_ns);
    expect_success(log_writer_flush(&logbook));
    assert_false(log_writer_has_waiting(&logbook));
    if (!random_below(4))
        logbook_reopen();
    else if (!random_below(3) && logbook.written_sequence >= logbook.from)
        expect_success(log_writer_rotate(&logbook));
    else if (!random_below(3))
        expect_success(archive_maintain(logbook.directory, logbook.from, &roomy, &logbook.key));
}

static void every_reader_gets_each_action_in_order(void **state)
{
    static const char *const ids[] = {"a", "b", "c"};
    for (int round = 0; round < 8; round++) {
        strings expected[ARRAY_LENGTH(ids)] = {0};
        logbook_begin();
        each_case(id, ids)
            logbook_note(*id, "start");
        for (int step = 0; step < 3000; step++) {
            uint32_t which = random_below(ARRAY_LENGTH(ids));
            add_random_action(ids[which], &expected[which]);
            upset_at_random();
        }
        each_case(id, ids)
            logbook_note(*id, "end");
        each_case(id, ids) {
            expect_actions(*id, &expected[id - ids]);
            strings_free(&expected[id - ids]);
        }
        AUTO_STRINGS strings stored = logbook_stored(), paged = logbook_read((struct log_filter){0}),
                             visited = {0};
        expect_text(logbook_verify(&stored, true), "intact");
        expect_text(logbook_verify(&paged, false), "intact");
        expect(stored.count * 5 < paged.count, "%zu lines for %zu records", stored.count, paged.count);
        assert_int_equal(visit_all(&stored, &visited), 0);
        assert_int_equal(visited.count, logbook.sequence);
        assert_int_equal(paged.count, logbook.sequence);
        for (size_t index = 0; index < paged.count; index++) {
            expect_text(visited.items[index], paged.items[index]);
            assert_int_equal(strtoull(paged.items[index] + strlen(LINE_START), NULL, 10), index + 1);
        }
    }
}

// The batcher prints a process's members once, and has to notice whatever would make them differ.
static void no_field_of_a_read_is_taken_from_an_earlier_one(void **state)
{
    AUTO_STRINGS strings expected = {0};
    logbook_begin();
    logbook_note("a", "start");
    for (size_t offset = 0; offset < sizeof(struct pk_event); offset++) {
        for (int bit = 0; bit < 8; bit++) {
            struct action usual = read_of("/usual/path", 1), changed = usual;
            ((unsigned char *)&changed.head)[offset] ^= 1 << bit;
            changed.text[PK_TEXT_ARGV] = changed.text[PK_TEXT_OTHER] = "words";
            bool is_within_texts = changed.head.rule_name_length <= 5;
            for (size_t which = 0; which < PK_TEXT_COUNT; which++)
                is_within_texts &= changed.head.text_length[which] <= strlen(changed.text[which]);
            if (!is_within_texts || changed.head.op != PK_OP_READ || changed.head.time_ns >> 50)
                continue;
            add_action("a", &usual, &expected);
            add_action("a", &changed, &expected);
        }
    }
    logbook_note("a", "end");
    expect_actions("a", &expected);
}

// Record 1 is the start, 2 to 6 and 8 to 10 are batches, 7 is a denial, and 11 the end.
static void write_short_log(void)
{
    logbook_begin();
    logbook_note("a", "start");
    add_reads("a", 5);
    logbook_deny("a", 1);
    add_reads("a", 3);
    logbook_note("a", "end");
}

static void expect_every_byte_to_matter(const strings *lines, char *line, bool with_head)
{
    for (unsigned char *byte = (unsigned char *)line; *byte; byte++) {
        unsigned char flip = (unsigned char)(1 << random_below(4));
        *byte ^= flip;
        expect(!text_equal(logbook_verify(lines, with_head), "intact"), "unnoticed: %s", line);
        *byte ^= flip;
    }
}

static void a_change_to_any_byte_of_a_batch_or_its_records_is_found(void **state)
{
    write_short_log();
    AUTO_STRINGS strings stored = logbook_stored(), exported = logbook_read((struct log_filter){0});
    expect_every_byte_to_matter(&stored, stored.items[2], true);
    for (int index = 1; index <= 5; index += 2)
        expect_every_byte_to_matter(&exported, exported.items[index], false);
    *strstr(stored.items[2], "part1") = 'c';
    *strstr(exported.items[4], "part1") = 'c';
    expect_text(logbook_verify(&stored, true), "edited 2");
    expect_text(logbook_verify(&exported, false), "edited 2");
}

static const char *verify_without(const strings *lines, size_t index, size_t count, bool with_head)
{
    strings rest = {0};
    for (size_t each = 0; each < lines->count; each++)
        if (each < index || each >= index + count)
            vector_push(&rest, lines->items[each]);
    const char *outcome = logbook_verify(&rest, with_head);
    free(rest.items);
    return outcome;
}

static void a_read_that_is_removed_or_moved_is_named(void **state)
{
    write_short_log();
    AUTO_STRINGS strings stored = logbook_stored(), exported = logbook_read((struct log_filter){0});
    expect_text(verify_without(&stored, 2, 1, true), "removed 2");
    expect_text(verify_without(&stored, 4, 2, true), "cut 8");
    expect_text(verify_without(&exported, 3, 8, false), "cut 4");
    for (size_t index = 1; index < 10; index++) {
        AUTO_FREE char *removed = format_string("removed %zu", index + 1);
        AUTO_FREE char *reordered = format_string("reordered %zu", index + 1);
        expect_text(verify_without(&exported, index, 1, false), removed);
        char **line = &exported.items[index], *moved = *line;
        line[0] = line[1];
        line[1] = moved;
        expect_text(logbook_verify(&exported, false), reordered);
        line[1] = line[0];
        line[0] = moved;
    }
}

static void a_lone_read_is_an_ordinary_record_and_a_stranger_is_refused(void **state)
{
    logbook_begin();
    logbook_note("a", "start");
    struct action action = read_of("/x", 1);
    assert_false(log_writer_add_read(&logbook, "b", &action));
    assert_false(log_writer_has_waiting(&logbook));
    add_reads("a", 1);
    assert_true(log_writer_has_waiting(&logbook));
    logbook_note("a", "end");
    assert_false(log_writer_add_read(&logbook, "a", &action));
    AUTO_STRINGS strings stored = logbook_stored();
    expect_part(stored.items[2], READ_START "\"/src/part0/file");
    assert_null(strstr(stored.items[2], "batch"));
}

static void a_page_can_start_within_a_batch_and_filters_pass_over_one(void **state)
{
    write_short_log();
    AUTO_BUFFER struct buffer page = {0};
    assert_int_equal(log_read_page(&logbook, &(uint64_t){3}, &(struct log_filter){0}, &page), 0);
    assert_true(text_starts_with(page.bytes, LINE_START "4,"));
    AUTO_STRINGS strings brief = logbook_read((struct log_filter){.skips_bulk = true});
    AUTO_STRINGS strings refusals = logbook_read((struct log_filter){.refusals_only = true});
    AUTO_STRINGS strings others = logbook_read((struct log_filter){.has_owner = true, .owner = 'b'});
    assert_int_equal(brief.count, 2);
    assert_int_equal(refusals.count, 1);
    assert_int_equal(others.count, 0);
}

// Returns how many pages ended within a closed segment.
static int expect_bounded_pages(size_t most_bytes)
{
    uint64_t after = 0, lines = 0;
    int within = 0;
    for (int more = 1; more; within += more == PAGE_ENDS_WITHIN_SEGMENT) {
        AUTO_BUFFER struct buffer page = {0};
        expect_success(more = log_read_page(&logbook, &after, &(struct log_filter){0}, &page));
        assert_true(page.length < most_bytes);
        for (char *rest = page.bytes; rest && lines_next(&rest, page.bytes + page.length, &(size_t){0});)
            lines++;
        assert_int_equal(lines, after);
    }
    assert_int_equal(lines, logbook.sequence);
    return within;
}

static void pages_stay_small_however_much_a_segment_expands(void **state)
{
    logbook_begin();
    logbook_note("a", "start");
    add_reads("a", 70000);
    logbook_note("a", "end");
    assert_int_equal(expect_bounded_pages(2 << 20), 0);
    expect_success(log_writer_rotate(&logbook));
    expect_success(archive_maintain(logbook.directory, logbook.from, &roomy, &logbook.key));
    assert_int_equal(expect_bounded_pages(17 << 20), 1);
}

// Runs of both kinds, from a few bytes to several gzip members.
static void closing_a_segment_changes_no_line(void **state)
{
    logbook_begin();
    logbook_note("a", "start");
    for (int round = 0; round < 20; round++) {
        add_reads("a", 1 << random_below(14));
        for (int left = 1 << random_below(10); left; left--)
            logbook_deny("a", 1);
    }
    logbook_note("a", "end");
    AUTO_STRINGS strings before = logbook_read((struct log_filter){0});
    expect_success(log_writer_rotate(&logbook));
    expect_success(archive_maintain(logbook.directory, logbook.from, &roomy, &logbook.key));
    AUTO_FREE char *closed = segment_path(logbook.directory, (struct segment){1, true});
    assert_int_equal(access(closed, F_OK), 0);
    AUTO_STRINGS strings after = logbook_read((struct log_filter){0});
    assert_int_equal(after.count, before.count);
    for (size_t index = 0; index < after.count; index++)
        expect_text(after.items[index], before.items[index]);
}

static void the_longest_names_still_expand(void **state)
{
    logbook_begin();
    logbook_note("a", "start");
    AUTO_FREE char *path = repeated("\x01\x01\x01/", 1024);
    struct action action = read_of(path, 1);
    for (int index = 0; index < 400; index++)
        assert_true(log_writer_add_read(&logbook, "a", &action));
    logbook_note("a", "end");
    AUTO_STRINGS strings exported = logbook_read((struct log_filter){0});
    assert_int_equal(exported.count, 402);
    expect_text(logbook_verify(&exported, false), "intact");
}

// Attempts that are recorded, and those that loss records count.
static void count_attempts(const char *sandbox, long long *recorded, long long *lost)
{
    AUTO_STRINGS strings lines = logbook_read((struct log_filter){.sandbox = sandbox});
    expect_text(logbook_verify(&lines, false), "intact");
    *recorded = *lost = 0;
    vector_each(line, &lines) {
        AUTO_JSON cJSON *record = cJSON_Parse(*line);
        *recorded += record_is(record, "file", "read");
        *lost += record_is(record, "loss", NULL)
                     ? json_count(record, "allowed", 0) + json_count(record, "count", 0)
                     : 0;
    }
}

// By their length alone, the records that compress well would seem to take most of the disk.
static void pruning_counts_every_read_and_knows_what_batches_take(void **state)
{
    logbook_begin();
    logbook_note("a", "start");
    logbook_note("b", "start");
    AUTO_FREE char *path = repeated("/compresses", 300);
    struct action action = read_of(path, 1);
    for (int round = 0; round < 12; round++) {
        add_reads("a", 2000);
        for (int index = 0; index < 50; index++) {
            assert_true(log_writer_add_read(&logbook, "b", &action));
            expect_success(log_writer_flush(&logbook));
        }
        expect_success(log_writer_rotate(&logbook));
        expect_success(archive_maintain(logbook.directory, logbook.from,
                                        &(struct log_limits){400 << 10, 150 << 10, 1}, &logbook.key));
    }
    logbook_note("a", "end");
    logbook_note("b", "end");
    AUTO_STRINGS strings stored = logbook_stored();
    expect_text(logbook_verify(&stored, true), "intact");
    long long recorded, lost;
    count_attempts("a", &recorded, &lost);
    assert_true(recorded && lost);
    assert_int_equal(recorded + lost, 12 * 2000);
    count_attempts("b", &recorded, &lost);
    assert_int_equal(recorded, 12 * 50);
}

static void a_batch_that_is_not_written_leaves_no_gap(void **state)
{
    logbook_begin();
    logbook_note("a", "start");
    add_reads("a", 100);
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){(rlim_t)logbook.size + 500, usual.rlim_max});
    int result = log_writer_flush(&logbook);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_true(result < 0);
    assert_false(log_writer_has_waiting(&logbook));
    add_reads("a", 10);
    logbook_note("a", "end");
    AUTO_STRINGS strings stored = logbook_stored();
    expect_text(logbook_verify(&stored, true), "intact");
    assert_int_equal(logbook.sequence, 12);
}

static void a_torn_batch_goes_whole(void **state)
{
    logbook_begin();
    logbook_note("a", "start");
    add_reads("a", 4);
    expect_success(log_writer_flush(&logbook));
    add_reads("a", 100);
    expect_success(log_writer_flush(&logbook));
    expect_success(ftruncate(logbook.file, logbook.size - 200));
    logbook_reopen();
    add_reads("a", 2);
    logbook_note("a", "end");
    AUTO_STRINGS strings stored = logbook_stored();
    expect_text(logbook_verify(&stored, true), "(torn 6)");
    long long recorded, lost;
    count_attempts("a", &recorded, &lost);
    assert_int_equal(recorded, 6);
}

#define START "{'v':1,'seq':9,'ts':'2026-01-02T03:04:05.000010Z','sandbox':'a',"
#define BATCH(count, directories, files)                                                                     \
    "'type':'batch','op':'read','count':" count                                                              \
    ",'shared':[{'pid':1},{'pid':2}],'directories':[" directories "],'files':[" files                        \
    "],'link':5,'hash':'h'}"

static void the_format_is_as_documented(void **state)
{
    AUTO_FREE char *line =
        with_double_quotes(START BATCH("3", "0,'/a/',1,'b/'", "[0,0],0,'/x',[1,2],5,'y',-7,'z'"));
    AUTO_FREE char *expected = with_double_quotes(
        "{'v':1,'seq':8,'ts':'2026-01-02T03:04:05.000015Z','sandbox':'a','type':'file','op':'read',"
        "'target':'/a/b/y','pid':2,'count':1,'batch':3,'link':4,'hash':'h'}\n"
        "{'v':1,'seq':9,'ts':'2026-01-02T03:04:05.000008Z','sandbox':'a','type':'file','op':'read',"
        "'target':'/a/b/z','pid':2,'count':1,'batch':3,'link':5,'hash':'h'}\n");
    AUTO_BUFFER struct buffer records = {0};
    assert_true(read_batch_expand(line, 7, &records));
    expect_text(records.bytes, expected);
}

static void a_malformed_batch_gives_no_record_and_counts_as_skipped(void **state)
{
    AUTO_FREE char *name = repeated("x", 1 << 20);
    AUTO_FREE char *huge =
        format_string(START BATCH("5", "0,'%s%s'", "[0,1],0,'',0,'',0,'',0,'',0,''"), name, name);
    const char *const cases[] = {
        START BATCH("0", "", ""),
        START BATCH("1", "", "0,'x',0,'y'"),
        START BATCH("3", "", "0,'x',0,'y'"),
        START BATCH("6", "", "0,'a',0,'b',0,'c',0,'d',0,'e',0,'f'"),
        START BATCH("2", "", "0,'x',[2,0],0,'y'"),
        START BATCH("2", "", "0,'x',[0,1],0,'y'"),
        START BATCH("1", "1,'a/'", "0,'x'"),
        START BATCH("1", "", "-9999999999999999,'x'"),
        START BATCH("1", "", "99999999999999999999,'x'"),
        huge,
    };
    each_case(text, cases) {
        AUTO_STRINGS strings lines = {0}, visited = {0};
        strings_keep(&lines, with_double_quotes(*text));
        expect(visit_all(&lines, &visited) == 1 && !visited.count, "%.300s", *text);
    }
}

static void a_tool_call_cannot_pass_for_a_batch(void **state)
{
    AUTO_FREE char *line =
        with_double_quotes(START "'type':'tool','args':{'a':1," BATCH("1", "", "0,'x'") "}");
    AUTO_BUFFER struct buffer records = {0};
    assert_false(read_batch_expand(line, 0, &records));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_reader_gets_each_action_in_order),
        cmocka_unit_test(no_field_of_a_read_is_taken_from_an_earlier_one),
        cmocka_unit_test(a_change_to_any_byte_of_a_batch_or_its_records_is_found),
        cmocka_unit_test(a_read_that_is_removed_or_moved_is_named),
        cmocka_unit_test(a_lone_read_is_an_ordinary_record_and_a_stranger_is_refused),
        cmocka_unit_test(a_page_can_start_within_a_batch_and_filters_pass_over_one),
        cmocka_unit_test(pages_stay_small_however_much_a_segment_expands),
        cmocka_unit_test(closing_a_segment_changes_no_line),
        cmocka_unit_test(the_longest_names_still_expand),
        cmocka_unit_test(pruning_counts_every_read_and_knows_what_batches_take),
        cmocka_unit_test(a_batch_that_is_not_written_leaves_no_gap),
        cmocka_unit_test(a_torn_batch_goes_whole),
        cmocka_unit_test(the_format_is_as_documented),
        cmocka_unit_test(a_malformed_batch_gives_no_record_and_counts_as_skipped),
        cmocka_unit_test(a_tool_call_cannot_pass_for_a_batch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

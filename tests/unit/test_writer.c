#include "logbook.h"
#include "support.h"

#include <signal.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

static const struct log_limits limits = {.budget = 256 << 10, .share = 32 << 10, .segment = 32 << 10};

struct tally {
    uint64_t records, denials, lost;
    bool has_start;
};

static struct tally tally_of(const char *sandbox)
{
    AUTO_STRINGS strings lines = logbook_read((struct log_filter){.sandbox = sandbox});
    struct tally tally = {lines.count};
    vector_each(text, &lines) {
        AUTO_JSON cJSON *record = cJSON_Parse(*text);
        const char *type = json_string(record, "type", "");
        uint64_t count = (uint64_t)json_count(record, "count", 0);
        tally.denials += text_equal(type, "file") ? count : 0;
        tally.lost += text_equal(type, "loss") ? count : 0;
        tally.has_start |= text_equal(json_string(record, "op", ""), "start");
    }
    return tally;
}

static void expect_stored(const char *outcome)
{
    AUTO_STRINGS strings lines = logbook_stored();
    expect_text(logbook_verify(&lines, true), outcome);
}

static uint64_t disk_bytes(void)
{
    AUTO_STRINGS strings names = {0};
    expect_success(directory_list(AT_FDCWD, logbook.directory, &names));
    uint64_t total = 0;
    vector_each(name, &names) {
        AUTO_FREE char *path = path_join(logbook.directory, *name);
        struct stat status;
        total += strstr(*name, ".jsonl") && stat(path, &status) == 0 ? (uint64_t)status.st_size : 0;
    }
    return total;
}

static void deny_often(const char *sandbox, int times)
{
    while (times--) {
        logbook_deny(sandbox, 2);
        if ((uint64_t)logbook.size < limits.segment)
            continue;
        expect_success(log_writer_rotate(&logbook));
        expect_success(archive_maintain(logbook.directory, logbook.from, &limits, &logbook.key));
        assert_true(disk_bytes() <= limits.budget);
    }
}

static void a_noisy_sandbox_gives_way_and_its_count_stays(void **state)
{
    logbook_begin();
    logbook_note("quiet", "start");
    logbook_note("noisy", "start");
    for (int round = 0; round < 20; round++) {
        deny_often("quiet", 3);
        deny_often("noisy", 300);
    }
    struct tally quiet = tally_of("quiet"), noisy = tally_of("noisy");
    assert_true(quiet.denials == 120 && !quiet.lost);
    assert_true(noisy.has_start && noisy.lost > 8000 && noisy.denials > 0);
    assert_int_equal(noisy.denials + noisy.lost, 12000);
    logbook_note("noisy", "end");
    expect_stored("intact");
    AUTO_STRINGS strings part = logbook_read((struct log_filter){.sandbox = "noisy"});
    expect_text(logbook_verify(&part, false), "intact");
}

static void the_oldest_go_next_and_a_start_goes_last(void **state)
{
    logbook_begin();
    logbook_note("lasting", "start");
    for (int number = 0; number < 100; number++) {
        AUTO_FREE char *id = format_string("s%d", number);
        logbook_note(id, "start");
        deny_often(id, 70);
        deny_often("lasting", number < 10);
        logbook_note(id, "end");
        if (number % 17 == 0)
            logbook_reopen();
    }
    for (int number = 0; number < 100; number++) {
        AUTO_FREE char *id = format_string("s%d", number);
        struct tally tally = tally_of(id);
        expect(!tally.records || (tally.has_start && tally.denials + tally.lost == 140), "%s is partly gone",
               id);
        expect(number > 50 || !tally.records, "%s is still there", id);
        expect(number < 90 || tally.denials == 140, "%s is not whole", id);
    }
    struct tally lasting = tally_of("lasting");
    assert_true(lasting.has_start && lasting.lost == 20);
    expect_stored("intact");
}

static void a_record_cannot_hide_among_the_pruned(void **state)
{
    logbook_begin();
    logbook_note("noisy", "start");
    logbook_note("quiet", "start");
    logbook_note("quiet", "end");
    deny_often("noisy", 3000);
    AUTO_STRINGS strings lines = logbook_stored();
    assert_non_null(strstr(lines.items[0], "\"pruned\":true"));
    strings without = {.items = allocate(lines.count * sizeof(char *))};
    vector_each(line, &lines)
        if (!strstr(*line, "\"sandbox\":\"quiet\""))
            without.items[without.count++] = *line;
    expect_text(logbook_verify(&without, true), "removed 1");
    free(without.items);
}

static void a_crash_at_any_byte_loses_no_earlier_record_and_is_recorded(void **state)
{
    for (off_t kept = 1; kept < 200; kept += 7) {
        logbook_begin();
        logbook_note("a", "start");
        logbook_deny("a", 1);
        off_t whole = logbook.size;
        logbook_deny("a", 100);
        if (kept % 2)
            expect_success(log_writer_save_head(&logbook));
        assert_int_equal(ftruncate(logbook.file, whole + kept), 0);
        logbook_reopen();
        logbook_deny("a", 1);
        logbook_note("a", "end");
        assert_int_equal(tally_of("a").denials, 2);
        expect_stored("(torn 3)");
        expect_success(log_writer_rotate(&logbook));
        expect_success(archive_maintain(logbook.directory, logbook.from, &limits, &logbook.key));
        expect_stored("(torn 3)");
    }
}

static void only_a_reboot_excuses_whole_records_that_are_cut(void **state)
{
    for (int has_rebooted = 0; has_rebooted < 2; has_rebooted++) {
        logbook_begin();
        logbook_note("a", "start");
        off_t whole = logbook.size;
        logbook_deny("a", 1);
        logbook_deny("a", 1);
        if (has_rebooted)
            *logbook.boot_id = 'x';
        expect_success(log_writer_save_head(&logbook));
        assert_int_equal(ftruncate(logbook.file, whole), 0);
        logbook_reopen();
        expect_stored("cut 2");
        logbook_note("a", "end");
        expect_stored(has_rebooted ? "(torn 2)" : "cut 2");
    }
}

static void a_line_that_is_cut_under_the_writer_swallows_no_later_one(void **state)
{
    logbook_begin();
    logbook_note("a", "start");
    logbook_deny("a", 1);
    assert_int_equal(ftruncate(logbook.file, logbook.size - 200), 0);
    logbook_deny("a", 7);
    assert_int_equal(tally_of("a").denials, 7);
    expect_stored("edited 2, cut 4");
}

// Tells the test of each record that is written. Between them come rotations, compression and pruning.
static void write_and_tell(int told)
{
    static const struct log_limits tight = {.budget = 12 << 10, .share = 1 << 10, .segment = 2 << 10};
    logbook_reopen();
    for (int round = 0; round < 4; round++) {
        logbook_deny("a", 1);
        if (write(told, "", 1) != 1 || log_writer_save_head(&logbook) < 0 ||
            log_writer_rotate(&logbook) < 0 ||
            archive_maintain(logbook.directory, logbook.from, &tight, &logbook.key) < 0)
            _exit(1);
    }
    _exit(0);
}

static bool only_reads(unsigned long long call)
{
    static const unsigned long long calls[] = {
        SYS_read,   SYS_close,   SYS_newfstatat, SYS_fstat, SYS_lseek,   SYS_mmap, SYS_getdents64,
        SYS_munmap, SYS_madvise, SYS_openat,     SYS_flock, SYS_fstatfs, SYS_dup};
    each_case(each, calls)
        if (*each == call)
            return true;
    return false;
}

// Returns false if the child ended first.
static bool kill_before_write(pid_t child, int number)
{
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(ptrace(PTRACE_SETOPTIONS, child, 0, PTRACE_O_TRACESYSGOOD), 0);
    while (ptrace(PTRACE_SYSCALL, child, 0, 0) == 0 && waitpid(child, &status, 0) == child &&
           WIFSTOPPED(status)) {
        struct __ptrace_syscall_info call;
        assert_true(ptrace(PTRACE_GET_SYSCALL_INFO, child, sizeof call, &call) > 0);
        if (call.op == PTRACE_SYSCALL_INFO_ENTRY && !only_reads(call.entry.nr) && !number--)
            return kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child;
    }
    assert_int_equal(status, 0);
    return false;
}

static void a_kill_at_any_write_of_a_rotation_loses_nothing(void **state)
{
    bool has_pruned = false;
    for (int number = 0, was_killed = true; was_killed; number++) {
        logbook_begin();
        logbook_note("a", "start");
        int told[2];
        assert_int_equal(pipe(told), 0);
        pid_t child = fork();
        if (child == 0 && ptrace(PTRACE_TRACEME, 0, 0, 0) == 0 && raise(SIGSTOP) == 0)
            write_and_tell(told[1]);
        if (child == 0)
            _exit(1);
        close(told[1]);
        was_killed = kill_before_write(child, number);
        char marks[8];
        uint64_t written = (uint64_t)read(told[0], marks, sizeof marks);
        close(told[0]);

        logbook_reopen();
        logbook_deny("a", 100);
        expect_success(log_writer_rotate(&logbook));
        expect_success(archive_maintain(logbook.directory, logbook.from, &limits, &logbook.key));
        expect_stored("intact");
        struct tally tally = tally_of("a");
        uint64_t counted = tally.denials + tally.lost - 100;
        expect(tally.has_start && counted - written <= 1, "at write %d, %d of %d are counted", number,
               (int)counted, (int)written);
        has_pruned |= tally.lost;
    }
    assert_true(has_pruned);
}

static void a_full_disk_keeps_the_records_that_are_retried(void **state)
{
    logbook_begin();
    logbook_note("a", "start");
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){(rlim_t)logbook.size + 50, before.rlim_max});
    logbook_deny("a", 1);
    logbook_note("b", "start");
    logbook_deny("b", 1);
    logbook_note("a", "end");
    int result = log_writer_flush(&logbook);
    setrlimit(RLIMIT_FSIZE, &before);
    assert_true(result < 0);
    assert_int_equal(logbook.written_sequence, 1);
    logbook_deny("b", 5);
    assert_int_equal(tally_of("a").records, 2);
    assert_true(tally_of("b").has_start && tally_of("b").denials == 5);
    expect_stored("intact");
}

static void readers_get_only_their_own_from_any_place(void **state)
{
    logbook_begin();
    logbook_note("a", "start");
    logbook_note("b", "start");
    deny_often("a", 250);
    deny_often("b", 100);
    for (uint64_t from = 0; from <= logbook.sequence; from += 11) {
        AUTO_BUFFER struct buffer text = {0};
        uint64_t after = from, count = 0;
        while (log_read_page(&logbook, &after, &(struct log_filter){0}, &text) > 0)
            continue;
        for (size_t at = 0; at < text.length; at++)
            count += text.bytes[at] == '\n';
        assert_int_equal(count, logbook.sequence - from);
    }
    AUTO_STRINGS strings owned = logbook_read((struct log_filter){.has_owner = true, .owner = 'b'});
    AUTO_STRINGS strings inside = logbook_read((struct log_filter){.sandbox = "b", .refusals_only = true});
    assert_int_equal(owned.count, 101);
    assert_int_equal(inside.count, 100);

    log_writer_add(&logbook,
                   (struct log_entry){1, "c", 0, "\"type\":\"sandbox\",\"op\":\"start\",\"name\":\"job\"",
                                      .role = ENTRY_OPENS_CHAIN});
    deny_often("c", 150);
    const struct {
        const char *called;
        size_t least;
    } cases[] = {{"job", 1}, {"c", 1}, {"a", 1}, {"none", 0}};
    each_case(item, cases) {
        AUTO_STRINGS strings starts = logbook_read((struct log_filter){.starts_called = item->called});
        expect(item->least ? starts.count >= item->least : !starts.count, "%s", item->called);
    }
}

static void a_late_record_and_a_checkpoint_are_signed(void **state)
{
    logbook_begin();
    logbook_note("a", "start");
    logbook_note("a", "end");
    logbook_deny("a", 1);
    logbook_note("b", "start");
    for (int round = 0; round < 2; round++)
        log_writer_add_checkpoints(&logbook, 1);
    expect_success(log_writer_flush(&logbook));
    AUTO_STRINGS strings lines = logbook_read((struct log_filter){0});
    assert_int_equal(lines.count, 5);
    assert_true(strstr(lines.items[2], "\"sig\"") && strstr(lines.items[4], "\"sig\""));
    expect_stored("intact");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_noisy_sandbox_gives_way_and_its_count_stays),
        cmocka_unit_test(the_oldest_go_next_and_a_start_goes_last),
        cmocka_unit_test(a_record_cannot_hide_among_the_pruned),
        cmocka_unit_test(a_crash_at_any_byte_loses_no_earlier_record_and_is_recorded),
        cmocka_unit_test(only_a_reboot_excuses_whole_records_that_are_cut),
        cmocka_unit_test(a_line_that_is_cut_under_the_writer_swallows_no_later_one),
        cmocka_unit_test(a_kill_at_any_write_of_a_rotation_loses_nothing),
        cmocka_unit_test(a_full_disk_keeps_the_records_that_are_retried),
        cmocka_unit_test(readers_get_only_their_own_from_any_place),
        cmocka_unit_test(a_late_record_and_a_checkpoint_are_signed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "scribe.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "log/archive.h"

#define SEGMENT_BYTES (8 << 20)
#define RECORDS_A_FLUSH 500

static int flush(struct log_writer *log)
{
    TRY(log_writer_flush(log));
    return log->size >= SEGMENT_BYTES ? log_writer_rotate(log) : 0;
}

static enum entry_role role_of(const char *members)
{
    if (text_starts_with(members, "\"type\":\"sandbox\",\"op\":\"start\""))
        return ENTRY_OPENS_CHAIN;
    if (text_starts_with(members, "\"type\":\"sandbox\",\"op\":\"end\""))
        return ENTRY_ENDS_CHAIN;
    return text_starts_with(members, "\"type\":\"checkpoint\"") ? ENTRY_SIGNS_CHAIN : ENTRY_PLAIN;
}

static void add(struct log_writer *log, const char *sandbox, uint64_t count, const char *members)
{
    log_writer_add(log, (struct log_entry){clock_ns(CLOCK_REALTIME), sandbox, 1000, members, count,
                                           .role = role_of(members)});
}

static int deny(struct log_writer *log, const char *sandbox, uint64_t records)
{
    for (uint64_t done = 1; done <= records; done++) {
        AUTO_FREE char *members = format_string(
            "\"type\":\"file\",\"op\":\"read\",\"target\":\"/home/a/projects/other/src/file-%" PRIu64
            ".ts\",\"verdict\":\"deny\",\"class\":\"SCOPE_ESCAPE\",\"rule\":\"filesystem.allowedReadPaths\","
            "\"pid\":812,\"ppid\":809,\"uid\":1000,\"exe\":\"/usr/bin/cat\","
            "\"started\":\"2026-01-02T03:04:05.671200Z\",\"chain\":[\"node\",\"sh\",\"cat\"]",
            log->sequence + 1);
        add(log, sandbox, 1, members);
        TRY(done % RECORDS_A_FLUSH ? 0 : flush(log));
    }
    return flush(log);
}

static int allow(struct log_writer *log, const char *sandbox, uint64_t records)
{
    for (uint64_t done = 0; done < records; done++) {
        AUTO_FREE char *path = format_string("/home/a/project/src/file-%" PRIu64 ".ts", done);
        struct action action = {
            .head = {.op = PK_OP_READ, .pid = 812}, .rule_name = "", .boot_ns = clock_to_wall(0)};
        action.head.time_ns = clock_since_boot();
        action_set_text(&action, PK_TEXT_TARGET, path);
        if (!log_writer_add_read(log, sandbox, &action))
            return fail(EINVAL, "%s has not started", sandbox);
    }
    return flush(log);
}

static uint64_t next_number(char **words)
{
    return strtoull(strsep(words, " ") ?: "", NULL, 10);
}

static int obey(struct log_writer *log, char *words)
{
    const char *verb = strsep(&words, " ");
    if (text_equal(verb, "rotate"))
        return log->sequence < log->from ? 0 : log_writer_rotate(log);
    if (text_equal(verb, "budget")) {
        struct log_limits limits = {next_number(&words)};
        limits.share = next_number(&words);
        limits.segment = limits.budget / 8;
        return archive_maintain(log->directory, log->from, &limits, &log->key);
    }
    const char *sandbox = strsep(&words, " ");
    uint64_t number = next_number(&words);
    if (sandbox && text_equal(verb, "deny"))
        return deny(log, sandbox, number);
    if (sandbox && text_equal(verb, "read"))
        return allow(log, sandbox, number);
    if (!words || !text_equal(verb, "add"))
        return fail(EINVAL, "no such command: %s", verb);
    add(log, sandbox, number, words);
    return flush(log);
}

int scribe_serve(struct log_writer *log)
{
    static struct buffer unread;
    char chunk[1 << 16];
    ssize_t length = read(STDIN_FILENO, chunk, sizeof chunk);
    if (length <= 0)
        return fail(EPIPE, "the end of the commands");
    buffer_add(&unread, chunk, (size_t)length);
    char *rest = unread.bytes, *end = rest + unread.length;
    for (char *line; (line = lines_next(&rest, end, &(size_t){0}));) {
        TRY(obey(log, line));
        dprintf(STDOUT_FILENO, "%" PRIu64 "\n", log->sequence);
    }
    memmove(unread.bytes, rest, (size_t)(end - rest));
    buffer_truncate(&unread, (size_t)(end - rest));
    return 0;
}

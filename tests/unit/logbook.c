#include "logbook.h"
#include "support.h"
#include "tree.h"

#include <inttypes.h>
#include <stdio.h>

struct log_writer logbook = {.file = -1};

static void open_at(const char *directory)
{
    AUTO_FREE char *path = copy_string(directory);
    log_writer_close(&logbook);
    assert_true(sodium_init() >= 0);
    expect_success(log_writer_open(path, 0, &logbook));
}

void logbook_begin(void)
{
    static int count;
    AUTO_FREE char *name = format_string("/log-%d", count++);
    open_at(tree_path(name));
}

void logbook_reopen(void)
{
    open_at(logbook.directory);
}

void logbook_note(const char *sandbox, const char *op)
{
    AUTO_FREE char *members = format_string("\"type\":\"sandbox\",\"op\":\"%s\"", op);
    bool opens = text_equal(op, "start") || text_equal(op, "adopt");
    enum entry_role role = opens ? ENTRY_OPENS_CHAIN : text_equal(op, "end") ? ENTRY_ENDS_CHAIN : ENTRY_PLAIN;
    log_writer_add(&logbook, (struct log_entry){1, sandbox, (uid_t)*sandbox, members, 1, true, role});
    log_writer_flush(&logbook);
}

void logbook_deny(const char *sandbox, uint64_t count)
{
    AUTO_BUFFER struct buffer members = {0};
    buffer_add_string(&members, "\"type\":\"file\",\"op\":\"read\",\"target\":\"/");
    for (int letter = 0; letter < 100; letter++)
        buffer_add_byte(&members, (char)('a' + random_below(26)));
    buffer_add_string(&members, "\",\"verdict\":\"deny\"");
    log_writer_add(&logbook, (struct log_entry){1, sandbox, (uid_t)*sandbox, members.bytes, count});
    log_writer_flush(&logbook);
}

static strings split(struct buffer *text)
{
    strings lines = {0};
    char *rest = text->bytes;
    for (char *line; rest && (line = lines_next(&rest, text->bytes + text->length, &(size_t){0}));)
        strings_keep(&lines, copy_string(line));
    return lines;
}

strings logbook_stored(void)
{
    AUTO_VECTOR segments closed = {0};
    AUTO_BUFFER struct buffer text = {0};
    expect_success(segments_list(logbook.directory, logbook.from, &closed));
    vector_each(segment, &closed)
        expect_success(segment_load(logbook.directory, *segment, &text));
    AUTO_FREE char *live = path_join(logbook.directory, LIVE_SEGMENT);
    expect_success(file_read(AT_FDCWD, live, SIZE_MAX, &text));
    return split(&text);
}

strings logbook_read(struct log_filter filter)
{
    AUTO_BUFFER struct buffer text = {0};
    uint64_t after = 0;
    for (int more = 1; more;)
        expect_success(more = log_read_page(&logbook, &after, &filter, &text));
    return split(&text);
}

const char *logbook_verify(const strings *lines, bool with_head)
{
    static struct buffer outcome;
    AUTO_VERIFIER struct verifier verifier = {.has_key = true, .key = logbook.key.public_part, .file = "log"};
    vector_each(line, lines) {
        verifier.line_number++;
        verifier_take(&verifier, *line, strlen(*line), false);
    }
    AUTO_FREE char *path = path_join(logbook.directory, HEAD_FILE);
    AUTO_BUFFER struct buffer head = {0};
    expect_success(log_writer_save_head(&logbook));
    file_read(AT_FDCWD, path, 1024, &head);
    verifier_finish(&verifier, with_head ? buffer_text(&head) : NULL);
    if (!verifier.flaw_count && !verifier.notes.count)
        return "intact";
    buffer_truncate(&outcome, 0);
    vector_each(flaw, &verifier.flaws)
        buffer_format(&outcome, "%s%s %" PRIu64, outcome.length ? ", " : "", flaw->kind, flaw->sequence);
    vector_each(note, &verifier.notes)
        buffer_format(&outcome, "%s(%s %" PRIu64 ")", outcome.length ? ", " : "", note->kind, note->sequence);
    return outcome.bytes;
}

#include "log/pages.h"

#include <sys/mman.h>
#include <sys/param.h>

#include "base/error.h"
#include "base/text.h"

// How much of the live segment is read for one page.
#define PAGE_BYTES (1 << 20)
// A closed segment is decompressed again for each page of it, so those are larger.
#define CLOSED_PAGE_BYTES (16 << 20)

static bool is_allowed(const struct line *line)
{
    return strstr(line->members, ",\"verdict\":\"allow\"");
}

static bool changes_file(const struct line *line)
{
    return line_is(line, "file", "create") || line_is(line, "file", "write") ||
           line_is(line, "file", "unlink");
}

static bool matches(const struct line *line, const struct log_filter *filter)
{
    if ((filter->sandbox && !text_equal(line->sandbox, filter->sandbox)) ||
        (filter->has_owner && line->owner != filter->owner))
        return false;
    if (filter->starts_called)
        return line_is(line, "sandbox", "start");
    if (filter->alerts_only)
        return line_is(line, "alert", NULL);
    if (filter->writer) {
        AUTO_FREE char *pid = format_string(",\"pid\":%d,", filter->writer);
        return line_is(line, "loss", NULL) ||
               (changes_file(line) && is_allowed(line) && strstr(line->members, pid));
    }
    if (line->is_batch)
        return !filter->skips_bulk && !filter->refusals_only;
    if (filter->skips_bulk &&
        (line_is(line, "file", "read") ? is_allowed(line) : line_is(line, "sandbox", "start")))
        return false;
    return !filter->refusals_only ||
           !(line_is(line, "sandbox", NULL) || line_is(line, "alert", NULL) || is_allowed(line));
}

// Returns false if it stopped early, because batches had filled the page.
static bool select_lines(struct buffer *text, uint64_t *after, const struct log_filter *filter,
                         size_t page_bytes, struct buffer *lines)
{
    size_t length, start = lines->length;
    char *rest = text->bytes;
    for (char *next; (next = lines_next(&rest, text->bytes + text->length, &length));) {
        struct line line;
        if (!line_read(next, length, &line) || line.sequence <= *after)
            continue;
        if (line.is_batch && lines->length - start > page_bytes)
            return false;
        if (matches(&line, filter) && !(line.is_batch && read_batch_expand(next, *after, lines))) {
            buffer_add(lines, next, length);
            buffer_add_byte(lines, '\n');
        }
        *after = line.sequence;
    }
    return true;
}

static bool may_match(const cJSON *header, const struct log_filter *filter)
{
    const cJSON *sandboxes = json_member(header, "sandboxes");
    const char *called = filter->starts_called;
    if (filter->alerts_only && !json_count(header, "alerts", 1))
        return false;
    json_each(summary, sandboxes)
        if ((!filter->sandbox || text_equal(summary->string, filter->sandbox)) &&
            (!filter->has_owner || json_count(summary, "owner", 0) == filter->owner) &&
            (!called || text_equal(summary->string, called) ||
             text_equal(json_string(summary, "name", ""), called)))
            return true;
    return !sandboxes;
}

static int read_closed(const struct log_writer *log, uint64_t *after, const struct log_filter *filter,
                       struct buffer *lines)
{
    AUTO_VECTOR segments closed = {0};
    TRY(segments_list(log->directory, log->from, &closed));
    for (size_t index = 0; index < closed.count; index++) {
        uint64_t last = (index + 1 < closed.count ? closed.items[index + 1].from : log->from) - 1;
        if (last <= *after)
            continue;
        AUTO_JSON cJSON *header = segment_load_header(log->directory, closed.items[index]);
        if (!may_match(header, filter))
            continue;
        AUTO_BUFFER struct buffer text = {0};
        int result = segment_load(log->directory, closed.items[index], &text);
        if (result == -ENOENT) // It has just been merged into the one before.
            return 1;
        if (result < 0) // What can be read of it is shown.
            say("%s", error_message());
        if (!select_lines(&text, after, filter, CLOSED_PAGE_BYTES, lines))
            return PAGE_ENDS_WITHIN_SEGMENT;
        *after = MAX(*after, last);
        return 1;
    }
    *after = log->from - 1;
    return 1;
}

static const char *start_of_line(const char *first, const char *within)
{
    const char *before = memrchr(first, '\n', (size_t)(within - first));
    return before ? before + 1 : first;
}

static const char *start_of_next_line(const char *within, const char *end)
{
    const char *line_end = memchr(within, '\n', (size_t)(end - within));
    return line_end ? line_end + 1 : end;
}

// Bisects for the first line whose number is higher. The text ends in a line break.
static const char *first_after(const char *low, const char *high, uint64_t after)
{
    while (low < high) {
        const char *line = start_of_line(low, low + (high - low) / 2);
        if (text_starts_with(line, LINE_START) && strtoull(line + strlen(LINE_START), NULL, 10) > after)
            high = line;
        else
            low = start_of_next_line(line, high);
    }
    return low;
}

static int read_live(const struct log_writer *log, uint64_t *after, const struct log_filter *filter,
                     struct buffer *lines)
{
    // Mapping more than the file now holds would end the daemon with SIGBUS.
    size_t size = (size_t)MIN(log->size, lseek(log->file, 0, SEEK_END));
    const char *mapped = mmap(NULL, size, PROT_READ, MAP_SHARED, log->file, 0);
    if (mapped == MAP_FAILED)
        return fail_errno("cannot read the log");
    const char *end = start_of_line(mapped, mapped + size), *from = first_after(mapped, end, *after);
    const char *to = end - from > PAGE_BYTES ? start_of_next_line(from + PAGE_BYTES, end) : end;
    AUTO_BUFFER struct buffer text = {0};
    buffer_add(&text, from, (size_t)(to - from));
    munmap((void *)mapped, size);
    uint64_t before = *after;
    bool is_whole = select_lines(&text, after, filter, PAGE_BYTES, lines);
    return (to != end || !is_whole) && *after != before;
}

int log_read_page(const struct log_writer *log, uint64_t *after, const struct log_filter *filter,
                  struct buffer *lines)
{
    if (*after >= log->written_sequence)
        return 0;
    return *after + 1 < log->from ? read_closed(log, after, filter, lines)
                                  : read_live(log, after, filter, lines);
}

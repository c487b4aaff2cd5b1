#include "event/reader.h"

#include <ctype.h>

#include "base/error.h"
#include "base/text.h"
#include "event/input.h"
#include "event/parser.h"
#include "event/read_batch.h"
#include "event/vocabulary.h"

#define CHUNK_BYTES (128 << 10)
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

bool record_is(const cJSON *record, const char *type, const char *op)
{
    return text_equal(json_string(record, "type", ""), type) &&
           (!op || text_equal(json_string(record, "op", ""), op));
}

// A harness's error may go on after the class, as in "NOT_FOUND: src/a.c".
static enum pk_class harness_class(const cJSON *line)
{
    enum pk_class class = class_named(json_string(line, "type", ""));
    const char *error = json_string(json_member(line, "result"), "error", "");
    AUTO_FREE char *word = must(strndup(error, strspn(error, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_")));
    return class ? class : class_named(word);
}

// A line of a harness's own JSONL as a record of the type "tool". NULL if it has no class and names no tool.
static cJSON *harness_record(const cJSON *line)
{
    enum pk_class class = harness_class(line);
    const char *tool = json_string(line, "tool", json_string(line, "tool_name", NULL));
    if (!tool && (class || json_member(line, "args") || json_member(line, "result")))
        tool = json_string(line, "name", json_string(json_member(line, "call"), "name", NULL));
    if (!class && !tool && !cJSON_IsObject(json_member(line, "result")))
        return NULL;
    bool is_result = !class || class == PK_NOT_FOUND;
    cJSON *record = json_object();
    json_set_count(record, "v", 1);
    json_set_string(record, "ts", json_string(line, "ts", json_string(line, "timestamp", NULL)));
    json_set_string(record, "sandbox", "harness");
    json_set_string(record, "type", "tool");
    json_set_string(record, "op", is_result ? "result" : "call");
    json_set_string(record, "target", tool ? tool : "(unknown)");
    json_set_string(record, "verdict", is_result ? NULL : class == PK_FAULT_INJECTED ? "fault" : "deny");
    json_set_string(record, "class", class ? class_name(class) : NULL);
    json_set_string(record, "rule", class ? "harness" : NULL);
    json_set_string(record, "suppliedBy", "harness");
    json_set_string(record, "tool", tool);
    json_set_count(record, "count", 1);
    return record;
}

static void visit_line(struct parser *parser, const char *line, const char *end, struct log_visitor *visitor)
{
    if (line + strspn(line, " \t\r") == end)
        return;
    const cJSON *record = parser_read(parser, line, (size_t)(end - line));
    const char *type = json_count(record, "v", 0) ? json_string(record, "type", NULL) : NULL;
    // A harness may number its format too. A class is in capitals, and only the general parser reads a
    // "result".
    bool may_be_harness = !type || isupper((unsigned char)*type) || json_member(parser->general, "result");
    AUTO_JSON cJSON *converted = may_be_harness ? harness_record(record) : NULL;
    AUTO_FREE char *text = converted ? json_text(converted) : NULL;
    if (converted)
        visitor->visit(converted, text, visitor->context);
    else if (type && !text_equal(type, "batch")) // A batch that gets here is damaged.
        visitor->visit(record, line, visitor->context);
    else
        visitor->skipped++;
}

// Ends the line with a NUL, and returns that end.
static char *cut_line(char *line, char *text_end)
{
    char *end = memchr(line, '\n', (size_t)(text_end - line)) ?: text_end;
    *end = '\0';
    return end;
}

static void visit_batch(struct parser *parser, struct buffer *records, struct log_visitor *visitor)
{
    for (char *line = records->bytes, *end; line < records->bytes + records->length; line = end + 1) {
        end = cut_line(line, records->bytes + records->length);
        visit_line(parser, line, end, visitor);
    }
    buffer_truncate(records, 0);
}

void log_visit_lines(char *text, size_t length, struct log_visitor *visitor)
{
    AUTO_PARSER struct parser parser = {0};
    AUTO_BUFFER struct buffer records = {0};
    for (char *line = text, *end; length && line < text + length; line = end + 1) {
        end = cut_line(line, text + length);
        line += text_starts_with(line, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
        if (read_batch_expand(line, 0, &records))
            visit_batch(&parser, &records, visitor);
        else
            visit_line(&parser, line, end, visitor);
    }
}

int log_visit_chunk(struct buffer *unread, const char *chunk, size_t length, struct log_visitor *visitor)
{
    const char *last = memrchr(chunk, '\n', length);
    size_t whole = last ? (size_t)(last + 1 - chunk) : 0;
    if (last) {
        buffer_add(unread, chunk, whole);
        log_visit_lines(unread->bytes, unread->length, visitor);
        buffer_truncate(unread, 0);
    }
    buffer_add(unread, chunk + whole, length - whole);
    if (unread->length > LOG_MAX_LINE_BYTES)
        return fail(EFBIG, "a line is longer than the limit of %d MiB; is this a log?",
                    LOG_MAX_LINE_BYTES >> 20);
    return 0;
}

int log_visit_file(int file, struct log_visitor *visitor)
{
    AUTO_INPUT struct input input = {.file = file};
    AUTO_BUFFER struct buffer unread = {0};
    AUTO_FREE char *chunk = allocate(CHUNK_BYTES);
    for (ssize_t length; (length = input_read(&input, chunk, CHUNK_BYTES));) {
        TRY(length);
        TRY(log_visit_chunk(&unread, chunk, (size_t)length, visitor));
    }
    log_visit_lines(unread.bytes, unread.length, visitor);
    visitor->is_cut |= input.is_cut;
    return 0;
}

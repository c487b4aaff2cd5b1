#include "policy/source.h"

#include <ctype.h>
#include <iconv.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "shared/limits.h"

#define MAX_DEPTH 100

struct scanner {
    VECTOR(int) lines; // Of each value, in the order of the text. First, for AUTO_VECTOR.
    const char *name;
    char *at;
    int line, key_line, depth;
};

// Windows tools write UTF-16, with or without a byte order mark. JSON starts with an ASCII character.
static const char *detect_utf16(const unsigned char *bytes, size_t length)
{
    if (length < 2)
        return NULL;
    if ((bytes[0] == 0xff && bytes[1] == 0xfe) || (bytes[0] && !bytes[1]))
        return "UTF-16LE";
    return (bytes[0] == 0xfe && bytes[1] == 0xff) || (!bytes[0] && bytes[1]) ? "UTF-16BE" : NULL;
}

static int decode(const char *name, const char *bytes, size_t length, struct buffer *text)
{
    const char *encoding = detect_utf16((const unsigned char *)bytes, length);
    if (!encoding) {
        buffer_add(text, bytes, length);
        return 0;
    }
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return fail_errno("%s: cannot convert from %s", name, encoding);
    size_t room = 2 * length;
    AUTO_FREE char *converted = allocate(room);
    char *input = (char *)bytes, *output = converted;
    size_t result = iconv(converter, &input, &length, &output, &room);
    iconv_close(converter);
    if (result == (size_t)-1)
        return fail(EINVAL, "%s:1: starts like %s text but is not; save it as UTF-8", name, encoding);
    buffer_add(text, converted, (size_t)(output - converted));
    return 0;
}

static bool ends_line(const char *at)
{
    return *at == '\n' || (*at == '\r' && at[1] != '\n');
}

static int line_at(const char *text, const char *position)
{
    int line = 1;
    for (; text < position; text++)
        line += ends_line(text);
    return line;
}

static int check_encoding(const char *name, const struct buffer *text)
{
    for (size_t at = 0, width; at < text->length; at += width) {
        width = (signed char)text->bytes[at] > 0 ? 1
                : text->bytes[at]                ? text_character_length(text->bytes + at, text->length - at)
                                                 : 0;
        if (!width)
            return fail(EINVAL, "%s:%d: byte 0x%02x is not UTF-8 text; save the file as UTF-8", name,
                        line_at(text->bytes, text->bytes + at), (unsigned char)text->bytes[at]);
    }
    return 0;
}

static int scanner_fail(const struct scanner *scanner, const char *cause)
{
    return fail(EINVAL, "%s:%d: %s", scanner->name, scanner->line, cause);
}

static void blank_until(struct scanner *scanner, const char *end)
{
    for (; scanner->at < end; scanner->at++) {
        scanner->line += ends_line(scanner->at);
        if (!isspace((unsigned char)*scanner->at))
            *scanner->at = ' ';
    }
}

static int skip_space(struct scanner *scanner)
{
    for (;;) {
        const char *at = scanner->at;
        if (isspace((unsigned char)*at)) {
            blank_until(scanner, at + 1);
        } else if (at[0] == '/' && at[1] == '/') {
            blank_until(scanner, at + strcspn(at, "\r\n"));
        } else if (at[0] == '/' && at[1] == '*') {
            const char *end = strstr(at + 2, "*/");
            if (!end)
                return scanner_fail(scanner, "a /* comment is never closed");
            blank_until(scanner, end + 2);
        } else {
            return 0;
        }
    }
}

static int skip_string(struct scanner *scanner)
{
    for (scanner->at++; *scanner->at != '"'; scanner->at++) {
        const char *at = scanner->at;
        if (!*at || *at == '\n' || *at == '\r')
            return scanner_fail(scanner, "a string is not closed on its line");
        if (*at != '\\')
            continue;
        // cJSON would end the string there and drop the rest. It reads a malformed \u as NUL too.
        if (at[1] == 'u' &&
            (text_starts_with(at + 2, "0000") || strspn(at + 2, "0123456789abcdefABCDEF") < 4))
            return scanner_fail(scanner, "\\u needs four hex digits, and cannot be \\u0000");
        if (!at[1] || !strchr("\"\\/bfnrtu", at[1]))
            return scanner_fail(scanner, "a backslash in a JSON string must be doubled");
        scanner->at++;
    }
    scanner->at++;
    return 0;
}

static int scan_token(struct scanner *scanner)
{
    char *start = scanner->at;
    int line = scanner->line;
    scanner->depth += (*start == '{' || *start == '[') - (*start == '}' || *start == ']');
    if (scanner->depth > MAX_DEPTH)
        return fail(EINVAL, "%s:%d: nested deeper than the limit of %d", scanner->name, line, MAX_DEPTH);
    if (*start == '"')
        TRY(skip_string(scanner));
    else
        scanner->at += strchr("{}[],:", *start) ? 1 : 1 + strcspn(start + 1, "{}[],:\"/ \t\r\n");
    TRY(skip_space(scanner));

    if (*start == ',' && (*scanner->at == '}' || *scanner->at == ']')) {
        *start = ' ';
    } else if (*start == '"' && *scanner->at == ':') {
        scanner->key_line = line;
    } else if (!strchr("}],:", *start)) {
        vector_push(&scanner->lines, scanner->key_line ? scanner->key_line : line);
        scanner->key_line = 0;
    }
    return 0;
}

static int scan(struct scanner *scanner)
{
    if (text_starts_with(scanner->at, "\xef\xbb\xbf"))
        blank_until(scanner, scanner->at + 3);
    TRY(skip_space(scanner));
    if (!*scanner->at)
        return fail(EINVAL, "%s:1: the file is empty; the smallest policy is {}", scanner->name);
    while (*scanner->at)
        TRY(scan_token(scanner));
    return 0;
}

// NOLINTNEXTLINE(misc-no-recursion): the scanner has bounded the depth.
static void assign_lines(cJSON *value, const struct scanner *scanner, size_t *next)
{
    for (; value; value = value->next) {
        value->valueint = *next < scanner->lines.count ? scanner->lines.items[(*next)++] : scanner->line;
        assign_lines(value->child, scanner, next);
    }
}

static int describe_syntax_error(const char *name, const char *text, const char *position)
{
    int line = line_at(text, position);
    if (!*position)
        return fail(EINVAL, "%s:%d: not valid JSON: it ends before a closing bracket", name, line);
    const char *start = position;
    while (start > text && position - start < 20 && start[-1] != '\n' && start[-1] != '\r')
        start--;
    start += strspn(start, " \t");
    size_t length = strcspn(start, "\r\n");
    return fail(EINVAL,
                "%s:%d: not valid JSON near: %.*s (look for a missing comma, or quotes that are not \")",
                name, line, length < 40 ? (int)length : 40, start);
}

int source_parse(const char *name, const char *bytes, size_t length, cJSON **document)
{
    AUTO_BUFFER struct buffer text = {0};
    TRY(decode(name, bytes, length, &text));
    TRY(check_encoding(name, &text));

    AUTO_VECTOR struct scanner scanner = {.name = name, .at = text.bytes, .line = 1};
    TRY(scan(&scanner));
    const char *position = text.bytes;
    *document = cJSON_ParseWithOpts(text.bytes, &position, true);
    if (!*document)
        return describe_syntax_error(name, text.bytes, position);
    assign_lines(*document, &scanner, &(size_t){0});
    return 0;
}

int source_read(const char *path, cJSON **document)
{
    AUTO_BUFFER struct buffer bytes = {0};
    TRY(file_read(AT_FDCWD, path, PK_MAX_POLICY_BYTES, &bytes));
    return source_parse(path, bytes.bytes, bytes.length, document);
}

void source_set_error(const char *file, const cJSON *value, const char *format, ...)
{
    char cause[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    error_set("%s:%d: %s", file, source_line(value), cause);
}

int source_index(const cJSON *item)
{
    int index = 0;
    // The first item's `prev` is the last.
    for (; item->prev && item->prev->next == item; item = item->prev)
        index++;
    return index;
}

int source_check_unique(const char *file, const cJSON *object, const cJSON *member)
{
    const cJSON *first = json_member(object, member->string);
    if (first == member)
        return 0;
    return source_reject(file, member, "duplicate key \"%.200s\"; it is also on line %d", member->string,
                         source_line(first));
}

static int reject_unknown(const char *file, const cJSON *member, const char *const *keys)
{
    AUTO_FREE char *spelling = must(strndup(member->string, 200));
    const char *nearest = "";
    for (const char *const *key = keys; *key; key++)
        if (!*nearest || text_distance(spelling, *key) < text_distance(spelling, nearest))
            nearest = *key;
    return source_reject(file, member, "unknown key \"%s\"; did you mean \"%s\"?", spelling, nearest);
}

int source_check_object(const char *file, const cJSON *object, const char *what, const char *const *keys)
{
    if (!cJSON_IsObject(object))
        return source_reject(file, object, "%s must be an object", what);
    json_each(member, object) {
        if (!text_is_any(member->string, keys))
            return reject_unknown(file, member, keys);
        TRY(source_check_unique(file, object, member));
    }
    return 0;
}

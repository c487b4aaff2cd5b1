#include "base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <sys/param.h>

size_t text_character_length(const char *bytes, size_t available)
{
    const unsigned char *byte = (const unsigned char *)bytes;
    if (byte[0] < 0x80)
        return 1;
    size_t length = byte[0] >= 0xf0 ? 4 : byte[0] >= 0xe0 ? 3 : 2;
    if (byte[0] < 0xc2 || byte[0] > 0xf4 || length > available)
        return 0;
    // The second byte's range rules out overlong forms, surrogates and anything past U+10FFFF.
    unsigned lowest = byte[0] == 0xe0 ? 0xa0 : byte[0] == 0xf0 ? 0x90 : 0x80;
    unsigned highest = byte[0] == 0xed ? 0x9f : byte[0] == 0xf4 ? 0x8f : 0xbf;
    if (byte[1] < lowest || byte[1] > highest)
        return 0;
    for (size_t index = 2; index < length; index++)
        if ((byte[index] & 0xc0) != 0x80)
            return 0;
    return length;
}

#define EVERY_BYTE(byte) (0x0101010101010101ULL * (byte))

// How many bytes at the start are printable ASCII and, with `stops_at_quoting`, no quote or backslash either.
// Nearly all of a log is, so this takes eight at a time.
static inline size_t plain_length(const char *bytes, size_t length, bool stops_at_quoting)
{
    size_t at = 0;
    for (uint64_t word; at + sizeof word <= length; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        // Some byte of `found` has its top bit set exactly if the word holds a byte that is not plain.
        uint64_t found = word | (word + EVERY_BYTE(1)) | (word - EVERY_BYTE(' '));
        if (stops_at_quoting)
            found |= ((word ^ EVERY_BYTE('"')) - EVERY_BYTE(1)) | ((word ^ EVERY_BYTE('\\')) - EVERY_BYTE(1));
        if (found & EVERY_BYTE(0x80))
            break;
    }
    while (at < length && (unsigned char)(bytes[at] - ' ') < 0x7f - ' ' &&
           !(stops_at_quoting && (bytes[at] == '"' || bytes[at] == '\\')))
        at++;
    return at;
}

bool text_is_plain(const char *bytes, size_t length)
{
    return plain_length(bytes, length, true) == length;
}

static bool reads_as_escape(const char *bytes, size_t available)
{
    return available >= 4 && bytes[0] == '\\' && bytes[1] == 'x' && isxdigit((unsigned char)bytes[2]) &&
           isxdigit((unsigned char)bytes[3]);
}

__attribute__((noinline)) static void add_escaped(struct buffer *buffer, const char *bytes, size_t length,
                                                  bool as_json)
{
    size_t plain_from = 0;
    for (size_t at = 0; (at += plain_length(bytes + at, length - at, true)) < length;) {
        unsigned char byte = (unsigned char)bytes[at];
        size_t width = byte ? text_character_length(bytes + at, length - at) : 0;
        bool as_hex = !width || reads_as_escape(bytes + at, length - at);
        if (!as_hex && !(as_json && (byte < ' ' || byte == 0x7f || byte == '"' || byte == '\\'))) {
            at += width;
            continue;
        }
        buffer_add(buffer, bytes + plain_from, at - plain_from);
        if (as_hex)
            buffer_format(buffer, as_json ? "\\\\x%02x" : "\\x%02x", byte);
        else
            buffer_format(buffer, byte == '"' || byte == '\\' ? "\\%c" : "\\u%04x", byte);
        plain_from = ++at;
    }
    buffer_add(buffer, bytes + plain_from, length - plain_from);
}

void text_add_escaped(struct buffer *buffer, const char *bytes, size_t length)
{
    add_escaped(buffer, bytes, length, false);
}

void text_add_json(struct buffer *buffer, const char *bytes, size_t length)
{
    buffer_add_byte(buffer, '"');
    add_escaped(buffer, bytes, length, true);
    buffer_add_byte(buffer, '"');
}

char *text_escaped(const char *text)
{
    struct buffer escaped = {0};
    text_add_escaped(&escaped, text, strlen(text));
    return buffer_take(&escaped);
}

char *text_unescaped(const char *text)
{
    if (!strchr(text, '\\'))
        return copy_string(text);
    struct buffer raw = {0};
    for (size_t left = strlen(text); left;) {
        size_t width = reads_as_escape(text, left) ? 4 : 1;
        if (width == 4)
            buffer_add_byte(&raw, (char)strtol((char[]){text[2], text[3], '\0'}, NULL, 16));
        else
            buffer_add_byte(&raw, *text);
        text += width;
        left -= width;
    }
    return buffer_take(&raw);
}

// C0 and C1 controls, and U+2028 to U+202E and U+2066 to U+2069, which break or reorder a line.
static bool steers_terminal(const unsigned char *byte, size_t width)
{
    if (width == 1)
        return byte[0] < ' ' || byte[0] == 0x7f;
    if (width == 2)
        return byte[0] == 0xc2 && byte[1] < 0xa0;
    return byte[0] == 0xe2 && ((byte[1] == 0x80 && byte[2] >= 0xa8 && byte[2] <= 0xae) ||
                               (byte[1] == 0x81 && byte[2] >= 0xa6 && byte[2] <= 0xa9));
}

char *text_for_terminal(const char *text)
{
    struct buffer shown = {0};
    for (size_t left = strlen(text); left;) {
        size_t width = text_character_length(text, left);
        if (width && !steers_terminal((const unsigned char *)text, width)) {
            buffer_add(&shown, text, width);
        } else {
            width = 1;
            buffer_format(&shown, "\\x%02x", (unsigned char)*text);
        }
        text += width;
        left -= width;
    }
    return buffer_take(&shown);
}

void text_add_json_for_terminal(struct buffer *shown, const char *json)
{
    const char *plain_from = json, *end = json + strlen(json);
    for (size_t width; (json += plain_length(json, (size_t)(end - json), false)) < end;
         json += width ? width : 1) {
        const unsigned char *byte = (const unsigned char *)json;
        width = text_character_length(json, (size_t)(end - json));
        if (width && (!steers_terminal(byte, width) || *json == '\n' || *json == '\t'))
            continue;
        unsigned code = width == 3 ? 0x2000 | (byte[1] & 0x3f) << 6 | (byte[2] & 0x3f) : byte[width == 2];
        buffer_add(shown, plain_from, (size_t)(json - plain_from));
        buffer_format(shown, "\\u%04x", code);
        plain_from = json + (width ? width : 1);
    }
    buffer_add(shown, plain_from, (size_t)(end - plain_from));
}

char *text_json_for_terminal(const char *json)
{
    struct buffer shown = {0};
    text_add_json_for_terminal(&shown, json);
    return buffer_take(&shown);
}

char *text_for_markup(const char *text)
{
    struct buffer escaped = {0};
    for (; *text; text++)
        buffer_add_string(&escaped, *text == '&'   ? "&amp;"
                                    : *text == '<' ? "&lt;"
                                    : *text == '>' ? "&gt;"
                                                   : (char[]){*text, '\0'});
    return buffer_take(&escaped);
}

char *text_for_shell(const char *text)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:@,=%";
    if (*text && !text[strspn(text, plain)])
        return copy_string(text);
    AUTO_FREE char *shown = text_for_terminal(text);
    bool printable = text_equal(shown, text);
    struct buffer quoted = {0};
    buffer_add_string(&quoted, printable ? "'" : "$'");
    for (; *text; text++) {
        if (printable && *text == '\'')
            buffer_add_string(&quoted, "'\\''");
        else if (printable || *text == ' ' || strchr(plain, *text))
            buffer_add_byte(&quoted, *text);
        else
            buffer_format(&quoted, "\\x%02x", (unsigned char)*text);
    }
    buffer_add_byte(&quoted, '\'');
    return buffer_take(&quoted);
}

const char *environment_get(const strings *environment, const char *name)
{
    vector_each(variable, environment) {
        const char *value = variable_value(*variable, name);
        if (value)
            return value;
    }
    return NULL;
}

int text_index(const char *text, const char *const *list)
{
    for (int index = 0; text && list[index]; index++)
        if (text_equal(text, list[index]))
            return index;
    return -1;
}

bool text_matches_any(const char *text, const char *const *patterns, int fnmatch_flags)
{
    while (*patterns && fnmatch(*patterns, text, fnmatch_flags) != 0)
        patterns++;
    return *patterns;
}

bool text_to_number(const char *text, long long least, long long most, long long *number)
{
    *number = strtoll(text, NULL, 10);
    return *text && !text[strspn(text, "0123456789")] && *number >= least && *number <= most;
}

size_t text_distance(const char *one, const char *other)
{
    size_t length = strlen(other);
    AUTO_FREE size_t *row = allocate((length + 1) * sizeof *row);
    for (size_t column = 0; column <= length; column++)
        row[column] = column;
    for (; *one; one++) {
        size_t diagonal = row[0]++;
        for (size_t column = 1; column <= length; column++) {
            size_t replaced =
                diagonal + (tolower((unsigned char)*one) != tolower((unsigned char)other[column - 1]));
            diagonal = row[column];
            row[column] = MIN(replaced, MIN(row[column], row[column - 1]) + 1);
        }
    }
    return row[length];
}

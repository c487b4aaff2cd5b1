#include "toolcall/strict.h"

#include <math.h>

#include "base/error.h"
#include "base/intern.h"
#include "base/text.h"

#define MAX_DEPTH 64
#define MAX_VALUES 1000000
#define ESCAPE_LENGTH (sizeof "\\u0000" - 1)
#define NEVER_IN_UTF8 '\xff'

// 0 if it is malformed.
static unsigned escaped_unit(const char *at)
{
    char digits[5] = {0};
    if (!text_starts_with(at, "\\u"))
        return 0;
    memcpy(digits, at + 2, strnlen(at + 2, 4));
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? (unsigned)strtoul(digits, NULL, 16) : 0;
}

// cJSON silently ends a string at \u0000 or a malformed \u, and gives up on half a surrogate pair.
static void mark_bad_escapes(char *at)
{
    while ((at = strchr(at, '\\')) && at[1]) {
        unsigned unit = escaped_unit(at);
        if ((unit & 0xfc00) == 0xd800 && (escaped_unit(at + ESCAPE_LENGTH) & 0xfc00) == 0xdc00)
            at += ESCAPE_LENGTH;
        else if (at[1] == 'u' && (!unit || (unit & 0xf800) == 0xd800))
            *at = NEVER_IN_UTF8;
        at += 2;
    }
}

// Each value costs far more memory than the byte or two that it can be written in.
static size_t count_values(const char *at)
{
    size_t count = 0;
    for (bool is_quoted = false; *at; at += *at == '\\' && at[1] ? 2 : 1) {
        is_quoted ^= *at == '"';
        count += !is_quoted && *at == ',';
    }
    return count;
}

int strict_parse(char *text, size_t length, cJSON **document)
{
    if (strlen(text) != length)
        return fail(EINVAL, "it holds a NUL byte; send UTF-8 text");
    if (!text[strspn(text, " \t\r\n")])
        return fail(EINVAL, "it is empty");
    if (count_values(text) >= MAX_VALUES)
        return fail(EFBIG, "it has more than the limit of %d values", MAX_VALUES);
    mark_bad_escapes(text);
    const char *end = text;
    *document = cJSON_ParseWithOpts(text, &end, true);
    return *document ? 0 : fail(EINVAL, "it is not one JSON value: see byte %td", end - text + 1);
}

static int check_text(const char *text)
{
    for (size_t left = strlen(text), width; left; text += width, left -= width)
        if (!(width = text_character_length(text, left)))
            return fail(EINVAL, "a string holds a NUL, or something that is not Unicode text");
    return 0;
}

int strict_check_keys(const cJSON *object)
{
    AUTO_INTERN struct intern seen = {0};
    json_each(member, object) {
        TRY(check_text(member->string));
        if (!intern_add_new(&seen, member->string, strlen(member->string)))
            return fail(EINVAL, "it has the key \"%.64s\" twice", member->string);
    }
    return 0;
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is bounded.
static int check_at(const cJSON *value, int depth)
{
    if (depth > MAX_DEPTH)
        return fail(EFBIG, "it is nested deeper than the limit of %d", MAX_DEPTH);
    if (!isfinite(value->valuedouble))
        return fail(EFBIG, "it has a number too large to hold");
    if (cJSON_IsString(value))
        TRY(check_text(value->valuestring));
    if (cJSON_IsObject(value))
        TRY(strict_check_keys(value));
    json_each(inner, value)
        TRY(check_at(inner, depth + 1));
    return 0;
}

int strict_check(const cJSON *value)
{
    return check_at(value, 0);
}

#include "policy/pattern.h"

#include <ctype.h>

#include "automaton/glob.h"
#include "base/error.h"
#include "base/text.h"
#include "policy/context.h"

static bool is_component(const char *at, size_t length, const char *name)
{
    return length == strlen(name) && strncmp(at, name, length) == 0;
}

static int validate_components(const char *text, enum pattern_use use)
{
    bool after_wildcard = false;
    for (const char *at = text; *at; at += strspn(at, "/")) {
        size_t length = strcspn(at, "/");
        bool has_wildcard = use != PATTERN_PLAIN && glob_has_wildcard(at, length);
        if (after_wildcard && is_component(at, length, ".."))
            return fail(EINVAL, "\"..\" cannot follow a wildcard");
        if (has_wildcard && length > 2 && memmem(at, length, "**", 2))
            return fail(EINVAL, "** must be a whole component, as in **/*.pem");
        if (!has_wildcard && length > PK_NAME_MAX)
            return fail(EINVAL, "a name is longer than the limit of %d bytes", PK_NAME_MAX);
        after_wildcard |= has_wildcard;
        at += length;
    }
    return 0;
}

int pattern_validate(const char *text, enum pattern_use use)
{
    if (*text == '!' && use == PATTERN_ALLOWING)
        return fail(EINVAL, "only a blocking list has \"!\" exceptions; block the path instead");
    text += *text == '!' && use == PATTERN_BLOCKING;
    size_t length = strlen(text);
    if (!length)
        return fail(EINVAL, "names no path");
    if (length >= PK_TEXT_BYTES)
        return fail(EINVAL, "longer than the limit of %d bytes", PK_TEXT_BYTES - 1);
    bool ends_in_space =
        isspace((unsigned char)text[length - 1]) && !(length > 1 && text[length - 2] == '\\');
    if (isspace((unsigned char)*text) || ends_in_space || text_starts_with(text, "\u00a0") ||
        (length > 1 && text_equal(text + length - 2, "\u00a0")))
        return fail(
            EINVAL,
            "starts or ends with a space; remove it, or put \\\\ before it if it is part of the name");
    if (text[0] == '~' && text[1] && text[1] != '/')
        return fail(EINVAL, "\"~\" only stands for your own home, as in ~/.ssh");
    if (text_starts_with(text, "$HOME") || text_starts_with(text, "$PWD") || strstr(text, "${"))
        return fail(EINVAL, "variables are not expanded; use ~ or a relative path");
    if (use != PATTERN_PLAIN)
        TRY(glob_validate(text));
    return validate_components(text, use);
}

bool pattern_matches_anywhere(const char *text)
{
    size_t length = strcspn(text, "/");
    if (is_component(text, length, "**") && text[length])
        return true;
    bool is_one_name = length && !text[length + strspn(text + length, "/")];
    return is_one_name && !is_component(text, length, ".") && !is_component(text, length, "..") &&
           *text != '~';
}

struct pattern pattern_split(const char *text, enum pattern_use use, const struct context *context)
{
    struct pattern pattern = {.is_exception = *text == '!' && use == PATTERN_BLOCKING};
    text += pattern.is_exception;
    struct buffer literal = {0}, wildcards = {0};
    if (*text == '~' && !context->home)
        return pattern;
    if (use == PATTERN_BLOCKING && pattern_matches_anywhere(text))
        buffer_add_string(&wildcards, "**");
    else if (*text != '/')
        buffer_add_string(&literal, *text == '~' ? context->home : context->workspace);
    text += *text == '~';

    bool after_directories = wildcards.length;
    for (text += strspn(text, "/"); *text; text += strspn(text, "/")) {
        size_t length = strcspn(text, "/");
        bool is_directories = is_component(text, length, "**");
        if (use == PATTERN_PLAIN) {
            buffer_format(&literal, "/%.*s", (int)length, text);
        } else if (!wildcards.length && !glob_has_wildcard(text, length)) {
            buffer_add_byte(&literal, '/');
            glob_add_unescaped(&literal, text, length);
        } else if (!is_component(text, length, ".") && !(is_directories && after_directories)) {
            buffer_format(&wildcards, "%s%.*s", wildcards.length ? "/" : "", (int)length, text);
            after_directories = is_directories;
        }
        text += length;
    }
    if (!literal.length)
        buffer_add_byte(&literal, '/');
    pattern.literal = buffer_take(&literal);
    pattern.wildcards = buffer_take(&wildcards);
    return pattern;
}

void pattern_free(struct pattern *pattern)
{
    free(pattern->literal);
    free(pattern->wildcards);
    *pattern = (struct pattern){0};
}

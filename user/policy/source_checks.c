// Complaints about a document that source.c has read.
#include <stdarg.h>
#include <stdio.h>

#include "base/error.h"
#include "base/text.h"
#include "policy/source.h"

void source_set_error(const char *file, const cJSON *value, const char *format, ...)
{
    char cause[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    error_set("%s:%d: %s", file, source_line(value), cause);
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

#include "log/line.h"

#include <stdio.h>

#include "base/text.h"

#define SANDBOX_KEY ",\"sandbox\":\""
#define OWNER_KEY "\",\"owner\":"

bool line_read(const char *text, size_t length, struct line *line)
{
    const char *id = text_starts_with(text, LINE_START) ? strstr(text, SANDBOX_KEY) : NULL;
    if (!id)
        return false;
    id += strlen(SANDBOX_KEY);
    size_t id_length = strcspn(id, "\"");
    if (id_length >= LINE_ID_BYTES || !text_starts_with(id + id_length, OWNER_KEY))
        return false;
    char *rest;
    *line = (struct line){text, length, strtoull(text + strlen(LINE_START), NULL, 10)};
    memcpy(line->sandbox, id, id_length);
    line->owner = (uid_t)strtoul(id + id_length + strlen(OWNER_KEY), &rest, 10);
    line->members = rest + (*rest == ',');
    line->is_batch = text_starts_with(line->members, READ_BATCH_START);
    line->records = line->is_batch ? strtoull(line->members + strlen(READ_BATCH_START), NULL, 10) : 1;
    return *rest == ',' && line->records && (!line->is_batch || line->records <= line->sequence);
}

// Moves *at past `"key":"value"` if that is there.
static bool pass_member(const char **at, const char *key, const char *value)
{
    size_t key_length = strlen(key), length = strlen(value);
    if (!text_starts_with(*at, key) || !text_starts_with(*at + key_length, value) ||
        (*at)[key_length + length] != '"')
        return false;
    *at += key_length + length + 1;
    return true;
}

bool line_is(const struct line *line, const char *type, const char *op)
{
    const char *at = line->members;
    return pass_member(&at, "\"type\":\"", type) && (!op || pass_member(&at, ",\"op\":\"", op));
}

uint64_t line_number(const struct line *line, const char *key)
{
    char spelt[32];
    size_t length = (size_t)snprintf(spelt, sizeof spelt, ",\"%s\":", key);
    const char *last = "0";
    for (const char *at = line->members; (at = strstr(at, spelt));)
        last = at += length;
    return strtoull(last, NULL, 10);
}

char *lines_next(char **text, const char *end, size_t *length)
{
    char *line = *text, *line_end = line < end ? memchr(line, '\n', (size_t)(end - line)) : NULL;
    if (!line_end)
        return NULL;
    *line_end = '\0';
    *text = line_end + 1;
    *length = (size_t)(line_end - line);
    return line;
}

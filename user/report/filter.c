#include "report/filter.h"

#include <stdio.h>

#include "base/files.h"
#include "base/text.h"
#include "event/reader.h"
#include "event/timestamp.h"

// A fleet's sandbox is ID@HOST.
#define KEY_BYTES 128

// Returns its length.
static size_t format_process_key(const cJSON *record, const char *member, char key[static KEY_BYTES])
{
    return (size_t)snprintf(key, KEY_BYTES, "%.100s %lld", json_string(record, "sandbox", ""),
                            json_count(record, member, 0));
}

static bool is_descendant(struct filter *filter, const cJSON *record)
{
    char key[KEY_BYTES];
    uint32_t number;
    bool has_parent =
        intern_find(&filter->descendants, key, format_process_key(record, "ppid", key), &number) &&
        filter->descendant_starts.items[number] >= 0;
    size_t length = format_process_key(record, "pid", key);
    long long started = record_time(record, "started");
    if (has_parent || json_count(record, "pid", 0) == filter->pid ||
        json_count(record, "ppid", 0) == filter->pid) {
        *intern_item(&filter->descendants, &filter->descendant_starts, key, length) = started;
        return true;
    }
    // An orphan has another parent now.
    if (!intern_find(&filter->descendants, key, length, &number))
        return false;
    if (!is_same_start(filter->descendant_starts.items[number], started))
        filter->descendant_starts.items[number] = -1;
    return filter->descendant_starts.items[number] >= 0;
}

static bool names_program(const char *path, const char *program)
{
    return path && (text_equal(path, program) || text_equal(path_name(path), program));
}

static bool is_about_program(const cJSON *record, const char *program)
{
    const cJSON *argv = json_member(record, "argv");
    return names_program(json_string(record, "exe", NULL), program) ||
           (cJSON_IsArray(argv) && (names_program(json_string(record, "target", NULL), program) ||
                                    names_program(cJSON_GetStringValue(argv->child), program)));
}

bool filter_accepts(struct filter *filter, const cJSON *record)
{
    if (filter->host && !text_equal(json_string(record, "host", ""), filter->host))
        return false;
    bool is_wanted =
        (!filter->pid || is_descendant(filter, record)) &&
        (!filter->program || is_about_program(record, filter->program)) &&
        (!filter->classes.count || strings_contain(&filter->classes, json_string(record, "class", "")));
    if (!is_wanted && !record_is(record, "loss", NULL))
        return false;
    if (!filter->since_us && !filter->until_us)
        return true;
    long long time = record_time(record, "ts");
    return time && time >= filter->since_us && (!filter->until_us || time < filter->until_us);
}

void filter_free(struct filter *filter)
{
    strings_free(&filter->classes);
    intern_free(&filter->descendants);
    free(filter->descendant_starts.items);
    *filter = (struct filter){0};
}

#include "event/read_batch.h"

#include "base/text.h"
#include "event/record.h"
#include "event/timestamp.h"

// So that a number is exact in JSON, and no sum of two overflows.
#define MAX_DIGITS 16
// In the year 2500. A later time would not fit 64 bits of nanoseconds for long.
#define LATEST_US (16725225600 * US_PER_SECOND)

// Part of the line, still spelt as JSON.
struct span {
    const char *text;
    size_t length;
};

struct directory {
    uint64_t parent;
    struct span name;
    size_t path_length;
};

struct expansion {
    const char *at;     // How far the line has been read.
    struct span origin; // The host, the sandbox and the owner.
    uint64_t count, sequence, link;
    long long time_us;
    const char *hash; // To the end of the line.
    VECTOR(struct span) shared;
    VECTOR(struct directory) directories;
    uint64_t current_shared, current_directory;
};

static void expansion_free(struct expansion *batch)
{
    free(batch->shared.items);
    free(batch->directories.items);
}

static inline bool pass(struct expansion *batch, const char *text)
{
    if (!text_starts_with(batch->at, text))
        return false;
    batch->at += strlen(text);
    return true;
}

static bool take_number(struct expansion *batch, uint64_t *number)
{
    const char *start = batch->at;
    for (*number = 0; *batch->at >= '0' && *batch->at <= '9' && batch->at - start < MAX_DIGITS; batch->at++)
        *number = *number * 10 + (uint64_t)(*batch->at - '0');
    return batch->at != start;
}

static bool take_string(struct expansion *batch, struct span *content)
{
    if (!pass(batch, "\""))
        return false;
    const char *start = batch->at;
    while (*batch->at && *batch->at != '"')
        batch->at += batch->at[0] == '\\' && batch->at[1] ? 2 : 1;
    *content = (struct span){start, (size_t)(batch->at - start)};
    return pass(batch, "\"");
}

// Only the first "type" is the record's own: an agent chooses the members of a tool call's arguments.
static bool take_start(struct expansion *batch)
{
    const char *type = pass(batch, LINE_START) ? strstr(batch->at, ",\"type\":") : NULL;
    struct span time;
    if (!type || !text_starts_with(type + 1, READ_BATCH_START) || !take_number(batch, &batch->sequence) ||
        !pass(batch, ",\"ts\":") || !take_string(batch, &time) || batch->at > type)
        return false;
    batch->origin = (struct span){batch->at, (size_t)(type + 1 - batch->at)};
    batch->at = type + 1 + strlen(READ_BATCH_START);
    AUTO_FREE char *spelt = must(strndup(time.text, time.length));
    return timestamp_parse(spelt, &batch->time_us) && take_number(batch, &batch->count);
}

static bool take_shared(struct expansion *batch)
{
    if (!pass(batch, "{"))
        return false;
    const char *start = batch->at;
    do
        batch->at += strcspn(batch->at, "\"{}");
    while (take_string(batch, &(struct span){0}));
    vector_push(&batch->shared, {start, (size_t)(batch->at - start)});
    return pass(batch, "}");
}

static bool take_directory(struct expansion *batch)
{
    struct directory directory;
    if (!take_number(batch, &directory.parent) || directory.parent >= batch->directories.count ||
        !pass(batch, ",") || !take_string(batch, &directory.name) || !directory.name.length)
        return false;
    directory.path_length = batch->directories.items[directory.parent].path_length + directory.name.length;
    vector_push(&batch->directories, directory);
    return directory.path_length <= READ_BATCH_MAX_BYTES;
}

static bool take_list(struct expansion *batch, const char *opening, bool (*take_item)(struct expansion *))
{
    if (!pass(batch, opening))
        return false;
    for (bool is_first = true; !pass(batch, "]"); is_first = false)
        if ((!is_first && !pass(batch, ",")) || !take_item(batch))
            return false;
    return true;
}

// The seal follows the files, but every record needs it. Returns where the files end, or NULL.
static const char *find_seal(struct expansion *batch)
{
    struct expansion seal = {.at = strrchr(batch->at, ']')};
    const char *files_end = seal.at;
    if (!files_end || !pass(&seal, "],\"link\":") || !take_number(&seal, &batch->link))
        return NULL;
    batch->hash = seal.at;
    return files_end;
}

// Takes what precedes a file's name: a change of shared members and directory, if any, and the time.
static bool take_position(struct expansion *batch)
{
    if (pass(batch, "[") && !(take_number(batch, &batch->current_shared) && pass(batch, ",") &&
                              take_number(batch, &batch->current_directory) && pass(batch, "],")))
        return false;
    bool is_earlier = pass(batch, "-");
    uint64_t step_us;
    if (!take_number(batch, &step_us))
        return false;
    batch->time_us += is_earlier ? -(long long)step_us : (long long)step_us;
    return batch->time_us >= 0 && batch->time_us < LATEST_US && batch->current_shared < batch->shared.count &&
           batch->current_directory < batch->directories.count && pass(batch, ",");
}

static void add_directory(const struct expansion *batch, struct buffer *records)
{
    const struct directory *all = batch->directories.items, *directory = &all[batch->current_directory];
    buffer_grow(records, directory->path_length);
    char *path = records->bytes + records->length;
    records->length += directory->path_length;
    for (; directory != all; directory = &all[directory->parent])
        memcpy(path + all[directory->parent].path_length, directory->name.text, directory->name.length);
}

// The line's own numbers are those of its last record, which is `later` records after this one.
static void add_record(const struct expansion *batch, struct span name, uint64_t later,
                       struct buffer *records)
{
    const struct span *shared = &batch->shared.items[batch->current_shared];
    char timestamp[TIMESTAMP_BYTES];
    timestamp_format((uint64_t)batch->time_us * 1000, timestamp);
    buffer_add_string(records, LINE_START);
    buffer_add_number(records, batch->sequence - later);
    buffer_add_string(records, ",\"ts\":\"");
    buffer_add_string(records, timestamp);
    buffer_add_byte(records, '"');
    buffer_add(records, batch->origin.text, batch->origin.length);
    buffer_add_string(records, READ_START "\"");
    add_directory(batch, records);
    buffer_add(records, name.text, name.length);
    buffer_add_string(records, "\",");
    buffer_add(records, shared->text, shared->length);
    buffer_add_string(records, READ_END);
    buffer_add_number(records, batch->count);
    buffer_add_string(records, ",\"link\":");
    buffer_add_number(records, batch->link - later);
    buffer_add_string(records, batch->hash);
    buffer_add_byte(records, '\n');
}

static bool take_files(struct expansion *batch, uint64_t after, struct buffer *records)
{
    const char *end = pass(batch, ",\"files\":[") ? find_seal(batch) : NULL;
    if (!end || !batch->count || batch->count > batch->sequence || batch->count > batch->link)
        return false;
    size_t start = records->length;
    for (uint64_t later = batch->count; later--;) {
        struct span name;
        if (!take_position(batch) || !take_string(batch, &name) || (later && !pass(batch, ",")) ||
            records->length - start > READ_BATCH_MAX_BYTES)
            return false;
        if (batch->sequence - later > after)
            add_record(batch, name, later, records);
    }
    return batch->at == end;
}

bool read_batch_expand(const char *line, uint64_t after, struct buffer *records)
{
    CLEANUP(expansion_free) struct expansion batch = {.at = line};
    if (!take_start(&batch))
        return false;
    size_t start = records->length;
    vector_push(&batch.directories, {0});
    if (take_list(&batch, ",\"shared\":[", take_shared) &&
        take_list(&batch, ",\"directories\":[", take_directory) && take_files(&batch, after, records))
        return true;
    buffer_truncate(records, start);
    return false;
}

#include "log/batcher.h"

#include "base/text.h"
#include "event/timestamp.h"

// Well under READ_BATCH_MAX_BYTES, which then holds for the longest read that can follow.
#define FULL_BYTES (1 << 20)
// More than a record takes besides its target and shared members.
#define OTHER_BYTES 700
#define LONGEST_ESCAPE 6
// A new directory brings in this many ancestors at most, so a deep path costs only a few hashes of itself.
#define ANCESTORS 3
#define FIRST_POSITION "[0,0],0,"

// A path, either as the kernel gave it or as a JSON string's content. No escape spans a slash, so both split
// alike.
struct path {
    const char *text;
    size_t length;
    bool is_escaped;
};

static void add_string(struct buffer *text, struct path path, size_t from)
{
    const char *part = path.text + from;
    size_t length = path.length - from;
    if (path.is_escaped || text_is_plain(part, length)) {
        buffer_add_byte(text, '"');
        buffer_add(text, part, length);
        buffer_add_byte(text, '"');
        return;
    }
    AUTO_BUFFER struct buffer json = {0};
    text_add_json(&json, part, length);
    text_add_json_for_terminal(text, json.bytes);
}

// Up to and including the last slash among the first `length` bytes.
static struct path directory_of(struct path path, size_t length)
{
    const char *slash = memrchr(path.text, '/', length);
    path.length = slash ? (size_t)(slash + 1 - path.text) : 0;
    return path;
}

// The empty directory is number 0, and is not in the table.
static uint32_t number_directory(struct batcher *batcher, struct path directory, int ancestors)
{
    uint32_t number;
    if (!directory.length)
        return 0;
    if (intern_find(&batcher->directories, directory.text, directory.length, &number))
        return number + 1;
    struct path parent = directory_of(directory, ancestors ? directory.length - 1 : 0);
    uint32_t parent_number = number_directory(batcher, parent, ancestors - 1);
    struct buffer *text = &batcher->directories_text;
    if (text->length)
        buffer_add_byte(text, ',');
    buffer_add_number(text, parent_number);
    buffer_add_byte(text, ',');
    add_string(text, directory, parent.length);
    return intern_add(&batcher->directories, directory.text, directory.length) + 1;
}

static bool is_current(const struct batcher *batcher, struct path directory)
{
    if (!batcher->current_directory)
        return false;
    size_t length;
    const char *current = intern_get(&batcher->directories, batcher->current_directory - 1, &length);
    return length == directory.length && memcmp(current, directory.text, length) == 0;
}

// Writes what precedes a file's name. Returns how much of the target its directory is.
static size_t add_position(struct batcher *batcher, long long time_us, struct path target, uint32_t shared)
{
    struct buffer *text = &batcher->files_text;
    struct path directory = directory_of(target, target.length);
    uint32_t number = is_current(batcher, directory) ? batcher->current_directory
                                                     : number_directory(batcher, directory, ANCESTORS);
    if (number != batcher->current_directory || shared != batcher->current_shared) {
        buffer_add_string(text, ",[");
        buffer_add_number(text, shared);
        buffer_add_byte(text, ',');
        buffer_add_number(text, number);
        buffer_add_byte(text, ']');
    }
    batcher->current_directory = number;
    batcher->current_shared = shared;
    // Processors take the time before their turn in the ring, so it can step back.
    if (time_us < batcher->last_us)
        buffer_add_string(text, ",-");
    else
        buffer_add_byte(text, ',');
    buffer_add_number(text, (uint64_t)llabs(time_us - batcher->last_us));
    buffer_add_byte(text, ',');
    return directory.length;
}

// The first target stays whole, since it may be the only one.
static void add(struct batcher *batcher, long long time_us, struct path target, uint32_t shared)
{
    size_t from = batcher->count ? add_position(batcher, time_us, target, shared) : 0;
    add_string(&batcher->files_text, target, from);
    if (!batcher->count)
        batcher->first_us = time_us;
    batcher->last_us = time_us;
    batcher->count++;
    batcher->expanded_bytes +=
        OTHER_BYTES + LONGEST_ESCAPE * target.length + batcher->shared.entries.items[shared].length;
}

static bool is_same_text(const char *one, const char *other, size_t length)
{
    return !length || memcmp(one, other, length) == 0;
}

// `head` is the read's, with no time and no target.
static bool is_like(const struct action *printed, const struct action *read, const struct pk_event *head)
{
    if (printed->head.pid != head->pid || printed->head.kind != head->kind ||
        printed->boot_ns != read->boot_ns || memcmp(&printed->head, head, sizeof *head) != 0)
        return false;
    for (size_t which = 0; which < PK_TEXT_COUNT; which++)
        if (!is_same_text(printed->text[which], read->text[which], head->text_length[which]))
            return false;
    return is_same_text(printed->rule_name, read->rule_name, head->rule_name_length);
}

static uint32_t print_shared(struct batcher *batcher, const struct action *read, const struct pk_event *head)
{
    struct action bare = *read;
    bare.head = *head;
    AUTO_BUFFER struct buffer members = {0}, safe = {0};
    record_add_action(&members, &bare);
    text_add_json_for_terminal(&safe, members.bytes + strlen(READ_START "\"\","));
    struct printed_read printed = {.shared = intern_add(&batcher->shared, safe.bytes, safe.length)};
    action_pack(&printed.texts, &bare);
    action_unpack(printed.texts.bytes, &printed.action);
    vector_push(&batcher->printed, printed);
    return printed.shared;
}

static uint32_t number_shared(struct batcher *batcher, const struct action *read)
{
    struct pk_event head = read->head;
    head.time_ns = 0;
    head.text_length[PK_TEXT_TARGET] = 0;
    for (size_t index = batcher->printed.count; index--;)
        if (is_like(&batcher->printed.items[index].action, read, &head))
            return batcher->printed.items[index].shared;
    return print_shared(batcher, read, &head);
}

void batcher_add_read(struct batcher *batcher, const struct action *read)
{
    struct path target = {read->text[PK_TEXT_TARGET], read->head.text_length[PK_TEXT_TARGET]};
    add(batcher, (long long)(action_wall_ns(read) / 1000), target, number_shared(batcher, read));
}

// A quote inside a string is escaped, so no name can pass for one of these keys.
bool batcher_add_record(struct batcher *batcher, const char *line)
{
    const char *time = strstr(line, ",\"ts\":\""), *target = strstr(line, READ_START "\"");
    const char *shared = target ? strstr(target, "\",\"verdict\":") : NULL;
    const char *end = shared ? strstr(shared + strlen("\","), READ_END) : NULL;
    if (!time || !end || (target += strlen(READ_START "\"")) > shared)
        return false;
    time += strlen(",\"ts\":\"");
    AUTO_FREE char *spelt = must(strndup(time, strcspn(time, "\"")));
    long long time_us;
    if (!timestamp_parse(spelt, &time_us))
        return false;
    struct path path = {target, (size_t)(shared - target), .is_escaped = true};
    shared += strlen("\",");
    add(batcher, time_us, path, intern_add(&batcher->shared, shared, (size_t)(end - shared)));
    return true;
}

bool batcher_is_full(const struct batcher *batcher)
{
    return batcher->expanded_bytes >= FULL_BYTES;
}

static void add_shared(const struct batcher *batcher, uint32_t number, struct buffer *line)
{
    size_t length;
    const char *members = intern_get(&batcher->shared, number, &length);
    buffer_add(line, members, length);
}

void batcher_print(const struct batcher *batcher, struct buffer *line)
{
    const struct buffer *files = &batcher->files_text;
    if (batcher->count == 1) {
        buffer_add_string(line, READ_START);
        buffer_add(line, files->bytes, files->length);
        buffer_add_byte(line, ',');
        add_shared(batcher, 0, line);
        buffer_add_string(line, ",\"count\":1");
        return;
    }
    buffer_add_string(line, READ_BATCH_START);
    buffer_add_number(line, batcher->count);
    for (uint32_t number = 0; number < intern_count(&batcher->shared); number++) {
        buffer_add_string(line, number ? "},{" : ",\"shared\":[{");
        add_shared(batcher, number, line);
    }
    buffer_add_string(line, "}],\"directories\":[");
    buffer_add(line, batcher->directories_text.bytes, batcher->directories_text.length);
    buffer_add_string(line, "],\"files\":[" FIRST_POSITION);
    buffer_add(line, files->bytes, files->length);
    buffer_add_byte(line, ']');
}

void batcher_free(struct batcher *batcher)
{
    intern_free(&batcher->shared);
    intern_free(&batcher->directories);
    buffer_free(&batcher->directories_text);
    buffer_free(&batcher->files_text);
    vector_each(printed, &batcher->printed)
        buffer_free(&printed->texts);
    free(batcher->printed.items);
    *batcher = (struct batcher){0};
}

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
#define LONGEST_POSITION 64
#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL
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
        if (text->length + length + 2 >= text->capacity)
            buffer_grow(text, length + 2);
        char *at = text->bytes + text->length;
        *at = '"';
        memcpy(mempcpy(at + 1, part, length), "\"", 2);
        text->length += length + 2;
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

// A keyed hash of a whole path costs as much as the rest of a read, so a guess by its end is tried first.
static uint32_t *guess_for(struct batcher *batcher, struct path path)
{
    uint64_t end = 0;
    if (path.length >= sizeof end)
        memcpy(&end, path.text + path.length - sizeof end, sizeof end);
    return &batcher->guesses[(end ^ path.length) * GOLDEN_RATIO >> (64 - GUESS_BITS)];
}

// The empty directory is number 0. Any other is listed after its parent, the first time that it is needed.
// NOLINTNEXTLINE(misc-no-recursion): it goes `ancestors` deep.
static uint32_t number_directory(struct batcher *batcher, struct path path, int ancestors)
{
    if (!path.length)
        return 0;
    uint32_t interned = intern_add_likely(&batcher->paths, path.text, path.length, guess_for(batcher, path));
    if (interned < batcher->numbers.count)
        return batcher->numbers.items[interned];
    vector_push(&batcher->numbers, 0);
    struct path parent = directory_of(path, ancestors ? path.length - 1 : 0);
    uint32_t parent_number = number_directory(batcher, parent, ancestors - 1);
    struct buffer *text = &batcher->directories_text;
    if (text->length)
        buffer_add_byte(text, ',');
    buffer_add_number(text, parent_number);
    buffer_add_byte(text, ',');
    add_string(text, path, parent.length);
    batcher->directory_count++;
    batcher->numbers.items[interned] = batcher->directory_count;
    return batcher->directory_count;
}

static char *put_number(char *at, uint64_t number)
{
    char *end = at + 1;
    for (uint64_t rest = number; rest >= 10; rest /= 10)
        end++;
    for (char *digit = end; digit > at; number /= 10)
        *--digit = (char)('0' + number % 10);
    return end;
}

// Writes what precedes a file's name, in place, as every read passes through here. Returns how much of the
// target its directory is.
static size_t add_position(struct batcher *batcher, long long time_us, struct path target, uint32_t shared)
{
    struct path directory = directory_of(target, target.length);
    uint32_t number = number_directory(batcher, directory, ANCESTORS);
    struct buffer *text = &batcher->files_text;
    if (text->length + LONGEST_POSITION >= text->capacity)
        buffer_grow(text, LONGEST_POSITION);
    char *at = text->bytes + text->length;
    *at++ = ',';
    if (number != batcher->current_directory || shared != batcher->current_shared) {
        *at++ = '[';
        at = put_number(at, shared);
        *at++ = ',';
        at = mempcpy(put_number(at, number), "],", 2);
    }
    batcher->current_directory = number;
    batcher->current_shared = shared;
    // Processors take the time before their turn in the ring, so it can step back.
    if (time_us < batcher->last_us)
        *at++ = '-';
    at = put_number(at, (uint64_t)llabs(time_us - batcher->last_us));
    *at++ = ',';
    text->length = (size_t)(at - text->bytes);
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

bool batcher_takes(const struct action *action)
{
    const struct pk_event *head = &action->head;
    return head->op == PK_OP_READ && head->class == PK_ALLOWED && !action->flags &&
           !(head->flags & (PK_EVENT_ENDPOINT | PK_EVENT_UNIX)) && !head->text_length[PK_TEXT_OTHER] &&
           !head->chain[0][0];
}

// Compares all that a read's shared members are printed from. A unit test changes every field in turn.
static bool is_like(const struct action *one, const struct action *other)
{
    const struct pk_event *a = &one->head, *b = &other->head;
    size_t exe_length = a->text_length[PK_TEXT_EXE];
    return a->pid == b->pid && a->kind == b->kind && a->ppid == b->ppid && a->uid == b->uid &&
           a->process_start_ns == b->process_start_ns && one->boot_ns == other->boot_ns &&
           a->rule == b->rule && a->flags == b->flags && a->response == b->response &&
           memcmp(a->detail, b->detail, sizeof a->detail) == 0 && exe_length == b->text_length[PK_TEXT_EXE] &&
           a->rule_name_length == b->rule_name_length &&
           (!exe_length || memcmp(one->text[PK_TEXT_EXE], other->text[PK_TEXT_EXE], exe_length) == 0) &&
           (!a->rule_name_length || memcmp(one->rule_name, other->rule_name, a->rule_name_length) == 0);
}

static uint32_t number_shared(struct batcher *batcher, const struct action *read)
{
    for (size_t index = batcher->printed.count; index--;)
        if (is_like(&batcher->printed.items[index].action, read))
            return batcher->printed.items[index].shared;
    struct action untargeted = *read;
    untargeted.head.text_length[PK_TEXT_TARGET] = 0;
    AUTO_BUFFER struct buffer members = {0}, safe = {0};
    record_add_action(&members, &untargeted);
    text_add_json_for_terminal(&safe, members.bytes + strlen(READ_START "\"\","));
    struct printed_read printed = {.shared = intern_add(&batcher->shared, safe.bytes, safe.length)};
    action_pack(&printed.texts, &untargeted);
    action_unpack(printed.texts.bytes, &printed.action);
    vector_push(&batcher->printed, printed);
    return printed.shared;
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
    intern_free(&batcher->paths);
    free(batcher->numbers.items);
    buffer_free(&batcher->directories_text);
    buffer_free(&batcher->files_text);
    vector_each(printed, &batcher->printed)
        buffer_free(&printed->texts);
    free(batcher->printed.items);
    *batcher = (struct batcher){0};
}

#include "log/archive.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <zlib.h>

#include "base/error.h"
#include "base/files.h"
#include "base/intern.h"

// The fastest level, so that compression keeps up with a flood.
#define COMPRESSION Z_BEST_SPEED
// A batch of this length is stored as it is. Its reads already take less room than records do once
// compressed, and deflating them would cost more than all the rest of recording them.
#define STORED_BATCH_BYTES 1024
// A new gzip member starts before zlib has to slide its window, which would add a third to the work.
#define GZIP_MEMBER_BYTES 64000
// And after this much has been stored, all of which zlib would hash before it deflates again.
#define LONG_STORED_BYTES 8192

// One sandbox's records in the segment.
struct part {
    char id[LINE_ID_BYTES];
    uid_t owner;
    const char *start; // Its start record, if that is here.
    bool is_pruned, is_dropped, is_present, has_ended;
    uint64_t prunable_bytes, stored_bytes;
    struct chain kept;                // After the last line that was written out.
    uint64_t links, denials, allowed; // Of the lines removed since.
};

struct placed_line {
    struct line line; // Its `members` are NULL if it is no record.
    uint32_t part;
    bool is_last_removed; // Before one that is kept, or the end.
};

struct rewrite {
    const struct removal *removal;
    const struct signing_key *key;
    const cJSON *old_header;
    struct intern ids;
    VECTOR(struct part) parts;
    VECTOR(struct placed_line) lines;
    struct buffer body;
    VECTOR(size_t) switches; // Offsets in the body where compression stops and starts, by turns.
    uint64_t records, alerts, last_sequence, stored_bytes;
};

static void rewrite_free(struct rewrite *rewrite)
{
    intern_free(&rewrite->ids);
    free(rewrite->parts.items);
    free(rewrite->lines.items);
    free(rewrite->switches.items);
    buffer_free(&rewrite->body);
}

static uint32_t part_of(struct rewrite *rewrite, const struct line *line)
{
    uint32_t number = intern_add(&rewrite->ids, line->sandbox, strlen(line->sandbox));
    if (number < rewrite->parts.count)
        return number;
    struct part part = {
        .owner = line->owner,
        .is_pruned = strings_contain(&rewrite->removal->pruned, line->sandbox),
        .is_dropped = strings_contain(&rewrite->removal->dropped, line->sandbox),
        .kept = header_chain(json_member(json_member(rewrite->old_header, "open"), line->sandbox)),
    };
    memcpy(part.id, line->sandbox, sizeof part.id);
    vector_push(&rewrite->parts, part);
    return number;
}

// Only a chain that is pruned needs its hashes.
static bool is_linked(const struct part *part, const struct line *line, struct seal *seal)
{
    return (part->is_pruned ? seal_read : seal_read_link)(line->text, line->length, seal) && seal->chain.link;
}

static bool is_prunable(const struct part *part, const struct line *line, struct seal *seal)
{
    return !line_is(line, "sandbox", NULL) && !line_is(line, "alert", NULL) && is_linked(part, line, seal);
}

// A run of removed lines leaves its loss record where its last line was.
static void mark_ends_of_runs(struct rewrite *rewrite)
{
    AUTO_FREE bool *is_in_run = allocate(rewrite->parts.count + 1);
    for (size_t index = rewrite->lines.count; index--;) {
        struct placed_line *entry = &rewrite->lines.items[index];
        if (!entry->line.members || !rewrite->parts.items[entry->part].is_pruned)
            continue;
        bool is_removed = is_prunable(&rewrite->parts.items[entry->part], &entry->line, &(struct seal){0});
        entry->is_last_removed = is_removed && !is_in_run[entry->part];
        is_in_run[entry->part] = is_removed;
    }
}

static void count_removed(struct part *part, const struct line *line)
{
    bool is_loss = line_is(line, "loss", NULL);
    if (line->is_batch)
        part->allowed += line->records;
    else if (is_loss || strstr(line->members, ",\"verdict\":\"deny\""))
        part->denials += line_number(line, "count");
    else if (strstr(line->members, ",\"verdict\":\""))
        part->allowed += line_number(line, "count");
    part->allowed += is_loss ? line_number(line, "allowed") : 0;
    part->links += line_is(line, "loss", "pruned") ? line_number(line, "links") : line->records;
}

static void add_loss(struct rewrite *rewrite, struct part *part, const struct line *last,
                     const struct seal *seal)
{
    size_t start = rewrite->body.length;
    buffer_add(&rewrite->body, last->text, (size_t)(last->members - last->text));
    buffer_format(&rewrite->body,
                  "\"type\":\"loss\",\"op\":\"pruned\",\"links\":%" PRIu64 ",\"allowed\":%" PRIu64
                  ",\"count\":%" PRIu64,
                  part->links, part->allowed, part->denials);
    chain_bridge(&part->kept, &seal->chain, &rewrite->body, start, rewrite->key);
    part->links = part->allowed = part->denials = 0;
    rewrite->records++;
}

static void keep_line(struct rewrite *rewrite, struct part *part, const struct line *line, bool can_prune)
{
    bool is_stored = can_prune && line->is_batch && line->length >= STORED_BATCH_BYTES;
    if (is_stored != rewrite->switches.count % 2)
        vector_push(&rewrite->switches, rewrite->body.length);
    buffer_add(&rewrite->body, line->text, line->length);
    buffer_add_byte(&rewrite->body, '\n');
    part->prunable_bytes += can_prune && !line_is(line, "loss", "pruned") ? line->length : 0;
    part->stored_bytes += is_stored ? line->length : 0;
    rewrite->stored_bytes += is_stored ? line->length : 0;
    rewrite->records += line->records;
}

static void take_line(struct rewrite *rewrite, const struct placed_line *entry)
{
    const struct line *line = &entry->line;
    struct part *part = &rewrite->parts.items[entry->part];
    rewrite->last_sequence = MAX(rewrite->last_sequence, line->sequence);
    if (part->is_dropped)
        return;
    struct seal seal = {0};
    bool can_prune = is_prunable(part, line, &seal);
    if (can_prune && part->is_pruned) {
        count_removed(part, line);
        if (!entry->is_last_removed)
            return;
        add_loss(rewrite, part, line, &seal);
    } else {
        keep_line(rewrite, part, line, can_prune);
    }
    if (can_prune || is_linked(part, line, &seal))
        part->kept = seal.chain;
    part->is_present = true;
    if (line_is(line, "sandbox", "start"))
        part->start = line->text;
    part->has_ended |= line_is(line, "sandbox", "end") || !seal.chain.link;
    rewrite->alerts += line_is(line, "alert", NULL);
}

static cJSON *describe(const struct rewrite *rewrite, struct segment segment)
{
    cJSON *header = header_new("segment");
    uint64_t to = MAX((uint64_t)json_count(rewrite->old_header, "to", 0), rewrite->last_sequence);
    json_set_count(header, "from", (long long)segment.from);
    json_set_count(header, "to", (long long)to);
    json_set_count(header, "records", (long long)rewrite->records);
    json_set_count(header, "alerts", (long long)rewrite->alerts);
    json_set_count(header, "bytes", (long long)rewrite->body.length);
    json_set_count(header, "stored", (long long)rewrite->stored_bytes);
    json_set_bool(header, "pruned", segment.is_compressed);
    cJSON *sandboxes = json_section(header, "sandboxes"), *open = json_section(header, "open");
    vector_each(part, &rewrite->parts) {
        if (!part->is_present)
            continue;
        cJSON *summary = must(cJSON_AddObjectToObject(sandboxes, part->id));
        json_set_count(summary, "bytes", (long long)part->prunable_bytes);
        json_set_count(summary, "stored", (long long)part->stored_bytes);
        json_set_bool(summary, "ended", part->has_ended);
        json_set_count(summary, "owner", part->owner);
        AUTO_JSON cJSON *start = part->start ? cJSON_Parse(part->start) : NULL;
        json_copy_member(summary, start, "name");
        json_copy_member(open, json_member(rewrite->old_header, "open"), part->id);
    }
    return header;
}

// `room` is what the gzip member can still take.
static bool write_at_level(gzFile stream, size_t *room, int level, const char *bytes, size_t length)
{
    if (gzsetparams(stream, level, Z_DEFAULT_STRATEGY) != Z_OK)
        return false;
    for (size_t done = 0, part; done < length; done += part) {
        if (!*room && gzflush(stream, Z_FINISH) != Z_OK)
            return false;
        *room = *room ? *room : GZIP_MEMBER_BYTES;
        part = MIN(length - done, *room);
        if (gzfwrite(bytes + done, 1, part, stream) != part)
            return false;
        *room -= part;
    }
    return true;
}

static bool write_compressed(int file, const struct buffer *header, const struct rewrite *rewrite)
{
    gzFile stream = gzdopen(dup(file), "wb");
    if (!stream)
        return false;
    size_t room = GZIP_MEMBER_BYTES;
    bool is_written = write_at_level(stream, &room, COMPRESSION, header->bytes, header->length);
    for (size_t index = 0, from = 0; is_written && index <= rewrite->switches.count; index++) {
        size_t to = index < rewrite->switches.count ? rewrite->switches.items[index] : rewrite->body.length;
        is_written = write_at_level(stream, &room, index % 2 ? Z_NO_COMPRESSION : COMPRESSION,
                                    buffer_text(&rewrite->body) + from, to - from);
        room = index % 2 && to - from >= LONG_STORED_BYTES ? 0 : room;
        from = to;
    }
    return gzclose(stream) == Z_OK && is_written && fsync(file) == 0;
}

// The old form goes only once the new one is on the disk.
static int put_in_place(const char *directory, struct segment segment, const struct buffer *header,
                        const struct rewrite *rewrite)
{
    AUTO_FREE char *staging = path_join(directory, "segment.new");
    AUTO_FREE char *path = segment_path(directory, (struct segment){segment.from, true});
    AUTO_FREE char *plain = segment_path(directory, (struct segment){segment.from, false});
    AUTO_CLOSE int file = open(staging, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (file < 0 || !write_compressed(file, header, rewrite) || rename(staging, path) < 0) {
        int result = fail_errno("cannot write %s", path);
        unlink(staging);
        return result;
    }
    unlink(plain);
    return 0;
}

// Makes the text and the header those of both segments.
static int absorb(const char *directory, struct segment next, struct buffer *text, cJSON *header)
{
    AUTO_BUFFER struct buffer more = {0};
    TRY(segment_load(directory, next, &more));
    AUTO_JSON cJSON *next_header = header_read(more.bytes, "segment");
    const char *body = strchr(more.bytes, '\n');
    if (!header || !next_header || !body)
        return fail(EIO, "a segment has no header");
    buffer_add_string(text, body + 1);
    json_copy_member(header, next_header, "to");
    const cJSON *open = json_member(next_header, "open");
    json_each(chain, open)
        if (!json_member(json_member(header, "sandboxes"), chain->string))
            json_copy_member(json_section(header, "open"), open, chain->string);
    return 0;
}

int archive_rewrite(const char *directory, struct segment segment, const struct removal *removal,
                    const struct signing_key *key)
{
    AUTO_BUFFER struct buffer text = {0};
    TRY(segment_load(directory, segment, &text));
    AUTO_JSON cJSON *old_header = header_read(text.bytes, "segment");
    if (removal->absorbed)
        TRY(absorb(directory, (struct segment){removal->absorbed, true}, &text, old_header));
    CLEANUP(rewrite_free) struct rewrite rewrite = {removal, key, old_header};
    size_t length;
    char *rest = text.bytes, *end = text.bytes + text.length;
    if (old_header)
        lines_next(&rest, end, &length);
    for (char *line; (line = lines_next(&rest, end, &length));) {
        struct placed_line entry = {0};
        if (line_read(line, length, &entry.line))
            entry.part = part_of(&rewrite, &entry.line);
        else
            entry.line = (struct line){line, length};
        vector_push(&rewrite.lines, entry);
    }
    mark_ends_of_runs(&rewrite);
    vector_each(entry, &rewrite.lines) {
        // Whatever is no record stays, for `verify` to find.
        if (entry->line.members)
            take_line(&rewrite, entry);
        else
            buffer_format(&rewrite.body, "%s\n", entry->line.text);
    }

    AUTO_JSON cJSON *header = describe(&rewrite, segment);
    AUTO_BUFFER struct buffer first_line = {0};
    header_write(header, key, &first_line);
    return put_in_place(directory, segment, &first_line, &rewrite);
}

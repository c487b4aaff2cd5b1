// What gives way when the log is over its budget: first the sandboxes that hold more than their share,
// and only then whatever is oldest.
#include <sys/file.h>
#include <sys/param.h>

#include "base/error.h"
#include "base/files.h"
#include "base/intern.h"
#include "log/archive.h"

struct archived_segment {
    struct segment segment;
    uint64_t disk_bytes;
    cJSON *header; // NULL if it is damaged.
};

struct archive {
    const char *directory;
    const struct signing_key *key;
    VECTOR(struct archived_segment) all; // The compressed segments, oldest first.
};

static void archive_free(struct archive *archive)
{
    vector_each(archived, &archive->all)
        json_free(&archived->header);
    free(archive->all.items);
}

static void removal_free(struct removal *removal)
{
    strings_free(&removal->pruned);
    strings_free(&removal->dropped);
}

static void examine(const struct archive *archive, struct archived_segment *archived)
{
    AUTO_FREE char *path = segment_path(archive->directory, archived->segment);
    struct stat status;
    archived->disk_bytes = stat(path, &status) == 0 ? (uint64_t)status.st_blocks * S_BLKSIZE : 0;
    json_free(&archived->header);
    archived->header = segment_load_header(archive->directory, archived->segment);
}

static int rewrite(const struct archive *archive, struct archived_segment *archived,
                   const struct removal *removal)
{
    TRY(archive_rewrite(archive->directory, archived->segment, removal, archive->key));
    archived->segment.is_compressed = true;
    examine(archive, archived);
    return 0;
}

static const cJSON *sandboxes_in(const struct archived_segment *archived)
{
    return json_member(archived->header, "sandboxes");
}

// What pruning would free on the disk, taking all that a segment has compressed to compress alike.
static uint64_t prunable_bytes(const struct archived_segment *archived, const cJSON *summary)
{
    long long bytes = json_count(summary, "bytes", 0), stored = json_count(summary, "stored", 0);
    long long all_stored = json_count(archived->header, "stored", 0);
    uint64_t before = (uint64_t)MAX(1, json_count(archived->header, "bytes", 1) - all_stored);
    uint64_t after = (uint64_t)MAX(0, (long long)archived->disk_bytes - all_stored);
    return bytes ? 1 + (uint64_t)stored + (uint64_t)MAX(0, bytes - stored) * after / before : 0;
}

// An id in one of the headers, or NULL.
static const char *furthest_past_share(const struct archive *archive, uint64_t share)
{
    AUTO_INTERN struct intern ids = {0};
    AUTO_VECTOR VECTOR(uint64_t) by_id = { 0 };
    const char *largest = NULL;
    vector_each(archived, &archive->all)
        json_each(summary, sandboxes_in(archived)) {
            uint64_t *held = intern_item(&ids, &by_id, summary->string, strlen(summary->string));
            *held += prunable_bytes(archived, summary);
            if (*held > share) {
                share = *held;
                largest = summary->string;
            }
        }
    return largest;
}

static int prune_oldest_of(const struct archive *archive, const char *sandbox)
{
    CLEANUP(removal_free) struct removal removal = {0};
    strings_add(&removal.pruned, sandbox);
    vector_each(archived, &archive->all)
        if (prunable_bytes(archived, json_member(sandboxes_in(archived), sandbox)))
            return rewrite(archive, archived, &removal);
    return 0;
}

static bool holds_any(const struct archived_segment *archived, const strings *sandboxes)
{
    vector_each(sandbox, sandboxes)
        if (json_member(sandboxes_in(archived), *sandbox))
            return true;
    return false;
}

// A sandbox's start goes only with its last record, and last of all, in case this is cut short.
static int prune_oldest(const struct archive *archive)
{
    vector_each(archived, &archive->all) {
        CLEANUP(removal_free) struct removal removal = {0};
        json_each(summary, sandboxes_in(archived))
            if (json_is_true(summary, "ended"))
                strings_add(&removal.dropped, summary->string);
            else if (prunable_bytes(archived, summary))
                strings_add(&removal.pruned, summary->string);
        if (!removal.pruned.count && !removal.dropped.count)
            continue;
        TRY(rewrite(archive, archived, &removal));
        for (struct archived_segment *earlier = archived; earlier-- != archive->all.items;)
            if (holds_any(earlier, &removal.dropped))
                TRY(rewrite(archive, earlier, &removal));
        return 0;
    }
    return fail(ENOSPC, "the log is over its budget, and holds nothing more that can be removed");
}

static void discard(const struct archive *archive, struct archived_segment *archived)
{
    AUTO_FREE char *path = segment_path(archive->directory, archived->segment);
    unlink(path);
    json_free(&archived->header);
}

// A run of loss records for one sandbox becomes one.
static int merge_with_next(struct archive *archive, struct archived_segment *first)
{
    struct archived_segment *next = first + 1;
    CLEANUP(removal_free) struct removal removal = {.absorbed = next->segment.from};
    json_each(summary, sandboxes_in(first))
        if (!prunable_bytes(first, summary) &&
            !prunable_bytes(next, json_member(sandboxes_in(next), summary->string)))
            strings_add(&removal.pruned, summary->string);
    TRY(rewrite(archive, first, &removal));
    discard(archive, next);
    memmove(next, next + 1, (size_t)(archive->all.items + --archive->all.count - next) * sizeof *next);
    return 0;
}

// What is left of a pruned segment stays as signed proof, but each file takes a block of the disk.
static int merge_remnants(struct archive *archive, const struct log_limits *limits)
{
    for (size_t index = archive->all.count; index-- > 1;) {
        const cJSON *first = archive->all.items[index - 1].header, *next = archive->all.items[index].header;
        if (json_is_true(first, "pruned") && json_is_true(next, "pruned") &&
            (uint64_t)(json_count(first, "bytes", 0) + json_count(next, "bytes", 0)) < limits->segment / 2)
            TRY(merge_with_next(archive, &archive->all.items[index - 1]));
    }
    return 0;
}

static int make_room(struct archive *archive, const struct log_limits *limits)
{
    for (;;) {
        uint64_t used = limits->segment + limits->segment / 2; // For the live one, and its reserve.
        vector_each(archived, &archive->all)
            used += archived->disk_bytes;
        if (used <= limits->budget)
            return 0;
        const char *noisy = furthest_past_share(archive, limits->share);
        TRY(noisy ? prune_oldest_of(archive, noisy) : prune_oldest(archive));
        TRY(merge_remnants(archive, limits));
    }
}

int archive_maintain(const char *directory, uint64_t live_from, const struct log_limits *limits,
                     const struct signing_key *key)
{
    AUTO_CLOSE int lock = segments_lock(directory, LOCK_EX);
    TRY(lock);
    AUTO_VECTOR segments closed = {0};
    TRY(segments_list(directory, live_from, &closed));
    CLEANUP(archive_free) struct archive archive = {directory, key};
    vector_each(segment, &closed) {
        struct archived_segment archived = {*segment};
        if (segment->is_compressed)
            examine(&archive, &archived);
        else
            TRY(rewrite(&archive, &archived, &(struct removal){0}));
        if (archive.all.count &&
            header_is_absorbed(archived.header, archive.all.items[archive.all.count - 1].header))
            discard(&archive, &archived);
        else
            vector_push(&archive.all, archived);
    }
    return make_room(&archive, limits);
}

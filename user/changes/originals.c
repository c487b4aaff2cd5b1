#include "changes/originals.h"

#include <fts.h>
#include <inttypes.h>

#include "base/error.h"
#include "base/progress.h"
#include "base/text.h"
#include "changes/content.h"
#include "changes/layers.h"

#define ORIGINALS_FILE "originals"

struct scan {
    const struct launch *launch;
    const struct dry_run *dry_run;
    originals *taken;
};

static void add(struct scan *scan, const char *path, const struct stat *status)
{
    const struct identity *user = &scan->launch->identity;
    bool is_own_group =
        status->st_gid == user->gid || (scan->dry_run->keeps_groups && group_member(status->st_gid));
    vector_push(scan->taken, {copy_string(path), status->st_mode, status->st_mode, content_stamp(status),
                              .is_foreign = status->st_uid != user->uid || !is_own_group});
    if (progress_is_due())
        progress_show("noting the files that the dry run could change: %zu", scan->taken->count);
}

static bool is_covered(const struct scan *scan, const char *path)
{
    AUTO_FREE char *upper = layers_locate(scan->dry_run, path);
    return upper;
}

// Skips the siblings that an entry such as ~/.tool.json* does not match, which may be a whole home directory.
static bool is_beside_place(const struct scan *scan, const struct pattern *place, const FTSENT *entry)
{
    if (entry->fts_level != 1 || !*place->wildcards || strchr(place->wildcards, '/'))
        return false;
    const struct pk_tables_header *tables = scan->launch->plan.compiled.tables;
    return query_path((struct rulebook){tables}, entry->fts_path, PK_KIND_DIRECTORY, true).class ==
           PK_SCOPE_ESCAPE;
}

static int take_place(struct scan *scan, const struct pattern *place)
{
    struct stat status;
    AUTO_FREE char *above = path_parent(place->literal);
    for (; is_covered(scan, above); *strrchr(above, '/') = '\0')
        if (content_stat(above, &status) == 0 && status.st_mode)
            add(scan, above, &status);
    if (!is_covered(scan, place->literal) || content_stat(place->literal, &status) < 0)
        return 0;

    AUTO_FREE char *store = path_parent(scan->dry_run->directory);
    FTS *walk = fts_open((char *[]){place->literal, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!walk)
        return fail_errno("cannot list %s", place->literal);
    for (FTSENT *entry; status.st_mode && (entry = fts_read(walk));) {
        int info = entry->fts_info;
        if (info == FTS_DP || info == FTS_DNR || info == FTS_NS || info == FTS_ERR)
            continue;
        if (text_equal(entry->fts_path, store) || is_beside_place(scan, place, entry) ||
            (info == FTS_D && !is_covered(scan, entry->fts_path)))
            fts_set(walk, entry, FTS_SKIP);
        else
            add(scan, entry->fts_path, entry->fts_statp);
    }
    fts_close(walk);
    return 0;
}

// Whether the walk of another place takes in this one.
static bool is_within_another(const struct scan *scan, const struct pattern *place)
{
    vector_each(other, &scan->launch->plan.context.overlaid)
        if (other != place && !*other->wildcards && path_is_within(place->literal, other->literal) &&
            layers_find(scan->dry_run, other->literal) == layers_find(scan->dry_run, place->literal))
            return true;
    return false;
}

static int save(const struct dry_run *dry_run, const originals *list)
{
    AUTO_BUFFER struct buffer text = {0};
    vector_each(original, list)
        buffer_format(&text, "%o %o %" PRIx64 " %" PRIx64 " %s%c", original->mode, original->shown_mode,
                      original->stamp, original->copy_stamp, original->path, '\0');
    // An empty entry at the end shows that none is missing.
    buffer_add_byte(&text, '\0');
    AUTO_CLOSE int file =
        openat(dry_run->lock, ORIGINALS_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0 || descriptor_write(file, text.bytes, text.length) < 0)
        return fail_errno("cannot write %s/" ORIGINALS_FILE, dry_run->directory);
    return 0;
}

int originals_record(const struct launch *launch, const struct dry_run *dry_run)
{
    AUTO_ORIGINALS originals taken = {0};
    struct scan scan = {launch, dry_run, &taken};
    vector_each(place, &launch->plan.context.overlaid)
        if (!is_within_another(&scan, place))
            TRY(take_place(&scan, place));
    progress_clear();
    vector_sort(&taken, text_compare_items);
    size_t count = 0;
    vector_each(original, &taken) {
        if (count && text_equal(original->path, taken.items[count - 1].path))
            free(original->path);
        else
            taken.items[count++] = *original;
    }
    taken.count = count;
    TRY(copy_up_foreign_files(&launch->identity, dry_run, &taken));
    return save(dry_run, &taken);
}

int originals_load(const struct dry_run *dry_run, originals *list)
{
    AUTO_FREE char *path = path_join(dry_run->directory, ORIGINALS_FILE);
    AUTO_BUFFER struct buffer text = {0};
    TRY(file_read(AT_FDCWD, path, SIZE_MAX, &text));
    char *at = text.bytes, *end = text.bytes + text.length;
    for (; at < end && *at; at += strlen(at) + 1) {
        struct original original = {0};
        original.mode = (mode_t)strtoul(at, &at, 8);
        original.shown_mode = (mode_t)strtoul(at, &at, 8);
        original.stamp = strtoull(at, &at, 16);
        original.copy_stamp = strtoull(at, &at, 16);
        if (!text_starts_with(at, " /"))
            break;
        original.path = copy_string(at + 1);
        vector_push(list, original);
    }
    return at + 1 == end && !*at ? 0
                                 : fail(EINVAL, "%s is damaged, so the dry run can only be discarded", path);
}

struct original *originals_find(const originals *list, const char *path)
{
    return list->count ? bsearch(&path, list->items, list->count, sizeof *list->items, text_compare_items)
                       : NULL;
}

// The index of the first whose path is not before this one.
static size_t seek(const originals *list, const char *path)
{
    size_t low = 0;
    for (size_t high = list->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(list->items[middle].path, path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct original *originals_beneath(const originals *list, const char *path, size_t *count)
{
    AUTO_FREE char *start = format_string("%s/", path);
    AUTO_FREE char *end = format_string("%s%c", path, '/' + 1);
    size_t first = seek(list, start);
    *count = seek(list, end) - first;
    return *count ? list->items + first : NULL;
}

void originals_free(originals *list)
{
    vector_each(original, list)
        free(original->path);
    free(list->items);
    *list = (originals){0};
}

#include "changes/changes.h"

#include <inttypes.h>

#include "base/error.h"
#include "base/progress.h"
#include "base/text.h"
#include "changes/layers.h"
#include "changes/selection.h"

#define CHANGES_FILE "changes.jsonl"

const char *change_kind_name(enum change_kind kind)
{
    static const char *const names[CHANGE_KIND_COUNT] = {"added", "changed", "removed"};
    return names[kind];
}

const char *change_type_name(mode_t mode)
{
    return S_ISREG(mode) ? "file" : S_ISDIR(mode) ? "directory" : S_ISLNK(mode) ? "symlink" : "special";
}

static void describe_side(cJSON *json, const char *key, mode_t mode)
{
    if (!mode)
        return;
    AUTO_FREE char *permissions = format_string("%04o", mode & ALLPERMS);
    cJSON *side = json_section(json, key);
    json_set_string(side, "type", change_type_name(mode));
    json_set_string(side, "mode", permissions);
}

cJSON *change_to_json(const struct change *change)
{
    cJSON *json = json_object();
    json_set_string(json, "change", change_kind_name(change->kind));
    json_set_string(json, "path", change->path);
    describe_side(json, "before", change->old_mode);
    describe_side(json, "after", change->new_mode);
    if (*change->hash)
        json_set_string(json_member(json, "after"), "sha256", change->hash);
    return json;
}

void changes_count(const changes *list, cJSON *record)
{
    long long counts[CHANGE_KIND_COUNT] = {0};
    vector_each(change, list)
        counts[change->kind]++;
    for (enum change_kind kind = 0; kind < CHANGE_KIND_COUNT; kind++)
        json_set_count(record, change_kind_name(kind), counts[kind]);
}

static long long count_all(const cJSON *record)
{
    long long count = 0;
    for (enum change_kind kind = 0; kind < CHANGE_KIND_COUNT; kind++)
        count += json_count(record, change_kind_name(kind), 0);
    return count;
}

bool changes_are_none(const cJSON *record)
{
    return json_member(record, change_kind_name(CHANGE_ADDED)) && !count_all(record);
}

static int save(struct dry_run *dry_run, const changes *list)
{
    AUTO_BUFFER struct buffer text = {0};
    vector_each(change, list) {
        buffer_format(&text, "{\"old\":%u,\"new\":%u,\"stamp\":\"%" PRIx64 "\",\"hash\":\"%s\",\"path\":",
                      change->old_mode, change->new_mode, change->old_stamp, change->hash);
        text_add_json(&text, change->path, strlen(change->path));
        buffer_add_string(&text, "}\n");
    }
    AUTO_FREE char *path = path_join(dry_run->directory, CHANGES_FILE);
    TRY(file_replace(path, buffer_text(&text), 0600));
    changes_count(list, dry_run->record);
    json_set_count(dry_run->record, "listed", (long long)list->count);
    return dry_run_save(dry_run);
}

static bool read_change(const struct dry_run *dry_run, const char *line, changes *list)
{
    AUTO_JSON cJSON *json = cJSON_Parse(line);
    AUTO_FREE char *path = json_raw_string(json, "path");
    if (!path || !layers_find(dry_run, path) || strstr(path, "/../"))
        return false;
    struct change change = {.path = TAKE(path),
                            .old_mode = (mode_t)json_count(json, "old", 0),
                            .new_mode = (mode_t)json_count(json, "new", 0),
                            .old_stamp = strtoull(json_string(json, "stamp", ""), NULL, 16)};
    change.kind = !change.new_mode ? CHANGE_REMOVED : change.old_mode ? CHANGE_CHANGED : CHANGE_ADDED;
    snprintf(change.hash, sizeof change.hash, "%s", json_string(json, "hash", ""));
    vector_push(list, change);
    return true;
}

static int read_back(const struct dry_run *dry_run, changes *list)
{
    AUTO_FREE char *path = path_join(dry_run->directory, CHANGES_FILE);
    AUTO_BUFFER struct buffer text = {0};
    TRY(file_read(AT_FDCWD, path, SIZE_MAX, &text));
    char *rest = text.bytes;
    while (rest && read_change(dry_run, strsep(&rest, "\n"), list))
        continue;
    // Once a part is applied, the counts are of the rest.
    long long expected = json_count(dry_run->record, "listed", count_all(dry_run->record));
    if ((long long)list->count != expected)
        return fail(EINVAL, "%s is damaged, so the dry run can only be discarded", path);
    json_set_count(dry_run->record, "listed", expected);
    TRY(selection_drop_applied(dry_run, list));
    changes_count(list, dry_run->record);
    return 0;
}

int changes_load(struct dry_run *dry_run, changes *found)
{
    if (dry_run->kind != RUN_DRY) {
        changes_between_snapshots(dry_run, found);
        changes_count(found, dry_run->record);
        return 0;
    }
    if (json_member(dry_run->record, change_kind_name(CHANGE_ADDED)))
        return read_back(dry_run, found);
    TRY(changes_compute(dry_run, found));
    return save(dry_run, found);
}

const struct change *changes_find(const changes *list, const char *path)
{
    return list->count ? bsearch(&path, list->items, list->count, sizeof *list->items, text_compare_items)
                       : NULL;
}

int changes_hash(const struct dry_run *dry_run, changes *list)
{
    int result = 0;
    for (size_t index = 0; index < list->count && result == 0; index++) {
        struct change *change = &list->items[index];
        if (*change->hash || (!S_ISREG(change->new_mode) && !S_ISLNK(change->new_mode)))
            continue;
        AUTO_CLOSE int file = change_open(dry_run, change);
        result = file == -ENODATA ? 0 : content_hash(file, change->hash);
        if (progress_is_due())
            progress_show("reading the checkpoint: %zu of %zu", index, list->count);
    }
    progress_clear();
    return result;
}

static int open_kept(const struct snapshot *snapshot, const char *path)
{
    const struct snapshot_entry *entry = snapshot_find(snapshot, path, NULL);
    return entry ? snapshot_open(snapshot, entry) : fail(ENOENT, "the checkpoint has no %s", path);
}

int change_open_old(const struct dry_run *dry_run, const struct change *change)
{
    return dry_run->kind == RUN_DRY ? content_open(change->path, content_flags(change->old_mode))
                                    : open_kept(&dry_run->before, change->path);
}

int change_open(const struct dry_run *dry_run, const struct change *change)
{
    if (dry_run->kind != RUN_DRY)
        return open_kept(&dry_run->after, change->path);
    AUTO_FREE char *upper = layers_locate(dry_run, change->path);
    return upper ? content_force_open(upper, content_flags(change->new_mode))
                 : fail(ENOENT, "no layer holds %s", change->path);
}

void changes_free(changes *list)
{
    vector_each(change, list)
        free(change->path);
    free(list->items);
    *list = (changes){0};
}

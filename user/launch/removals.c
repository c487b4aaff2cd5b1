#include "launch/removals.h"

#include <limits.h>
#include <sys/param.h>

#include "base/files.h"
#include "base/text.h"
#include "event/action.h"
#include "event/reader.h"
#include "event/timestamp.h"

// A file's times come from a clock that lags by up to a tick, which is 10 ms at most.
#define TICK_US 20000

static char *lasting_target(const struct context *context, const cJSON *record)
{
    if (!record_is(record, "file", NULL) ||
        !(record_has(record, "verdict", "allow") || record_has(record, "verdict", "audit")))
        return NULL;
    AUTO_FREE char *path = json_raw_string(record, "target");
    return path && !context_hides(context, path) ? TAKE(path) : NULL;
}

static bool is_removal(const cJSON *record)
{
    return record_is(record, "file", "unlink") || record_is(record, "file", "rmdir");
}

bool removals_may_include(const struct context *context, const cJSON *record)
{
    AUTO_FREE char *path = is_removal(record) ? lasting_target(context, record) : NULL;
    return path || record_is(record, "loss", NULL);
}

// Valid until the next call.
static struct file_use *use_of(struct removals *removals, const char *path)
{
    return intern_item(&removals->paths, &removals->uses, path, strlen(path) + 1);
}

static long long time_of(const cJSON *record, const char *key, long long fallback)
{
    long long time;
    return timestamp_parse(json_string(record, key, ""), &time) ? time : fallback;
}

static void note_removal(struct removals *removals, const cJSON *record, const struct file_use *use)
{
    bool is_by_mv = text_equal(path_name(json_string(record, "exe", "")), "mv");
    // Nothing can have been copied from a file that was never read. Reading a symlink is not recorded.
    bool is_symlink = record_has(record, "fileType", "symlink");
    bool was_read = use->first_read && !json_member(record, "fileType");
    if (!is_by_mv && !was_read && !is_symlink)
        return;
    long long from = (was_read && !is_by_mv ? use->first_read : time_of(record, "started", 0)) - TICK_US;
    long long until = is_by_mv || was_read ? time_of(record, "ts", LLONG_MAX) : from;
    vector_push(&removals->list, {(uint32_t)(use - removals->uses.items),
                                  {from, until},
                                  is_by_mv,
                                  .was_own = use->last_write || !was_read});
}

static void note_record(const cJSON *record, const char *line, void *context)
{
    struct removals *removals = context;
    removals->is_incomplete |= record_is(record, "loss", NULL);
    AUTO_FREE char *path = lasting_target(removals->context, record);
    if (!path)
        return;
    struct file_use *use = use_of(removals, path);
    AUTO_FREE char *new_path = json_raw_string(record, "to");
    if (is_removal(record)) {
        note_removal(removals, record, use);
    } else if (new_path) {
        struct file_use renamed = {use->first_read, use->last_write ? time_of(record, "ts", 1) : 0};
        use = use_of(removals, new_path);
        *use = (struct file_use){use->first_read ? use->first_read : renamed.first_read, renamed.last_write};
    } else if (record_is(record, "file", "write")) {
        use->last_write = time_of(record, "ts", 1);
    } else if (record_is(record, "file", "read") && !use->first_read) {
        use->first_read = time_of(record, "ts", 1);
    }
}

static int compare_periods(const void *one, const void *other)
{
    long long first = ((const struct period *)one)->from, second = ((const struct period *)other)->from;
    return (first > second) - (first < second);
}

// Sorts them, and has each end no sooner than those before it, so that one comparison answers for all.
static void prepare_for_search(periods *list)
{
    vector_sort(list, compare_periods);
    for (size_t index = 1; index < list->count; index++)
        list->items[index].until = MAX(list->items[index].until, list->items[index - 1].until);
}

static bool overlaps(const periods *list, struct period period)
{
    size_t low = 0;
    for (size_t high = list->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (list->items[middle].from <= period.until)
            low = middle + 1;
        else
            high = middle;
    }
    return low && list->items[low - 1].until >= period.from;
}

static void note_name(struct removals *removals, const struct removal *removal)
{
    size_t length;
    const char *name = path_name(intern_get(&removals->paths, removal->path, &length));
    uint32_t number = intern_add(&removals->names, name, strlen(name));
    if (number == removals->name_times.count)
        vector_push(&removals->name_times, removal->period.from);
    removals->name_times.items[number] = MIN(removals->name_times.items[number], removal->period.from);
}

void removals_read(struct removals *removals, struct log_place start, bool is_recorded)
{
    if (!is_recorded || records_visit(&start, false, &(struct log_visitor){note_record, removals}) < 0)
        removals->is_incomplete = true;
    vector_each(removal, &removals->list) {
        bool is_back = removals->uses.items[removal->path].last_write > removal->period.until;
        struct period period = removal->period;
        // What was certainly moved may have been edited, renamed or packed since.
        if (removal->is_by_mv && !is_back)
            period.until = LLONG_MAX;
        bool is_likely = removal->is_by_mv || (!removal->was_own && !is_back);
        periods *list = is_likely ? &removals->likely : &removals->possible;
        vector_push(list, period);
        note_name(removals, removal);
    }
    prepare_for_search(&removals->likely);
    prepare_for_search(&removals->possible);
}

// Also with an ending, as in "notes.txt.bak" or "src.tar.gz".
static bool is_named_after_one(const struct removals *removals, const char *name, long long changed)
{
    for (const char *end = name; *end;) {
        end += 1 + strcspn(end + 1, ".~");
        uint32_t number;
        if (intern_find(&removals->names, name, (size_t)(end - name), &number) &&
            removals->name_times.items[number] <= changed)
            return true;
    }
    return false;
}

static long long microseconds(struct statx_timestamp time)
{
    // A modification time can be set to anything.
    return MAX(MIN(time.tv_sec, LLONG_MAX / 2000000), 0) * 1000000 + time.tv_nsec / 1000;
}

bool removals_explain(const struct removals *removals, const char *name, const struct statx *status)
{
    struct period life = {status->stx_mask & STATX_BTIME ? microseconds(status->stx_btime) : 0,
                          microseconds(status->stx_ctime)};
    bool has_earlier_time = microseconds(status->stx_mtime) < life.from;
    if (has_earlier_time && overlaps(&removals->possible, life))
        return true;
    // A directory is kept for what is in it, unless it was moved itself.
    if (S_ISDIR(status->stx_mode))
        return has_earlier_time && overlaps(&removals->likely, life);
    return removals->is_incomplete || overlaps(&removals->likely, life) ||
           is_named_after_one(removals, name, life.until);
}

void removals_free(struct removals *removals)
{
    intern_free(&removals->paths);
    intern_free(&removals->names);
    free(removals->uses.items);
    free(removals->list.items);
    free(removals->name_times.items);
    free(removals->likely.items);
    free(removals->possible.items);
}

// How much a checkpoint may hold, and how long it is kept.
#include "base/clock.h"
#include "base/error.h"
#include "base/intern.h"
#include "base/text.h"
#include "changes/checkpoint.h"
#include "event/timestamp.h"

#define DEFAULT_DAYS 14
#define DEFAULT_STORE_MEGABYTES 10240
#define DEFAULT_WORKSPACE_MEGABYTES 4096
#define MAX_PER_WORKSPACE 50
#define LARGEST_LIMIT 10000000
#define US_PER_DAY (24 * 60 * 60 * US_PER_SECOND)

struct workspace {
    unsigned kept;
    bool has_run; // A later one than that being looked at.
};

struct pruner {
    struct retention limits;
    struct intern inodes, workspace_numbers;
    VECTOR(struct workspace) workspaces;
    long long bytes;
};

static void pruner_free(struct pruner *pruner)
{
    intern_free(&pruner->inodes);
    intern_free(&pruner->workspace_numbers);
    free(pruner->workspaces.items);
}

static int read_limit(const char *name, long long *limit)
{
    const char *text = getenv(name);
    if (text && *text && !text_to_number(text, 1, LARGEST_LIMIT, limit))
        return fail(EINVAL, "%s takes a whole number from 1 to %d, not \"%.100s\"", name, LARGEST_LIMIT,
                    text);
    return 0;
}

int retention_read(struct retention *limits)
{
    *limits = (struct retention){DEFAULT_DAYS, DEFAULT_STORE_MEGABYTES, DEFAULT_WORKSPACE_MEGABYTES};
    TRY(read_limit("PICKET_CHECKPOINT_MB", &limits->workspace_megabytes));
    TRY(read_limit("PICKET_UNDO_MB", &limits->megabytes));
    return read_limit("PICKET_UNDO_DAYS", &limits->days);
}

// What several checkpoints share counts once.
static void measure(struct pruner *pruner, const char *directory)
{
    AUTO_STRINGS strings names = {0};
    AUTO_CLOSE int opened = open(directory, O_PATH | O_DIRECTORY | O_CLOEXEC);
    directory_list(opened, ".", &names);
    vector_each(name, &names) {
        struct stat status;
        if (fstatat(opened, *name, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status.st_mode) &&
            intern_add_new(&pruner->inodes, &status.st_ino, sizeof status.st_ino))
            pruner->bytes += status.st_blocks * 512;
    }
}

// A run may last for weeks.
static long long last_active_us(const cJSON *record)
{
    return record_time(record, json_member(record, "ended") ? "ended" : "began");
}

static int compare_newest_first(const void *one, const void *other)
{
    long long first = last_active_us(*(cJSON *const *)one), second = last_active_us(*(cJSON *const *)other);
    return (first < second) - (first > second);
}

// The records come newest first.
static bool is_due(struct pruner *pruner, const cJSON *record)
{
    const char *path = json_string(record, "workspace", "");
    struct workspace *workspace =
        intern_item(&pruner->workspace_numbers, &pruner->workspaces, path, strlen(path));
    bool is_superseded = workspace->has_run;
    workspace->has_run |= run_kind_of(record) == RUN_CHECKPOINTED;
    // It served only to make the next checkpoint cheap.
    if (is_superseded && changes_are_none(record))
        return true;
    long long age_us = (long long)(clock_ns(CLOCK_REALTIME) / 1000) - last_active_us(record);
    if (age_us > pruner->limits.days * US_PER_DAY || workspace->kept >= MAX_PER_WORKSPACE)
        return true;
    AUTO_FREE char *directory = json_raw_string(record, "directory");
    AUTO_FREE char *packs = path_join(directory, SNAPSHOT_PACKS);
    measure(pruner, directory);
    measure(pruner, packs);
    bool is_full = pruner->bytes > pruner->limits.megabytes << 20;
    if (changes_are_none(record))
        return is_full;
    // However large, a workspace's last change stays for its time.
    return workspace->kept++ && is_full;
}

void retention_prune(const struct identity *user)
{
    CLEANUP(pruner_free) struct pruner pruner = {0};
    AUTO_JSON cJSON *records = json_array();
    if (retention_read(&pruner.limits) < 0 || dry_run_list_checkpoints(user, records) < 0)
        return;
    json_sort(records, compare_newest_first);
    json_each(record, records) {
        AUTO_DRY_RUN struct dry_run run = {0};
        if (is_due(&pruner, record) && !text_equal(json_string(record, "state", ""), "half-applied") &&
            dry_run_open_listed(record, &run) == 0 && dry_run_discard(&run) < 0)
            say("warning: %s", error_message());
    }
}

// A user's dry runs and checkpoints: a directory each, in a place that no sandbox can reach.
#include <sys/file.h>
#include <sys/xattr.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "base/tree.h"
#include "changes/journal.h"
#include "control/client.h"
#include "event/record.h"
#include "host/cgroup.h"

// Of the record, and of every file beside it.
#define FORMAT_VERSION 1
#define RECORD_FILE "record.json"
#define NAME_TEMPLATE "XXXXXX"
#define MAX_RECORD_BYTES (64 << 20)
// A directory gets this suffix before it is emptied, so that a half-removed dry run is never listed.
#define DISCARDED ".discarded"

static const struct {
    const char *name, *noun, *store;
} kinds[RUN_KIND_COUNT] = {
    [RUN_DRY] = {"dry-run", "dry run", STATE_DIRECTORY_IN_HOME "/dry-runs"},
    [RUN_CHECKPOINTED] = {"run", "run", STATE_DIRECTORY_IN_HOME "/checkpoints"},
    [RUN_UNDO] = {"undo", "undo", STATE_DIRECTORY_IN_HOME "/checkpoints"},
};

// Release 0.1.0 had only dry runs, and named no kind.
enum run_kind run_kind_of(const cJSON *record)
{
    enum run_kind kind = RUN_KIND_COUNT - 1;
    while (kind != RUN_DRY && !text_equal(json_string(record, "kind", ""), kinds[kind].name))
        kind--;
    return kind;
}

const char *run_kind_noun(enum run_kind kind)
{
    return kinds[kind].noun;
}

static int find_store(const struct identity *user, enum run_kind kind, char **store)
{
    if (!user->home || *user->home != '/')
        return fail(ENOENT, "%s are kept in ~/" STATE_DIRECTORY_IN_HOME ", and user %u has no home; set HOME",
                    kind == RUN_DRY ? "dry runs" : "checkpoints", user->uid);
    *store = path_join(user->home, kinds[kind].store);
    return 0;
}

// Whoever can write a dry run chooses what `apply` does.
static int check_owner(const struct identity *user, const char *store)
{
    struct stat status;
    if (stat(store, &status) < 0)
        return fail_errno("cannot use %s", store);
    if (status.st_uid != user->uid)
        return fail(EPERM, "the runs in %s are those of user %u, not yours", store, status.st_uid);
    return status.st_mode & 022 ? fail(EPERM, "others can write %s; run `chmod 700` on it", store) : 0;
}

static int lock(const char *directory, int how, struct dry_run *dry_run)
{
    AUTO_CLOSE int held = open(directory, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    // Resolved, as no symlink is followed on the way to a layer.
    if (held < 0 || TEMP_FAILURE_RETRY(flock(held, how)) < 0 ||
        !(dry_run->directory = realpath(directory, NULL)))
        return fail_errno("cannot lock %s", directory);
    dry_run->lock = take_descriptor(&held);
    return 0;
}

int dry_run_create(const struct identity *user, enum run_kind kind, struct dry_run *dry_run)
{
    AUTO_FREE char *store = NULL;
    TRY(find_store(user, kind, &store));
    TRY(directory_make(store, 0700));
    TRY(check_owner(user, store));
    // Without them overlayfs mounts, and later fails to remove directories.
    if (kind == RUN_DRY && getxattr(store, "user.overlay.opaque", NULL, 0) < 0 && errno == EOPNOTSUPP)
        return fail(EOPNOTSUPP,
                    "%s cannot hold a dry run, as its file system has no extended attributes; make "
                    "~/" STATE_DIRECTORY_IN_HOME " a symlink to a directory on a local disk",
                    store);
    AUTO_FREE char *directory = path_join(store, NAME_TEMPLATE);
    if (!mkdtemp(directory))
        return fail_errno("cannot make a directory in %s", store);
    TRY(lock(directory, LOCK_EX, dry_run));
    dry_run->record = json_object();
    json_set_count(dry_run->record, "version", FORMAT_VERSION);
    json_set_string(dry_run->record, "kind", kinds[dry_run->kind = kind].name);
    char began[TIMESTAMP_BYTES];
    timestamp_format(clock_ns(CLOCK_REALTIME), began);
    json_set_string(dry_run->record, "began", began);
    return 0;
}

int dry_run_save(struct dry_run *dry_run)
{
    cJSON *layers = json_set_array(dry_run->record, "layers");
    vector_each(layer, &dry_run->layers) {
        if (!layer->directory || layer->is_scratch)
            continue;
        cJSON *item = json_append(layers, json_object());
        json_set_string(item, "root", layer->root);
        json_set_string(item, "directory", path_name(layer->directory));
    }
    AUTO_FREE char *path = path_join(dry_run->directory, RECORD_FILE);
    AUTO_FREE char *text = json_text(dry_run->record);
    return file_replace(path, text, 0600);
}

// NULL, with the error message set, if there is none that can be used.
static cJSON *read_record(const char *directory)
{
    AUTO_FREE char *path = path_join(directory, RECORD_FILE);
    AUTO_BUFFER struct buffer text = {0};
    if (file_read(AT_FDCWD, path, MAX_RECORD_BYTES, &text) < 0)
        return NULL;
    AUTO_JSON cJSON *record = cJSON_Parse(text.bytes);
    if (json_count(record, "version", 0) == FORMAT_VERSION)
        return TAKE(record);
    error_set("%s is damaged, or from another version of picket; remove its directory to drop it", path);
    return NULL;
}

// A launcher that was killed while the daemon was down leaves its sandbox running.
bool run_has_processes(const cJSON *record)
{
    // A record with no "cgroup" is from a version that kept every sandbox under one cgroup.
    AUTO_FREE char *path = json_member(record, "cgroup")
                               ? json_raw_string(record, "cgroup")
                               : format_string("/" CGROUP_MIRROR "/%s", json_string(record, "id", "-"));
    AUTO_CLOSE int cgroup = path ? cgroup_open(path) : -1;
    return cgroup >= 0 && cgroup_is_populated(cgroup);
}

// Whether a directory with no record is left over. An empty one is not: its launcher may be about to lock it.
static bool is_remnant(const char *directory)
{
    AUTO_STRINGS strings names = {0};
    return strlen(path_name(directory)) == strlen(NAME_TEMPLATE) &&
           directory_list(AT_FDCWD, directory, &names) == 0 && names.count;
}

static const char *state_of(const char *directory, const cJSON *record)
{
    enum run_kind kind = run_kind_of(record);
    bool has_status = json_member(record, "status");
    if (kind != RUN_DRY && has_status)
        return "undoable";
    if (kind == RUN_UNDO || journal_has_applied_any(directory, record))
        return "half-applied";
    return has_status ? "pending" : "killed";
}

// NULL if the directory holds no dry run. Clears away what an interrupted start or discard left.
static cJSON *inspect(const char *directory)
{
    AUTO_FREE char *path = path_join(directory, RECORD_FILE);
    bool is_discarded = strstr(path_name(directory), DISCARDED);
    if (!is_discarded && access(path, F_OK) < 0 && !is_remnant(directory))
        return NULL;
    AUTO_DRY_RUN struct dry_run held = {0};
    bool is_free = lock(directory, LOCK_SH | LOCK_NB, &held) == 0;
    is_discarded |= access(path, F_OK) < 0 && errno == ENOENT;
    AUTO_JSON cJSON *record = is_discarded ? NULL : read_record(directory);
    if (!record && !is_discarded && access(path, F_OK) == 0)
        say("warning: %s", error_message());
    if (is_free && (is_discarded || (record && !json_member(record, "id"))))
        tree_remove(directory);
    if (!json_string(record, "id", NULL))
        return NULL;
    json_set_string(record, "kind", kinds[run_kind_of(record)].name);
    json_set_string(record, "state",
                    !is_free || run_has_processes(record) ? "running" : state_of(directory, record));
    json_set_string(record, "directory", directory);
    return TAKE(record);
}

static int compare_by_age(const void *one, const void *other)
{
    return strcmp(json_string(*(cJSON *const *)one, "began", ""),
                  json_string(*(cJSON *const *)other, "began", ""));
}

static int list_store(const struct identity *user, enum run_kind kind, cJSON *records)
{
    TRY(client_require_outside());
    AUTO_FREE char *store = NULL;
    TRY(find_store(user, kind, &store));
    int owned = check_owner(user, store);
    if (owned < 0)
        return owned == -ENOENT ? 0 : owned;
    AUTO_STRINGS strings names = {0};
    TRY(directory_list(AT_FDCWD, store, &names));
    vector_each(name, &names) {
        AUTO_FREE char *directory = path_join(store, *name);
        cJSON *record = inspect(directory);
        if (record)
            json_append(records, record);
    }
    json_sort(records, compare_by_age);
    return 0;
}

int dry_run_list_checkpoints(const struct identity *user, cJSON *records)
{
    return list_store(user, RUN_CHECKPOINTED, records);
}

int dry_run_list(const struct identity *user, cJSON *records)
{
    TRY(list_store(user, RUN_DRY, records));
    return dry_run_list_checkpoints(user, records);
}

// Checkpoints pile up unasked, so a name stands for the latest, and only if no dry run has it.
int dry_run_choose(const cJSON *records, const char *name, const cJSON **chosen)
{
    AUTO_BUFFER struct buffer ids = {0};
    size_t count = 0;
    *chosen = NULL;
    json_each(record, records) {
        const char *id = json_string(record, "id", "");
        if (text_equal(id, name)) {
            *chosen = record;
            return 0;
        }
        bool is_dry_run = run_kind_of(record) == RUN_DRY;
        if (!text_equal(json_string(record, "name", id), name) || (count && !is_dry_run))
            continue;
        *chosen = record;
        if (is_dry_run)
            buffer_format(&ids, "%s%s", count++ ? ", " : "", id);
    }
    if (count > 1)
        return fail(EINVAL, "%zu dry runs are called %s; give one's id: %.500s", count, name, ids.bytes);
    return *chosen ? 0
                   : fail(ENOENT, "you have no dry run or checkpoint \"%.100s\"; `picket changes` lists them",
                          name);
}

int dry_run_open(const struct identity *user, const char *name, struct dry_run *dry_run)
{
    AUTO_JSON cJSON *records = json_array();
    const cJSON *chosen = NULL;
    TRY(dry_run_list(user, records));
    TRY(dry_run_choose(records, name, &chosen));
    return dry_run_open_listed(chosen, dry_run);
}

int dry_run_reload(struct dry_run *dry_run)
{
    json_free(&dry_run->record);
    return (dry_run->record = read_record(dry_run->directory)) ? 0 : -EINVAL;
}

int dry_run_open_listed(const cJSON *listed, struct dry_run *dry_run)
{
    dry_run->kind = run_kind_of(listed);
    if (text_equal(json_string(listed, "state", ""), "running"))
        return fail(EBUSY, "%s %s is still running, or being %s; wait, or end it with `picket stop`",
                    run_kind_noun(dry_run->kind), json_string(listed, "id", ""),
                    dry_run->kind == RUN_DRY ? "applied" : "undone");
    AUTO_FREE char *directory = json_raw_string(listed, "directory");
    // This waits only for a process that is listing the dry run, or that opened it since the check above.
    TRY(lock(directory, LOCK_EX, dry_run));
    TRY(dry_run_reload(dry_run));
    json_each(item, json_member(dry_run->record, "layers"))
        if (*json_string(item, "root", "") == '/')
            vector_push(&dry_run->layers,
                        {json_raw_string(item, "root"),
                         path_join(dry_run->directory, json_string(item, "directory", ""))});
    return 0;
}

const char *dry_run_id(const struct dry_run *dry_run)
{
    return json_string(dry_run->record, "id", "");
}

void dry_run_unlock(const struct dry_run *dry_run)
{
    flock(dry_run->lock, LOCK_UN);
}

int dry_run_discard(struct dry_run *dry_run)
{
    AUTO_FREE char *discarded = format_string("%s" DISCARDED, dry_run->directory);
    if (rename(dry_run->directory, discarded) == 0)
        return tree_remove(discarded);
    // A full disk may have no room for the new name. Without its record it is no dry run either.
    if (unlinkat(dry_run->lock, RECORD_FILE, 0) < 0 && errno != ENOENT)
        return fail_errno("cannot remove %s", dry_run->directory);
    return tree_remove(dry_run->directory);
}

void dry_run_close(struct dry_run *dry_run)
{
    if (dry_run->directory)
        close(dry_run->lock);
    vector_each(layer, &dry_run->layers) {
        free(layer->root);
        free(layer->directory);
    }
    free(dry_run->layers.items);
    free(dry_run->directory);
    snapshot_free(&dry_run->before);
    snapshot_free(&dry_run->after);
    json_free(&dry_run->record);
    *dry_run = (struct dry_run){0};
}

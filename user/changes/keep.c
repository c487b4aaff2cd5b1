// Gives a snapshot's files their bytes: those of an earlier snapshot if they are unchanged, or else a copy.
#include <linux/fs.h>
#include <sys/ioctl.h>

#include "base/error.h"
#include "base/file_copy.h"
#include "base/intern.h"
#include "base/progress.h"
#include "base/text.h"
#include "changes/content.h"
#include "changes/pack_writer.h"

#define MAX_SHARED_PACKS 32

struct base_pack {
    uint64_t id, used_bytes;
    bool is_large, is_wasteful, is_shared;
};

struct keeper {
    struct snapshot *snapshot;
    const struct keep_plan *plan;
    struct intern pack_numbers;
    VECTOR(struct base_pack) base_packs;
    uint32_t likely_pack;
    dev_t device; // The store's.
    struct pack_writer writer;
    int parent; // Of the last file that was read, or -1.
    char *parent_path;
};

static void keeper_free(struct keeper *keeper)
{
    intern_free(&keeper->pack_numbers);
    free(keeper->base_packs.items);
    pack_writer_free(&keeper->writer);
    close_descriptor(&keeper->parent);
    free(keeper->parent_path);
}

static struct base_pack *base_pack_of(struct keeper *keeper, const struct snapshot_entry *entry)
{
    uint32_t number =
        intern_add_likely(&keeper->pack_numbers, &entry->pack, sizeof entry->pack, &keeper->likely_pack);
    if (number == keeper->base_packs.count)
        vector_push(&keeper->base_packs, {entry->pack, .is_large = entry->size >= SNAPSHOT_LARGE_BYTES});
    return &keeper->base_packs.items[number];
}

// A pack that is mostly out of date, or one of too many small ones, is left behind and its files copied anew.
static void find_wasteful_packs(struct keeper *keeper)
{
    const struct snapshot *base = keeper->plan->base;
    vector_each(entry, &base->entries)
        if (entry->pack)
            base_pack_of(keeper, entry)->used_bytes += entry->size;
    uint64_t count = 0, total = 0;
    vector_each(pack, &keeper->base_packs) {
        count += !pack->is_large;
        total += pack->is_large ? 0 : pack->used_bytes;
    }
    vector_each(pack, &keeper->base_packs) {
        AUTO_FREE char *path = pack_path(base, pack->id);
        struct stat status;
        pack->is_wasteful =
            stat(path, &status) < 0 || (uint64_t)status.st_size < pack->used_bytes ||
            (uint64_t)status.st_size > 2 * pack->used_bytes ||
            (!pack->is_large && count > MAX_SHARED_PACKS && pack->used_bytes <= total / MAX_SHARED_PACKS);
    }
}

static bool reuse(struct keeper *keeper, struct snapshot_entry *entry, const struct snapshot_entry *earlier)
{
    struct base_pack *pack = base_pack_of(keeper, earlier);
    if (!pack->is_shared && !pack->is_wasteful) {
        pack->is_shared = pack_share(keeper->plan->base, keeper->snapshot, pack->id) == 0;
        pack->is_wasteful = !pack->is_shared;
    }
    if (!pack->is_shared)
        return false;
    entry->pack = earlier->pack;
    entry->offset = earlier->offset;
    entry->flags |= earlier->inode == entry->inode ? earlier->flags & ENTRY_IS_LINKED : 0;
    return true;
}

// git never writes a finished object again, and filesystem.hardLink keeps a sandbox from doing so.
static bool can_link(const struct keeper *keeper, const struct snapshot_entry *entry,
                     const struct stat *status)
{
    return (entry->flags & ENTRY_IS_IN_GIT) && !(entry->mode & 0222) && status->st_dev == keeper->device &&
           strstr(snapshot_path(keeper->snapshot, entry), "/objects/");
}

// Holes take no room.
static uint64_t bytes_to_copy(const struct keeper *keeper, const struct snapshot_entry *entry)
{
    struct stat status;
    if (entry->size < SNAPSHOT_LARGE_BYTES ||
        content_stat(snapshot_path(keeper->snapshot, entry), &status) < 0)
        return entry->size;
    uint64_t stored = (uint64_t)status.st_blocks * 512;
    return can_link(keeper, entry, &status) ? 0 : stored < entry->size ? stored : entry->size;
}

static int open_file(struct keeper *keeper, struct snapshot_entry *entry)
{
    const char *path = snapshot_path(keeper->snapshot, entry), *name = path_name(path);
    size_t length = (size_t)(name - path);
    if (!keeper->parent_path || strncmp(path, keeper->parent_path, length) != 0 ||
        keeper->parent_path[length]) {
        free(keeper->parent_path);
        close_descriptor(&keeper->parent);
        keeper->parent_path = must(strndup(path, length));
        keeper->parent = content_open(keeper->parent_path, O_PATH | O_DIRECTORY);
    }
    int flags = content_flags(entry->mode);
    int file =
        openat(keeper->parent, name, flags | O_NOFOLLOW | O_NOATIME | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;
    // Another's file refuses O_NOATIME. Forcing one open moves its change time.
    if (file < 0 && (file = content_force_open(path, flags)) >= 0 && fstat(file, &status) == 0)
        entry->stamp = content_renew_stamp(&status, entry->stamp);
    return file;
}

static bool has_bytes(const struct keeper *keeper, const struct snapshot_entry *earlier, const char *bytes)
{
    AUTO_BUFFER struct buffer kept = {0};
    return snapshot_read(keeper->plan->base, earlier, &kept) == 0 &&
           memcmp(kept.bytes, bytes, kept.length) == 0;
}

// A file that somebody is writing is kept as far as it went when it was listed.
static int keep_small(struct keeper *keeper, int file, struct snapshot_entry *entry,
                      const struct snapshot_entry *earlier)
{
    size_t room = S_ISLNK(entry->mode) ? PATH_MAX : entry->size, length = 0;
    char *bytes = pack_writer_room(&keeper->writer);
    for (ssize_t more = 1; more && length < room && !(length && S_ISLNK(entry->mode)); length += (size_t)more)
        if ((more = S_ISLNK(entry->mode) ? readlinkat(file, "", bytes, room)
                                         : pread(file, bytes + length, room - length, (off_t)length)) < 0)
            return fail_errno("cannot read %s", snapshot_path(keeper->snapshot, entry));
    entry->size = length;
    if (earlier && earlier->size == length && has_bytes(keeper, earlier, bytes) &&
        reuse(keeper, entry, earlier))
        return 0;
    return pack_writer_add(&keeper->writer, entry);
}

static int copy_large(int file, const char *source, const char *path, struct snapshot_entry *entry)
{
    struct stat status;
    AUTO_CLOSE int copy = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (copy < 0)
        return fail_errno("cannot make %s", path);
    int result = ioctl(copy, FICLONE, file) == 0 ? 0 : file_copy_content(file, copy);
    if (result < 0) {
        unlink(path);
        return fail(-result, "%s: %s", source, error_message());
    }
    if (fdatasync(copy) < 0 || fstat(copy, &status) < 0)
        return fail_errno("cannot write %s", path);
    entry->size = (uint64_t)status.st_size;
    return 0;
}

static int keep_large(struct keeper *keeper, int file, struct snapshot_entry *entry,
                      const struct snapshot_entry *earlier)
{
    struct stat status;
    if (fstat(file, &status) < 0)
        return fail_errno("cannot examine %s", snapshot_path(keeper->snapshot, entry));
    AUTO_CLOSE int kept = earlier && earlier->size == (uint64_t)status.st_size
                              ? snapshot_open(keeper->plan->base, earlier)
                              : -1;
    if (earlier && content_starts_with(kept, file) && reuse(keeper, entry, earlier))
        return 0;
    uint64_t pack = pack_new_id();
    AUTO_FREE char *path = pack_path(keeper->snapshot, pack), *held = descriptor_path(file);
    if (can_link(keeper, entry, &status) && linkat(AT_FDCWD, held, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0) {
        entry->flags |= ENTRY_IS_LINKED;
        entry->stamp = content_loosen_stamp(entry->stamp);
    } else {
        TRY(copy_large(file, snapshot_path(keeper->snapshot, entry), path, entry));
    }
    entry->pack = pack;
    return 0;
}

static int keep(struct keeper *keeper, struct snapshot_entry *entry, const struct snapshot_entry *earlier)
{
    AUTO_CLOSE int file = open_file(keeper, entry);
    // It has been removed or replaced since it was listed.
    if (file == -ENOENT || file == -ELOOP || file == -ENOTDIR)
        return 0;
    if (file < 0)
        return keeper->plan->needs_all ? file : 0;
    return (entry->size < SNAPSHOT_LARGE_BYTES ? keep_small : keep_large)(keeper, file, entry, earlier);
}

static bool is_unchanged(const struct snapshot_entry *entry, const struct snapshot_entry *earlier,
                         bool trusts_times)
{
    // Each new link moves its change time.
    if (earlier->flags & ENTRY_IS_LINKED)
        return entry->inode == earlier->inode && entry->size == earlier->size && entry->mode == earlier->mode;
    return trusts_times && !(earlier->flags & ENTRY_IS_RACY) && entries_have_same_times(entry, earlier);
}

struct task {
    struct snapshot_entry *entry;
    const struct snapshot_entry *earlier;
};

static int keep_all(struct keeper *keeper)
{
    const struct keep_plan *plan = keeper->plan;
    AUTO_VECTOR VECTOR(struct task) tasks = {0};
    size_t cursor = 0;
    uint64_t bytes = 0;
    // All is counted before anything is copied, so that a refusal is quick.
    vector_each(entry, &keeper->snapshot->entries) {
        const char *path = snapshot_path(keeper->snapshot, entry);
        const struct snapshot_entry *earlier = snapshot_find(plan->base, path, &cursor);
        earlier = earlier && earlier->pack ? earlier : NULL;
        if (!entry_has_bytes(entry) || entry->pack)
            continue;
        bool is_wanted = !plan->only || snapshot_find(plan->only, path, NULL);
        bool is_kept = earlier && is_unchanged(entry, earlier, !is_wanted || !plan->trusts_no_times) &&
                       reuse(keeper, entry, earlier);
        uint64_t more = is_kept && !plan->needs_all ? 0 : bytes_to_copy(keeper, entry);
        if (plan->needs_all && bytes + more > plan->most_bytes)
            return fail(E2BIG, "the files are too large");
        // One that may be unchanged has to be read, or it could not be told from one that is not.
        if (!plan->needs_all && earlier && earlier->size == entry->size)
            more = 0;
        if (bytes + more > plan->most_bytes)
            continue;
        bytes += more;
        if (!is_kept && is_wanted)
            vector_push(&tasks, {entry, earlier});
    }
    vector_each(task, &tasks) {
        TRY(keep(keeper, task->entry, task->earlier));
        if (progress_is_due())
            progress_show("copying to the checkpoint: %td of %zu files", task - tasks.items, tasks.count);
    }
    return pack_writer_finish(&keeper->writer);
}

int snapshot_keep(struct snapshot *snapshot, const struct keep_plan *plan)
{
    CLEANUP(keeper_free) struct keeper keeper = {snapshot, plan, .writer = {snapshot}, .parent = -1};
    AUTO_FREE char *packs = path_join(snapshot->directory, SNAPSHOT_PACKS);
    struct stat status;
    if ((mkdir(packs, 0700) < 0 && errno != EEXIST) || stat(packs, &status) < 0)
        return fail_errno("cannot make %s", packs);
    keeper.device = status.st_dev;
    if (plan->base && plan->needs_all)
        find_wasteful_packs(&keeper);
    int result = keep_all(&keeper);
    progress_clear();
    return result;
}

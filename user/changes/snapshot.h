// A workspace at one moment: a list of its files, and their bytes in packs. Snapshots share packs by hard
// links, so that removing one harms no other. Nothing is taken from git's index or objects, as a blob need
// not be the file's bytes.
#pragma once

#include "base/files.h"

// A file of this size has a pack to itself.
#define SNAPSHOT_LARGE_BYTES (8 << 20)
#define SNAPSHOT_MAX_FILES 500000
#define SNAPSHOT_PACKS "packs"

enum entry_flag {
    ENTRY_IS_RACY = 1 << 0,      // It could change again and keep its times.
    ENTRY_IS_IN_GIT = 1 << 1,    // At or beneath a git directory.
    ENTRY_IS_LINKED = 1 << 2,    // Its pack is a hard link to the file itself.
    ENTRY_IS_MOVED_IN = 1 << 3,  // It is older than the run, and was not at this path.
    ENTRY_IS_TOP = 1 << 4,       // Of a work tree, where the ignore rules from above end.
    ENTRY_HAS_UNLISTED = 1 << 5, // A directory with files that are ignored, or cannot be seen.
};

// As it is on disk.
struct snapshot_entry {
    uint64_t path, rules; // Offsets in the text. The second is 0 unless a directory has ignore rules.
    uint64_t inode, size, modified_ns, changed_ns;
    uint64_t stamp;        // As content_stamp gives it.
    uint64_t pack, offset; // The pack is 0 if the bytes are not kept.
    uint32_t mode, flags;
};

struct snapshot {
    char *directory;                       // The checkpoint's, which holds its packs.
    VECTOR(struct snapshot_entry) entries; // Each directory is followed by what is beneath it.
    // Strings. It starts with the directories of the work tree above the workspace, each followed by its
    // ignore rules, and then an empty one.
    struct buffer text;
};

#define AUTO_SNAPSHOT CLEANUP(snapshot_free)

// snapshot.c
static inline const char *snapshot_path(const struct snapshot *snapshot, const struct snapshot_entry *entry)
{
    return snapshot->text.bytes + entry->path;
}
// The order of the entries.
int snapshot_compare_paths(const char *one, const char *other);
// NULL if it has no such path. `snapshot` may be NULL. So may `cursor`, which makes a search in order cheap.
struct snapshot_entry *snapshot_find(const struct snapshot *snapshot, const char *path, size_t *cursor);
struct snapshot_entry *snapshot_find_parent(const struct snapshot *snapshot, const char *path);
// Appends a copy of the entry, and returns its number.
size_t snapshot_add(struct snapshot *snapshot, const char *path, struct snapshot_entry entry);
// Returns once it is on disk. If it equals `base`, which may be NULL, it is a link to that one's file.
int snapshot_save(const struct snapshot *snapshot, const char *name, const struct snapshot *base,
                  const char *base_name);
int snapshot_load(const char *directory, const char *name, struct snapshot *snapshot);
void snapshot_free(struct snapshot *snapshot);

// scan.c
struct scan_plan {
    const char *workspace, *git_directory; // The second is NULL unless it lies outside the workspace.
    const char *home;                      // May be NULL.
    // For a later look at a run's files: its first snapshot, whose ignore rules hold, and when it began.
    const struct snapshot *start;
    uint64_t began_ns;
    const struct snapshot *end; // What this lists is listed too, even if it is ignored. May be NULL.
};
// Lists the files, and reads none but git's rules. At a run's start, past a limit it fails with -E2BIG.
int snapshot_scan(const struct scan_plan *plan, struct snapshot *snapshot);

// keep.c
struct keep_plan {
    const struct snapshot *base; // Files that are as in this one are not copied again. May be NULL.
    uint64_t most_bytes;
    // Past that it fails with -E2BIG, as it does if a file cannot be read. Otherwise such files are not kept.
    bool needs_all;
    bool trusts_no_times;        // Files are compared byte by byte.
    const struct snapshot *only; // If set, no other paths are read.
};
// Gives each file its bytes, if it has none yet, and returns once they are on disk.
int snapshot_keep(struct snapshot *snapshot, const struct keep_plan *plan);

// packs.c
// Returns a string to free.
char *pack_path(const struct snapshot *snapshot, uint64_t pack);
// Gives `to` a pack of `from`'s.
int pack_share(const struct snapshot *from, const struct snapshot *to, uint64_t pack);
// Appends a kept file's bytes, or a symlink's target.
int snapshot_read(const struct snapshot *snapshot, const struct snapshot_entry *entry, struct buffer *bytes);
// A regular file that holds them, or a negative errno.
int snapshot_open(const struct snapshot *snapshot, const struct snapshot_entry *entry);
static inline bool entry_has_bytes(const struct snapshot_entry *entry)
{
    return S_ISREG(entry->mode) || S_ISLNK(entry->mode);
}
bool entries_have_same_times(const struct snapshot_entry *one, const struct snapshot_entry *other);
// In type, permissions and content. Either entry may be NULL, for no file.
bool entries_are_alike(const struct snapshot *first, const struct snapshot_entry *one,
                       const struct snapshot *second, const struct snapshot_entry *other);
// Whether they are git's index, before and after a `git status`.
bool entries_are_one_index(const struct snapshot *first, const struct snapshot_entry *one,
                           const struct snapshot *second, const struct snapshot_entry *other);

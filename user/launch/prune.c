// A tool's cache is first renamed out of its workspace's directory, so that no run ever finds half of one.
#include <fts.h>
#include <glob.h>
#include <linux/openat2.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/param.h>

#include "base/files.h"
#include "base/text.h"
#include "base/tree.h"
#include "launch/caches.h"
#include "launch/rescued.h"

#define SECONDS_PER_DAY 86400
#define BLOCKS_PER_MEGABYTE 2048
// As context_cache_name() makes it.
#define NAME_DIGITS (2 * (size_t)crypto_generichash_BYTES_MIN)
#define TRASH "pruning"

struct workspace {
    const char *name;
    struct timespec used;
    bool is_expired;
};

struct tool_cache {
    char *name;
    const struct workspace *workspace;
    long long blocks;
};

struct pruner {
    const char *top;
    int directory, trash;
    size_t discarded;
    VECTOR(struct workspace) workspaces;
    VECTOR(struct tool_cache) caches;
};

static void pruner_free(struct pruner *pruner)
{
    close_descriptor(&pruner->directory);
    close_descriptor(&pruner->trash);
    vector_each(cache, &pruner->caches)
        free(cache->name);
    free(pruner->caches.items);
    free(pruner->workspaces.items);
}

// A sandbox can outlive its launcher, and so the lock, while the daemon is down.
static bool is_mounted(const char *name)
{
    glob_t tables;
    bool is_found = glob("/proc/[0-9]*/mountinfo", GLOB_NOSORT, NULL, &tables) != 0;
    for (size_t index = 0; !is_found && index < tables.gl_pathc; index++) {
        AUTO_BUFFER struct buffer text = {0};
        file_read(AT_FDCWD, tables.gl_pathv[index], SIZE_MAX, &text);
        is_found = strstr(buffer_text(&text), name);
    }
    globfree(&tables);
    return is_found;
}

// Go leaves its modules' directories read-only, and a sandbox can close any.
static bool open_to_owner(int parent, const char *name)
{
    struct stat status;
    return fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           (!S_ISDIR(status.st_mode) || (status.st_mode & S_IRWXU) == S_IRWXU ||
            fchmodat(parent, name, S_IRWXU, AT_SYMLINK_NOFOLLOW) == 0);
}

// Files that a guest has rescued have no other copy. Nor has a file beside the caches, which is a history or
// an agent's database.
static void list_tools(int workspace, strings *names)
{
    AUTO_STRINGS strings all = {0};
    directory_list(workspace, ".", &all);
    vector_each(name, &all) {
        struct stat status;
        if (!text_equal(*name, RESCUED_IN_CACHE) &&
            fstatat(workspace, *name, &status, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISREG(status.st_mode))
            strings_keep(names, TAKE(*name));
    }
}

static int open_workspace(const struct pruner *pruner, const struct workspace *workspace)
{
    return openat(pruner->directory, workspace->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

// Takes one tool's cache, or with NULL all. Returns false if a sandbox uses the workspace, or has since it
// was listed.
static bool discard(struct pruner *pruner, const struct workspace *workspace, const char *tool)
{
    AUTO_CLOSE int directory = is_mounted(workspace->name) ? -1 : open_workspace(pruner, workspace);
    struct stat status;
    if (directory < 0 || flock(directory, LOCK_EX | LOCK_NB) < 0 || fstat(directory, &status) < 0 ||
        memcmp(&status.st_mtim, &workspace->used, sizeof workspace->used) != 0)
        return false;
    AUTO_STRINGS strings names = {0};
    if (tool)
        strings_add(&names, tool);
    else
        list_tools(directory, &names);
    bool is_done = true;
    vector_each(name, &names) {
        AUTO_FREE char *number = format_string("%zu", pruner->discarded++);
        is_done &= open_to_owner(directory, *name) && renameat(directory, *name, pruner->trash, number) == 0;
    }
    if (unlinkat(pruner->directory, workspace->name, AT_REMOVEDIR) < 0)
        futimens(directory, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, workspace->used});
    return is_done;
}

static long long count_blocks(const char *path)
{
    long long blocks = 0;
    FTS *walk = fts_open((char *[]){(char *)path, NULL}, FTS_PHYSICAL | FTS_XDEV, NULL);
    for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
        const struct stat *status = entry->fts_statp;
        if (entry->fts_info == FTS_D)
            blocks += status->st_blocks;
        else if (entry->fts_info == FTS_F)
            blocks += status->st_blocks / (long long)MAX(status->st_nlink, 1);
    }
    if (walk)
        fts_close(walk);
    return blocks;
}

// Returns the blocks that it holds.
static long long measure(struct pruner *pruner, const struct workspace *workspace)
{
    AUTO_CLOSE int directory = open_workspace(pruner, workspace);
    AUTO_STRINGS strings names = {0};
    list_tools(directory, &names);
    long long total = 0;
    vector_each(name, &names) {
        AUTO_FREE char *path = format_string("%s/%s/%s", pruner->top, workspace->name, *name);
        long long blocks = path_is_directory(path) ? count_blocks(path) : 0;
        vector_push(&pruner->caches, {TAKE(*name), workspace, blocks});
        total += blocks;
    }
    return total;
}

// The workspace that was used longest ago comes first, and in it the largest.
static int compare_caches(const void *one, const void *other)
{
    const struct tool_cache *left = one, *right = other;
    time_t first = left->workspace->used.tv_sec, second = right->workspace->used.tv_sec;
    return first != second ? (first > second) - (first < second)
                           : (left->blocks < right->blocks) - (left->blocks > right->blocks);
}

static void prune_by_size(struct pruner *pruner, long long most_blocks)
{
    long long total = 0;
    vector_each(workspace, &pruner->workspaces)
        total += measure(pruner, workspace);
    vector_sort(&pruner->caches, compare_caches);
    vector_each(cache, &pruner->caches)
        if (total > most_blocks && cache->blocks && discard(pruner, cache->workspace, cache->name))
            total -= cache->blocks;
}

static void list_workspaces(struct pruner *pruner, const strings *names, struct cache_limits limits,
                            time_t now)
{
    vector_each(name, names) {
        struct stat status;
        if (strlen(*name) != NAME_DIGITS || strspn(*name, "0123456789abcdef") != NAME_DIGITS ||
            fstatat(pruner->directory, *name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISDIR(status.st_mode) ||
            !open_to_owner(pruner->directory, *name))
            continue;
        // A sandbox can set the first to any future, but not the second.
        time_t used = MIN(status.st_mtime, status.st_ctime);
        vector_push(&pruner->workspaces,
                    {*name, status.st_mtim, limits.days && now - used > limits.days * SECONDS_PER_DAY});
    }
}

void caches_prune(const char *top, struct cache_limits limits, time_t now)
{
    CLEANUP(pruner_free)
    struct pruner pruner = {top, open_resolving(AT_FDCWD, top, O_RDONLY | O_DIRECTORY, RESOLVE_NO_SYMLINKS),
                            -1};
    AUTO_STRINGS strings names = {0};
    if (pruner.directory < 0 || directory_list(pruner.directory, ".", &names) < 0)
        return;
    AUTO_FREE char *trash = path_join(top, TRASH);
    // A pruner that was killed has left its own.
    tree_remove(trash);
    mkdirat(pruner.directory, TRASH, S_IRWXU);
    pruner.trash = openat(pruner.directory, TRASH, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (pruner.trash < 0)
        return;
    list_workspaces(&pruner, &names, limits, now);
    vector_each(workspace, &pruner.workspaces)
        if (workspace->is_expired)
            discard(&pruner, workspace, NULL);
    if (limits.megabytes)
        prune_by_size(&pruner, limits.megabytes * BLOCKS_PER_MEGABYTE);
    tree_remove(trash);
}

#include "launch/rescued.h"

#include <fts.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <time.h>

#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "base/tree.h"

#define KEPT_DAYS 14
#define KEPT_GIB 4
#define SECONDS_PER_DAY 86400
#define SHOWN_FILES 3
// Ends the name of an empty file beside a directory that has yet to be announced.
#define UNANNOUNCED ".unannounced"

struct contents {
    const char *name;
    time_t saved;
    unsigned long long bytes, files;
};

char *rescued_store(const struct identity *user)
{
    return user->home && *user->home == '/' ? path_join(user->home, STATE_DIRECTORY_IN_HOME "/rescued")
                                            : NULL;
}

static int compare_names(const FTSENT **one, const FTSENT **other)
{
    return strcmp((*one)->fts_name, (*other)->fts_name);
}

// Names the first few files in `shown`, which may be NULL.
static struct contents list_contents(const char *store, const char *name, struct buffer *shown)
{
    struct contents found = {name};
    AUTO_FREE char *top = path_join(store, name);
    FTS *walk = fts_open((char *[]){top, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, compare_names);
    for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
        if (entry->fts_info == FTS_DP || entry->fts_info == FTS_NS || entry->fts_info == FTS_ERR)
            continue;
        found.bytes += (unsigned long long)entry->fts_statp->st_blocks * 512;
        if (!entry->fts_level)
            found.saved = entry->fts_statp->st_mtime;
        else if (!S_ISDIR(entry->fts_statp->st_mode) && found.files++ < SHOWN_FILES && shown)
            buffer_format(shown, "%s%.200s", shown->length ? ", " : ": ", entry->fts_path + strlen(top));
    }
    if (walk)
        fts_close(walk);
    return found;
}

static int compare_newest_first(const void *one, const void *other)
{
    time_t first = ((const struct contents *)one)->saved, second = ((const struct contents *)other)->saved;
    return (first < second) - (first > second);
}

static void make_room(const char *store, const char *newest)
{
    AUTO_STRINGS strings names = {0};
    directory_list(AT_FDCWD, store, &names);
    AUTO_VECTOR VECTOR(struct contents) others = {0};
    vector_each(name, &names)
        if (!text_equal(*name, newest) && !strchr(*name, '.'))
            vector_push(&others, list_contents(store, *name, NULL));
    vector_sort(&others, compare_newest_first);
    unsigned long long total = 0;
    vector_each(other, &others) {
        AUTO_FREE char *path = path_join(store, other->name);
        total += other->bytes;
        if (total > (unsigned long long)KEPT_GIB << 30 && tree_remove(path) == 0)
            say("removed %s, as the files saved from earlier sandboxes had passed %d GiB", path, KEPT_GIB);
    }
}

void rescued_announce(const char *store, const char *sandbox)
{
    AUTO_BUFFER struct buffer files = {0};
    struct contents saved = list_contents(store, sandbox, &files);
    if (saved.files > SHOWN_FILES)
        buffer_format(&files, " and %llu more", saved.files - SHOWN_FILES);
    if (!saved.saved)
        return;
    say("sandbox %s may have moved files to its scratch space, which is gone%s", sandbox,
        buffer_text(&files));
    say("they are saved for %d days in %s/%s", KEPT_DAYS, store, sandbox);
    make_room(store, sandbox);
}

void rescued_announce_later(const char *store, const char *sandbox)
{
    AUTO_FREE char *mark = format_string("%s/%s" UNANNOUNCED, store, sandbox);
    AUTO_CLOSE int made = open(mark, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
}

// Those that are announced late get their full time from then.
static void announce_marked(const char *store, const char *mark)
{
    AUTO_FREE char *sandbox = must(strndup(mark, strcspn(mark, ".")));
    AUTO_FREE char *path = path_join(store, sandbox);
    utimensat(AT_FDCWD, path, NULL, AT_SYMLINK_NOFOLLOW);
    rescued_announce(store, sandbox);
}

void rescued_clean_up(const struct identity *user)
{
    AUTO_FREE char *store = rescued_store(user);
    AUTO_STRINGS strings names = {0};
    if (!store || directory_list(AT_FDCWD, store, &names) < 0)
        return;
    vector_each(name, &names) {
        AUTO_FREE char *path = strstr(*name, UNANNOUNCED) ? path_join(store, *name) : NULL;
        if (path && unlink(path) == 0)
            announce_marked(store, *name);
    }
    vector_each(name, &names) {
        AUTO_FREE char *path = path_join(store, *name);
        struct stat status;
        if (lstat(path, &status) == 0 && time(NULL) - status.st_mtime > (time_t)KEPT_DAYS * SECONDS_PER_DAY)
            tree_remove(path);
    }
}

// Any sandbox of the workspace can write the cache, so no link there is followed.
void rescued_adopt(const struct launch *launch)
{
    AUTO_FREE char *store = rescued_store(&launch->identity);
    AUTO_FREE char *left = launch->cache_source ? path_join(launch->cache_source, RESCUED_IN_CACHE) : NULL;
    AUTO_CLOSE int directory =
        store && left ? open_resolving(AT_FDCWD, left, O_RDONLY | O_DIRECTORY, RESOLVE_NO_SYMLINKS) : -1;
    AUTO_STRINGS strings names = {0};
    if (directory < 0 || directory_list(directory, ".", &names) < 0)
        return;
    vector_each(name, &names) {
        // The mark says that the guest has finished with it.
        if (!strstr(*name, UNANNOUNCED) || unlinkat(directory, *name, 0) < 0)
            continue;
        AUTO_FREE char *sandbox = must(strndup(*name, strcspn(*name, ".")));
        AUTO_FREE char *path = path_join(store, sandbox);
        if (directory_make(store, 0700) == 0 && renameat(directory, sandbox, AT_FDCWD, path) == 0)
            announce_marked(store, *name);
        else if (errno != ENOENT)
            say("what sandbox %s may have moved to its scratch space is saved in %s/%s", sandbox, left,
                sandbox);
    }
}

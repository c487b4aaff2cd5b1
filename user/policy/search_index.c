#include "policy/search_index.h"

#include <linux/magic.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>

#include "base/files.h"
#include "base/text.h"
#include "policy/cache_file.h"

// A search that costs less, in directory entries, is not worth the watches.
#define LEAST_COST 1000
#define MAX_WATCH_LIST_BYTES (256 << 20)
#define WATCH_IN_FDINFO "\ninotify wd:"

// The file's first field. A workspace is watched from its second start on, since many never have one.
#define UNWATCHED "unwatched"
#define TO_BE_WATCHED "to be watched"
// Then come the top directory's watch, the paths that were found, "", and each watch with its path.
#define WATCHED "watched"

struct watches {
    const struct search_index *index;
    int top;
    struct intern numbers;
    strings paths; // By place in `numbers`. NULL for a directory that is gone.
};

static void watches_free(struct watches *watches)
{
    intern_free(&watches->numbers);
    strings_free(&watches->paths);
}

// A directory that has moved keeps its watch.
static void set_path(struct watches *watches, int watch, const char *path)
{
    char **known = intern_item(&watches->numbers, &watches->paths, &watch, sizeof watch);
    free(*known);
    *known = path ? copy_string(path) : NULL;
}

// NULL if it is unknown or gone.
static const char *path_of(const struct watches *watches, int watch)
{
    uint32_t place;
    bool is_known = watches->paths.count && intern_find(&watches->numbers, &watch, sizeof watch, &place);
    return is_known ? watches->paths.items[place] : NULL;
}

static bool add_watch(void *context, int directory, const char *path)
{
    struct watches *watches = context;
    // Unlocking an encrypted directory changes its names without an event, and a watch would hinder locking
    // it.
    struct statx status;
    if (statx(directory, "", AT_EMPTY_PATH, 0, &status) < 0 || (status.stx_attributes & STATX_ATTR_ENCRYPTED))
        return false;
    AUTO_FREE char *same = descriptor_path(directory);
    int watch = inotify_add_watch(watches->index->inotify, same, IN_CREATE | IN_MOVED_TO);
    if (watch < 0)
        return false;
    if (text_equal(path, watches->index->workspace))
        watches->top = watch;
    set_path(watches, watch, path);
    return true;
}

// Appends the path of each name that has appeared. Returns false if any may be missing.
static bool read_events(struct watches *watches, int bytes, strings *paths)
{
    AUTO_FREE char *events = allocate((size_t)bytes);
    if (read(watches->index->inotify, events, (size_t)bytes) != bytes)
        return false;
    for (const char *at = events; at < events + bytes;) {
        const struct inotify_event *event = (const void *)at;
        at += sizeof *event + event->len;
        if (event->mask & IN_IGNORED) {
            set_path(watches, event->wd, NULL);
            continue;
        }
        // An overflow has no watch, and an unmount no name.
        const char *directory = path_of(watches, event->wd);
        if (!directory || !event->len)
            return false;
        strings_keep(paths, path_join(directory, event->name));
    }
    return true;
}

// By the kernel's list, since a start that was killed has left watches that no file names.
static void remove_watches(int inotify)
{
    AUTO_FREE char *info = format_string("/proc/self/fdinfo/%d", inotify);
    AUTO_BUFFER struct buffer list = {0};
    file_read(AT_FDCWD, info, MAX_WATCH_LIST_BYTES, &list);
    for (const char *at = buffer_text(&list); (at = strstr(at, WATCH_IN_FDINFO));) {
        at += strlen(WATCH_IN_FDINFO);
        inotify_rm_watch(inotify, (int)strtol(at, NULL, 16));
    }
    for (char events[16384]; read(inotify, events, sizeof events) > 0;)
        continue;
}

// On any other, a name can appear without this kernel's doing, as from another host or a lower layer.
static bool reports_every_name(const char *directory)
{
    struct statfs status;
    return statfs(directory, &status) == 0 &&
           (status.f_type == EXT4_SUPER_MAGIC || status.f_type == XFS_SUPER_MAGIC ||
            status.f_type == BTRFS_SUPER_MAGIC || status.f_type == F2FS_SUPER_MAGIC ||
            status.f_type == TMPFS_MAGIC);
}

static bool is_complete(const struct findings *findings)
{
    return !findings->is_cut && !findings->has_gaps;
}

static void add_number(struct buffer *fields, int number)
{
    buffer_add_number(fields, (uint64_t)number);
    buffer_add_byte(fields, '\0');
}

static int next_number(struct cache_file *file)
{
    return (int)strtol(cache_file_next(file), NULL, 10);
}

static void save(const struct watches *watches, const struct findings *findings)
{
    AUTO_BUFFER struct buffer fields = {0};
    cache_file_add(&fields, WATCHED);
    add_number(&fields, watches->top);
    vector_each(path, &findings->links)
        cache_file_add(&fields, *path);
    vector_each(path, &findings->files)
        cache_file_add(&fields, *path);
    cache_file_add(&fields, "");
    for (uint32_t place = 0; place < watches->paths.count; place++) {
        if (!watches->paths.items[place])
            continue;
        add_number(&fields, *(const int *)intern_get(&watches->numbers, place, NULL));
        cache_file_add(&fields, watches->paths.items[place]);
    }
    cache_file_write(watches->index->file, watches->index->key, &fields, NULL, 0);
}

static void run_watching(struct searcher *searcher, struct search search, strings *paths,
                         struct watches *watches, struct findings *findings)
{
    search.watch = add_watch;
    search.context = watches;
    search_run(searcher, &search, paths, findings);
}

// Returns whether the findings are all that a whole search would find.
static bool update(struct searcher *searcher, const struct search *search, struct cache_file *file,
                   struct findings *findings)
{
    CLEANUP(watches_free) struct watches watches = {searcher->index};
    AUTO_STRINGS strings paths = {0};
    int top = next_number(file);
    for (const char *path; *(path = cache_file_next(file));)
        strings_add(&paths, path);
    int pending; // In bytes.
    if (ioctl(searcher->index->inotify, FIONREAD, &pending) < 0)
        return false;
    for (int watch; pending && (watch = next_number(file));)
        set_path(&watches, watch, cache_file_next(file));
    // Events can be read only once. If this start is killed, the file must not outlast them.
    if (pending && (!cache_file_erase(searcher->index->file) || !read_events(&watches, pending, &paths)))
        return false;
    run_watching(searcher, *search, &paths, &watches, findings);
    // Only the same directory has the same watch.
    if (!is_complete(findings) || watches.top != top)
        return false;
    if (pending)
        save(&watches, findings);
    return true;
}

static void save_state(const struct search_index *index, const char *state)
{
    cache_file_write(index->file, index->key, &(struct buffer){(char *)state, strlen(state) + 1}, NULL, 0);
}

static void build(struct searcher *searcher, const struct search *search, struct findings *findings)
{
    CLEANUP(watches_free) struct watches watches = {searcher->index};
    run_watching(searcher, *search, NULL, &watches, findings);
    if (is_complete(findings)) {
        save(&watches, findings);
    } else {
        remove_watches(searcher->index->inotify);
        save_state(searcher->index, UNWATCHED);
    }
}

static void find(struct searcher *searcher, const struct search *search, struct findings *findings)
{
    const struct search_index *index = searcher->index;
    AUTO_CACHE_FILE struct cache_file file = {0};
    const char *state = cache_file_open(index->file, index->key, &file) ? cache_file_next(&file) : "";
    bool was_unwatched = text_equal(state, UNWATCHED);
    bool is_to_be_watched = text_equal(state, TO_BE_WATCHED);
    size_t spent = searcher->spent;
    if (text_equal(state, WATCHED) && update(searcher, search, &file, findings))
        return;
    searcher->spent = spent;
    findings_free(findings);
    bool is_erased = !was_unwatched && cache_file_erase(index->file);
    if (is_erased && !is_to_be_watched)
        remove_watches(index->inotify);
    if (is_erased && is_to_be_watched && reports_every_name(search->directory)) {
        build(searcher, search, findings);
        return;
    }
    search_run(searcher, search, NULL, findings);
    if (is_complete(findings) && findings->cost >= LEAST_COST && reports_every_name(search->directory))
        save_state(index, TO_BE_WATCHED);
    else if (is_erased)
        save_state(index, UNWATCHED);
}

void search_index_find(struct searcher *searcher, const struct search *search, struct findings *findings)
{
    struct search_index *index = searcher->index;
    if (!index || !text_equal(search->directory, index->workspace) || *search->wildcards ||
        search->budget != SEARCH_WORKSPACE_BUDGET) {
        search_run(searcher, search, NULL, findings);
        return;
    }
    AUTO_BUFFER struct buffer key = {0};
    vector_each(glob, &searcher->names)
        buffer_format(&key, "name %s\n", glob->text);
    vector_each(glob, &searcher->unsearched)
        buffer_format(&key, "unsearched %s\n", glob->text);
    buffer_add_string(&key, search->directory);
    if (!index->key || !text_equal(index->key, key.bytes)) {
        search_index_free(index);
        index->key = buffer_take(&key);
        find(searcher, search, &index->findings);
    }
    strings_add_copies(&findings->links, &index->findings.links);
    strings_add_copies(&findings->files, &index->findings.files);
    strings_add_copies(&findings->closed, &index->findings.closed);
    findings->is_cut = index->findings.is_cut;
}

void search_index_free(struct search_index *index)
{
    free(TAKE(index->key));
    findings_free(&index->findings);
}

#include "policy/stat_cache.h"

#include <errno.h>

#include "base/files.h"
#include "base/intern.h"
#include "shared/limits.h"

#define RECENT_SLOTS 64

static struct stat_cache {
    struct intern paths;
    VECTOR(struct cached_stat) seen; // By the path's number.
    // Paths are resolved from the top down, so this spares a look at all that would lie beneath it.
    char *last_missing;
    // Numbers of paths. The same few directories lead to nearly everything.
    uint32_t recent[RECENT_SLOTS];
} known;

static struct cached_stat look(const char *path)
{
    struct stat status;
    if (lstat(path, &status) < 0) {
        if (errno == ENOENT && *path) {
            free(known.last_missing);
            known.last_missing = copy_string(path);
        }
        return (struct cached_stat){0};
    }
    char link[PK_TEXT_BYTES];
    ssize_t length = S_ISLNK(status.st_mode) ? readlink(path, link, sizeof link) : 0;
    return (struct cached_stat){status.st_mode, status.st_uid, status.st_ino, (uint64_t)status.st_size,
                                length > 0 ? must(strndup(link, (size_t)length)) : NULL};
}

static uint32_t number_of(const char *path)
{
    size_t length = strlen(path),
           slot = (length * 7 + (unsigned char)path[length - (length > 0)]) % RECENT_SLOTS;
    return intern_add_likely(&known.paths, path, length, &known.recent[slot]);
}

const struct cached_stat *stat_cache_get(const char *path)
{
    static const struct cached_stat nothing;
    if (known.last_missing && path_is_within(path, known.last_missing))
        return &nothing;
    uint32_t number = number_of(path);
    if (number == known.seen.count)
        vector_push(&known.seen, look(path));
    return &known.seen.items[number];
}

void stat_cache_clear(void)
{
    vector_each(cached, &known.seen)
        free(cached->link);
    free(known.seen.items);
    free(known.last_missing);
    intern_free(&known.paths);
    known = (struct stat_cache){0};
}

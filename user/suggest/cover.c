#include "suggest/cover.h"

#include "base/files.h"
#include "base/text.h"

// The fewest entries that a directory replaces.
#define SEVERAL 3

struct cover {
    bool (*may_stand_in)(const char *directory, const void *context);
    const void *context;
    strings chosen;
};

// Covers the paths from `first` on that lie within its first `length` bytes, and returns the next.
// The depth is bounded by PATH_MAX.
// NOLINTNEXTLINE(misc-no-recursion)
static char **cover_directory(struct cover *cover, char **first, char **end, size_t length)
{
    AUTO_FREE char *directory = must(strndup(*first, length));
    bool is_wanted_itself = !(*first)[length];
    size_t chosen_before = cover->chosen.count;
    char **next = first;
    while (next < end && path_is_within(*next, directory))
        next = is_wanted_itself
                   ? next + 1
                   : cover_directory(cover, next, end, length + 1 + strcspn(*next + length + 1, "/"));
    if (is_wanted_itself || (length && cover->chosen.count - chosen_before >= SEVERAL &&
                             cover->may_stand_in(directory, cover->context))) {
        while (cover->chosen.count > chosen_before)
            free(cover->chosen.items[--cover->chosen.count]);
        strings_keep(&cover->chosen, TAKE(directory));
    }
    return next;
}

void cover_paths(strings *paths, bool (*may_stand_in)(const char *directory, const void *context),
                 const void *context)
{
    if (!paths->count)
        return;
    struct cover cover = {may_stand_in, context};
    paths_sort(paths);
    cover_directory(&cover, paths->items, paths->items + paths->count, 0);
    strings_free(paths);
    *paths = cover.chosen;
}

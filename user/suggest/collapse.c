#include "suggest/collapse.h"

#include "base/files.h"

// The fewest entries that a directory replaces.
#define SEVERAL 3

struct collapse {
    bool (*may_collapse)(const char *directory, const void *context);
    const void *context;
    strings chosen;
};

// Covers the paths from `first` on that lie within its first `length` bytes, and returns the next.
// The depth is bounded by PATH_MAX.
// NOLINTNEXTLINE(misc-no-recursion)
static char **collapse_directory(struct collapse *collapse, char **first, char **end, size_t length)
{
    AUTO_FREE char *directory = must(strndup(*first, length));
    bool is_wanted_itself = !(*first)[length];
    size_t chosen_before = collapse->chosen.count;
    char **next = first;
    while (next < end && path_is_within(*next, directory))
        next = is_wanted_itself
                   ? next + 1
                   : collapse_directory(collapse, next, end, length + 1 + strcspn(*next + length + 1, "/"));
    if (is_wanted_itself || (length && collapse->chosen.count - chosen_before >= SEVERAL &&
                             collapse->may_collapse(directory, collapse->context))) {
        while (collapse->chosen.count > chosen_before)
            free(collapse->chosen.items[--collapse->chosen.count]);
        strings_keep(&collapse->chosen, TAKE(directory));
    }
    return next;
}

void collapse_paths(strings *paths, bool (*may_collapse)(const char *directory, const void *context),
                    const void *context)
{
    if (!paths->count)
        return;
    struct collapse collapse = {may_collapse, context};
    paths_sort(paths);
    collapse_directory(&collapse, paths->items, paths->items + paths->count, 0);
    strings_free(paths);
    *paths = collapse.chosen;
}

// Looking through directories for symlinks, and for files of certain names. The compiler asks
// facts_recall_found first, searches through inputs.h, and gives facts_note_found what it goes on to use.
#pragma once

#include "base/intern.h"

// Patterns for fnmatch. The last that matches decides, and "!" makes one an exception.
struct name_glob {
    char *text;
    const char *pattern; // The text, without its "!".
    size_t head, tail;   // How many plain bytes it starts and ends with.
    size_t length;
    uint32_t earlier; // The next in its chain.
    bool is_exception;
};

// Every name in a workspace is tried, so the globs are chained by their last byte, the latest first. Those
// that end in a wildcard are under 0. A link is an index plus one.
typedef struct {
    struct name_glob *items;
    size_t count, capacity;
    uint32_t chains[UINT8_MAX + 1];
} name_globs;

void name_globs_add(name_globs *globs, const char *pattern);
bool name_globs_match(const name_globs *globs, const char *name);
void name_globs_free(name_globs *globs);

// How far the components of a path get in a pattern's wildcards.
struct progress {
    VECTOR(const char *) left; // What is left of the wildcards after the whole path, in each way to match.
    const char *beneath; // What is left of the path after the deepest whole match. NULL if there is none.
};

// The wildcards start at `directory`. Free the result with AUTO_VECTOR.
struct progress search_follow(const char *directory, const char *wildcards, const char *path);
// Whether they match the path, or a directory above it.
bool search_covers(const char *directory, const char *wildcards, const char *path);

struct findings {
    strings links, files;
    strings closed; // Directories of the user's own that they cannot read.
    bool is_cut;    // The budget ran out, or a directory failed.
    bool has_gaps;  // It passed over a mount, or a directory that could not be read or watched.
    size_t cost;
};

void findings_free(struct findings *findings);

struct listing;
struct search_index;

struct searcher {
    const char *root;           // NULL for our own.
    name_globs names;           // Of the files to find.
    name_globs unsearched;      // Whole paths of directories.
    struct search_index *index; // May be NULL.
    size_t spent;
    struct intern directories, searches;
    VECTOR(struct listing) listings; // By the directory's number.
    VECTOR(struct findings) results; // By the search's number.
};

// A budget is in directory entries.
#define SEARCH_WORKSPACE_BUDGET 500000

struct search {
    const char *directory; // Resolved.
    const char *wildcards; // From search_bounded_part.
    size_t budget;
    // If set, it is called for each directory before that is read. Returns whether it could watch it.
    bool (*watch)(void *context, int directory, const char *path);
    void *context;
};

// Past a `**`, everything has to be looked at, so patterns that start alike share one search. Returns a
// string to free.
char *search_bounded_part(const char *wildcards);
// Finds what lies beneath the directory, where the wildcards could match, nearest first. It enters no
// symlink, and no mount unless the wildcards spell out that depth. With `paths`, it looks only at and beneath
// those.
void search_run(struct searcher *searcher, const struct search *search, strings *paths,
                struct findings *findings);
void searcher_free(struct searcher *searcher);
// Opens a regular file that is not empty, and nothing else, and follows no symlink. Returns a descriptor.
int search_open(const char *root, const char *path);
// Appends such a file. One that is longer than `limit` is -EFBIG, with its start.
int search_read(const char *root, const char *path, size_t limit, struct buffer *contents);

// Whether git has a file's very content. A sandbox can write the index, but cannot put the id of a content
// there without knowing that content.
#pragma once

#include "base/buffer.h"

// Holds the index of the repository that was last asked about.
struct git_index {
    const char *root; // NULL for our own.
    char *directory;
    struct buffer bytes;
    size_t shared_start; // Where a split index's second file begins in those.
};

// `file` is resolved.
bool git_index_has(struct git_index *index, const char *file, const struct buffer *content);
// Whether the nearest repository above `directory` has an entry at or beneath it. `relative` is its path
// there.
bool git_index_tracks(struct git_index *index, const char *directory, const char *relative);
void git_index_free(struct git_index *index);

// Keeps what the search of a large workspace found from one start to the next.
//
// Each directory gets an inotify watch before it is read, so every name that appears in one later has an
// event. The next search looks only at those names, and at what it found before. Whatever could hide a name
// from that, such as a lost event, a mount or a directory that cannot be read, makes it a whole search.
#pragma once

#include "policy/search.h"

struct search_index {
    const char *workspace;
    int file, inotify; // For the caller's sole use meanwhile.
    // A start that finds its cached tables out of date asks twice.
    char *key;
    struct findings findings;
};

// In place of search_run. It uses the searcher's index, if there is one, for the search of the workspace.
void search_index_find(struct searcher *searcher, const struct search *search, struct findings *findings);
// Closes nothing.
void search_index_free(struct search_index *index);

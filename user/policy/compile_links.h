// The kernel judges the path that an access resolves to. So a block is made to cover what the symlinks at,
// beneath or on the way to its names lead to. That waits until every rule is known.
#pragma once

#include "policy/pattern.h"
#include "policy/policy.h"
#include "policy/search.h"

struct compiler;

struct block {
    char *directory, *wildcards; // A pattern, with its literal part resolved.
    unsigned slots;
    uint16_t mark;
};

// A plain allow entry of the user's, or the workspace.
struct opening {
    char *path;
    unsigned slots; // The blocks that it lifts.
};

// An entry of secretContents.
struct secret_kind {
    const struct entry *entry;
    uint16_t mark;
};

struct links {
    VECTOR(struct block) blocks;
    VECTOR(struct opening) openings;
    VECTOR(struct secret_kind) secret_kinds;
    strings granted;        // Names, through a symlink, of what picket allows by itself.
    strings git_files;      // Those that git's global settings name.
    struct intern followed; // What a block has been extended to.
    struct searcher searcher;
    // The workspace and the user's allowed directories, once they have been searched.
    bool has_searched;
    strings found, candidates;
};

void links_note_grant(struct compiler *compiler, const char *path);
// Once the secret kinds are known, and before any of the rest.
void links_prepare(struct compiler *compiler);
// Searches the workspace and the user's allowed directories, once, for `found` and `candidates`.
void links_search_places(struct compiler *compiler);
// Whether a block with one of these slots names the path, or a directory above it.
bool links_is_named(const struct compiler *compiler, const char *path, unsigned slots);
int links_follow(struct compiler *compiler);
void links_free(struct links *links);

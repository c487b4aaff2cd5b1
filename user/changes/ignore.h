// git's ignore rules, as gitignore(5) has them. git is not asked: it would run what a repository's settings
// name, and could not apply the rules that a run has since removed.
#pragma once

#include "base/buffer.h"

struct ignore_pattern {
    const char *glob;
    bool is_negated, is_for_directories;
    bool is_anchored; // It matches the path from its directory, and not a name at any depth.
};

// Those of one directory.
struct ignore_rules {
    const struct ignore_rules *outer; // NULL at the top of a work tree.
    size_t directory_length;
    char *text;
    VECTOR(struct ignore_pattern) patterns;
};

#define AUTO_IGNORE_RULES CLEANUP(ignore_rules_free)

struct work_tree {
    char *top;
    // The index's paths, read at the first question.
    struct buffer names;
    VECTOR(size_t) sorted; // Offsets in those.
};

#define AUTO_WORK_TREE CLEANUP(work_tree_free)

// ignore.c
void ignore_rules_parse(struct ignore_rules *rules, const char *text);
// For an absolute path beneath their directory. `rules` may be NULL.
bool ignore_rules_match(const struct ignore_rules *rules, const char *path, bool is_directory);
void ignore_rules_free(struct ignore_rules *rules);

// work_tree.c. Each appends patterns, of which the later win.
void work_tree_read_gitignore(const char *directory, struct buffer *text);
// core.excludesFile and info/exclude. Returns false if `top` has no repository. `home` may be NULL.
bool work_tree_read_excludes(const char *top, const char *home, struct buffer *text);
// Whether the index has an entry at or beneath an absolute path.
bool work_tree_tracks(struct work_tree *tree, const char *path);
void work_tree_free(struct work_tree *tree);
// Whether two index files differ only in what `git status` refreshes.
bool work_tree_indexes_agree(const struct buffer *one, const struct buffer *other);

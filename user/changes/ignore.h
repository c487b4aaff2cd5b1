// git's ignore rules, as gitignore(5) has them. git is not asked: it would run what a repository's settings
// name, and could not apply the rules that a run has since removed.
#pragma once

#include "base/intern.h"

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

// ignore.c
void ignore_rules_parse(struct ignore_rules *rules, const char *text);
// For an absolute path beneath their directory. `rules` may be NULL.
bool ignore_rules_match(const struct ignore_rules *rules, const char *path, bool is_directory);
void ignore_rules_free(struct ignore_rules *rules);

// work_tree.c. Each appends patterns, of which the later win.
void work_tree_read_gitignore(const char *directory, struct buffer *text);
// core.excludesFile and info/exclude. Returns false if `top` has no repository. `home` may be NULL.
bool work_tree_read_excludes(const char *top, const char *home, struct buffer *text);
// Adds each path in the index, and the directories above them, relative to `top`.
void work_tree_list_tracked(const char *top, struct intern *paths);
// Whether two index files differ only in what `git status` refreshes.
bool work_tree_indexes_agree(const struct buffer *one, const struct buffer *other);

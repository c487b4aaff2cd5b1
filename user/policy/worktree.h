#pragma once

#include "policy/resolve.h"

// Where the workspace's `.git` points, or NULL if that is no such file. Returns a string to free.
char *worktree_own_directory(const struct resolve_options *options, const char *workspace);
// If the workspace is a linked git worktree, the git directory that it shares with the main one.
// Otherwise NULL. Returns a string to free.
char *worktree_shared_directory(const struct resolve_options *options, const char *workspace);

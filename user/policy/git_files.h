// What the workspace's repository, and the user's settings, already make git read or run.
#pragma once

#include "policy/profiles.h"
#include "policy/resolve.h"

// The files that the user's own git settings name: includes, ignore lists and the like.
// The baseline keeps every sandbox from changing those settings. `home` may be NULL.
void git_files_find(const struct resolve_options *options, const profiles *all, const char *home,
                    strings *files);
// The git directory of a workspace that does not hold its own: a package of a monorepo, a submodule or a
// linked worktree. Otherwise NULL. Returns a string to free.
char *git_outside_directory(const struct resolve_options *options, const struct context *context);

struct git_repository {
    strings directories; // Its git directories, whatever they are called.
    strings includes;    // Settings files.
    strings programs;    // Hooks and the like, and directories of them.
};

#define AUTO_GIT_REPOSITORY CLEANUP(git_repository_free)

// All paths are resolved.
void git_repository_find(const struct resolve_options *options, const struct context *context,
                         const profiles *all, struct git_repository *repository);
void git_repository_free(struct git_repository *repository);

// What the workspace's repository, and the user's settings, already make git read or run.
#pragma once

#include "policy/profiles.h"
#include "policy/resolve.h"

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

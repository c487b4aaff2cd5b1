// Everything that is settled before a sandbox's command starts.
#pragma once

#include "base/buffer.h"
#include "launch/identity.h"
#include "policy/plan.h"

enum {
    STATUS_FAIL_ON = 123,
    STATUS_EXPIRED,
    STATUS_CANNOT_ENFORCE,
    STATUS_DENIED,
    STATUS_NOT_FOUND,
};

struct launch {
    // From the command line. All but argv may be NULL.
    char **argv;
    const char *policy_file, *workspace, *events_file;
    bool is_quiet; // Nothing is summed up at the end.

    strings words; // Holds argv once an agent's profile has added to it.
    struct identity identity;
    struct plan plan;
    int events; // The events file, or -1.
    char *start_directory;
    strings environment;
    // Places in scratch space, or NULL.
    char *cache, *scratch_home;
    char *cache_source; // The workspace's own cache on the host, or NULL if it lasts only for this run.
    char *git_settings; // Stands in for the user's own, where those cannot be read.
    char *git_identity; // Its contents.
};

#define AUTO_LAUNCH CLEANUP(launch_free)

// prepare.c. Fails with -ENOEXEC if there is no such command.
int launch_prepare(struct launch *launch);
void launch_free(struct launch *launch);

// outside.c: runs a program unconfined, as the user, and collects what it prints. A program that
// the sandbox could have written is refused.
int launch_run_outside(const struct launch *launch, char *const *argv, struct buffer *output);

// environment.c
int environment_prepare(struct launch *launch);
// Replaces a variable, or with NULL removes it.
void environment_set(strings *environment, const char *name, const char *value);

// seeds.c. In the child, once it is confined. Whatever fails is left to be downloaded.
void seeds_link(const struct launch *launch);

// mounts.c. In the child: makes its namespaces and mounts its scratch space.
int mounts_make(const struct launch *launch);
// Whether the caller could make those namespaces.
int mounts_try_namespaces(void);

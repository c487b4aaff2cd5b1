// Scratch space ends with its sandbox, so what was moved there is first copied to a place that lasts.
#pragma once

#include "control/records.h"
#include "launch/launch.h"

struct scratch_mount {
    char *path; // As the sandbox sees it.
    int directory;
};

struct rescue {
    const struct launch *launch;
    VECTOR(struct scratch_mount) mounts; // Held open, they outlast the sandbox.
    char *store;
    struct log_place start; // Of the sandbox's records. The id is borrowed.
    bool has_removals;      // By the records so far.
    pid_t keeper;           // Takes over if the launcher is killed. 0 if there is none.
    int lifeline;           // Valid with a keeper, which sees it close.
};

// Before the command runs. `child` has its mounts, and is in `cgroup`.
int rescue_prepare(const struct launch *launch, pid_t child, const struct log_place *start,
                   const char *cgroup, struct rescue *rescue);
void rescue_note(struct rescue *rescue, const cJSON *record);
// Once the sandbox has ended. Says what it saved, if anything.
void rescue_finish(const struct rescue *rescue, bool is_recorded);
void rescue_free(struct rescue *rescue);

// A run whose workspace is kept as it was before and after, so that the run can be shown and undone.
#pragma once

#include <signal.h>

#include "changes/changes.h"

#define CHECKPOINT_BEFORE "before"
#define CHECKPOINT_AFTER "after"

struct checkpoint {
    const struct identity *user;
    struct dry_run run;
    pid_t keeper; // Takes the second snapshot if the launcher is killed. 0 until the checkpoint is taken.
    int lifeline; // Valid with a keeper, which sees it close.
    sigset_t blocked;
};

// checkpoint.c. Whether an agent's profile is in use.
bool checkpoint_is_default(const struct launch *launch);
// For a launch that is prepared. If this fails, the command must not run.
int checkpoint_begin(struct launch *launch, const struct message *request, struct checkpoint *checkpoint);
// Once the sandbox has ended, or failed to start. Says what changed, if anything did, and leaves the error
// message as it is. Does nothing if no checkpoint was begun.
void checkpoint_end(struct checkpoint *checkpoint, const struct outcome *outcome);
// Loads the snapshots of one that is open, unless it is a dry run. If nobody saw the run end, the second is
// taken now and the record gets "endMissed".
int checkpoint_load(const struct identity *user, struct dry_run *run);
// Lists a run's files as they are now, by the ignore rules that it began with.
int checkpoint_scan(const struct identity *user, const struct dry_run *run, struct snapshot *now);
// Like a sandbox's, for what has none.
void checkpoint_give_id(struct dry_run *run);

// retention.c
struct retention {
    long long days, megabytes; // Of the whole store.
    long long workspace_megabytes;
};
// From the environment.
int retention_read(struct retention *limits);
// Removes the checkpoints that are past the limits. One that is open, or half applied, stays.
void retention_prune(const struct identity *user);

// A sandbox's caps on memory, processes, processor time and scratch space. The kernel enforces each; the
// daemon sets them, and notices when one is reached.
#pragma once

#include "daemon/state/daemon.h"

// Sets the lowest that its policy and ceilings give, and notes them in its state. For `run`, what the
// policy leaves out has a default. Fails if one that was asked for cannot be had.
int limits_apply(struct sandbox *sandbox);
// Notes them in `saved`, and fails likewise, but changes none: they can be logged before they take effect.
int limits_plan(struct sandbox *sandbox, struct saved *saved);
// Sets what was planned, and saves that.
int limits_settle(struct sandbox *sandbox);
// Lowers them again in an attached cgroup, whose manager may have written its own.
void limits_follow(struct sandbox *sandbox);
// Gives an attached cgroup back the limits that its manager set.
void limits_lift(struct sandbox *sandbox);

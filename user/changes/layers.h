// The overlays that cover every place a dry run can write.
#pragma once

#include "changes/dry_run.h"

// layers.c. Chooses them. `base` may be NULL.
int layers_plan(const struct launch *launch, const struct dry_run *base, struct dry_run *dry_run);
// The innermost one that holds the path, or NULL.
const struct layer *layers_find(const struct dry_run *dry_run, const char *path);
// The layer of `base` whose changes this one starts from, or NULL. `base` may be NULL.
const struct layer *layers_beneath(const struct dry_run *base, const struct layer *layer);
// Where the dry run's version of a path is, if it has one. NULL if what is written there is no change.
// Returns a string to free.
char *layers_locate(const struct dry_run *dry_run, const char *path);

// mount.c. Makes their directories, adds the steps that mount them, and sets `keeps_groups`.
int layers_make(struct dry_run *dry_run, const struct dry_run *base, struct script *script);

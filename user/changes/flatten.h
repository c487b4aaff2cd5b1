// Turns the layers of a dry run that has ended into the plain form that everything else reads: whole files
// under their own names, and marks that the user can read.
#pragma once

#include "changes/dry_run.h"

// Does nothing to a layer that is plain already. It can be interrupted at any point, and run again.
int layers_flatten(const struct dry_run *dry_run);

// What `changes`, `apply` and `discard` share.
#pragma once

#include "changes/dry_run.h"
#include "cli/command.h"

#define DRY_RUN_USER_FLAG {"user", "USER", "select a dry run that was started with --user USER; root only"}

// changes.c. Takes on the user's rights, and opens the dry run that the first operand names.
int dry_run_open_named(const struct invocation *invocation, struct identity *user, struct dry_run *dry_run);
// apply.c. Indented on stderr, and cut short if there are many.
void dry_run_print_files(const strings *lines);

// How a corpus spells paths and destinations.
#pragma once

#include "policy/context.h"
#include "policy/destination.h"
#include "shared/event.h"

#define UNIX_PREFIX "unix:"

// A path is plain text. It starts at the root, at `~`, or else at the workspace.
int target_check_path(const char *path);
// Absolute, but not resolved; or NULL if `~` means nothing. Returns a string to free.
char *target_expand_path(const struct context *context, const char *path);
// The reverse, so that a corpus holds wherever the workspace and home are. Returns a string to free.
char *target_shorten_path(const char *workspace, const char *home, const char *path);
// One destination, where a policy's entry can be many. Its path points into the text.
int target_parse_destination(const char *text, enum pk_op op, struct destination *destination);

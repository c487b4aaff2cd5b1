// A throwaway file tree whose paths look to the hooks like real ones. Whatever a probe makes, changes or
// removes is there, so it is judged by the real path and cannot reach the real file.
#pragma once

#include "launch/script.h"
#include "shared/request.h"

// Adds the steps that mount it. Returns the slot of the tree's top; no path leads there.
const char *decoys_plan(struct script *script);

// Each takes a resolved path. The first returns a descriptor for the directory that holds it.
int decoys_open_parent(int decoys, const char *path);
int decoys_make_parent(int decoys, const char *path);
// A file is executable, and holds the text.
int decoys_make(int decoys, const char *path, enum pk_kind kind, const char *text);
// Also removes the directories above it that are left empty.
void decoys_remove(int decoys, const char *path);

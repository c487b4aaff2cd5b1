#pragma once

#include "policy/resolve.h"

// The files that the user's own git settings name: includes, ignore lists and the like.
// The baseline keeps every sandbox from changing those settings. `home` may be NULL.
void git_files_find(const struct view *view, const char *home, strings *files);

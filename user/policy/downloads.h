// Which of the user's downloaded packages a workspace depends on. The others may be private to other
// projects.
#pragma once

#include "policy/compiler.h"

// Whether a file of this name can be read for them.
bool downloads_is_lock_file(const char *name);
// Appends what the workspace's lock files name in `from`, the directory of one of the profile's cache seeds,
// resolved. A registry that the profile allows whole is left out.
void downloads_find(struct compiler *compiler, const struct policy *profile, const struct entry *cache_seed,
                    const char *from, strings *paths);

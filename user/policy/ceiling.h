// The host's ceiling: a second policy that must also allow whatever a sandbox does.
#pragma once

#include "policy/compile.h"

// Returns 1 with the ceiling loaded, or 0 if there is no such file.
int ceiling_load(const char *path, struct policy *ceiling);
// Compiles it for one sandbox, trusting nothing that the sandbox's user chose but the workspace.
// `home` is from the user database.
int ceiling_compile(const struct policy *ceiling, const char *profile_directory,
                    const struct context *sandbox, const char *home, struct pk_tables_header **tables);
// The same with profiles that are loaded already. It picks among them anew.
int ceiling_compile_with(const struct policy *ceiling, profiles *all, const struct context *sandbox,
                         const char *home, struct pk_tables_header **tables);

// Finds a file's hard links, as bpf/links.h does from the kernel's cache.
#pragma once

#include <sys/stat.h>

#include "policy/plan.h"

// Whether every name of the regular file at a resolved path lies where the sandbox may write.
bool other_names_are_writable(const struct plan *plan, const char *path, const struct stat *status);

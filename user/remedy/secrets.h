// Guesses at what is too dangerous to recommend. They shape advice, and never a verdict.
#pragma once

#include <stdbool.h>

// By its name, or that of a directory above it.
bool path_looks_secret(const char *path);
// Whether whoever connects there can run commands outside the sandbox, or use the user's keys.
bool socket_gives_control(const char *path);
// Whether the host runs or obeys what lies at or beneath it. `search_path` is a PATH.
bool path_steers_host(const char *path, const char *search_path);

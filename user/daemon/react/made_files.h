// The files with a secret's name that a sandbox has made. Its end record names those that are still its own.
#pragma once

#include "daemon/record/journal.h"

extern const struct observer made_files_observer;

// Sets "made", if there are any.
void made_files_describe(const struct sandbox *sandbox, cJSON *members);

// The files with a secret's name that a sandbox has made. Its end record names those that are still its own.
#pragma once

#include "daemon/record/journal.h"

extern const struct observer made_files_observer;

// Sets "sharedFiles" to its pk_shared_files in hexadecimal, and returns true, unless that is empty.
bool made_files_describe_shared(const struct sandbox *sandbox, cJSON *members);
// For the end record: sets that, and "made" if there are any.
void made_files_end(const struct sandbox *sandbox, cJSON *members);

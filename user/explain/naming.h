// Follows bpf/walk.bpf.c.
#pragma once

#include "shared/naming.h"

// The loosest naming among the directories above a resolved path. Those that do not exist are passed over.
enum pk_naming naming_of_path(const char *path);

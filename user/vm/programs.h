// picket's own programs, which a guest has to be able to load.
#pragma once

#include "base/memory.h"

// Adds the program of this name that is installed beside picket, and then the files that it is loaded with.
int programs_list_files(const char *name, strings *files);

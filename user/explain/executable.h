// What the kernel finds at the start of a program's file.
#pragma once

#include "base/memory.h"

struct executable {
    bool is_script;
    strings interpreter; // The program on the "#!" line, then its one optional argument.
    char *loader;        // An ELF file's dynamic loader, or NULL.
};

#define AUTO_EXECUTABLE CLEANUP(executable_free)

// Empty if the file cannot be read.
struct executable executable_read(const char *path);
void executable_free(struct executable *executable);

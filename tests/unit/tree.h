// A directory tree of the test's own, which stands for "/". It is removed when the program ends.
#pragma once

#include <stddef.h>

// Where a path in the tree really is; "" gives its top. Valid until the program ends.
const char *tree_path(const char *path);
// Each makes the directories above, and replaces what was there. Both return the real path.
const char *tree_write(const char *path, const void *bytes, size_t length);
const char *tree_program(const char *path);
void tree_symlink(const char *path, const char *target);
void tree_hard_link(const char *path, const char *existing);

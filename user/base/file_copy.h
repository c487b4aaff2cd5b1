// Copies one file from a descriptor. Anything but a regular file must be opened with O_PATH.
#pragma once

#include "base/files.h"

// Into an empty file. Holes stay holes.
int file_copy_content(int from, int to);
// The owner, group and extended attributes of a regular file, as far as the user may give them.
void file_copy_attributes(int from, int to);
// Makes a new file, symlink, pipe or socket that is like this one, in mode and times too. Leaves none if
// it fails.
int file_copy(int from, int directory, const char *name);
// Makes `top` and, beneath it, the directories above an absolute path, and returns a descriptor of the last.
// It follows no symlink beneath `top`, and the two together may be longer than a path can be.
int file_copy_make_parent(const char *top, const char *path);

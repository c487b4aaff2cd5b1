// The small formats of git's that both the compiler and the reviewer read.
#pragma once

#include "base/buffer.h"

// The length of an object's id, in each of the two formats.
enum git_hash {
    GIT_SHA1_BYTES = 20,
    GIT_SHA256_BYTES = 32
};

void git_object_id(const char *type, const struct buffer *body, enum git_hash hash, unsigned char *id);
// The path that a `.git` file's text names, or NULL if it is no such file. Returns a string to free.
char *git_pointer_target(const char *text);

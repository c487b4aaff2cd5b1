// The formats of git's that both the compiler and the reviewer read. git itself is not asked, because a
// container or a guest may have none.
#pragma once

#include "base/buffer.h"

struct git_setting {
    char *key;   // As git lists it: the section and the name are in lower case, a subsection as written.
    char *value; // "true" for a key that stands alone.
};

typedef VECTOR(struct git_setting) git_settings;

#define AUTO_GIT_SETTINGS CLEANUP(git_settings_free)

// Appends the settings in order. Fails at the first line that git would refuse.
int git_config_parse(const char *text, git_settings *settings);
void git_settings_free(git_settings *settings);

// The length of an object's id, in each of the two formats.
enum git_hash {
    GIT_SHA1_BYTES = 20,
    GIT_SHA256_BYTES = 32
};

void git_object_id(const char *type, const struct buffer *body, enum git_hash hash, unsigned char *id);
// Whether the bytes of an index file have an entry at or beneath `path`.
bool git_index_lists(const char *bytes, size_t length, const char *path);
// The path that a `.git` file's text names, or NULL if it is no such file. Returns a string to free.
char *git_pointer_target(const char *text);

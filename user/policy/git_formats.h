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
// `fields` are those before the entry's name: its stat data, id and flags.
typedef bool git_index_match(const char *name, const unsigned char *fields, size_t length, void *context);
// Asks about each entry in the bytes of an index file, until one matches.
bool git_index_search(const char *bytes, size_t length, git_index_match *matches, void *context);
// Whether the bytes of an index file have an entry at or beneath `path`.
bool git_index_lists(const char *bytes, size_t length, const char *path);
// The path that a `.git` file's text names, or NULL if it is no such file. Returns a string to free.
char *git_pointer_target(const char *text);

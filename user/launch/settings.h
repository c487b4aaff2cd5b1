// Files that must stay writable, though a setting in them can run a command later, outside the
// sandbox: git's, and an agent's state.
#pragma once

#include "launch/launch.h"

enum settings_format {
    SETTINGS_JSON,
    SETTINGS_GIT,
    SETTINGS_GIT_POINTER, // A `.git` or `commondir` file, which says where settings and hooks are.
};

struct settings_file {
    char *path;
    enum settings_format format;
    struct buffer before;
};

typedef VECTOR(struct settings_file) settings;

#define AUTO_SETTINGS CLEANUP(settings_free)

void settings_remember(const struct launch *launch, settings *watched);
// Also watches a file of git's that this record shows was written, as in a nested repository.
void settings_notice(const struct launch *launch, const cJSON *record, settings *watched);
// Warns of each setting added since then that runs a command.
void settings_warn(const struct launch *launch, settings *watched);
void settings_free(settings *watched);

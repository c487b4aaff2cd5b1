// Files that must stay writable, though a setting in them can run a command later, outside the
// sandbox: git's, and an agent's state.
#pragma once

#include "launch/launch.h"

struct settings_file {
    char *path;
    bool is_git; // Otherwise JSON.
    struct buffer before;
};

typedef VECTOR(struct settings_file) settings;

#define AUTO_SETTINGS CLEANUP(settings_free)

void settings_remember(const struct launch *launch, settings *watched);
// Warns of each setting added since then that runs a command.
void settings_warn(const struct launch *launch, settings *watched);
void settings_free(settings *watched);

#pragma once

#include "policy/git_config.h"
#include "policy/profiles.h"
#include "policy/resolve.h"

#define GIT_HOOKS_KEY "core.hookspath"
// Stands for any setting that holds a command, with a word of that as its value.
#define GIT_PROGRAM_KEY "program"

bool git_setting_is_include(const char *key);
// Appends the settings in a file that name another.
void git_files_read(const struct resolve_options *options, const profiles *all, const char *file,
                    git_settings *paths);

// The files that the user's own git settings name: includes, ignore lists and the like.
// The baseline keeps every sandbox from changing those settings. `home` may be NULL.
void git_files_find(const struct resolve_options *options, const profiles *all, const char *home,
                    strings *files);

// How much to grant for one refused path: enough that the job gets past its neighbours too, and no other
// project.
#pragma once

#include <stdbool.h>

// Where the sandbox worked. Either may be NULL, and is then taken from this process.
struct surroundings {
    char *workspace, *home;
    // These only shape a hint.
    char *policy_file;
    bool uses_saved; // A saved grant would hold in the next such sandbox.
    bool is_in_vm;   // No daemon that the user can reach knows of it.
};

// Whether a directory holds too much to propose whole: a home or the settings in one, the workspace, or
// projects.
bool scope_is_too_wide(const struct surroundings *surroundings, const char *directory);
// The package store, installation or tool's folder that a path is part of. Returns a string to free, or NULL.
char *scope_find_whole(const struct surroundings *surroundings, const char *path, bool writing);
// Whether the file's name was made up for the moment, and will be another the next time.
bool scope_is_temporary(const char *path);
// For such a path, a pattern for the file's name that also matches the next, and nothing else that is there.
// Returns a string to free, or NULL if there is none.
char *scope_temporary_pattern(const char *path);
// An entry for a policy. Returns a string to free, or NULL if any that would do opens too much.
char *scope_entry(const struct surroundings *surroundings, const char *path, bool writing);

// Takes a credential out of a value that holds more: an address, a string of options, or git's settings.
#pragma once

#include <stdbool.h>

#define GIT_COUNT "GIT_CONFIG_COUNT"
#define GIT_KEY "GIT_CONFIG_KEY_"
#define GIT_VALUE "GIT_CONFIG_VALUE_"

// Returns whether there is one. If so, *rest is what remains, a string to free, or NULL if nothing can.
bool value_strip_variable(const char *name, const char *value, char **rest);

// Each strips a half of one of git's settings in place, and returns false if the setting has to go.
bool value_strip_git_key(char **key);
bool value_strip_git_value(const char *key, char **value);

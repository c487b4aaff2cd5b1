// The host's own programs for its boot settings. They run as root, so the caller's PATH plays no part.
#pragma once

#include "base/buffer.h"

#define GRUB_SETTINGS "/etc/default/grub"
#define BOOT_FILE_BYTES (16 << 20)

// Whether a script or a settings file can be read, and has this text in it. A "\n" also matches its start.
bool boot_file_contains(const char *path, const char *text);
// NULL if it is not installed. Returns a string to free.
char *boot_tool_find(const char *name);
// Collects what it prints to stdout, unless `output` is NULL. Its stderr is ours.
int boot_tool_run(char *const *argv, struct buffer *output);
// Fills `command` with the words, up to and including a NULL.
void boot_tool_command(strings *command, const char *const *words);
// "sudo" and the command. Returns a string to free.
char *boot_tool_describe(const strings *command);
// Fails, with the fix, unless this is root.
int boot_tool_require_root(const char *loader);

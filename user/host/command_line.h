// A kernel's command line, read as the kernel reads it.
#pragma once

// Both return a string to free.
// That of the running kernel, or "".
char *command_line_read(void);
// What the last NAME=VALUE before any "--" gives, or NULL.
char *command_line_value(const char *line, const char *name);

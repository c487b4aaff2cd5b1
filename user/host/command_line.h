// A kernel's command line, read as the kernel reads it.
#pragma once

// What the last NAME=VALUE before any "--" gives, or NULL. Returns a string to free.
char *command_line_value(const char *line, const char *name);

// Output for people. Control characters in the formatted text are escaped, so it cannot control the terminal.
#pragma once

#include <stdio.h>

#include "base/memory.h"

enum style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_DIM,
    STYLE_RED,
    STYLE_GREEN,
    STYLE_YELLOW,
};

// The style shows only on a terminal, and never with NO_COLOR.
PRINTF_LIKE(3) void print_styled(FILE *stream, enum style style, const char *format, ...);
PRINTF_LIKE(2) void print_line(FILE *stream, const char *format, ...);
// A blank line and then a bold one, to stdout.
#define print_heading(...) (putchar('\n'), print_styled(stdout, STYLE_BOLD, __VA_ARGS__), putchar('\n'))
// Prints the cells to stdout, row by row, in one column for each heading. The headings end with NULL.
void print_table(const char *const *headings, const strings *cells);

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
PRINTF_LIKE(4)
void print_escaped(FILE *stream, enum style style, const char *ending, const char *format, ...);
#define print_styled(stream, style, ...) print_escaped(stream, style, "", __VA_ARGS__)
#define print_line(stream, ...) print_escaped(stream, STYLE_PLAIN, "\n", __VA_ARGS__)
// A blank line and then a bold one, to stdout.
#define print_heading(...) (putchar('\n'), print_escaped(stdout, STYLE_BOLD, "\n", __VA_ARGS__))
// Whether what is written to stderr could land on the screen of a program that draws its own. That is so
// while the terminal is not in canonical mode, and a pipe may lead to the same terminal.
bool stderr_is_taken(void);
// Prints the cells to stdout, row by row, in one column for each heading. The headings end with NULL.
void print_table(const char *const *headings, const strings *cells);

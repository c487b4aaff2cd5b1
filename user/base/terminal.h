// Printing for people. Whatever is formatted stays text: it cannot steer the terminal.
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
// Prints rows of `columns` cells to stdout, lined up. The first row is the heading.
void print_table(const strings *cells, size_t columns);

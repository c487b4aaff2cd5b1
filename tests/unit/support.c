#include "support.h"

void give_up(const char *file, int line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vprint_error(format, arguments);
    va_end(arguments);
    print_error("\n");
    _fail(file, line);
    abort();
}

void check_text(const char *file, int line, const char *actual, const char *expected, bool whole)
{
    if (!actual || !(whole ? text_equal(actual, expected) : strstr(actual, expected) != NULL))
        give_up(file, line, "got      %s\n%s %s", actual ? actual : "NULL", whole ? "expected" : "lacking ",
                expected);
}

uint32_t random_below(uint32_t bound)
{
    static unsigned short state[3] = {1, 2, 3};
    return (uint32_t)nrand48(state) % bound;
}

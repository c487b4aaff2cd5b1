#include "base/terminal.h"

#include <stdarg.h>
#include <sys/param.h>
#include <termios.h>

#include "base/files.h"
#include "base/text.h"

static bool shows_styles(FILE *stream)
{
    const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return !(refusal && *refusal) && terminal && !text_equal(terminal, "dumb") && isatty(fileno(stream));
}

void print_escaped(FILE *stream, enum style style, const char *ending, const char *format, ...)
{
    static const int codes[] = {
        [STYLE_BOLD] = 1, [STYLE_DIM] = 2, [STYLE_RED] = 31, [STYLE_GREEN] = 32, [STYLE_YELLOW] = 33};
    AUTO_FREE char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    AUTO_FREE char *shown = text_for_terminal(must(length < 0 ? NULL : text));
    if (style != STYLE_PLAIN && shows_styles(stream))
        fprintf(stream, "\033[%dm%s\033[0m%s", codes[style], shown, ending);
    else
        fprintf(stream, "%s%s", shown, ending);
}

bool stderr_is_taken(void)
{
    struct termios mode;
    if (tcgetattr(STDERR_FILENO, &mode) == 0)
        return !(mode.c_lflag & ICANON);
    struct stat status;
    if (fstat(STDERR_FILENO, &status) < 0 || !(S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)))
        return false;
    AUTO_CLOSE int controlling = open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    const int candidates[] = {controlling, STDOUT_FILENO, STDIN_FILENO};
    for (size_t index = 0; index < ARRAY_LENGTH(candidates); index++)
        if (tcgetattr(candidates[index], &mode) == 0)
            return !(mode.c_lflag & ICANON);
    return false;
}

static size_t width_of(const char *cell)
{
    AUTO_FREE char *shown = text_for_terminal(cell);
    size_t width = 0;
    for (const char *at = shown; *at; at++)
        width += (*at & 0xc0) != 0x80;
    return width;
}

void print_table(const char *const *headings, const strings *cells)
{
    AUTO_VECTOR VECTOR(const char *) all = { 0 };
    for (; *headings; headings++)
        vector_push(&all, *headings);
    size_t columns = MAX(all.count, 1);
    vector_each(cell, cells)
        vector_push(&all, *cell);
    AUTO_FREE size_t *widths = allocate(columns * sizeof *widths);
    for (size_t index = 0; index < all.count; index++)
        widths[index % columns] = MAX(widths[index % columns], width_of(all.items[index]));
    for (size_t index = 0; index < all.count; index++) {
        const char *cell = all.items[index];
        print_styled(stdout, index < columns ? STYLE_BOLD : STYLE_PLAIN, "%s", cell);
        if (index % columns == columns - 1)
            putchar('\n');
        else
            printf("%*s", (int)(widths[index % columns] - width_of(cell) + 2), "");
    }
}

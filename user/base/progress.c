#include "base/progress.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/terminal.h"
#include "base/text.h"

#define DELAY_NS (500 * NS_PER_MS)
#define INTERVAL_NS (100 * NS_PER_MS)
#define ERASE_LINE "\r\033[K"

// A child inherits these variables, and may have another stderr. Only the process that drew the line erases
// it.
static pid_t shown_by;

static bool can_erase(void)
{
    const char *terminal = getenv("TERM");
    return terminal && !text_equal(terminal, "dumb") && isatty(STDERR_FILENO) && !stderr_is_taken();
}

bool progress_is_due(void)
{
    static uint64_t due_ns;
    uint64_t now = clock_ns(CLOCK_MONOTONIC_COARSE);
    if (!due_ns)
        due_ns = now + DELAY_NS;
    if (now < due_ns)
        return false;
    due_ns = now + INTERVAL_NS;
    return can_erase();
}

void progress_show(const char *format, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    // A line that wraps could not be erased.
    struct winsize size = {0};
    int columns = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
    AUTO_FREE char *shown = text_for_terminal(text);
    fprintf(stderr, ERASE_LINE "%.*s", columns - 1, shown);
    shown_by = getpid();
}

void progress_clear(void)
{
    if (shown_by && shown_by == getpid())
        fputs(ERASE_LINE, stderr);
    shown_by = 0;
}

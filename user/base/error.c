#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"

#define MESSAGE_BYTES 16384

static _Thread_local char message[MESSAGE_BYTES];

static void set_message(const char *format, va_list arguments)
{
    char fresh[MESSAGE_BYTES];
    vsnprintf(fresh, sizeof fresh, format, arguments);
    memcpy(message, fresh, strlen(fresh) + 1);
}

void error_set(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_message(format, arguments);
    va_end(arguments);
}

int error_set_system(const char *format, ...)
{
    int error = errno;
    va_list arguments;
    va_start(arguments, format);
    set_message(format, arguments);
    va_end(arguments);
    error_set("%s: %s", message, strerror(error));
    return error;
}

const char *error_message(void)
{
    return message;
}

void say(const char *format, ...)
{
    char line[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    AUTO_FREE char *shown = text_for_terminal(line);
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, shown);
}

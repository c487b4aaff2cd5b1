// Functions return 0 or a negative errno, and leave an error message here.
#pragma once

#include <errno.h>

#include "base/memory.h"

PRINTF_LIKE(1) void error_set(const char *format, ...);
// Appends the text of errno, and returns errno.
PRINTF_LIKE(1) int error_set_system(const char *format, ...);
const char *error_message(void);

// Each sets the message, which may quote the previous one, and yields a negative errno.
#define fail(error, ...) (error_set(__VA_ARGS__), -(error))
#define fail_errno(...) error_negate(error_set_system(__VA_ARGS__))

static inline int error_negate(int error)
{
    int negated = -error;
    return negated < 0 ? negated : -EIO;
}

#define TRY(call)                                                                                            \
    do {                                                                                                     \
        long tried = (call);                                                                                 \
        if (tried < 0)                                                                                       \
            return (int)tried;                                                                               \
    } while (0)

// Prints "picket: " and a line to stderr. Control characters in it are escaped.
PRINTF_LIKE(1) void say(const char *format, ...);

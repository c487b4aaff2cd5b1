// A test report in the JUnit XML that CI systems read. It is well-formed whatever bytes it is given.
#pragma once

#include "base/buffer.h"

enum junit_result {
    JUNIT_PASSED,
    JUNIT_FAILED,
    JUNIT_ERROR, // The test could not be carried out.
    JUNIT_RESULT_COUNT,
};

struct junit_case {
    const char *name;
    enum junit_result result;
    double seconds;
    // Each may be NULL. The first two show only if the case did not pass.
    const char *message; // One line.
    const char *details;
    const char *output;
};

struct junit {
    const char *suite; // Set by the caller, who keeps it.
    struct buffer properties, cases;
    size_t counts[JUNIT_RESULT_COUNT];
    double seconds;
};

#define AUTO_JUNIT CLEANUP(junit_free)

void junit_add(struct junit *report, const struct junit_case *item);
void junit_add_property(struct junit *report, const char *name, const char *value);
// Returns a string to free.
char *junit_text(const struct junit *report);
void junit_free(struct junit *report);

// Returns a descriptor. Call it before the work, so that a bad path shows at once and no older report stays.
int junit_open(const char *path);
// `path` is for the error message.
int junit_write(const struct junit *report, int descriptor, const char *path);

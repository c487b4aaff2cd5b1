// What every unit test shares.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>
// base/error.h has its own.
#undef fail

#include "base/error.h"
#include "base/files.h"
#include "base/json.h"
#include "base/text.h"

// In a matrix of cases a line number says little, so a failure is described in words.
#define expect(condition, ...) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, __VA_ARGS__))
#define expect_success(call) expect((call) >= 0, "%s: %s", #call, error_message())
#define expect_text(actual, expected) check_text(__FILE__, __LINE__, actual, expected, true)
#define expect_part(actual, expected) check_text(__FILE__, __LINE__, actual, expected, false)
// The call fails, and `part` is in its message.
#define expect_refusal(call, part)                                                                           \
    (expect((call) < 0, "%s succeeded; expected \"%s\"", #call, part), expect_part(error_message(), part))

#define each_case(item, cases)                                                                               \
    for (const __typeof__((cases)[0]) *(item) = (cases); (item) < (cases) + ARRAY_LENGTH(cases); (item)++)

// A string literal and its length, NULs included.
#define BYTES(literal) literal, sizeof(literal) - 1

__attribute__((noreturn)) PRINTF_LIKE(3) void give_up(const char *file, int line, const char *format, ...);
void check_text(const char *file, int line, const char *actual, const char *expected, bool whole);

// Every run draws the same numbers.
uint32_t random_below(uint32_t bound);
#define random_item(array) ((array)[random_below(ARRAY_LENGTH(array))])

// So that JSON can be written with ' in a C string. This and the next return a string to free.
char *with_double_quotes(const char *text);
char *repeated(const char *piece, size_t times);
// Takes such JSON.
cJSON *parsed(const char *text);

// Collects what is printed to a stream between the two calls. Returns a string to free.
void capture_begin(FILE *stream);
char *capture_end(FILE *stream);

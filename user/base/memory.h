// Allocation that cannot fail, growable arrays, and clean-up at the end of a scope.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(free_pointer)
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

// Moves a pointer out, so that the scope's clean-up no longer frees it.
#define TAKE(pointer)                                                                                        \
    ({                                                                                                       \
        __typeof__(pointer) taken = (pointer);                                                               \
        (pointer) = NULL;                                                                                    \
        taken;                                                                                               \
    })

static inline void free_pointer(void *address)
{
    free(*(void **)address);
}

// Ends the process if `pointer` is NULL. Enforcement does not depend on any process staying up.
__attribute__((returns_nonnull)) void *must(void *pointer);
__attribute__((returns_nonnull)) void *allocate(size_t bytes);
__attribute__((returns_nonnull)) char *copy_string(const char *text);
__attribute__((returns_nonnull)) PRINTF_LIKE(1) char *format_string(const char *format, ...);

#define VECTOR(type)                                                                                         \
    struct {                                                                                                 \
        __typeof__(type) *items;                                                                             \
        size_t count, capacity;                                                                              \
    }

__attribute__((returns_nonnull)) void *vector_grow(void *items, size_t *capacity, size_t needed,
                                                   size_t item_bytes);

// For a vector whose items own nothing. It works because `items` is the first field.
#define AUTO_VECTOR AUTO_FREE

#define vector_bytes(vector) ((vector)->count * sizeof *(vector)->items)

#define vector_reserve(vector, needed)                                                                       \
    do {                                                                                                     \
        if (!(vector)->items || (needed) > (vector)->capacity)                                               \
            (vector)->items = vector_grow((vector)->items, &(vector)->capacity, needed,                      \
                                          sizeof(__typeof__(*(vector)->items)));                             \
    } while (0)

// Adds `more` items, not yet set, and returns the first of them.
#define vector_extend(vector, more)                                                                          \
    ({                                                                                                       \
        size_t extended_from = (vector)->count;                                                              \
        (vector)->count += (more);                                                                           \
        vector_reserve(vector, (vector)->count);                                                             \
        (vector)->items + extended_from;                                                                     \
    })

#define vector_push(vector, ...)                                                                             \
    do {                                                                                                     \
        __typeof__(*(vector)->items) pushed = __VA_ARGS__;                                                   \
        *vector_extend(vector, 1) = pushed;                                                                  \
    } while (0)

#define vector_each(item, vector)                                                                            \
    for (__typeof__(*(vector)->items) *(item) = (vector)->items;                                             \
         (item) && (item) < (vector)->items + (vector)->count; (item)++)

// qsort must not be given the NULL items of an empty vector.
#define vector_sort(vector, compare)                                                                         \
    ((vector)->count                                                                                         \
         ? qsort((vector)->items, (vector)->count, sizeof(__typeof__(*(vector)->items)), compare)            \
         : (void)0)

// A constant list of strings that ends with NULL.
#define STRINGS(...) ((const char *const[]){__VA_ARGS__, NULL})

// Strings that the list owns.
typedef VECTOR(char *) strings;
#define AUTO_STRINGS CLEANUP(strings_free)

// Takes `text` over and returns it.
char *strings_keep(strings *list, char *text);
// These add a copy.
void strings_add(strings *list, const char *text);
#define strings_format(list, ...) strings_keep(list, format_string(__VA_ARGS__))
void strings_add_unique(strings *list, const char *text);
void strings_add_copies(strings *list, const strings *others);
bool strings_contain(const strings *list, const char *text);
void strings_free(strings *list);

// Numbers distinct byte strings 0, 1, 2, … in the order they are first seen.
#pragma once

#include <stdint.h>

#include "base/buffer.h"

struct interned {
    size_t offset;
    uint32_t length, hash;
};

struct intern {
    struct buffer bytes;
    VECTOR(struct interned) entries;
    uint32_t *buckets; // An entry's number plus one, or 0.
    size_t bucket_count;
};

#define AUTO_INTERN CLEANUP(intern_free)

uint32_t intern_add(struct intern *table, const void *bytes, size_t length);
// The same, but with no hashing if the number is *guess, which is then updated.
uint32_t intern_add_likely(struct intern *table, const void *bytes, size_t length, uint32_t *guess);
// Returns whether they were not there before.
bool intern_add_new(struct intern *table, const void *bytes, size_t length);
// For a vector with an item for each of the table's numbers: the item for these bytes, zeroed if it is new.
#define intern_item(table, vector, bytes, length)                                                            \
    ({                                                                                                       \
        uint32_t interned = intern_add(table, bytes, length);                                                \
        if (interned == (vector)->count)                                                                     \
            vector_push(vector, {0});                                                                        \
        &(vector)->items[interned];                                                                          \
    })
// Returns whether they are there, and adds nothing.
bool intern_find(const struct intern *table, const void *bytes, size_t length, uint32_t *number);
bool intern_holds(const struct intern *table, const void *bytes, size_t length);
// Aligned for 32-bit words if every length is, and valid until the next intern_add.
const void *intern_get(const struct intern *table, uint32_t number, size_t *length);
void intern_free(struct intern *table);

static inline uint32_t intern_count(const struct intern *table)
{
    return (uint32_t)table->entries.count;
}

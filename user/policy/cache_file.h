// A file of the start cache: a key, some NUL-terminated fields, and then any raw bytes. Only the build of
// picket that wrote one reads it, so the format can change freely.
#pragma once

#include "base/buffer.h"

struct cache_file {
    char *mapped;
    size_t length, offset;
};

#define AUTO_CACHE_FILE CLEANUP(cache_file_close)

// Returns whether it was written whole, under this key.
bool cache_file_open(int descriptor, const char *key, struct cache_file *file);
// "" past the end. Valid until the file is closed or written.
const char *cache_file_next(struct cache_file *file);
// What follows the last field, once that has been read. It is read-only, and aligned for tables.
void *cache_file_raw(const struct cache_file *file, size_t *length);
void cache_file_close(struct cache_file *file);

void cache_file_add(struct buffer *fields, const char *text);
// A failure leaves a file that does not open.
void cache_file_write(int descriptor, const char *key, const struct buffer *fields, const void *raw,
                      size_t raw_length);
// Returns whether it is now empty.
bool cache_file_erase(int descriptor);

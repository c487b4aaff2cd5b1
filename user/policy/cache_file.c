#include "policy/cache_file.h"

#include <sys/mman.h>
#include <sys/param.h>
#include <sys/uio.h>

#include "base/files.h"

#define RAW_ALIGNMENT 128

// Compared as bytes. A write that was cut short leaves another length than the header gives.
struct header {
    uint64_t length;
    uint64_t program_device, program_inode, program_size;
    struct timespec program_change;
};

static bool make_header(size_t length, struct header *header)
{
    struct stat program;
    if (stat("/proc/self/exe", &program) < 0)
        return false;
    *header =
        (struct header){length, program.st_dev, program.st_ino, (uint64_t)program.st_size, program.st_ctim};
    return true;
}

bool cache_file_open(int descriptor, const char *key, struct cache_file *file)
{
    struct stat status;
    struct header header;
    if (fstat(descriptor, &status) < 0 || (size_t)status.st_size < sizeof header ||
        !make_header((size_t)status.st_size, &header))
        return false;
    char *mapped = mmap(NULL, header.length, PROT_READ, MAP_SHARED, descriptor, 0);
    if (mapped == MAP_FAILED)
        return false;
    *file = (struct cache_file){mapped, header.length, sizeof header};
    return memcmp(mapped, &header, sizeof header) == 0 && strcmp(cache_file_next(file), key) == 0;
}

const char *cache_file_next(struct cache_file *file)
{
    const char *field = file->mapped + file->offset;
    const char *end = memchr(field, '\0', file->length - file->offset);
    file->offset = end ? (size_t)(end + 1 - file->mapped) : file->length;
    return end ? field : "";
}

void *cache_file_raw(const struct cache_file *file, size_t *length)
{
    size_t start = MIN(roundup(file->offset, RAW_ALIGNMENT), file->length);
    *length = file->length - start;
    return file->mapped + start;
}

void cache_file_close(struct cache_file *file)
{
    if (file->mapped)
        munmap(file->mapped, file->length);
    *file = (struct cache_file){0};
}

void cache_file_add(struct buffer *fields, const char *text)
{
    buffer_add(fields, text, strlen(text) + 1);
}

bool cache_file_erase(int descriptor)
{
    return ftruncate(descriptor, 0) == 0;
}

void cache_file_write(int descriptor, const char *key, const struct buffer *fields, const void *raw,
                      size_t raw_length)
{
    static char padding[RAW_ALIGNMENT];
    struct header header;
    size_t fields_end = sizeof header + strlen(key) + 1 + fields->length;
    size_t raw_start = roundup(fields_end, RAW_ALIGNMENT), length = raw_start + raw_length;
    struct iovec parts[] = {{&header, sizeof header},
                            {(char *)key, strlen(key) + 1},
                            {fields->bytes, fields->length},
                            {padding, raw_start - fields_end},
                            {(void *)raw, raw_length}};
    if (cache_file_erase(descriptor) && make_header(length, &header) &&
        pwritev(descriptor, parts, ARRAY_LENGTH(parts), 0) != (ssize_t)length)
        cache_file_erase(descriptor);
}

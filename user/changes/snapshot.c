#include "changes/snapshot.h"

#include <stdio.h>

#include "base/error.h"
#include "base/text.h"

struct header {
    uint64_t entries, text_bytes;
};

int snapshot_compare_paths(const char *one, const char *other)
{
    while (*one && *one == *other)
        one++, other++;
    int first = *one == '/' ? 1 : 2 * (unsigned char)*one;
    int second = *other == '/' ? 1 : 2 * (unsigned char)*other;
    return first - second;
}

struct snapshot_entry *snapshot_find(const struct snapshot *snapshot, const char *path, size_t *cursor)
{
    size_t low = 0, count = snapshot ? snapshot->entries.count : 0;
    if (cursor && *cursor < count &&
        text_equal(snapshot_path(snapshot, &snapshot->entries.items[*cursor]), path))
        return &snapshot->entries.items[(*cursor)++];
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (snapshot_compare_paths(snapshot_path(snapshot, &snapshot->entries.items[middle]), path) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    bool is_found = low < count && text_equal(snapshot_path(snapshot, &snapshot->entries.items[low]), path);
    if (cursor)
        *cursor = low + is_found;
    return is_found ? &snapshot->entries.items[low] : NULL;
}

struct snapshot_entry *snapshot_find_parent(const struct snapshot *snapshot, const char *path)
{
    AUTO_FREE char *parent = path_parent(path);
    return snapshot_find(snapshot, parent, NULL);
}

size_t snapshot_add(struct snapshot *snapshot, const char *path, struct snapshot_entry entry)
{
    if (!snapshot->text.length)
        buffer_add_byte(&snapshot->text, '\0');
    entry.path = snapshot->text.length;
    buffer_add(&snapshot->text, path, strlen(path) + 1);
    vector_push(&snapshot->entries, entry);
    return snapshot->entries.count - 1;
}

static bool are_equal(const struct snapshot *one, const struct snapshot *other)
{
    return one->entries.count && one->entries.count == other->entries.count &&
           one->text.length == other->text.length &&
           memcmp(one->entries.items, other->entries.items, vector_bytes(&one->entries)) == 0 &&
           memcmp(one->text.bytes, other->text.bytes, one->text.length) == 0;
}

int snapshot_save(const struct snapshot *snapshot, const char *name, const struct snapshot *base,
                  const char *base_name)
{
    AUTO_FREE char *path = path_join(snapshot->directory, name);
    AUTO_FREE char *equal = base && are_equal(snapshot, base) ? path_join(base->directory, base_name) : NULL;
    if (equal && link(equal, path) == 0)
        return 0;
    AUTO_FREE char *draft = format_string("%s.new", path);
    struct header header = {snapshot->entries.count, snapshot->text.length};
    AUTO_CLOSE int file = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (file < 0 || descriptor_write(file, &header, sizeof header) < 0 ||
        descriptor_write(file, snapshot->entries.items, vector_bytes(&snapshot->entries)) < 0 ||
        descriptor_write(file, snapshot->text.bytes, snapshot->text.length) < 0 || fsync(file) < 0 ||
        rename(draft, path) < 0)
        return fail_errno("cannot write %s", path);
    return 0;
}

static bool read_whole(int file, void *bytes, size_t length)
{
    for (ssize_t more; length; length -= (size_t)more, bytes = (char *)bytes + more)
        if ((more = TEMP_FAILURE_RETRY(read(file, bytes, length))) <= 0)
            return false;
    return true;
}

static bool read_from(int file, uint64_t size, struct snapshot *snapshot)
{
    struct header header;
    if (!read_whole(file, &header, sizeof header) || header.entries > size || header.text_bytes > size ||
        sizeof header + header.entries * sizeof(struct snapshot_entry) + header.text_bytes != size)
        return false;
    vector_extend(&snapshot->entries, header.entries);
    buffer_grow(&snapshot->text, header.text_bytes);
    snapshot->text.bytes[snapshot->text.length = header.text_bytes] = '\0';
    if (!read_whole(file, snapshot->entries.items, vector_bytes(&snapshot->entries)) ||
        !read_whole(file, snapshot->text.bytes, header.text_bytes))
        return false;
    vector_each(entry, &snapshot->entries)
        if (entry->path >= header.text_bytes || entry->rules >= header.text_bytes ||
            *snapshot_path(snapshot, entry) != '/')
            return false;
    return true;
}

int snapshot_load(const char *directory, const char *name, struct snapshot *snapshot)
{
    AUTO_FREE char *path = path_join(directory, name);
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (file < 0 || fstat(file, &status) < 0)
        return fail_errno("cannot read %s", path);
    if (!read_from(file, (uint64_t)status.st_size, snapshot)) {
        snapshot_free(snapshot);
        return fail(EINVAL, "%s is damaged, so the checkpoint can only be discarded", path);
    }
    snapshot->directory = copy_string(directory);
    return 0;
}

void snapshot_free(struct snapshot *snapshot)
{
    free(snapshot->directory);
    free(snapshot->entries.items);
    buffer_free(&snapshot->text);
    *snapshot = (struct snapshot){0};
}

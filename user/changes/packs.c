// Reading a snapshot's files back, and comparing them.
#include <inttypes.h>
#include <sys/mman.h>

#include "base/error.h"
#include "base/file_copy.h"
#include "base/text.h"
#include "changes/content.h"
#include "changes/ignore.h"
#include "changes/snapshot.h"

char *pack_path(const struct snapshot *snapshot, uint64_t pack)
{
    return format_string("%s/" SNAPSHOT_PACKS "/%016" PRIx64, snapshot->directory, pack);
}

int pack_share(const struct snapshot *from, const struct snapshot *to, uint64_t pack)
{
    AUTO_FREE char *source = pack_path(from, pack), *target = pack_path(to, pack);
    if (link(source, target) == 0 || errno == EEXIST)
        return 0;
    if (errno != EPERM && errno != EOPNOTSUPP && errno != EMLINK)
        return fail_errno("cannot link %s", source);
    // The file system has no hard links.
    AUTO_CLOSE int file = content_open(source, O_RDONLY);
    TRY(file);
    return file_copy(file, AT_FDCWD, target);
}

static int open_pack(const struct snapshot *snapshot, const struct snapshot_entry *entry)
{
    if (!entry->pack)
        return fail(ENODATA, "no copy of %s was kept", snapshot_path(snapshot, entry));
    AUTO_FREE char *path = pack_path(snapshot, entry->pack);
    AUTO_CLOSE int pack = content_open(path, O_RDONLY);
    TRY(pack);
    struct stat status;
    if (fstat(pack, &status) < 0 || (uint64_t)status.st_size < entry->offset + entry->size)
        return fail(EIO, "%s is damaged", path);
    return take_descriptor(&pack);
}

int snapshot_read(const struct snapshot *snapshot, const struct snapshot_entry *entry, struct buffer *bytes)
{
    AUTO_CLOSE int pack = open_pack(snapshot, entry);
    TRY(pack);
    buffer_grow(bytes, entry->size);
    errno = EIO;
    if (pread(pack, bytes->bytes + bytes->length, entry->size, (off_t)entry->offset) != (ssize_t)entry->size)
        return fail_errno("cannot read the copy of %s", snapshot_path(snapshot, entry));
    bytes->bytes[bytes->length += entry->size] = '\0';
    return 0;
}

int snapshot_open(const struct snapshot *snapshot, const struct snapshot_entry *entry)
{
    if (entry->size >= SNAPSHOT_LARGE_BYTES)
        return open_pack(snapshot, entry);
    AUTO_BUFFER struct buffer bytes = {0};
    TRY(snapshot_read(snapshot, entry, &bytes));
    AUTO_CLOSE int file = memfd_create("kept", MFD_CLOEXEC);
    if (file < 0 || descriptor_write(file, bytes.bytes, bytes.length) < 0 || lseek(file, 0, SEEK_SET) < 0)
        return fail_errno("cannot hold the copy of %s", snapshot_path(snapshot, entry));
    return take_descriptor(&file);
}

bool entries_have_same_times(const struct snapshot_entry *one, const struct snapshot_entry *other)
{
    return one->inode == other->inode && one->size == other->size && one->mode == other->mode &&
           one->modified_ns == other->modified_ns && one->changed_ns == other->changed_ns;
}

bool entries_are_alike(const struct snapshot *first, const struct snapshot_entry *one,
                       const struct snapshot *second, const struct snapshot_entry *other)
{
    if (!one || !other)
        return one == other;
    if (content_restorable_mode(one->mode) != content_restorable_mode(other->mode) ||
        one->size != other->size)
        return false;
    if (!entry_has_bytes(one) || !one->size)
        return true;
    if (!one->pack || !other->pack)
        return entries_have_same_times(one, other);
    if (one->pack == other->pack && one->offset == other->offset)
        return true;
    AUTO_CLOSE int file = snapshot_open(first, one);
    AUTO_CLOSE int twin = snapshot_open(second, other);
    return content_starts_with(file, twin);
}

bool entries_are_one_index(const struct snapshot *first, const struct snapshot_entry *one,
                           const struct snapshot *second, const struct snapshot_entry *other)
{
    AUTO_BUFFER struct buffer index = {0}, twin = {0};
    return one && other && (one->flags & ENTRY_IS_IN_GIT) && S_ISREG(one->mode) && S_ISREG(other->mode) &&
           text_equal(path_name(snapshot_path(first, one)), "index") &&
           snapshot_read(first, one, &index) == 0 && snapshot_read(second, other, &twin) == 0 &&
           work_tree_indexes_agree(&index, &twin);
}

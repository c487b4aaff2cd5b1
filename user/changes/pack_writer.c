// A pack is seldom read, so it bypasses the page cache where it can. That saves a copy, and evicts nothing.
#include "changes/pack_writer.h"

#include <sodium.h>

#include "base/error.h"

#define WRITE_BYTES (1 << 20)
#define DIRECT_ALIGNMENT 4096

uint64_t pack_new_id(void)
{
    uint64_t id;
    randombytes_buf(&id, sizeof id);
    return id | 1;
}

char *pack_writer_room(struct pack_writer *writer)
{
    if (!writer->bytes)
        writer->bytes = must(aligned_alloc(DIRECT_ALIGNMENT, WRITE_BYTES + SNAPSHOT_LARGE_BYTES));
    return writer->bytes + writer->length;
}

static int begin(struct pack_writer *writer)
{
    uint64_t id = pack_new_id();
    AUTO_FREE char *path = pack_path(writer->snapshot, id);
    if ((writer->file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)) < 0)
        return fail_errno("cannot make %s", path);
    fcntl(writer->file, F_SETFL, O_DIRECT);
    writer->id = id;
    return 0;
}

static int flush(struct pack_writer *writer, size_t length)
{
    int result = descriptor_write(writer->file, writer->bytes, length);
    // The file system wants another alignment.
    if (result == -EINVAL && fcntl(writer->file, F_SETFL, 0) == 0 &&
        lseek(writer->file, (off_t)writer->written, SEEK_SET) >= 0)
        result = descriptor_write(writer->file, writer->bytes, length);
    if (result < 0) {
        // The disk may be full.
        AUTO_FREE char *path = pack_path(writer->snapshot, writer->id);
        unlink(path);
        return fail(-result, "%s: %s", writer->snapshot->directory, error_message());
    }
    writer->written += length;
    memmove(writer->bytes, writer->bytes + length, writer->length -= length);
    return 0;
}

int pack_writer_add(struct pack_writer *writer, struct snapshot_entry *entry)
{
    TRY(writer->id ? 0 : begin(writer));
    entry->pack = writer->id;
    entry->offset = writer->written + writer->length;
    writer->length += entry->size;
    return writer->length < WRITE_BYTES ? 0
                                        : flush(writer, writer->length - writer->length % DIRECT_ALIGNMENT);
}

int pack_writer_finish(struct pack_writer *writer)
{
    if (!writer->id)
        return 0;
    fcntl(writer->file, F_SETFL, 0);
    TRY(flush(writer, writer->length));
    return fdatasync(writer->file) < 0 ? fail_errno("cannot write in %s", writer->snapshot->directory) : 0;
}

void pack_writer_free(struct pack_writer *writer)
{
    if (writer->id)
        close(writer->file);
    free(writer->bytes);
}

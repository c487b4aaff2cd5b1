#include "log/writer.h"

#include <inttypes.h>
#include <sys/param.h>
#include <sys/utsname.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "log/reader.h"
#include "log/record.h"

#define RECORD_START "{\"v\":1,\"seq\":"

static int load_id(const char *directory, struct log_writer *writer)
{
    AUTO_FREE char *path = path_join(directory, "id");
    AUTO_BUFFER struct buffer id = {0};
    if (file_read(AT_FDCWD, path, 64, &id) < 0 || !id.length) {
        buffer_truncate(&id, 0);
        buffer_format(&id, "%08x%08x%08x%08x", arc4random(), arc4random(), arc4random(), arc4random());
        TRY(file_replace(path, id.bytes, 0600));
    }
    writer->id = buffer_take(&id);
    return 0;
}

// Carries the numbering on, and ends a line that a crash cut short so that it spoils no other.
static int resume(struct log_writer *writer)
{
    size_t length = (size_t)MIN(writer->size, LOG_MAX_LINE_BYTES);
    AUTO_FREE char *tail = allocate(length + 1);
    if (pread(writer->file, tail, length, writer->size - (off_t)length) != (ssize_t)length)
        return fail_errno("cannot read the end of the log");
    for (const char *line = tail; line < tail + length; line = strchrnul(line, '\n') + 1)
        if (text_starts_with(line, RECORD_START))
            writer->sequence = MAX(writer->sequence, strtoull(line + strlen(RECORD_START), NULL, 10));
    writer->written_sequence = writer->sequence;
    if (length && tail[length - 1] != '\n')
        buffer_add_byte(&writer->waiting, '\n');
    return log_writer_flush(writer);
}

int log_writer_open(const char *directory, struct log_writer *writer)
{
    *writer = (struct log_writer){.file = -1};
    TRY(directory_make(directory, 0700));
    TRY(load_id(directory, writer));
    AUTO_FREE char *path = path_join(directory, LOG_FILE_NAME);
    writer->file = open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (writer->file < 0 || log_writer_measure(writer) < 0)
        return fail_errno("%s: cannot open the log", path);
    struct utsname names;
    uname(&names);
    text_add_json(&writer->host, names.nodename, strlen(names.nodename));
    return resume(writer);
}

void log_writer_add(struct log_writer *writer, uint64_t wall_ns, const char *sandbox, uid_t owner,
                    const char *members, uint64_t count)
{
    char timestamp[TIMESTAMP_BYTES];
    timestamp_format(wall_ns, timestamp);
    buffer_format(&writer->waiting,
                  RECORD_START
                  "%" PRIu64
                  ",\"ts\":\"%s\",\"host\":%s,\"sandbox\":\"%s\",\"owner\":%u,%s,\"count\":%" PRIu64 "}\n",
                  ++writer->sequence, timestamp, writer->host.bytes, sandbox, owner, members, count);
}

off_t log_writer_measure(struct log_writer *writer)
{
    return writer->size = lseek(writer->file, 0, SEEK_END);
}

int log_writer_flush(struct log_writer *writer)
{
    log_writer_measure(writer);
    int result = descriptor_write(writer->file, writer->waiting.bytes, writer->waiting.length);
    if (result == 0) {
        writer->size += (off_t)writer->waiting.length;
        writer->written_sequence = writer->sequence;
    } else if (ftruncate(writer->file, writer->size) == 0) {
        writer->sequence = writer->written_sequence;
    }
    buffer_truncate(&writer->waiting, 0);
    return result;
}

void log_writer_close(struct log_writer *writer)
{
    close_descriptor(&writer->file);
    free(TAKE(writer->id));
    buffer_free(&writer->host);
    buffer_free(&writer->waiting);
}

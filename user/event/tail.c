#include "event/tail.h"

#include <string.h>

#include "base/error.h"
#include "base/files.h"

#define CHUNK_BYTES (256 << 10)
// Takes in the first record's time and sandbox.
#define BEGINNING_BYTES 256
#define OPEN_FLAGS (O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)

int tail_open(struct tail *tail, const char *path)
{
    *tail = (struct tail){.path = path, .file = -1};
    struct stat status;
    if (stat(path, &status) < 0 || (S_ISREG(status.st_mode) && (tail->file = open(path, OPEN_FLAGS)) < 0))
        return fail_errno("cannot read %s", path);
    if (S_ISDIR(status.st_mode))
        return fail(EISDIR, "%s is a directory; name the files in it", path);
    char magic[2];
    if (tail->file >= 0 && pread(tail->file, magic, 2, 0) == 2 && memcmp(magic, "\x1f\x8b", 2) == 0)
        close_descriptor(&tail->file);
    return tail->file >= 0;
}

static bool was_written_anew(const struct tail *tail)
{
    char beginning[BEGINNING_BYTES];
    size_t length = tail->beginning.length;
    return length && (pread(tail->file, beginning, length, 0) != (ssize_t)length ||
                      memcmp(beginning, tail->beginning.bytes, length) != 0);
}

static int read_to_end(struct tail *tail, struct log_visitor *visitor)
{
    static char chunk[CHUNK_BYTES];
    struct buffer *unread = &tail->unread;
    for (ssize_t length; (length = pread(tail->file, chunk, sizeof chunk, tail->offset));) {
        if (length < 0)
            return fail_errno("cannot read %s", tail->path);
        size_t room = BEGINNING_BYTES - tail->beginning.length;
        buffer_add(&tail->beginning, chunk, (size_t)length < room ? (size_t)length : room);
        tail->offset += length;
        if (log_visit_chunk(unread, chunk, (size_t)length, visitor) < 0)
            return fail(EFBIG, "%s: %s", tail->path, error_message());
    }
    // A whole object is whole without its line's end, which may never come.
    AUTO_JSON cJSON *last = unread->length ? cJSON_ParseWithOpts(unread->bytes, NULL, true) : NULL;
    if (cJSON_IsObject(last)) {
        log_visit_lines(unread->bytes, unread->length, visitor);
        buffer_truncate(unread, 0);
    }
    return 0;
}

int tail_visit(struct tail *tail, struct log_visitor *visitor)
{
    if (was_written_anew(tail)) {
        log_visit_lines(tail->unread.bytes, tail->unread.length, visitor);
        buffer_truncate(&tail->unread, 0);
        buffer_truncate(&tail->beginning, 0);
        tail->offset = 0;
    }
    TRY(read_to_end(tail, visitor));
    struct stat held, named;
    if (fstat(tail->file, &held) < 0 || stat(tail->path, &named) < 0 || !S_ISREG(named.st_mode) ||
        stat_is_same_file(&held, &named))
        return 0;
    // Another file has the name now. If it begins as this one did, it is a longer copy, and is read on.
    int file = open(tail->path, OPEN_FLAGS);
    if (file >= 0) {
        close_descriptor(&tail->file);
        tail->file = file;
    }
    return 0;
}

// A file that is written in place. The caller is given a memfd in its stead, and each state of that which
// passes is copied to the file. So a refusal comes back from the write that earned it.
#include <linux/openat2.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "review/review.h"

#define POLL_MS 5
#define PATIENCE_NS (20 * NS_PER_SECOND)
// Programs that write in pieces cut them at multiples of this.
#define PIECE_BYTES 512

#ifndef SYS_open
#define SYS_open -2
#define SYS_creat -3
#define SYS_fork -4
#define SYS_vfork -5
#endif

struct stream {
    struct review *review;
    struct open_how how;
    int copy;
    struct stat copy_status;
    struct content decided; // The last state that was decided on, or the one that it started with.
    bool is_owed;           // The open itself was to create or truncate the file, and has not yet.
    bool is_installed;
};

bool stream_is_open_call(long number)
{
    return number == SYS_open || number == SYS_creat || number == SYS_openat || number == SYS_openat2;
}

static bool is_write(long number)
{
    return number == SYS_write || number == SYS_writev || number == SYS_pwrite64 || number == SYS_pwritev ||
           number == SYS_pwritev2 || number == SYS_sendfile || number == SYS_splice ||
           number == SYS_copy_file_range;
}

static bool is_fork(long number)
{
    return number == SYS_fork || number == SYS_vfork || number == SYS_clone || number == SYS_clone3;
}

// Returns the address of the path.
static uint64_t read_open_call(const struct tracee *tracee, struct open_how *how)
{
    const uint64_t *arguments = tracee->arguments;
    if (tracee->number == SYS_creat)
        *how = (struct open_how){O_WRONLY | O_CREAT | O_TRUNC, arguments[1]};
    else if (tracee->number == SYS_open)
        *how = (struct open_how){arguments[1], arguments[2]};
    else if (tracee->number == SYS_openat)
        *how = (struct open_how){arguments[2], arguments[3]};
    else if (pread(tracee->memory, how, sizeof *how, (off_t)arguments[2]) != sizeof *how)
        *how = (struct open_how){0};
    return arguments[tracee->number == SYS_openat || tracee->number == SYS_openat2];
}

static int substitute_memfd(struct stream *stream)
{
    struct tracee *tracee = &stream->review->tracee;
    TRY(tracee_reach_again(tracee));
    AUTO_BUFFER struct buffer path = {0};
    uint64_t address = read_open_call(tracee, &stream->how);
    TRY(tracee_read_string(tracee, address, &path));
    unsigned flags = MFD_ALLOW_SEALING | (stream->how.flags & O_CLOEXEC ? MFD_CLOEXEC : 0);
    TRY(tracee_substitute(tracee, SYS_memfd_create, address + path.length, flags));
    if (tracee->result < 0)
        return fail(EIO, "the caller cannot make a memfd");
    stream->copy = caller_descriptor(stream->review, (int)tracee->result);
    TRY(stream->copy);
    return fstat(stream->copy, &stream->copy_status) < 0 ? fail_errno("cannot examine the memfd") : 0;
}

static int fill_copy(struct stream *stream)
{
    struct review *review = stream->review;
    struct content *start = &stream->decided;
    TRY(guarded_file_open(review, &review->target));
    TRY(guarded_file_read(&review->target, start));
    if (S_ISLNK(start->mode))
        return fail(ELOOP, "it has become a symlink");
    stream->is_owed = !start->mode || (stream->how.flags & O_TRUNC);
    if (!start->mode)
        start->mode = S_IFREG | (stream->how.mode & ACCESSPERMS & ~review->umask);
    if (stream->is_owed)
        buffer_truncate(&start->bytes, 0);
    TRY(descriptor_write(stream->copy, start->bytes.bytes, start->bytes.length));
    if (lseek(stream->copy, 0, SEEK_SET) < 0 ||
        fcntl(stream->copy, F_SETFL, (int)(stream->how.flags & O_APPEND)) < 0)
        return fail_errno("cannot prepare the memfd");
    return 0;
}

// By position, since the offset is shared with the caller.
static int read_copy(const struct stream *stream, struct content *content)
{
    char piece[65536];
    content->mode = stream->decided.mode;
    for (ssize_t length;
         (length = pread(stream->copy, piece, sizeof piece, (off_t)content->bytes.length)) > 0;) {
        if (content->bytes.length > REVIEW_MAX_FILE_BYTES)
            return fail(EFBIG, "it is larger than the limit of %d MiB", REVIEW_MAX_FILE_BYTES >> 20);
        buffer_add(&content->bytes, piece, (size_t)length);
    }
    return 0;
}

// Decides on what the copy holds, if that is new. Returns 0 or the errno for the caller.
static int settle(struct stream *stream, bool is_whole)
{
    struct review *review = stream->review;
    AUTO_CONTENT struct content content = {0};
    if (read_copy(stream, &content) < 0)
        return decide_refusal(review);
    if (content_equal(&content, &stream->decided) || (!is_whole && content.bytes.length % PIECE_BYTES == 0))
        return 0;
    stream->is_owed = false;
    buffer_truncate(&stream->decided.bytes, 0);
    buffer_add(&stream->decided.bytes, content.bytes.bytes, content.bytes.length);
    int result = decide_write(review, &review->target, &content, 0);
    stream->is_installed = result == 0;
    if (result != -EACCES || !review->is_git || review->target.format < PK_REVIEW_GIT_HEAD)
        return result;
    // git abandons a whole clone over one file. It has been told, and has the content among its objects.
    AUTO_FREE char *lock = checkout_find_lock(review);
    return lock ? result : 0;
}

// git notes what fstat says in its index, and would take the file to have changed since.
static int correct_status(struct stream *stream)
{
    const struct review *review = stream->review;
    const struct tracee *tracee = &review->tracee;
    off_t address = (off_t)tracee->arguments[tracee->number == SYS_fstat ? 1 : 2];
    struct stat status;
    if (pread(tracee->memory, &status, sizeof status, address) != sizeof status ||
        !stat_is_same_file(&stream->copy_status, &status))
        return 0;
    TRY(settle(stream, true));
    if (stream->is_installed &&
        fstatat(review->target.directory, path_name(review->target.path), &status, AT_SYMLINK_NOFOLLOW) ==
            0 &&
        pwrite(tracee->memory, &status, sizeof status, address) < 0)
        return -EFAULT;
    return 0;
}

static bool is_still_open(const struct stream *stream)
{
    AUTO_FREE char *path = format_string("/proc/%d/fd", stream->review->tracee.thread);
    AUTO_CLOSE int descriptors = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRINGS strings numbers = {0};
    directory_list(descriptors, ".", &numbers);
    struct stat status;
    vector_each(number, &numbers)
        if (fstatat(descriptors, *number, &status, 0) == 0 &&
            stat_is_same_file(&stream->copy_status, &status))
            return true;
    return false;
}

// From here on a write fails, where it would otherwise be lost without a word.
static void seal(const struct stream *stream)
{
    fcntl(stream->copy, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_FUTURE_WRITE);
}

static int finish(struct stream *stream)
{
    seal(stream);
    TRY(settle(stream, true));
    struct review *review = stream->review;
    return stream->is_owed ? decide_write(review, &review->target, &stream->decided, 0) : 0;
}

static int give_up(struct stream *stream, const char *reason)
{
    seal(stream);
    TRY(settle(stream, true));
    error_set("%s", reason);
    return stream->is_installed ? 0 : decide_refusal(stream->review);
}

// Returns 0, or the errno for the call that the tracee is leaving.
static int follow(struct stream *stream)
{
    struct tracee *tracee = &stream->review->tracee;
    for (uint64_t deadline = clock_since_boot() + PATIENCE_NS; clock_since_boot() < deadline;) {
        int stepped = tracee_step(tracee, POLL_MS);
        if (stepped == 0 && !tracee->is_at_exit && is_fork(tracee->number))
            return give_up(stream, "only the process that opens this file can write it");
        if (stepped == 0 && !tracee->is_at_exit)
            continue;
        if (stepped == -ETIMEDOUT || (stepped == 0 && is_write(tracee->number)))
            TRY(settle(stream, false));
        else if (stepped == 0 && (tracee->number == SYS_fstat || tracee->number == SYS_newfstatat))
            TRY(correct_status(stream));
        if (stepped == -ESRCH || tracee_is_held(tracee) || !is_still_open(stream))
            return finish(stream);
    }
    return give_up(stream, "it was kept open for too long");
}

int stream_review(struct review *review)
{
    struct stream stream = {review, .copy = -1};
    struct tracee *tracee = &review->tracee;
    int result = substitute_memfd(&stream);
    if (result == 0)
        result = caller_become(review);
    if (result == 0)
        result = fill_copy(&stream);
    result = result < 0 ? decide_refusal(review) : follow(&stream);
    seal(&stream);
    if (result < 0 && tracee->is_at_exit && !tracee_is_held(tracee))
        tracee_set_result(tracee, result);
    content_free(&stream.decided);
    return result;
}

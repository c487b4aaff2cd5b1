// Another host can edit a file on a server between a review and the read that it lets through. So there the
// caller does not read at all, and is given the very bytes that were reviewed.
#include <limits.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "base/error.h"
#include "base/files.h"
#include "review/review.h"

enum {
    DESCRIPTOR,
    PLACE,
    COUNT,
    OFFSET
};

// An iovec of the caller's.
struct place {
    uint64_t address, length;
};

// Returns the call's result.
static int64_t answer(const struct tracee *tracee, int file, const struct buffer *content)
{
    const uint64_t *asked = tracee->arguments;
    long number = tracee->number;
    bool is_vector = number == SYS_readv || number == SYS_preadv || number == SYS_preadv2;
    // On this error, a program that was cloning or copying a range reads instead.
    if (!is_vector && number != SYS_read && number != SYS_pread64)
        return -EINVAL;
    struct place places[IOV_MAX] = {{asked[PLACE], asked[COUNT]}};
    size_t count = is_vector ? MIN(asked[COUNT], IOV_MAX) : 1, bytes = count * sizeof *places;
    if (is_vector && pread(tracee->memory, places, bytes, (off_t)asked[PLACE]) != (ssize_t)bytes)
        return -EFAULT;

    bool advances = number == SYS_read || number == SYS_readv || (off_t)asked[OFFSET] < 0;
    off_t start = advances ? lseek(file, 0, SEEK_CUR) : (off_t)asked[OFFSET], end = start;
    if (start < 0)
        return -EBADF;
    for (size_t index = 0; index < count; index++) {
        ssize_t written =
            tracee_write_part(tracee, places[index].address, places[index].length, content, (uint64_t)end);
        TRY((int)written);
        end += written;
    }
    return advances && lseek(file, end, SEEK_SET) < 0 ? -EIO : end - start;
}

bool served_read_review(struct review *review)
{
    struct tracee *tracee = &review->tracee;
    AUTO_CLOSE int file = caller_descriptor(review, (int)tracee->arguments[DESCRIPTOR]);
    AUTO_CONTENT struct content content = {0};
    if (!secret_is_known(review, &content))
        return false;
    if (tracee->number == SYS_mmap)
        mapping_copy(tracee, &content.bytes);
    else
        tracee_set_result(tracee, answer(tracee, file, &content.bytes));
    return true;
}

// A mapping of a file would show the user's later edit, with no call for the kernel to judge. So the caller
// gets memory of its own instead, and reads the file into it, which is judged like any read.
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/error.h"
#include "review/review.h"

enum {
    ADDRESS,
    LENGTH,
    PROTECTION,
    FLAGS,
    DESCRIPTOR,
    OFFSET
};

// Returns 0 or the errno for the caller.
static int read_into(struct tracee *tracee, uint64_t address, const struct buffer *content)
{
    const uint64_t *asked = tracee->arguments;
    if (content)
        return tracee_write_part(tracee, address, asked[LENGTH], content, asked[OFFSET]) < 0 ? -EIO : 0;
    int64_t count = 1;
    for (uint64_t done = 0; done < asked[LENGTH] && count > 0; done += (uint64_t)count)
        TRY(tracee_insert(
            tracee, SYS_pread64,
            (uint64_t[6]){asked[DESCRIPTOR], address + done, asked[LENGTH] - done, asked[OFFSET] + done},
            &count));
    return count < 0 ? (int)count : 0;
}

int mapping_copy(struct tracee *tracee, const struct buffer *content)
{
    if (tracee->number != SYS_mmap)
        return fail(ENOTSUP, "the held call is no mmap");
    TRY(tracee_reach_again(tracee));
    // Left halfway, it would take empty memory for the file.
    TRY(tracee_tie(tracee, true));
    const uint64_t *asked = tracee->arguments;
    uint64_t length = asked[LENGTH];
    int64_t address;
    TRY(tracee_insert(
        tracee, SYS_mmap,
        (uint64_t[6]){asked[ADDRESS], length, PROT_READ | PROT_WRITE, asked[FLAGS] | MAP_ANONYMOUS, -1},
        &address));
    int result = address < 0 ? (int)address : read_into(tracee, (uint64_t)address, content);
    if (address < 0)
        TRY(tracee_substitute(tracee, SYS_getpid, 0, 0));
    else
        TRY(tracee_substitute(tracee, result < 0 ? SYS_munmap : SYS_mprotect, (uint64_t)address, length));
    TRY(tracee_set_result(tracee, result < 0 ? result : address));
    return tracee_tie(tracee, false);
}

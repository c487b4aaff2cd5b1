// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Copies a command line from the current process's memory. For sleepable hooks only.
#include "argv.h"

PK_INLINE long read_string(char *destination, unsigned long room, __u64 address)
{
    long copied = bpf_probe_read_user_str(destination, room, (const void *)address);
    if (copied >= 0)
        return copied;
    // That helper cannot wait for a page, and this one cannot stop at a NUL.
    bpf_copy_from_user(destination, 1, (const void *)address);
    bpf_copy_from_user(destination, 1, (const void *)((address | (PK_PAGE_BYTES - 1)) + 1));
    return bpf_probe_read_user_str(destination, room, (const void *)address);
}

PK_INLINE bool find_word(struct pk_words *words, __u32 index)
{
    if (!words->vector)
        return true;
    words->address = 0;
    if (words->pointer_bytes == 4)
        return bpf_copy_from_user(&words->address, 4, (const void *)(words->vector + 4ULL * index)) == 0;
    return bpf_copy_from_user(&words->address, 8, (const void *)(words->vector + 8ULL * index)) == 0;
}

static long read_word(__u32 index, void *context)
{
    struct pk_work *work = *(struct pk_work **)context;
    struct pk_request *request = &work->request;
    struct pk_words *words = &work->words;
    if (words->vector && index < words->skip)
        return 0;
    if (!find_word(words, index)) {
        request->broken = true;
        return 1;
    }

    unsigned long used = request->span[PK_TEXT_ARGV].length;
    PK_OPAQUE(used);
    used &= PK_TEXT_MASK;
    long room = PK_TEXT_BYTES - (long)used;
    char *destination = PK_TEXT_AT(request, PK_TEXT_ARGV) + used;
    *destination = '\0';
    // For an empty argv, the kernel supplies one empty word.
    long copied = words->address ? read_string(destination, room, words->address) : 1;
    // For an empty string, the helper does not count the NUL.
    copied += copied == 0;
    if (copied < 0 || (copied == room && index < words->skip)) {
        request->broken = true;
        return 1;
    }

    words->address += copied;
    if (index < words->skip)
        return 0;
    if (copied < room) {
        request->span[PK_TEXT_ARGV].length = used + copied;
        return 0;
    }
    // The NUL that the helper put at the end is not the word's own.
    request->span[PK_TEXT_ARGV].length = PK_TEXT_BYTES - 1;
    request->event.flags |= PK_EVENT_ARGV_CUT;
    return 1;
}

// Appends `count` words, less the first work->words.skip, to the argv text, as far as they fit.
PK_GLOBAL int pk_read_argv(struct pk_work *work, __u32 count)
{
    if (!work)
        return 0;
    struct pk_work *context = work;
    bpf_loop(count < 2 * PK_TEXT_BYTES ? count : 2 * PK_TEXT_BYTES, read_word, &context, 0);
    // The copy may have slept through a reload.
    return pk_choose_tables(work);
}

// A thread that is followed from one system call to the next.
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"

struct tracee {
    pid_t thread;
    int memory;
    bool is_stopped, is_at_exit;
    // Of the call that it is in, or was in last. The number is -1 if it is another architecture's.
    long number;
    uint64_t arguments[6], instruction, stack;
    int64_t result;
};

// It stays a tracee until this process ends.
int tracee_seize(pid_t thread, struct tracee *tracee);
// Lets it run to the next entry or exit of a call. Fails with -ETIMEDOUT if that takes longer, and can then
// be called again, or with -ESRCH if it has ended.
int tracee_step(struct tracee *tracee, int milliseconds);
// Whether it is at the exit of a call that the kernel holds.
bool tracee_is_held(const struct tracee *tracee);
// From there to its entry, where the kernel starts it again.
int tracee_reach_again(struct tracee *tracee);
// At an exit.
int tracee_set_result(struct tracee *tracee, int64_t result);
// At an entry: makes another call in place of this one, and leaves the tracee at the exit.
int tracee_enter_instead(struct tracee *tracee, long number, const uint64_t *arguments, size_t count);
// The same for a call that returns to the program.
int tracee_substitute(struct tracee *tracee, long number, uint64_t first, uint64_t second);
// At an entry: makes another call first, and leaves the tracee at the same entry.
int tracee_insert(struct tracee *tracee, long number, const uint64_t arguments[6], int64_t *result);
// While it is tied, it is killed if this process ends.
int tracee_tie(const struct tracee *tracee, bool is_tied);
// In place of those that it blocks now.
int tracee_block_signal(const struct tracee *tracee, int number);
int tracee_read_string(const struct tracee *tracee, uint64_t address, struct buffer *text);
// Writes `bytes` from `offset` on, as far as there is room. Returns how many, or -EFAULT.
ssize_t tracee_write_part(const struct tracee *tracee, uint64_t address, uint64_t room,
                          const struct buffer *bytes, uint64_t offset);

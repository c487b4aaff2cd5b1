// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
#pragma once

#include "hook.h"

int pk_read_argv(struct pk_work *work, __u32 count);

// Appends the words that the caller passed to the exec in progress. Another thread can change them.
PK_INLINE void pk_read_callers_argv(struct pk_work *work, __u32 count, __u32 skip)
{
    struct pt_regs *registers = pk_registers();
    __u32 call = pk_system_call(registers);
    bool is_32_bit = call == PK_NR_EXECVE_32 || call == PK_NR_EXECVEAT_32;
    work->words = (struct pk_words){.pointer_bytes = is_32_bit ? 4 : 8, .skip = skip};
    if (call == __NR_execve || call == PK_NR_EXECVE_32)
        work->words.vector = pk_second_argument(registers, is_32_bit);
    else if (call == __NR_execveat || call == PK_NR_EXECVEAT_32)
        work->words.vector = pk_third_argument(registers, is_32_bit);
    else
        work->request.broken = true;
    pk_read_argv(work, count);
}

// Replaces the argv text with words from the new program's stack, which nothing else can reach yet.
PK_INLINE void pk_read_kernels_argv(struct pk_work *work, __u64 address, __u32 count, __u32 skip)
{
    work->request.span[PK_TEXT_ARGV].length = 0;
    work->request.event.flags &= ~PK_EVENT_ARGV_CUT;
    work->words = (struct pk_words){.address = address, .skip = skip};
    pk_read_argv(work, count);
}

// Appends one word from kernel memory.
PK_INLINE void pk_append_word(struct pk_work *work, const char *word)
{
    struct pk_request *request = &work->request;
    unsigned long used = request->span[PK_TEXT_ARGV].length;
    PK_OPAQUE(used);
    used &= PK_TEXT_MASK;
    long copied =
        bpf_probe_read_kernel_str(PK_TEXT_AT(request, PK_TEXT_ARGV) + used, PK_TEXT_BYTES - used, word);
    if (copied <= 0 || used + copied >= PK_TEXT_BYTES)
        request->broken = true;
    else
        request->span[PK_TEXT_ARGV].length = used + copied;
}

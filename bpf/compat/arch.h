// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// What differs between x86-64 and arm64: the system call in progress, and the order of reads.
#pragma once

#include <asm/unistd.h>

#include "compat/kernel.h"

// Calls this new have one number everywhere, which older headers lack.
#define PK_NR_LISTXATTRAT 465
// Of i386 and of arm.
#define PK_NR_SENDFILE_32 187
#define PK_NR_SENDFILE64_32 239
#define PK_X32_CALL_BIT 0x40000000U

PK_COMPAT struct pt_regs *pk_registers(void)
{
    return (struct pt_regs *)bpf_task_pt_regs(bpf_get_current_task_btf());
}

#if defined(__TARGET_ARCH_x86)

#define PK_NR_OPEN __NR_open
#define PK_NR_EXECVE_32 11
#define PK_NR_EXECVEAT_32 358
#define PK_NR_SPLICE_32 313
#define PK_READS_ARE_ORDERED true

PK_COMPAT __u32 pk_system_call(struct pt_regs *registers)
{
    return registers->orig_ax;
}

PK_COMPAT __u64 pk_second_argument(struct pt_regs *registers, bool is_32_bit)
{
    return is_32_bit ? (__u32)BPF_CORE_READ(registers, cx) : BPF_CORE_READ(registers, si);
}

PK_COMPAT __u64 pk_third_argument(struct pt_regs *registers, bool is_32_bit)
{
    __u64 value = BPF_CORE_READ(registers, dx);
    return is_32_bit ? (__u32)value : value;
}

#elif defined(__TARGET_ARCH_arm64)

#define PK_NR_OPEN __NR_openat
#define PK_NR_EXECVE_32 11
#define PK_NR_EXECVEAT_32 387
#define PK_NR_SPLICE_32 340
#define PK_READS_ARE_ORDERED false

PK_COMPAT __u32 pk_system_call(struct pt_regs *registers)
{
    return registers->syscallno;
}

PK_COMPAT __u64 pk_second_argument(struct pt_regs *registers, bool is_32_bit)
{
    __u64 value = BPF_CORE_READ(registers, regs[1]);
    return is_32_bit ? (__u32)value : value;
}

PK_COMPAT __u64 pk_third_argument(struct pt_regs *registers, bool is_32_bit)
{
    __u64 value = BPF_CORE_READ(registers, regs[2]);
    return is_32_bit ? (__u32)value : value;
}

#else
#error "picket builds for x86-64 and arm64"
#endif

// For a call that reads a file. None of the other word size has one of these numbers.
PK_COMPAT bool pk_is_splicing(void)
{
    __u32 call = pk_system_call(pk_registers()) & ~PK_X32_CALL_BIT;
    return call == __NR_splice || call == __NR_sendfile || call == PK_NR_SPLICE_32 ||
           call == PK_NR_SENDFILE_32 || call == PK_NR_SENDFILE64_32;
}

// Keeps the reads before it ahead of those after it, as a sequence count needs. BPF has no fence, but an
// exchange is fully ordered: the arm64 JIT makes it SWPAL, or follows it with DMB ISH.
PK_COMPAT void pk_read_barrier(void)
{
    __asm__ volatile("" ::: "memory");
    if (PK_READS_ARE_ORDERED)
        return;
    volatile __u32 word = 0;
    __sync_lock_test_and_set(&word, 0);
}

// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
#include "writers.h"

#include "secrets.h"

// A second more than user space allows, which goes by another clock.
#define WRITING_NS ((PK_WRITING_SECONDS + 1) * 1000000000ULL)

// By slot. The daemon empties one when its sandbox ends.
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, PK_SANDBOX_SLOTS);
    __type(key, __u32);
    __type(value, struct pk_shared_files);
} shared_files PK_MAP;

PK_INLINE void note_as_shared(__u32 slot, struct inode *inode)
{
    struct pk_shared_files *files = bpf_map_lookup_elem(&shared_files, &slot);
    __u64 number;
    bool is_read = BPF_CORE_READ_INTO(&number, inode, i_ino) == 0;
    for (int word = 0; files && word < PK_SHARED_FILES_WORDS; word++)
        __sync_fetch_and_or(&files->words[word], is_read ? PK_SHARED_FILE_BIT(number, word) : ~0ULL);
}

PK_GLOBAL int pk_displace_writer(struct pk_writer *writer, __u64 inode, __u64 serial)
{
    if (!writer || writer->serial == serial || bpf_ktime_get_boot_ns() > writer->until_ns)
        return 0;
    const struct pk_sandbox *sandbox = pk_sandbox_at(writer->slot);
    if (sandbox && sandbox->serial == writer->serial)
        note_as_shared(sandbox->slot, (struct inode *)inode);
    return 0;
}

PK_GLOBAL int pk_set_writer(struct pk_writer *writer, __u64 inode, struct pk_work *work)
{
    if (!work)
        return 0;
    const struct pk_event *event = &work->request.event;
    if (writer) {
        pk_displace_writer(writer, inode, event->sandbox_serial);
        writer->serial = event->sandbox_serial;
        writer->slot = event->sandbox_slot;
        // A writer that comes after this store finds it, and one from before is counted below.
        __sync_lock_test_and_set(&writer->until_ns, bpf_ktime_get_boot_ns() + WRITING_NS);
    }
    // The one may be the sandbox: a program may rename a file that it is still writing.
    int count;
    if (!writer || pk_is_on_server(work->subject.magic) ||
        BPF_CORE_READ_INTO(&count, (struct inode *)inode, i_writecount.counter) < 0 || count > 1)
        note_as_shared(event->sandbox_slot, (struct inode *)inode);
    return 0;
}

// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Remembers directories' paths, so that a file's costs only its own name.
#include "cache.h"

struct pk_cache_settings pk_cache_settings;

// The daemon runs this once. Returns whether the cache is on: a kernel may keep its symbols secret.
SEC("syscall")
int start_cache(void *context)
{
    char renames[] = "rename_lock", mounts[] = "mount_lock";
    __u64 rename_lock = 0, mount_lock = 0;
    if (bpf_kallsyms_lookup_name(renames, sizeof renames, 0, &rename_lock) ||
        bpf_kallsyms_lookup_name(mounts, sizeof mounts, 0, &mount_lock))
        return false;
    pk_cache_settings.rename_lock = (const __u32 *)rename_lock;
    pk_cache_settings.mount_lock = (const __u32 *)mount_lock;
    __sync_lock_test_and_set(&pk_cache_settings.secret,
                             (__u64)bpf_get_prandom_u32() << 32 | bpf_get_prandom_u32() | 1);
    return true;
}

// The kernel reuses a dentry for a new file of the same name, and its memory for any name.
SEC("lsm/d_instantiate")
int BPF_PROG(d_instantiate, struct dentry *dentry)
{
    __u64 *life = pk_life_of(pk_address(dentry));
    if (life)
        __sync_fetch_and_add(life, 1);
    return 0;
}

// Puts `length` bytes in front of the target text.
PK_INLINE bool prepend(struct pk_request *request, const char *bytes, unsigned long length)
{
    struct pk_span *span = &request->span[PK_TEXT_TARGET];
    span->start -= length;
    span->length += length;
    unsigned long start = span->start;
    PK_OPAQUE(start);
    PK_OPAQUE(length);
    return bpf_probe_read_kernel(PK_TEXT_AT(request, PK_TEXT_TARGET) + (start & PK_TEXT_MASK),
                                 length & PK_NAME_MAX, bytes) == 0;
}

PK_INLINE bool recall(struct pk_hook *hook, const struct pk_directory *directory, __u64 key)
{
    struct pk_request *request = &hook->request;
    const struct pk_subject *subject = &hook->subject;
    // The root of a file system is its own parent.
    if (directory->key != key || subject->parent == hook->dentry || subject->name_length > PK_NAME_MAX)
        return false;
    request->span[PK_TEXT_TARGET] = (struct pk_span){PK_TEXT_BYTES, 0};
    request->directory = directory->hash;
    request->parent_length = directory->length;
    return prepend(request, subject->name, subject->name_length) &&
           prepend(request, directory->text, directory->length) && pk_is_still(hook);
}

// The path of a mount's root, or of the task's, does not go through its parent.
PK_INLINE void remember(struct pk_hook *hook, struct pk_directory *directory, __u64 key)
{
    const struct pk_request *request = &hook->request;
    struct vfsmount *mnt = hook->mnt;
    unsigned long start = request->span[PK_TEXT_TARGET].start, length = request->parent_length;
    if (length > sizeof directory->text - 1 || hook->dentry == BPF_CORE_READ(mnt, mnt_root) ||
        hook->dentry == hook->walk.root_dentry || !pk_is_still(hook))
        return;
    PK_OPAQUE(start);
    PK_OPAQUE(length);
    long failed = bpf_probe_read_kernel(directory->text, length % sizeof directory->text,
                                        PK_TEXT_AT(request, PK_TEXT_TARGET) + (start & PK_TEXT_MASK));
    directory->key = failed ? 0 : key;
    directory->hash = request->directory;
    directory->length = length;
}

// As pk_walk into the target text, for a dentry that hook->subject describes. Also splits the path.
PK_GLOBAL int pk_locate_subject(struct pk_hook *hook)
{
    if (!hook)
        return false;
    struct pk_request *request = &hook->request;
    __u64 key = pk_key_of(hook->moment.key, (__u64)hook->mnt, (__u64)hook->subject.parent);
    struct pk_directory *directory = &hook->directories[key % PK_DIRECTORY_SLOTS];
    if (recall(hook, directory, key))
        return true;

    bool is_whole = pk_walk(hook, PK_TEXT_TARGET);
    const struct pk_span *span = &request->span[PK_TEXT_TARGET];
    request->parent_length =
        span->length > hook->walk.name_length ? span->length - hook->walk.name_length : 0;
    if (!is_whole || !hook->walk.name_length)
        return is_whole;
    pk_hash_begin(hook);
    pk_hash_bytes(hook, PK_TEXT_TARGET * PK_TEXT_BYTES + span->start, request->parent_length);
    pk_hash_end(hook);
    request->directory = hook->hash[0];
    remember(hook, directory, key);
    return true;
}

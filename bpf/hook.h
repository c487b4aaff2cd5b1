// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// The frame of every hook: find the sandbox, claim working memory, judge, report, release.
#pragma once

#include "climb.h"
#include "compat/arch.h"
#include "compat/hooks.h"
#include "compat/verifier.h"
#include "constants.h"
#include "shared/match.h"
#include "tasks.h"

struct pk_walk {
    struct pk_climb climb;
    __u32 text;
    __u32 is_of_directory; // Its own naming counts too, as a name in it is to follow.
    __u32 position;
    __u32 name_length;  // Of the path's last component.
    __u32 is_cut;       // The path is too long.
    __u32 is_confirmed; // The text is what the climb's stamp stands for.
    __u32 naming;       // The loosest of the directories so far.
    __u32 mount_naming; // These three are of the current mount's file system.
    __u32 can_casefold;
    __u32 is_overlay;
    __u32 naming_can_change; // A directory on the way could be set to ignore case, or not to.
};

struct pk_hash_state {
    __u64 words[4];
};

// Where pk_read_argv finds its words in the process's memory.
struct pk_words {
    __u64 vector; // An array of pointers, or 0 if the words follow one another from `address`.
    __u64 address;
    __u32 pointer_bytes;
    __u32 skip;
};

// A dentry's place in its directory.
struct pk_entry {
    struct dentry *parent;
    const char *name;
    __u32 name_length;
    __u32 sequence; // The dentry's, before the rest was read.
    __u64 stamp;    // Of its path. A subject's is 0 if the hook has not taken it.
};

// What a file hook reads from its arguments, which is far cheaper there than in a global function.
struct pk_subject {
    struct pk_entry entry;
    struct pk_entry parents_entry; // Read only if that directory is not known.
    __u64 magic;
    __u32 has_stamped_path; // The target text is the path that the stamp stands for.
    __u32 is_kernel_mount;
    __u32 mode; // 0 for a file that is yet to be made.
    __u32 device;
    __u32 is_foreign_terminal;
    // What an edit of the file would do beyond its path.
    __u32 lends_identity;
    __u32 has_unwritable_name;
};

// A walk through the names of a file. See links.h.
struct pk_names {
    struct inode *inode;
    struct hlist_node *next;
    __u32 writable;
    __u32 has_unwritable;
};

// A file with a secret's name. See secrets.h.
struct pk_secret {
    struct dentry *source, *destination;
    __u64 changed;  // When the last one that was asked about had last changed.
    __u64 key;      // Of the hold that asks picket-review about it, or 0.
    __u32 which;    // The text that has its path.
    bool is_served; // No answer lets the call through: see PK_REVIEW_READ.
};

#define PK_KNOWN_PATHS 32

struct pk_known_path {
    __u64 key;
    __u32 length;
    // The next three are for a directory, whose text ends in a slash. See pk_hash_target.
    __u32 naming;
    __u64 hash;
    struct pk_hash_state hash_state;
    char text[224];
};

// The header of tables that no grant's end will replace.
struct pk_lasting_tables {
    __u64 generation, ceiling;
};

// The working memory of one call of a hook.
struct pk_work {
    __u32 claimed;
    __u32 silent;    // If allowed, log nothing.
    __u64 merge_key; // If set, stands for the event's hash when it is allowed. See repeats.h.
    __u32 has_faults;
    __u32 hash_position;
    __u32 hash_end;
    __u64 hash[4];
    struct pk_hash_state hash_state; // See pk_hash_target.
    // Global functions take no kernel pointers as arguments, so these are passed here.
    struct dentry *dentry;
    struct vfsmount *mnt;
    void *scratch_pointer;
    __u64 scratch_number;
    struct pk_subject subject;
    struct pk_names names;
    struct pk_secret secret;
    struct pk_walk walk;
    struct pk_words words;
    struct pk_request request;
    // These outlast a claim. Whoever holds the entry is alone with them, so they need no lock.
    struct pk_lasting_tables lasting;
    __u64 exe_key;     // Of the path in the exe text.
    __u64 exe_checked; // For which program and in which tick that key was last taken.
    struct pk_span exe_span;
    struct pk_known_path known_paths[PK_KNOWN_PATHS];
};

#define PK_RESIDENT_WORK 32

// A pool, not per-CPU memory: a hook can be preempted, and another run on the same CPU. The entry past the
// last is never claimed, and so stays blank.
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, PK_RESIDENT_WORK + 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct pk_work));
} own_work PK_MAP;

// The rest of the pool, which takes no memory until that many hooks have been in progress at once.
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(map_flags, BPF_F_NO_PREALLOC);
    __uint(max_entries, PK_REQUEST_POOL - PK_RESIDENT_WORK);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct pk_work));
} own_more_work PK_MAP;

_Static_assert(sizeof(struct pk_work) + 64 <= 32 << 10, "the kernel readily finds eight pages, and no more");

#define PK_SLOT_GUESSES (1 << 13)

// By the low bits of a cgroup's id, what `cgroups` last said: a slot, or for none the id mixed with a secret.
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, PK_SLOT_GUESSES);
    __type(key, __u32);
    __type(value, __u64);
} own_guesses PK_MAP;

// hook.bpf.c
int pk_look_up_cgroup(__u64 id);
int pk_find_sandbox(void);
int pk_choose_tables(struct pk_work *work);
int pk_claim_work(__u32 slot, __u32 op);
int pk_finish(struct pk_work *work);
int pk_refuse(__u32 slot, __u32 op, __u32 first_detail, __u32 second_detail, __u32 flags);

// hash.bpf.c
int pk_hash_begin(struct pk_work *work);
int pk_hash_word(struct pk_work *work, __u64 word);
int pk_hash_bytes(struct pk_work *work, __u32 offset, __u32 length);
int pk_hash_end(struct pk_work *work); // Leaves the result in work->hash[0].
int pk_hash_target(struct pk_work *work, const struct pk_known_path *directory);

// walk.bpf.c
__u32 pk_sequence_of(__u64 address);
int pk_describe_parent(struct pk_work *work);
__u64 pk_climb_for_stamp(__u64 mnt, __u64 dentry, __u64 mount_root);
int pk_walk(struct pk_work *work, __u32 which);

// cache.bpf.c
int pk_locate_subject(struct pk_work *work);
int pk_recall_or_walk(struct pk_work *work, __u32 which, __u64 stamp);

// limits.bpf.c
int pk_refuses_fork(__u32 slot);

// report.bpf.c
int pk_report(struct pk_work *work);
int pk_announce(struct pk_work *work); // Returns whether the event was sent.

PK_INLINE struct task_struct *pk_current(void)
{
    return (struct task_struct *)bpf_get_current_task();
}

// The same, but its fields can be read directly.
PK_INLINE struct task_struct *pk_task(void)
{
    return bpf_get_current_task_btf();
}

PK_INLINE struct pk_sandbox *pk_sandbox_at(__u32 slot)
{
    return bpf_map_lookup_elem(&sandboxes, &slot);
}

PK_INLINE struct pk_task *pk_task_of(const struct pk_sandbox *sandbox, const struct task_struct *task)
{
    struct pk_task *state = pk_tasks_find(pk_address(task));
    return state && state->serial == sandbox->serial ? state : NULL;
}

// A runtime's own process, still setting up inside the cgroup. See PK_SANDBOX_FROM_EXEC.
PK_INLINE bool pk_is_setting_up(const struct pk_sandbox *sandbox, const struct task_struct *task)
{
    return (sandbox->flags & PK_SANDBOX_FROM_EXEC) && !pk_task_of(sandbox, task);
}

// The slot of the sandbox whose cgroup this is, or -1. A guess that proves right saves hashing.
PK_INLINE int pk_slot_of_cgroup(__u64 id)
{
    __u32 index = id % PK_SLOT_GUESSES;
    __u64 *guess = bpf_map_lookup_elem(&own_guesses, &index);
    __u64 guessed = guess ? *guess : 0;
    const struct pk_sandbox *sandbox = guessed < PK_SANDBOX_SLOTS ? pk_sandbox_at(guessed) : NULL;
    if (sandbox && sandbox->cgroup_id == id && (sandbox->flags & PK_SANDBOX_REGISTERED))
        return (int)guessed;
    __u64 secret = pk_cache_secret(PK_OUTSIDERS_SECRET);
    if (secret && guessed == (id ^ secret))
        return -1;

    // The daemon renews the secret after it adds a cgroup, so a miss from before that never gets the new one.
    pk_read_barrier();
    const __u32 *found = bpf_map_lookup_elem(&cgroups, &id);
    int slot = found ? (int)*found : -1;
    if (guess)
        *guess = slot < 0 ? id ^ secret : (__u64)slot;
    return slot;
}

#define PK_LOGIN_DEPTH 4

// The slot of the sandbox that holds the current task's cgroup, or -1.
PK_INLINE int pk_search_ancestors(int (*slot_of)(__u64 cgroup_id))
{
    __u32 zero = 0;
    const struct pk_settings *shared = bpf_map_lookup_elem(&settings, &zero);
    if (!shared)
        return -1;
    __u32 depths = shared->depths;
    if (!depths)
        return -1;
    // Under systemd, a login's sandboxes lie no higher than this.
    int first = depths % (1U << PK_LOGIN_DEPTH) ? 1 : PK_LOGIN_DEPTH;
    __u32 remaining = depths >> first;
#pragma nounroll
    for (int depth = first; depth <= PK_MAX_CGROUP_DEPTH; depth++, remaining >>= 1) {
        if (!(remaining & 1))
            continue;
        int slot = slot_of(bpf_get_current_ancestor_cgroup_id(depth));
        if (slot >= 0 || remaining == 1)
            return slot;
    }
    return -1;
}

// The sandbox whose cgroup holds the current task, or NULL.
PK_INLINE struct pk_sandbox *pk_enclosing_sandbox(void)
{
    int slot = pk_find_sandbox();
    return slot < 0 ? NULL : pk_sandbox_at(slot);
}

// The sandbox that confines the current task, or NULL.
PK_INLINE struct pk_sandbox *pk_confining_sandbox(void)
{
    struct pk_sandbox *sandbox = pk_enclosing_sandbox();
    return sandbox && !pk_is_setting_up(sandbox, pk_current()) ? sandbox : NULL;
}

PK_INLINE bool pk_holds_cgroup(const struct pk_sandbox *sandbox, struct cgroup *cgroup)
{
    __u32 depth = sandbox->depth;
    if (!cgroup || BPF_CORE_READ(cgroup, level) < (int)depth)
        return false;
    struct cgroup *ancestor = NULL;
    struct cgroup **ancestors = (struct cgroup **)__builtin_preserve_access_index(&cgroup->ancestors);
    bpf_probe_read_kernel(&ancestor, sizeof(void *), ancestors + depth);
    return BPF_CORE_READ(ancestor, kn, id) == sandbox->cgroup_id;
}

PK_INLINE bool pk_holds_task(const struct pk_sandbox *sandbox, struct task_struct *task)
{
    return pk_holds_cgroup(sandbox, BPF_CORE_READ(task, cgroups, dfl_cgrp)) &&
           !pk_is_setting_up(sandbox, task);
}

PK_INLINE bool pk_has_own_ipc(const struct pk_sandbox *sandbox)
{
    struct task_struct *task = pk_current();
    return BPF_CORE_READ(task, nsproxy, ipc_ns, ns.inum) == sandbox->ipc_namespace;
}

// True while the kernel acts for the task under other credentials, as overlayfs does on its layers.
PK_INLINE bool pk_creds_overridden_in(const struct task_struct *task)
{
    return pk_address(task->cred) != pk_address(task->real_cred);
}

PK_INLINE bool pk_creds_overridden(void)
{
    return pk_creds_overridden_in(pk_task());
}

// Sets `now` to the time, or to 0 if the sandbox has no expiry that needs it.
PK_INLINE bool pk_is_closed_at(const struct pk_sandbox *sandbox, __u64 *now)
{
    __u64 expiry = sandbox->expires_ns;
    *now = expiry ? bpf_ktime_get_boot_ns() : 0;
    return sandbox->tripped || (expiry && *now >= expiry);
}

PK_INLINE bool pk_is_closed(const struct pk_sandbox *sandbox)
{
    __u64 now;
    return pk_is_closed_at(sandbox, &now);
}

PK_INLINE struct pk_work *pk_work_at(__u32 index)
{
    if (index < PK_RESIDENT_WORK)
        return bpf_map_lookup_elem(&own_work, &index);
    // Keeps the compiler from making one call of the two, which the kernel could not inline.
    __u32 key = index;
    void *work = bpf_map_lookup_elem(&own_more_work, &key);
    PK_OPAQUE(work);
    return work;
}

// NULL if the pool is used up. That is already counted as a lost denial: the caller must deny.
PK_INLINE struct pk_work *pk_begin(const struct pk_sandbox *sandbox, __u32 op)
{
    return pk_work_at(pk_claim_work(sandbox->slot, op));
}

PK_INLINE int pk_end(struct pk_work *work)
{
    return pk_result(pk_finish(work));
}

PK_INLINE bool pk_is_called_git(void)
{
    const union name {
        char text[sizeof(__u32)];
        __u32 word;
    } git = {"git"};
    union name found = {0};
    bpf_probe_read_kernel(&found, sizeof found, __builtin_preserve_access_index(&pk_current()->comm));
    return found.word == git.word;
}

// Denies and logs something that no policy can allow.
PK_INLINE int pk_protect(const struct pk_sandbox *sandbox, __u32 op, __u32 first_detail, __u32 second_detail,
                         bool quiet)
{
    pk_refuse(sandbox->slot, op, first_detail, second_detail, quiet ? PK_EVENT_QUIET : 0);
    return -EPERM;
}

// Writes a path into a text. Returns false if it does not lead to the task's root or is too long.
PK_INLINE bool pk_locate(struct pk_work *work, __u32 which, struct vfsmount *mnt, struct dentry *dentry)
{
    work->mnt = mnt;
    work->dentry = dentry;
    return pk_walk(work, which);
}

// Whether the last walk found the path that a stamp stands for.
PK_INLINE bool pk_walk_had_stamp(const struct pk_work *work, __u64 stamp)
{
    return work->walk.is_confirmed && pk_final_stamp(&work->walk.climb) == stamp;
}

PK_INLINE void pk_hash_text(struct pk_work *work, __u32 which)
{
    const struct pk_span *span = &work->request.span[which];
    pk_hash_bytes(work, which * PK_TEXT_BYTES + span->start, span->length);
}

// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Opening, making, changing, moving and removing files.
#include <asm/fcntl.h>
#include <linux/fs.h>

#include "compat/files.h"
#include "files.h"
#include "readers.h"
#include "secrets.h"
#include "writers.h"

#define DESCRIPTORS_SEARCHED 256
#define KEEP_ID ((__u32) - 1)

// Pipes, memfds and the like, which have no path and can only be reached through a descriptor.
// That the kernel mounted their file system does not prove it: it also mounts tracefs, debugfs and
// securityfs, and every later mount of those shares the superblock.
PK_INLINE bool is_anonymous(const struct pk_sandbox *sandbox, const struct pk_work *work)
{
    if (!work->subject.is_kernel_mount)
        return false;
    struct vfsmount *mnt = work->mnt;
    struct dentry *dentry = work->dentry;
    // With no mount, the hook was not told one and the task has none that shows the file.
    if (mnt && !(BPF_CORE_READ(mnt, mnt_flags) & MNT_INTERNAL))
        return false;
    if (work->subject.magic == PK_MQUEUE_MAGIC)
        return mnt && pk_has_own_ipc(sandbox);
    return work->subject.entry.parent == dentry && BPF_CORE_READ(dentry, d_sb, s_root) != dentry;
}

PK_INLINE enum pk_file_owner owner_of_proc_entry(const struct pk_sandbox *sandbox, struct inode *inode)
{
    struct proc_inode *entry = PK_CONTAINER_OF(inode, struct proc_inode, vfs_inode);
    struct pid *pid = BPF_CORE_READ(entry, pid);
    if (!inode || !pid)
        return PK_OWNED_BY_NOBODY;
    struct hlist_node *link = BPF_CORE_READ(pid, tasks[0].first);
    if (!link) // The process is gone, and the file system will say so.
        return PK_OWNED_BY_NOBODY;
    struct task_struct *task = PK_CONTAINER_OF(link, struct task_struct, pid_links);
    return pk_holds_task(sandbox, task) ? PK_OWNED_BY_SANDBOX : PK_OWNED_BY_OUTSIDER;
}

PK_INLINE bool renices_session(const struct pk_subject *subject)
{
    const union name {
        char text[2 * sizeof(__u64)];
        __u64 words[2];
    } wanted = {PK_SESSION_NICE_FILE};
    union name name = {0};
    bpf_probe_read_kernel_str(&name, sizeof name, subject->entry.name);
    return name.words[0] == wanted.words[0] && name.words[1] == wanted.words[1];
}

PK_INLINE bool is_protected(const struct pk_sandbox *sandbox, const struct pk_subject *subject,
                            struct dentry *dentry, bool writing)
{
    struct pk_file_facts file = {
        .magic = subject->magic,
        .mode = subject->mode,
        .major = subject->device >> DEVICE_MINOR_BITS,
        .minor = subject->device & ((1 << DEVICE_MINOR_BITS) - 1),
        .owner = subject->is_foreign_terminal ? PK_OWNED_BY_OUTSIDER : PK_OWNED_BY_NOBODY,
    };
    if (file.magic == PROC_SUPER_MAGIC) {
        file.owner = owner_of_proc_entry(sandbox, BPF_CORE_READ(dentry, d_inode));
        file.is_session_nice_file = writing && renices_session(subject);
    }
    return pk_is_protected(&file, writing);
}

PK_INLINE __u32 access_of(__u32 op)
{
    if (op == PK_OP_READ)
        return PK_ACCESS_READ;
    return op == PK_OP_SYMLINK ? PK_ACCESS_SYMLINK : PK_ACCESS_WRITE;
}

// A dry run's rules open only paths that it has covered, but a mount can go: the host may remove the
// directory beneath it and make another. So a write is also judged by where it would really land.
PK_INLINE bool escapes_dry_run(const struct pk_work *work, struct vfsmount *mnt)
{
    const struct pk_request *request = &work->request;
    const struct pk_subject *subject = &work->subject;
    if (!(request->tables_flags & PK_TABLES_DRY_RUN) || (request->error && !pk_awaits_review(request)) ||
        subject->magic == PROC_SUPER_MAGIC)
        return false;
    // `touch /dev/null` is ordinary work.
    if ((subject->mode & S_IFMT) == S_IFCHR &&
        (request->event.op == PK_OP_WRITE || request->event.op == PK_OP_UTIMES)) {
        __u32 major = subject->device >> DEVICE_MINOR_BITS;
        return major != MEM_MAJOR && major != TTYAUX_MAJOR && major != UNIX98_PTY_SLAVE_MAJOR;
    }
    return !pk_is_private_mount(mnt) && subject->magic != DEVPTS_SUPER_MAGIC;
}

PK_INLINE struct pk_edit_facts facts_of_edit(const struct pk_work *work)
{
    const struct pk_subject *subject = &work->subject;
    struct vfsmount *mnt = work->mnt;
    bool is_private = pk_is_private_mount(mnt);
    // Test suites try every mode in /tmp, where the bits do nothing and end with the sandbox.
    bool is_inert =
        is_private && subject->magic == TMPFS_MAGIC && (BPF_CORE_READ(mnt, mnt_flags) & MNT_NOSUID);
    return (struct pk_edit_facts){subject->lends_identity && !is_inert,
                                  subject->has_unwritable_name && !is_private};
}

// If the host replaces the file beneath it, the mount goes, and the path's own verdict holds again.
PK_INLINE bool is_mounted_copy(const struct pk_work *work, struct vfsmount *mnt, struct dentry *dentry)
{
    return work->subject.magic == TMPFS_MAGIC && (work->subject.mode & S_IFMT) == S_IFREG &&
           BPF_CORE_READ(mnt, mnt_root) == dentry && pk_is_private_mount(mnt);
}

// Judges the request's op on the described dentry under work->mnt, and returns request->error.
PK_GLOBAL int pk_check_file(struct pk_work *work)
{
    if (!work)
        return EACCES;
    struct pk_request *request = &work->request;
    const struct pk_sandbox *sandbox = pk_sandbox_at(request->event.sandbox_slot);
    struct dentry *dentry = work->dentry;
    __u32 op = request->event.op;
    if (!sandbox) {
        request->broken = true;
        return pk_conclude(request, PK_SCOPE_ESCAPE, PK_RULE_UNJUDGEABLE);
    }
    if (is_anonymous(sandbox, work)) {
        work->silent = true;
        return pk_conclude(request, PK_ALLOWED, PK_RULE_NONE);
    }

    struct vfsmount *mnt = work->mnt;
    request->broken = !pk_locate_subject(work);
    request->kind = op == PK_OP_MKDIR ? PK_KIND_DIRECTORY : pk_kind_of(&work->subject);
    // A change to a copy would be lost, whatever its content.
    if (pk_judge_file(request, access_of(op)) && !is_mounted_copy(work, mnt, dentry)) {
        pk_reconsider_secret(work, access_of(op), dentry, NULL);
    } else if (request->error && op == PK_OP_READ) {
        request->content = PK_CONTENT_COPY;
        pk_judge_file(request, PK_ACCESS_READ);
    }
    if (is_protected(sandbox, &work->subject, dentry, op != PK_OP_READ) ||
        (op != PK_OP_READ && escapes_dry_run(work, work->mnt)))
        return pk_deny_protected(request);
    if (work->subject.lends_identity || work->subject.has_unwritable_name)
        return pk_judge_edit(request, facts_of_edit(work));
    return (int)request->error;
}

PK_INLINE struct file *file_at(const struct pk_work *work, __u32 number)
{
    struct file *file = NULL;
    bpf_probe_read_kernel(&file, sizeof(void *), (struct file **)work->scratch_pointer + number);
    return file;
}

static long find_descriptor(__u32 number, void *context)
{
    struct pk_work *work = *(struct pk_work **)context;
    struct file *file = file_at(work, number);
    if (!file || BPF_CORE_READ(file, f_path.dentry) != work->dentry)
        return 0;
    // Once another thread has closed it, the memory can at once serve an open that is yet to be refused.
    __u64 wanted = work->scratch_number | FMODE_OPENED;
    if ((BPF_CORE_READ(file, f_mode) & wanted) != wanted)
        return 0;
    pk_read_barrier();
    if (file_at(work, number) != file)
        return 0;
    pk_read_barrier();
    if (BPF_CORE_READ(file, f_path.dentry) != work->dentry)
        return 0;
    work->scratch_number = 0;
    return 1;
}

// Overturns a denial if the process already has work->dentry open in this mode, since opening it
// again gains nothing. That is how `>/dev/stderr` works wherever stderr goes.
PK_GLOBAL int pk_allow_if_held(struct pk_work *work, __u32 mode)
{
    if (!work || !mode)
        return 0;
    struct task_struct *task = pk_current();
    struct fdtable *table = BPF_CORE_READ(task, files, fdt);
    __u32 count = BPF_CORE_READ(table, max_fds);
    work->scratch_pointer = BPF_CORE_READ(table, fd);
    work->scratch_number = mode;
    struct pk_work *context = work;
    bpf_loop(count < DESCRIPTORS_SEARCHED ? count : DESCRIPTORS_SEARCHED, find_descriptor, &context, 0);
    if (work->scratch_number)
        return 0;
    work->silent = true;
    work->request.broken = false;
    work->request.event.flags = 0;
    return pk_conclude(&work->request, PK_ALLOWED, PK_RULE_NONE);
}

// Silences an allowed read or write unless it is the sandbox's first of a file beyond the baseline.
PK_GLOBAL int pk_log_first_use(struct pk_work *work)
{
    if (!work)
        return 0;
    const struct pk_request *request = &work->request;
    if (work->silent || !request->listed) {
        work->silent = true;
        return 0;
    }
    // To undo a checkout, picket has to find in the log each file that git wrote.
    if (request->event.op == PK_OP_WRITE && pk_is_called_git())
        return 0;
    __u64 hash =
        pk_stir(request->target_hash, request->event.sandbox_serial * PK_OP_COUNT + request->event.op);
    __u32 index = hash % PK_FIRST_USE_BUCKETS;
    struct pk_first_uses *bucket = bpf_map_lookup_elem(&first_uses, &index);
    if (!bucket)
        return 0;
    const __u64 *seen = bucket->hashes;
    work->silent = seen[0] == hash || seen[1] == hash || seen[2] == hash || seen[3] == hash;
    if (!work->silent)
        *bucket = (struct pk_first_uses){{hash, seen[0], seen[1], seen[2]}};
    return 0;
}

// overlayfs opens the file on its layer after the open of the overlay's own path was judged.
// Borrowed credentials alone do not prove that: a core dump has them too.
PK_INLINE bool is_overlay_layer(const struct task_struct *task, struct file *file)
{
    if (!pk_creds_overridden_in(task))
        return false;
    struct mount *mount = PK_CONTAINER_OF(BPF_CORE_READ(file, f_path.mnt), struct mount, mnt);
    return BPF_CORE_READ(mount, mnt_ns) == MNT_NS_INTERNAL ||
           BPF_CORE_READ(file, f_inode) != BPF_CORE_READ(file, f_path.dentry, d_inode);
}

PK_INLINE bool is_foreign_terminal(const struct pk_sandbox *sandbox, struct inode *inode)
{
    if (inode->i_rdev >> DEVICE_MINOR_BITS != UNIX98_PTY_SLAVE_MAJOR)
        return false;
    const __u64 *owner = bpf_inode_storage_get(&terminals, inode, NULL, 0);
    return !owner || *owner != sandbox->serial;
}

PK_INLINE __u64 with_tables(__u64 key, const struct pk_sandbox *sandbox)
{
    return pk_stir(pk_stir(pk_stir(key, sandbox->generation), sandbox->fleet_ceiling),
                   sandbox->audited_ceiling);
}

// Whether the verdict rests on the path, the inode and the tables alone. In /proc it rests on who
// owns a process, and on a kernel's mount on the namespace of the task.
PK_INLINE bool can_be_remembered(const struct pk_work *work)
{
    return work->subject.has_stamped_path && work->lasting.generation && !work->has_faults &&
           work->request.content != PK_CONTENT_KNOWN && !work->subject.is_kernel_mount &&
           work->subject.magic != PROC_SUPER_MAGIC;
}

// Whether a write's verdict rests on more than the path, and so can change while its key stays the same.
PK_INLINE bool is_special_for_writing(const struct file *file)
{
    const struct inode *inode = file->f_inode;
    const struct dentry *dentry = file->f_path.dentry;
    return inode->i_nlink != 1 || pk_lends_identity(inode->i_mode) ||
           pk_is_being_unlinked(pk_address(dentry)) || (dentry->d_flags & DCACHE_CANT_MOUNT);
}

PK_INLINE int judge_open(const struct pk_sandbox *sandbox, struct pk_work *work, struct file *file,
                         __u64 *remembered, __u64 open, __u64 key)
{
    struct inode *inode = file->f_inode;
    work->subject.mode = inode->i_mode;
    work->subject.device = inode->i_rdev;
    if (!remembered && work->request.event.op == PK_OP_WRITE)
        pk_describe_edit(work, PK_EDITS_FILE);
    if (work->subject.magic == DEVPTS_SUPER_MAGIC)
        work->subject.is_foreign_terminal = is_foreign_terminal(sandbox, inode);
    pk_check_file(work);
    if (file->f_mode & FMODE_READ)
        pk_follow_reader(work, inode, access_of(work->request.event.op));
    if (work->request.event.class == PK_ALLOWED && remembered && can_be_remembered(work) &&
        with_tables(open, sandbox) == key)
        *remembered = key;

    if (file->f_flags & OPENED_FOR_EXEC)
        work->silent = true;
    else if (work->request.event.class != PK_ALLOWED)
        pk_allow_if_held(work, (file->f_mode & FMODE_READ) |
                                   (work->request.event.op == PK_OP_WRITE ? FMODE_WRITE : 0));
    else if ((!work->has_faults || !pk_inject_on_path(work)) &&
             !(work->request.event.flags & PK_EVENT_MADE_FILE))
        pk_log_first_use(work);
    if (file->f_mode & FMODE_WRITE)
        pk_follow_writer(work, inode);
    pk_hold_for_review(work);
    return pk_end(work);
}

SEC("lsm/file_open")
int BPF_PROG(file_open, struct file *file)
{
    // Inline, since every open on the host comes this far.
    int found = pk_search_ancestors(pk_slot_of_cgroup);
    const struct pk_sandbox *sandbox = found < 0 ? NULL : pk_sandbox_at(found);
    if (file->f_mode & FMODE_WRITE) {
        pk_note_writer(pk_address(file->f_inode), sandbox ? sandbox->serial : 0);
        pk_note_other_writer(file->f_inode, sandbox ? sandbox->serial : 0);
        pk_outdate_readers(pk_readers_of(file->f_inode, 0), sandbox ? pk_reader(sandbox->serial, found) : 0);
    }
    if (!sandbox)
        return 0;
    __u32 flags = file->f_flags;
    if ((flags & ~O_LARGEFILE) == PK_CANARY_FLAGS)
        return -PK_CANARY_ERRNO;
    const struct task_struct *task = pk_task();
    if (pk_is_setting_up(sandbox, task) || is_overlay_layer(task, file) || pk_is_passthrough(file))
        return 0;

    struct vfsmount *mnt = file->f_path.mnt;
    struct dentry *dentry = file->f_path.dentry;
    __u64 stamp = pk_stamp_of(task, mnt, dentry);
    __u64 open = pk_key_of(stamp, pk_address(mnt), pk_address(dentry));
    open = pk_stir(open, sandbox->serial << 16 | (flags & (O_ACCMODE | O_TRUNC | OPENED_FOR_EXEC)));
    __u64 key = with_tables(open, sandbox);
    __u32 slot = key % PK_OPEN_SLOTS;
    // O_TRUNC truncates even with O_RDONLY.
    bool writing = flags & (O_ACCMODE | O_TRUNC);
    __u64 *remembered =
        writing && is_special_for_writing(file) ? NULL : bpf_map_lookup_elem(&own_opens, &slot);
    if (remembered && *remembered == key && !pk_is_closed(sandbox))
        return 0;

    struct pk_work *work = pk_begin(sandbox, writing ? PK_OP_WRITE : PK_OP_READ);
    if (!work)
        return -EACCES;
    work->mnt = mnt;
    pk_describe_dentry(work, dentry);
    work->subject.entry.stamp = stamp;
    return judge_open(sandbox, work, file, remembered, open, key);
}

SEC("lsm/path_mknod")
int BPF_PROG(path_mknod, const struct path *dir, struct dentry *dentry, __u16 mode)
{
    // open(O_CREAT) asks before it looks the name up. Nothing can be made in these, so the name
    // exists or the call fails, and `>/proc/self/fd/2` must not be logged as a denial.
    unsigned long magic = dentry->d_sb->s_magic;
    if (magic == PROC_SUPER_MAGIC || magic == SYSFS_MAGIC || magic == CGROUP2_SUPER_MAGIC)
        return 0;
    // To mknod, no type is a regular file.
    __u32 type = mode & S_IFMT;
    bool is_setuid = (!type || type == S_IFREG) && (mode & (PK_SETUID | PK_SETGID));
    return pk_check_edit(PK_OP_CREATE, dir->mnt, dentry, is_setuid ? PK_EDITS_INTO_SETUID : PK_EDITS_NOTHING);
}

SEC("lsm/path_mkdir")
int BPF_PROG(path_mkdir, const struct path *dir, struct dentry *dentry)
{
    return pk_check_change(PK_OP_MKDIR, dir->mnt, dentry);
}

SEC("lsm/path_unlink")
int BPF_PROG(path_unlink, const struct path *dir, struct dentry *dentry)
{
    return pk_check_change(PK_OP_UNLINK, dir->mnt, dentry);
}

SEC("lsm/path_rmdir")
int BPF_PROG(path_rmdir, const struct path *dir, struct dentry *dentry)
{
    return pk_check_change(PK_OP_RMDIR, dir->mnt, dentry);
}

SEC("lsm/path_truncate")
int BPF_PROG(path_truncate, const struct path *path)
{
    return pk_check_edit(PK_OP_TRUNCATE, path->mnt, path->dentry, PK_EDITS_FILE);
}

// pnpm sets the mode that a file in its store has already.
PK_INLINE enum pk_edit edit_of_mode(__u32 before, __u32 after)
{
    if (!((before ^ after) & ~S_IFMT))
        return PK_EDITS_NOTHING;
    bool gains_bit = after & ~before & (PK_SETUID | PK_SETGID);
    return gains_bit || pk_lends_identity(after) ? PK_EDITS_INTO_SETUID : PK_EDITS_STATUS;
}

SEC("lsm/path_chmod")
int BPF_PROG(path_chmod, const struct path *path, __u16 mode)
{
    struct dentry *dentry = path->dentry;
    return pk_check_edit(PK_OP_CHMOD, path->mnt, dentry,
                         edit_of_mode(BPF_CORE_READ(dentry, d_inode, i_mode), mode));
}

SEC("lsm/path_chown")
int BPF_PROG(path_chown, const struct path *path, __u32 user, __u32 group)
{
    struct dentry *dentry = path->dentry;
    struct inode *inode = BPF_CORE_READ(dentry, d_inode);
    // Even one that keeps both clears the setuid and setgid bits.
    bool changes = (user != KEEP_ID && user != BPF_CORE_READ(inode, i_uid.val)) ||
                   (group != KEEP_ID && group != BPF_CORE_READ(inode, i_gid.val)) ||
                   (BPF_CORE_READ(inode, i_mode) & (PK_SETUID | PK_SETGID));
    return pk_check_edit(PK_OP_CHOWN, path->mnt, dentry, changes ? PK_EDITS_STATUS : PK_EDITS_NOTHING);
}

SEC("lsm/path_symlink")
int BPF_PROG(path_symlink, const struct path *dir, struct dentry *dentry)
{
    return pk_check_change(PK_OP_SYMLINK, dir->mnt, dentry);
}

// Both names are under one mount: the kernel has refused anything else by now.
PK_INLINE int check_move(__u32 op, struct vfsmount *mnt, struct dentry *from, struct dentry *to, bool is_last)
{
    const struct pk_sandbox *sandbox = pk_confining_sandbox();
    if (!sandbox)
        return 0;
    struct pk_work *work = pk_begin(sandbox, op);
    if (!work)
        return -EACCES;
    struct pk_request *request = &work->request;
    pk_describe_entry(work, from);
    bool located = pk_locate(work, PK_TEXT_TARGET, mnt, from);
    request->broken = !pk_locate(work, PK_TEXT_OTHER, mnt, to) || !located;
    request->kind = pk_kind_of(&work->subject);
    request->parent_length = request->span[PK_TEXT_OTHER].length - BPF_CORE_READ(to, d_name.len);
    if (pk_judge_file(request, PK_ACCESS_MOVE))
        pk_reconsider_secret(work, PK_ACCESS_MOVE, from, to);
    pk_follow_move(work, from->d_inode);
    if ((!request->error || pk_awaits_review(request)) &&
        (is_protected(sandbox, &work->subject, from, true) || escapes_dry_run(work, mnt)))
        pk_deny_protected(request);
    if (is_last)
        pk_inject_on_path(work);
    if (op == PK_OP_RENAME)
        pk_follow_writer(work, from->d_inode);
    pk_hold_for_review(work);
    return pk_end(work);
}

SEC("lsm/path_link")
int BPF_PROG(path_link, struct dentry *old_dentry, const struct path *new_dir, struct dentry *new_dentry)
{
    int result = check_move(PK_OP_LINK, new_dir->mnt, old_dentry, new_dentry, true);
    const struct pk_sandbox *sandbox = pk_confining_sandbox();
    if (result == 0)
        pk_note_link(pk_address(old_dentry), sandbox ? sandbox->slot : PK_SANDBOX_SLOTS);
    return pk_result(result);
}

SEC("lsm/path_rename")
int BPF_PROG(path_rename, const struct path *old_dir, struct dentry *old_dentry, const struct path *new_dir,
             struct dentry *new_dentry, unsigned int flags)
{
    int result = check_move(PK_OP_RENAME, old_dir->mnt, old_dentry, new_dentry, !(flags & RENAME_EXCHANGE));
    // An exchange fires this hook once, and moves both ways.
    if (result == 0 && (flags & RENAME_EXCHANGE))
        result = check_move(PK_OP_RENAME, old_dir->mnt, new_dentry, old_dentry, true);
    else if (result == 0 && pk_confining_sandbox() &&
             BPF_CORE_READ(old_dentry, d_inode) != BPF_CORE_READ(new_dentry, d_inode))
        result = pk_note_unlink(pk_address(new_dentry));
    return pk_result(result);
}

// A watch on a directory tells the names in it, which a block hides. Build tools also watch the
// directories above a project, and those tell no more than `stat` does.
SEC("lsm/path_notify")
int BPF_PROG(path_notify, const struct path *path)
{
    const struct pk_sandbox *sandbox = pk_confining_sandbox();
    if (!sandbox)
        return 0;
    struct pk_work *work = pk_begin(sandbox, PK_OP_READ);
    if (!work)
        return -EACCES;
    work->silent = true;
    work->mnt = path->mnt;
    pk_describe_entry(work, path->dentry);
    if (pk_kind_of(&work->subject) == PK_KIND_DIRECTORY)
        pk_check_file(work);
    struct pk_request *request = &work->request;
    // The first denial is the one that is kept, and so can hide a ceiling's block.
    for (int layer = 0; layer < PK_CEILING_AUDITED && request->event.class == PK_SCOPE_ESCAPE; layer++) {
        if (!request->ceilings[layer])
            continue;
        request->tables = request->ceilings[layer];
        pk_judge_file(request, PK_ACCESS_READ);
        request->event.flags |= PK_EVENT_CEILING;
    }
    if (request->event.class == PK_SCOPE_ESCAPE)
        pk_conclude(request, PK_ALLOWED, PK_RULE_NONE);
    return pk_end(work);
}

// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Running programs. An exec is judged on the caller's argv, so that a denial is a clean EACCES.
// After the commit that is compared with the kernel's own copy, and a process whose differs is killed.
#include <linux/sched.h>

#include "argv.h"
#include "cache.h"
#include "faults.h"
#include "hold.h"
#include "readers.h"
#include "shared/exec_steps.h"

// For pk_hold_key.
#define APPROVAL_QUESTION 0x6170707276616cULL

PK_INLINE void describe_program(struct pk_work *work, struct file *file)
{
    struct pk_request *request = &work->request;
    const struct fs_struct *fs = pk_task()->fs;
    pk_locate_often(work, PK_TEXT_OTHER, fs->pwd.mnt, fs->pwd.dentry);
    // A memfd has no path. Its bare name is in no allowlist.
    struct dentry *dentry = file->f_path.dentry;
    if (!pk_locate_often(work, PK_TEXT_TARGET, file->f_path.mnt, dentry) &&
        !(dentry->d_sb->s_flags & SB_KERNMOUNT))
        request->broken = true;
    const struct inode *inode = file->f_inode;
    request->exec.inode = inode->i_ino;
    request->exec.size = inode->i_size;
}

PK_INLINE __u64 hash_argv(struct pk_work *work, __u32 start, __u32 length)
{
    pk_hash_begin(work);
    pk_hash_bytes(work, PK_TEXT_ARGV * PK_TEXT_BYTES + start, length);
    pk_hash_end(work);
    return work->hash[0];
}

// Judges the described program with the argv text. Its hash lets the matcher start at the arguments.
// Inline, since calls may nest only eight deep.
PK_INLINE int check_exec(struct pk_work *work)
{
    struct pk_exec *exec = &work->request.exec;
    pk_split_argv(&work->request);
    pk_hash_begin(work);
    pk_hash_word(work, exec->inode);
    pk_hash_word(work, exec->size);
    pk_hash_text(work, PK_TEXT_TARGET);
    pk_hash_bytes(work, PK_TEXT_ARGV * PK_TEXT_BYTES + exec->name_start, exec->args_start - exec->name_start);
    pk_hash_end(work);
    exec->program = work->hash[0];
    return pk_judge_exec(&work->request);
}

// Judges the exec, using up an approval if it needs one and has one. A request is known by a hash
// of the program, the working directory and the whole argv, so one that was cut cannot be approved.
PK_GLOBAL int pk_judge_with_approval(struct pk_work *work, __u64 args_hash)
{
    if (!work)
        return EACCES;
    struct pk_request *request = &work->request;
    struct pk_event *event = &request->event;
    if (!check_exec(work) || event->class != PK_APPROVAL_REQUIRED || (event->flags & PK_EVENT_ARGV_CUT))
        return (int)request->error;
    pk_hash_begin(work);
    pk_hash_word(work, event->sandbox_serial);
    pk_hash_word(work, args_hash);
    pk_hash_text(work, PK_TEXT_TARGET);
    pk_hash_text(work, PK_TEXT_OTHER);
    pk_hash_text(work, PK_TEXT_ARGV);
    pk_hash_end(work);
    __u64 key = work->hash[0];
    __builtin_memcpy(event->detail, &key, sizeof key);
    if (!bpf_map_lookup_elem(&approvals, &key))
        return (int)request->error;

    request->exec.flags |= PK_EXEC_APPROVED;
    if (pk_judge_exec(request))
        return (int)request->error;
    // Of several execs that race for one approval, only one can delete it.
    if (bpf_map_delete_elem(&approvals, &key) == 0) {
        event->flags |= PK_EVENT_APPROVED;
        return 0;
    }
    request->exec.flags &= ~PK_EXEC_APPROVED;
    return pk_judge_exec(request);
}

PK_INLINE struct pk_task *track(const struct pk_sandbox *sandbox, const struct task_struct *task,
                                const struct pk_task *parent)
{
    struct pk_task fresh = {.serial = sandbox->serial};
    if (parent)
        fresh.lineages = pk_inherited_lineages(parent);
    pk_tasks_store(pk_address(task), &fresh);
    return pk_task_of(sandbox, task);
}

PK_INLINE __u32 script_flag(const struct linux_binprm *bprm)
{
    return bprm->buf[0] == '#' && bprm->buf[1] == '!' ? PK_EXEC_SCRIPT : 0;
}

// A script sees the name it was run by, not argv[0].
PK_INLINE void judge_requested_file(struct pk_work *work, struct pk_task *state, struct linux_binprm *bprm)
{
    struct pk_request *request = &work->request;
    bool is_script = script_flag(bprm);
    if (is_script)
        pk_append_word(work, bprm->filename);
    pk_read_callers_argv(work, bprm->argc, is_script);
    pk_begin_step(&request->exec, state, PK_STEP_FILE, script_flag(bprm));
    pk_judge_with_approval(work, 0);
    pk_end_step(request, state, PK_STEP_FILE);

    __u32 length = request->span[PK_TEXT_ARGV].length;
    state->pending.argc = request->error ? 0 : bprm->argc;
    state->pending.args_length = length - request->exec.args_start;
    state->pending.args_hash = hash_argv(work, request->exec.args_start, state->pending.args_length);
    state->pending.argv_hash = hash_argv(work, 0, length);
    work->silent = request->exec.after.policy.role == PK_ROLE_UNLISTED_SCRIPT &&
                   !(request->event.flags & PK_EVENT_APPROVED);
    state->pending.logged = !work->silent;
}

PK_INLINE void judge_interpreter(struct pk_work *work, struct pk_task *state, struct linux_binprm *bprm)
{
    struct pk_request *request = &work->request;
    pk_append_word(work, bprm->interp);
    pk_append_word(work, bprm->filename);
    pk_read_callers_argv(work, state->pending.argc, 1);
    pk_begin_step(&request->exec, state, PK_STEP_INTERPRETER, script_flag(bprm));
    pk_judge_with_approval(work, state->pending.args_hash);
    pk_end_step(request, state, PK_STEP_INTERPRETER);
    work->silent = !(request->event.flags & PK_EVENT_APPROVED);
}

// A script's fault waits for its interpreter, which could yet be denied. A search of PATH goes on after
// a failure, and finds the program again in /bin: the same words under another name are the same attempt.
PK_INLINE void inject_on_exec(struct pk_work *work, struct pk_task *state, const char *name)
{
    struct pk_request *request = &work->request;
    if (!state->fault_rule || (request->exec.flags & PK_EXEC_SCRIPT))
        return;
    work->exe_key = 0;
    long length = bpf_probe_read_kernel_str(PK_TEXT_AT(request, PK_TEXT_EXE), PK_TEXT_BYTES, name);
    pk_hash_begin(work);
    pk_hash_bytes(work, PK_TEXT_EXE * PK_TEXT_BYTES, length > 0 ? length : 0);
    pk_hash_end(work);
    __u32 named = work->hash[0], words = state->pending.args_hash + state->fault_rule;
    bool is_same_attempt = words == state->faulted_words && named != state->faulted_name;
    state->faulted_words = pk_inject(work, state->fault_rule, is_same_attempt) ? words : 0;
    if (!is_same_attempt)
        state->faulted_name = named;
}

// Only an approval in the map lets a held exec through, when it starts again.
PK_INLINE void hold_for_approval(struct pk_work *work, struct pk_task *state, const struct linux_binprm *bprm)
{
    struct pk_request *request = &work->request;
    struct pk_event *event = &request->event;
    __u64 key = pk_hold_key(APPROVAL_QUESTION);
    if (!request->error) {
        if (event->flags & PK_EVENT_APPROVED) {
            bpf_map_delete_elem(&holds, &key);
        } else if (script_flag(bprm) && bpf_map_lookup_elem(&holds, &key)) {
            // A script whose interpreter is held comes by at each start, so it is logged at the commit.
            work->silent = true;
            state->pending.logged = false;
        }
    } else if (event->class == PK_APPROVAL_REQUIRED && (event->detail[0] || event->detail[1])) {
        request->review = (struct pk_wanted_review){.target = PK_REVIEW_APPROVAL};
        // No real stop is needed: the file is closed only once the restart is settled.
        work->subject.magic = 0;
        pk_hold(work, key);
    }
}

// Newer systemds set a service up in a program of their own, which they spawn straight into the cgroup.
// Only that spawn borrows the manager's memory, so no service's command can pass for it by its name.
PK_INLINE bool is_managers_executor(const struct pk_sandbox *sandbox, const struct linux_binprm *bprm)
{
    static const char executor[] = "systemd-executor";
    struct task_struct *task = pk_current();
    char name[sizeof executor + 1] = {0};
    if (!pk_is_setting_up(sandbox, task) || BPF_CORE_READ(task, mm) != BPF_CORE_READ(task, real_parent, mm) ||
        bpf_probe_read_kernel_str(name, sizeof name, BPF_CORE_READ(bprm, file, f_path.dentry, d_name.name)) !=
            sizeof executor)
        return false;
    return bpf_strncmp(name, sizeof executor, executor) == 0;
}

// Fires for the file asked for, then again for each interpreter that it leads to.
SEC("lsm.s/bprm_check_security")
int BPF_PROG(bprm_check_security, struct linux_binprm *bprm)
{
    const struct pk_sandbox *sandbox = pk_enclosing_sandbox();
    if (!sandbox || is_managers_executor(sandbox, bprm))
        return 0;
    struct pk_work *work = pk_begin(sandbox, PK_OP_EXEC);
    if (!work)
        return -EACCES;
    struct pk_request *request = &work->request;
    describe_program(work, bprm->file);
    struct pk_task *state = pk_task_of(sandbox, pk_current());
    if (!state)
        state = track(sandbox, pk_current(), NULL);
    if (!state) {
        request->broken = true;
        pk_conclude(request, PK_COMMAND_DENIED, PK_RULE_UNJUDGEABLE);
        return pk_end(work);
    }

    if (bprm->interp == bprm->filename)
        judge_requested_file(work, state, bprm);
    else
        judge_interpreter(work, state, bprm);
    if (work->has_faults)
        inject_on_exec(work, state, bprm->filename);
    if (sandbox->flags & PK_SANDBOX_ASKS)
        hold_for_approval(work, state, bprm);
    return pk_end(work);
}

// An interpreter can ask whether a script may run, in an exec that ends before the hook above.
SEC("lsm.s/bprm_creds_for_exec")
int BPF_PROG(bprm_creds_for_exec, struct linux_binprm *bprm)
{
    const struct pk_sandbox *sandbox = pk_exec_is_check(bprm) ? pk_confining_sandbox() : NULL;
    if (!sandbox)
        return 0;
    struct pk_work *work = pk_begin(sandbox, PK_OP_EXEC);
    if (!work)
        return -EACCES;
    work->silent = true;
    describe_program(work, bprm->file);
    pk_read_callers_argv(work, bprm->argc, 0);
    const struct pk_task untracked = {0};
    const struct pk_task *state = pk_task_of(sandbox, pk_current());
    pk_begin_step(&work->request.exec, state ? state : &untracked, PK_STEP_CHECK, 0);
    check_exec(work);
    return pk_end(work);
}

// A "#!" line replaces argv[0] with words of its own and keeps the arguments after it.
PK_INLINE bool argv_is_as_judged(struct pk_work *work, const struct pk_task *state,
                                 const struct linux_binprm *bprm)
{
    struct pk_request *request = &work->request;
    if (bprm->interp == bprm->filename) {
        pk_read_kernels_argv(work, bprm->p, bprm->argc, 0);
        return hash_argv(work, 0, request->span[PK_TEXT_ARGV].length) == state->pending.argv_hash;
    }
    pk_read_kernels_argv(work, bprm->p, bprm->argc, bprm->argc - state->pending.argc + 1);
    bool same = request->span[PK_TEXT_ARGV].length >= state->pending.args_length &&
                hash_argv(work, 0, state->pending.args_length) == state->pending.args_hash;
    pk_read_kernels_argv(work, bprm->p, bprm->argc, 0);
    return same;
}

SEC("lsm.s/bprm_committed_creds")
int BPF_PROG(bprm_committed_creds, const struct linux_binprm *bprm)
{
    const struct pk_sandbox *sandbox = pk_enclosing_sandbox();
    if (!sandbox)
        return 0;
    struct pk_task *state = pk_task_of(sandbox, pk_current());
    if (!state || !state->pending.argc) // The exec began before the sandbox did.
        return 0;
    struct pk_work *work = pk_begin(sandbox, PK_OP_EXEC);
    if (!work) {
        bpf_send_signal(SIGKILL);
        return 0;
    }

    struct pk_request *request = &work->request;
    bool interpreted = bprm->interp != bprm->filename;
    work->silent = state->pending.logged;
    if (!argv_is_as_judged(work, state, bprm) || request->broken) {
        describe_program(work, bprm->file);
        pk_conclude(request, PK_COMMAND_DENIED, PK_RULE_ARGV_CHANGED);
    } else if (interpreted) {
        describe_program(work, bprm->file);
        pk_begin_step(&request->exec, state, PK_STEP_COMMITTED, 0);
        check_exec(work);
    }

    pk_commit_exec(state, interpreted, bprm->argc);
    state->pending.argc = 0;
    if (request->error)
        request->event.flags |= PK_EVENT_KILLED;
    if (pk_finish(work))
        bpf_send_signal(SIGKILL);
    return 0;
}

// The loader's argv is `ld.so [option...] program [argument...]`. Options may take values, so
// after one the program's own arguments cannot be told, unless it has none, as under ldd.
PK_INLINE void read_loaded_programs_argv(struct pk_work *work, struct file *file, __u32 argc)
{
    struct pk_request *request = &work->request;
    struct task_struct *task = pk_current();
    __u64 arguments = BPF_CORE_READ(task, mm, arg_start);
    pk_read_kernels_argv(work, arguments, argc, 1);
    if (PK_TEXT_AT(request, PK_TEXT_ARGV)[0] != '-')
        return;
    request->span[PK_TEXT_ARGV].length = 0;
    pk_append_word(work, (const char *)BPF_CORE_READ(file, f_path.dentry, d_name.name));
    if (argc > 3)
        request->event.flags |= PK_EVENT_ARGV_CUT;
}

// When the dynamic loader is run directly, the first file it maps as code is the real program.
SEC("lsm.s/mmap_file")
int BPF_PROG(mmap_file, struct file *file, unsigned long requested, unsigned long protection,
             unsigned long flags)
{
    const struct pk_sandbox *reader = pk_is_null(file) ? NULL : pk_refused_borrower(file->f_inode);
    if (reader)
        return pk_refuse_mapping(reader, file, protection, flags);
    if (!(protection & PROT_EXEC))
        return 0;
    // Every library comes this far, and hardly any task awaits a program. So that is asked first.
    struct task_struct *task = pk_current();
    struct pk_task *state = pk_tasks_find(pk_address(task));
    if (!state || !state->loader_argc)
        return 0;
    const struct pk_sandbox *sandbox = pk_enclosing_sandbox();
    if (!sandbox || state->serial != sandbox->serial || pk_is_null(file) || pk_creds_overridden() ||
        BPF_CORE_READ(file, f_inode) == BPF_CORE_READ(task, mm, exe_file, f_inode))
        return 0;
    struct pk_work *work = pk_begin(sandbox, PK_OP_EXEC);
    if (!work)
        return -EACCES;
    describe_program(work, file);
    read_loaded_programs_argv(work, file, state->loader_argc);
    pk_begin_step(&work->request.exec, state, PK_STEP_LOADED, 0);
    check_exec(work);
    pk_end_step(&work->request, state, PK_STEP_LOADED);
    return pk_end(work);
}

PK_INLINE bool is_plain(const struct pk_lineages *lineages)
{
    __u16 any = 0;
    for (int layer = 0; layer <= PK_CEILINGS; layer++)
        any |= lineages->all[layer].family | lineages->all[layer].approved_rule | lineages->all[layer].parent;
    return !any;
}

// Without a record it would lose its lineage, or pass for a runtime's own process.
PK_INLINE int refuse_untracked_child(const struct pk_sandbox *sandbox)
{
    struct pk_work *work = pk_begin(sandbox, PK_OP_FORK);
    if (work) {
        pk_conclude(&work->request, PK_PRIVILEGE_DENIED, PK_RULE_UNJUDGEABLE);
        pk_finish(work);
    }
    return -EPERM;
}

SEC("lsm/task_alloc")
int BPF_PROG(task_alloc, struct task_struct *child, unsigned long flags)
{
    const struct pk_sandbox *sandbox = pk_confining_sandbox();
    if (!sandbox)
        return 0;
    // This way into another cgroup opens no file for writing.
    if (flags & CLONE_INTO_CGROUP)
        return pk_protect(sandbox, PK_OP_CGROUP, 0, 0, false);
    if (sandbox->most_tasks && pk_refuses_fork(sandbox->slot))
        return -EAGAIN;

    const struct pk_task *parent = pk_task_of(sandbox, pk_current());
    if (!parent || (is_plain(&parent->lineages) && !(sandbox->flags & PK_SANDBOX_FROM_EXEC)))
        return 0;
    return track(sandbox, child, parent) ? 0 : refuse_untracked_child(sandbox);
}

SEC("lsm/task_free")
int BPF_PROG(task_free, struct task_struct *task)
{
    pk_tasks_remove(pk_address(task));
    return 0;
}

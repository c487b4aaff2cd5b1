// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Self-protection: what would let a process leave its sandbox or act on one outside it.
// All of it holds for uid 0, and no policy lifts it.
#include <asm/fcntl.h>
#include <asm/ioctls.h>
#include <asm/sockios.h>
#include <linux/capability.h>

#include "files.h"

#define BIT(number) (1ULL << (number))

// What root keeps: power over files, users, processes and its root, each of which other hooks still bound.
// The rest covers mounts, namespaces, modules, device nodes, raw sockets and the clock.
#define KEPT_CAPABILITIES                                                                                    \
    (BIT(CAP_CHOWN) | BIT(CAP_DAC_OVERRIDE) | BIT(CAP_DAC_READ_SEARCH) | BIT(CAP_FOWNER) | BIT(CAP_FSETID) | \
     BIT(CAP_KILL) | BIT(CAP_SETGID) | BIT(CAP_SETUID) | BIT(CAP_SETPCAP) | BIT(CAP_NET_BIND_SERVICE) |      \
     BIT(CAP_IPC_LOCK) | BIT(CAP_IPC_OWNER) | BIT(CAP_SYS_PTRACE) | BIT(CAP_SYS_CHROOT))

PK_INLINE int refuse(__u32 op, __u32 detail, bool quiet)
{
    const struct pk_sandbox *sandbox = pk_confining_sandbox();
    return sandbox ? pk_protect(sandbox, op, detail, 0, quiet) : 0;
}

PK_INLINE int refuse_across_edge(__u32 op, struct task_struct *target, __u32 detail, bool quiet)
{
    const struct pk_sandbox *sandbox = pk_confining_sandbox();
    if (!sandbox || pk_holds_task(sandbox, target))
        return 0;
    // A signal to one's own process group, such as an editor's on Ctrl-Z, also meets the launcher.
    __u32 pid = BPF_CORE_READ(target, tgid);
    return pk_protect(sandbox, op, pid, detail,
                      quiet || (op == PK_OP_SIGNAL && pid == sandbox->launcher_pid));
}

// In these calls the kernel only asks whether it may do more than usual, and carries on either way.
PK_INLINE bool only_asks(int capability, __u32 system_call)
{
    if (system_call == PK_NR_OPEN)
        return true;
    switch (system_call) {
    case __NR_listxattr:
    case __NR_llistxattr:
    case __NR_flistxattr:
    case PK_NR_LISTXATTRAT:
    case __NR_read:
    case __NR_openat:
    case __NR_execve:
    case __NR_execveat:
    case __NR_mmap:
    case __NR_seccomp:
    case __NR_prctl:
        return true;
    default:
        return capability == CAP_SYS_RESOURCE || capability == CAP_SYS_NICE;
    }
}

SEC("lsm/capable")
int BPF_PROG(capable, const struct cred *cred, void *namespace, int capability, unsigned int options)
{
    if (BIT(capability) & KEPT_CAPABILITIES)
        return 0;
    const struct pk_sandbox *sandbox = pk_confining_sandbox();
    if (!sandbox || pk_creds_overridden())
        return 0;
    __u32 system_call = pk_system_call(pk_registers());
    bool quiet = (options & CAP_OPT_NOAUDIT) || only_asks(capability, system_call);
    return pk_protect(sandbox, PK_OP_CAPABILITY, capability, system_call, quiet);
}

// Every rule is about paths from the task's root. fchroot(2) can change that with no capability.
SEC("lsm/path_chroot")
int BPF_PROG(path_chroot)
{
    const struct pk_sandbox *sandbox = pk_confining_sandbox();
    if (!sandbox)
        return 0;
    return pk_protect(sandbox, PK_OP_CAPABILITY, CAP_SYS_CHROOT, pk_system_call(pk_registers()), false);
}

PK_INLINE __u64 permitted_capabilities(const struct cred *cred)
{
    __u64 permitted = ~0ULL;
    bpf_core_read(&permitted, sizeof permitted, &cred->cap_permitted);
    return permitted;
}

// `run` sets no_new_privs, under which nothing is gained. It cannot be set on an attached process.
SEC("lsm/bprm_creds_from_file")
int BPF_PROG(bprm_creds_from_file, struct linux_binprm *bprm)
{
    const struct pk_sandbox *sandbox = pk_confining_sandbox();
    if (!sandbox)
        return 0;
    const struct cred *before = pk_task()->cred, *after = bprm->cred;
    __u32 user = before->euid.val;
    if (user == 0)
        return 0;
    __u64 permitted = permitted_capabilities(after);
    bool gains_capability = permitted && (permitted & ~permitted_capabilities(before));
    if (after->euid.val == user && after->egid.val == before->egid.val && !gains_capability)
        return 0;
    return pk_protect(sandbox, PK_OP_SETUID, after->euid.val, 0, false);
}

SEC("lsm/userns_create")
int BPF_PROG(userns_create)
{
    return refuse(PK_OP_USERNS, 0, false);
}

SEC("lsm/bpf")
int BPF_PROG(bpf, int command)
{
    return refuse(PK_OP_BPF, command, false);
}

SEC("lsm/perf_event_open")
int BPF_PROG(perf_event_open)
{
    return refuse(PK_OP_PERF, 0, false);
}

SEC("lsm/key_permission")
int BPF_PROG(key_permission)
{
    // NFS and CIFS look their own keys up in the caller's task.
    const struct pk_sandbox *sandbox = pk_confining_sandbox();
    return sandbox && !pk_creds_overridden() ? pk_protect(sandbox, PK_OP_KEYRING, 0, 0, false) : 0;
}

// io_uring can act under saved credentials; libuv tries it and falls back.
// userfaultfd can stall a hook in the middle of reading argv.
SEC("lsm/inode_init_security_anon")
int BPF_PROG(inode_init_security_anon, struct inode *inode, const struct qstr *name)
{
    char start[4] = {0};
    if (bpf_probe_read_kernel(start, sizeof start, name->name) ||
        (start[1] == 'i' && start[2] == 'o' && start[3] == '_'))
        return refuse(PK_OP_IO_URING, 0, true);
    if (start[1] == 'u' && start[2] == 's' && start[3] == 'e')
        return refuse(PK_OP_USERFAULTFD, 0, true);
    return 0;
}

SEC("lsm/task_kill")
int BPF_PROG(task_kill, struct task_struct *target, void *info, int signal, const struct cred *on_behalf_of)
{
    // Sent by a driver for someone else, in whichever task happens to be running.
    if (!pk_is_null(on_behalf_of))
        return 0;
    // Signal 0 only asks whether a process exists, which EPERM answers.
    return refuse_across_edge(PK_OP_SIGNAL, target, signal, signal == 0);
}

SEC("lsm/ptrace_access_check")
int BPF_PROG(ptrace_access_check, struct task_struct *target, unsigned int mode)
{
    return refuse_across_edge(PK_OP_PTRACE, target, 0, mode & PTRACE_MODE_NOAUDIT);
}

// Yama, and in a user namespace the capability module, refuse before the hook above is asked.
// These two only log that.
PK_INLINE int log_refused_ptrace(struct task_struct *target, unsigned int mode, int result)
{
    if (result)
        refuse_across_edge(PK_OP_PTRACE, target, 0, mode & PTRACE_MODE_NOAUDIT);
    return 0;
}

SEC("fexit/cap_ptrace_access_check")
int BPF_PROG(ptrace_refused, struct task_struct *target, unsigned int mode, int result)
{
    return log_refused_ptrace(target, mode, result);
}

PK_IF_PRESENT("fexit/yama_ptrace_access_check")
int BPF_PROG(yama_refused, struct task_struct *target, unsigned int mode, int result)
{
    return log_refused_ptrace(target, mode, result);
}

SEC("lsm/ptrace_traceme")
int BPF_PROG(ptrace_traceme, struct task_struct *parent)
{
    return refuse_across_edge(PK_OP_PTRACE, parent, 0, false);
}

// Lowering another process's CPU limit kills it.
SEC("lsm/task_setrlimit")
int BPF_PROG(task_setrlimit, struct task_struct *target)
{
    return refuse_across_edge(PK_OP_PRLIMIT, target, 0, false);
}

// These three could starve another process.
SEC("lsm/task_setnice")
int BPF_PROG(task_setnice, struct task_struct *target)
{
    return refuse_across_edge(PK_OP_PRIORITY, target, 0, false);
}

SEC("lsm/task_setioprio")
int BPF_PROG(task_setioprio, struct task_struct *target)
{
    return refuse_across_edge(PK_OP_PRIORITY, target, 0, false);
}

SEC("lsm/task_setscheduler")
int BPF_PROG(task_setscheduler, struct task_struct *target)
{
    return refuse_across_edge(PK_OP_PRIORITY, target, 0, false);
}

// The pid that the current process knows itself by.
PK_INLINE int own_pid(void)
{
    struct task_struct *task = pk_current();
    struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
    const char *numbers = (const char *)__builtin_preserve_access_index(&pid->numbers);
    const struct upid *own =
        (const void *)(numbers + (unsigned long)BPF_CORE_READ(pid, level) * bpf_core_type_size(struct upid));
    return BPF_CORE_READ(own, nr);
}

PK_INLINE __u32 type_of(const struct file *file)
{
    return file->f_inode->i_mode & S_IFMT;
}

// The owner of a descriptor is sent signals with no further check, so it may only be the caller.
// On a terminal, O_ASYNC makes the whole foreground process group the owner.
SEC("lsm/file_fcntl")
int BPF_PROG(file_fcntl, struct file *file, unsigned int command, unsigned long argument)
{
    if (command == F_SETOWN_EX || (command == F_SETOWN && (int)argument && (int)argument != own_pid()) ||
        (command == F_SETFL && (argument & FASYNC) && type_of(file) == S_IFCHR))
        return refuse(PK_OP_SIGNAL_OWNER, 0, false);
    return 0;
}

PK_INLINE int check_ioctl(struct file *file, unsigned int command)
{
    __u32 type = type_of(file);
    if (command == TIOCSTI || command == TIOCLINUX)
        return refuse(PK_OP_TERMINAL, command, false);
    if (command == FIOSETOWN || command == SIOCSPGRP || (command == FIOASYNC && type == S_IFCHR))
        return refuse(PK_OP_SIGNAL_OWNER, 0, false);
    // File systems let such calls change a file that is open only for reading: chattr, for one.
    if (_IOC_DIR(command) == _IOC_WRITE && (type == S_IFREG || type == S_IFDIR) &&
        !(file->f_mode & FMODE_WRITE) && !pk_creds_overridden())
        return pk_check_edit(PK_OP_IOCTL, file->f_path.mnt, file->f_path.dentry, PK_EDITS_FILE);
    return 0;
}

SEC("lsm/file_ioctl")
int BPF_PROG(file_ioctl, struct file *file, unsigned int command)
{
    return check_ioctl(file, command);
}

// Kernels without this hook send 32-bit calls to the one above.
PK_IF_PRESENT("lsm/file_ioctl_compat")
int BPF_PROG(file_ioctl_compat, struct file *file, unsigned int command)
{
    return check_ioctl(file, command);
}

PK_INLINE int check_ipc(void)
{
    const struct pk_sandbox *sandbox = pk_confining_sandbox();
    return !sandbox || pk_has_own_ipc(sandbox) ? 0 : pk_protect(sandbox, PK_OP_IPC, 0, 0, false);
}

SEC("lsm/ipc_permission")
int BPF_PROG(ipc_permission)
{
    return check_ipc();
}

// Removing an object, or changing its owner, skips the hook above.
SEC("lsm/shm_shmctl")
int BPF_PROG(shm_shmctl)
{
    return check_ipc();
}

SEC("lsm/sem_semctl")
int BPF_PROG(sem_semctl)
{
    return check_ipc();
}

SEC("lsm/msg_queue_msgctl")
int BPF_PROG(msg_queue_msgctl)
{
    return check_ipc();
}

// mq_open and mq_unlink make and remove a POSIX message queue with no path hook.
SEC("lsm/inode_create")
int BPF_PROG(inode_create, struct inode *directory)
{
    return directory->i_sb->s_magic == PK_MQUEUE_MAGIC ? check_ipc() : 0;
}

SEC("lsm/inode_unlink")
int BPF_PROG(inode_unlink, struct inode *directory)
{
    return directory->i_sb->s_magic == PK_MQUEUE_MAGIC ? check_ipc() : 0;
}

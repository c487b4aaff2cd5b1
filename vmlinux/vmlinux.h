// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// The kernel types that picket reads, and only the fields it uses. libbpf looks up their real
// offsets when it loads the programs, so the order and the gaps here do not matter.
// A name with "___" is another kernel's form of the same type.
#pragma once

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head {
    struct list_head *prev;
};

struct hlist_node {
    struct hlist_node *next;
};

struct hlist_head {
    struct hlist_node *first;
};

struct hlist_bl_node {
    struct hlist_bl_node **pprev;
};

typedef struct {
    unsigned int val;
} kuid_t;

typedef struct {
    unsigned int val;
} kgid_t;

// Files

struct super_block {
    unsigned long s_flags;
    unsigned long s_magic;
    struct dentry *s_root;
    struct unicode_map *s_encoding;
    struct list_head s_mounts;
};

struct super_block___chained {
    struct mount *s_mounts;
};

struct address_space {
    struct {
        struct {
            struct rb_node *rb_node;
        } rb_root;
    } i_mmap;
};

struct timespec64 {
    long long tv_sec;
    long tv_nsec;
};

struct inode {
    unsigned short i_mode;
    kuid_t i_uid;
    kgid_t i_gid;
    unsigned long i_ino;
    unsigned int i_flags;
    unsigned int i_nlink;
    __u32 i_generation;
    struct hlist_head i_dentry;
    __u32 i_rdev;
    long long i_size;
    struct {
        int counter;
    } i_writecount;
    struct super_block *i_sb;
    struct address_space *i_mapping;
    long long i_ctime_sec;
    __u32 i_ctime_nsec;
};

struct inode___timespec {
    struct timespec64 i_ctime;
};

struct inode___private_timespec {
    struct timespec64 __i_ctime;
};

struct qstr {
    __u32 len;
    const unsigned char *name;
};

struct seqcount {
    unsigned int sequence;
};

struct seqcount_spinlock {
    struct seqcount seqcount;
};

struct dentry {
    unsigned int d_flags;
    struct seqcount_spinlock d_seq;
    struct hlist_bl_node d_hash;
    struct dentry *d_parent;
    struct qstr d_name;
    struct inode *d_inode;
    struct super_block *d_sb;
    struct hlist_node d_alias;
};

struct dentry___in_union {
    union {
        struct hlist_node d_alias;
    } d_u;
};

struct vfsmount {
    struct dentry *mnt_root;
    struct super_block *mnt_sb;
    int mnt_flags;
};

struct mnt_namespace;

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
    struct list_head mnt_instance;
    const char *mnt_devname;
    struct mnt_namespace *mnt_ns;
};

struct mount___chained {
    struct mount *mnt_next_for_sb;
};

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};

struct file {
    struct path f_path;
    struct inode *f_inode;
    unsigned int f_flags;
    unsigned int f_mode;
    const struct cred *f_cred;
};

struct iattr {
    unsigned int ia_valid;
};

struct fs_struct {
    struct path root;
    struct path pwd;
};

struct fdtable {
    unsigned int max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

// Processes

struct kernfs_node {
    __u64 id;
};

struct cgroup {
    int level;
    struct kernfs_node *kn;
    struct cgroup *ancestors[1];
};

typedef struct {
    int counter;
} atomic_t;

typedef struct refcount_struct {
    atomic_t refs;
} refcount_t;

struct css_set {
    refcount_t refcount;
    int nr_tasks;
    struct cgroup *dfl_cgrp;
};

// Two 32-bit words before Linux 6.3 and one 64-bit word since: the same eight bytes.
typedef struct {
    __u64 val;
} kernel_cap_t;

struct cred {
    kuid_t uid;
    kuid_t euid;
    kgid_t egid;
    kernel_cap_t cap_permitted;
};

struct upid {
    int nr;
};

struct pid {
    unsigned int level;
    struct hlist_head tasks[1];
    struct upid numbers[1];
};

struct proc_inode {
    struct pid *pid;
    struct inode vfs_inode;
};

struct ns_common {
    unsigned int inum;
};

struct ipc_namespace {
    struct ns_common ns;
};

struct nsproxy {
    struct ipc_namespace *ipc_ns;
    struct mnt_namespace *mnt_ns;
};

struct mm_struct {
    unsigned long arg_start;
    struct file *exe_file;
};

struct oom_control {
    struct mem_cgroup *memcg;
};

struct signal_struct {
    struct mm_struct *oom_mm;
};

typedef struct {
    unsigned long sig[1];
} sigset_t;

struct sigpending {
    sigset_t signal;
};

struct sigaction {
    void *sa_handler;
};

struct k_sigaction {
    struct sigaction sa;
};

struct sighand_struct {
    struct k_sigaction action[64];
};

struct task_struct {
    int pid;
    int tgid;
    char comm[16];
    __u64 start_boottime;
    __u64 self_exec_id;
    struct task_struct *real_parent;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    struct hlist_node pid_links[1];
    const struct cred *real_cred;
    const struct cred *cred;
    struct mm_struct *mm;
    struct fs_struct *fs;
    struct files_struct *files;
    struct nsproxy *nsproxy;
    struct css_set *cgroups;
    struct signal_struct *signal;
    struct sighand_struct *sighand;
    sigset_t blocked;
    struct sigpending pending;
};

struct linux_binprm {
    unsigned long p;
    struct file *file;
    struct cred *cred;
    unsigned int is_check : 1;
    int argc;
    const char *filename;
    const char *interp;
    char buf[2];
};

// The first four are x86-64's, and the rest arm64's.
struct pt_regs {
    unsigned long cx;
    unsigned long dx;
    unsigned long si;
    unsigned long orig_ax;
    __u64 regs[3];
    int syscallno;
};

// Sockets

struct in6_addr {
    __u32 words[4];
};

struct sock_common {
    __be32 skc_rcv_saddr;
    __u16 skc_num;
    unsigned short skc_family;
    struct in6_addr skc_v6_rcv_saddr;
};

struct sock_cgroup_data {
    struct cgroup *cgroup;
};

struct sock {
    struct sock_common __sk_common;
    __u16 sk_type;
    __u16 sk_protocol;
    struct sock_cgroup_data sk_cgrp_data;
};

struct socket {
    struct sock *sk;
};

struct msghdr {
    void *msg_name;
    int msg_namelen;
    void *msg_control;
    unsigned long msg_controllen;
};

struct sockaddr_un {
    char sun_path[108];
};

struct unix_address {
    int len;
    struct sockaddr_un name[1];
};

struct unix_sock {
    struct unix_address *addr;
    struct path path;
};

// The verifier

enum special_kfunc_type {
    KF_bpf_rdonly_cast
};

#pragma clang attribute pop

// Whether this kernel can enforce. It is judged by what it has and does, never by its version, because
// distributions backport. No map is made here: inode storage can panic a kernel whose LSM list lacks "bpf".
#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>

#include "base/error.h"
#include "base/files.h"
#include "host/cgroup.h"
#include "host/lsm_list.h"
#include "kernel/kernel.h"

// The kernel's own ENOTSUPP, for which the C library has no name.
#define KERNEL_ENOTSUPP 524
#define SELFTEST_HOOK "file_fcntl"
#define SELFTEST_ERRNO ENOTRECOVERABLE
#define NEWER_KERNEL "Linux 6.1 or later"

// The newest of what the programs use, and what a kernel's configuration can leave out.
static const struct {
    enum feature {
        HOOK,
        HELPER
    } kind;
    const char *name, *comes_with;
} needs[] = {
    {HELPER, "bpf_loop", NEWER_KERNEL},
    {HELPER, "bpf_ringbuf_reserve_dynptr", NEWER_KERNEL},
    {HELPER, "bpf_dynptr_write", NEWER_KERNEL},
    {HELPER, "bpf_task_pt_regs", NEWER_KERNEL},
    {HOOK, "userns_create", NEWER_KERNEL},
    {HELPER, "bpf_set_retval", "a kernel built with CONFIG_CGROUP_BPF=y"},
    {HOOK, "path_mknod", "a kernel built with CONFIG_SECURITY_PATH=y"},
    {HOOK, "socket_connect", "a kernel built with CONFIG_SECURITY_NETWORK=y"},
};

static void free_types(struct btf **types)
{
    btf__free(*types);
}

// Each helper that is compiled in leaves a typedef, whatever the optimiser made of its function.
static int find(const struct btf *types, enum feature kind, const char *name)
{
    AUTO_FREE char *spelt = format_string("%s%s", kind == HOOK ? "bpf_lsm_" : "btf_", name);
    return btf__find_by_name_kind(types, spelt, kind == HOOK ? BTF_KIND_FUNC : BTF_KIND_TYPEDEF);
}

static int check_features(const struct btf *types)
{
    if (!types || find(types, HOOK, SELFTEST_HOOK) < 0)
        return fail(ENOSYS, LSM_NOT_BUILT_IN);
    for (size_t index = 0; index < ARRAY_LENGTH(needs); index++)
        if (find(types, needs[index].kind, needs[index].name) < 0)
            return fail(ENOSYS, "this kernel lacks the %s %s, which picket needs. Fix: boot %s",
                        needs[index].kind == HOOK ? "LSM hook" : "BPF helper", needs[index].name,
                        needs[index].comes_with);
    // Early releases of 6.1 pass over a hook's program while it is running, preempted or asleep, for another
    // task on the same processor. The change that ended that brought this function.
    if (btf__find_by_name_kind(types, "bpf_trampoline_enter", BTF_KIND_FUNC) < 0)
        return fail(ENOSYS,
                    "this kernel skips a BPF-LSM program that another task is already in, which would "
                    "let actions through unjudged. Fix: boot a current release of 6.1, or a later Linux");
    return 0;
}

// `active` is NULL if the list cannot be read.
static int fail_for_list(const char *active)
{
    return fail(ENOSYS,
                "\"bpf\" is missing from the active LSM list (%s), so programs would load but never run. "
                "Fix: run `" LSM_FIX_COMMAND "`, and reboot",
                active ? active : "a test program was attached, and did not run");
}

// Refuses an fcntl whose argument is this random number, and so troubles no other process.
static int load_selftest(const struct btf *types, uint64_t mark)
{
    const struct bpf_insn steps[] = {
        {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0},
        {.code = BPF_LDX | BPF_MEM | BPF_DW, .dst_reg = BPF_REG_2, .src_reg = BPF_REG_1, .off = 2 * 8},
        {.code = BPF_LD | BPF_DW, .dst_reg = BPF_REG_3, .imm = (__s32)mark},
        {.imm = (__s32)(mark >> 32)},
        {.code = BPF_JMP | BPF_JNE | BPF_X, .dst_reg = BPF_REG_2, .src_reg = BPF_REG_3, .off = 1},
        {.code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_0, .imm = -SELFTEST_ERRNO},
        {.code = BPF_JMP | BPF_EXIT},
    };
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_LSM_MAC,
                .attach_btf_id = (__u32)find(types, HOOK, SELFTEST_HOOK));
    int program =
        bpf_prog_load(BPF_PROG_TYPE_LSM, "picket_selftest", "GPL", steps, ARRAY_LENGTH(steps), &options);
    if (program >= 0)
        return program;
    return fail(-program,
                "the kernel refuses to load BPF-LSM programs (%s: %s), even for root. A container, a seccomp "
                "filter or the kernel's own build can forbid them. Fix: run picket on the host itself, with "
                "CAP_BPF, CAP_PERFMON and CAP_SYS_ADMIN, or in a virtual machine with a stock kernel",
                strerrorname_np(-program), strerror(-program));
}

static int attach_selftest(int program)
{
    int link = bpf_link_create(program, 0, BPF_LSM_MAC, NULL);
    if (link == -KERNEL_ENOTSUPP)
        return fail(ENOSYS,
                    "this kernel loads BPF-LSM programs but cannot attach them (ENOTSUPP, 524), as on arm64 "
                    "without CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS. Fix: boot a kernel built with that, "
                    "such as Debian's 6.12 or later; no boot argument helps");
    if (link < 0)
        return fail(-link,
                    "the hook " SELFTEST_HOOK
                    " did not attach (%s). Fix: detach the BPF programs that fill or "
                    "own it, which `bpftool link` lists, and check that sysctl kernel.ftrace_enabled is 1",
                    strerror(-link));
    return link;
}

// Tells a kernel that runs no LSM program from a fault in ours, and needs no securityfs.
static int check_programs_run(const struct btf *types, const char *active)
{
    uint64_t mark;
    arc4random_buf(&mark, sizeof mark);
    AUTO_CLOSE int program = load_selftest(types, mark);
    TRY(program);
    AUTO_CLOSE int link = attach_selftest(program);
    TRY(link);
    return fcntl(link, F_GETFD, mark) < 0 && errno == SELFTEST_ERRNO ? 0 : fail_for_list(active);
}

// What a reboot with another LSM list would not cure comes first.
int kernel_check_support(void)
{
    libbpf_set_print(NULL);
    CLEANUP(free_types) struct btf *types = btf__load_vmlinux_btf();
    TRY(check_features(types));
    if (!cgroup_mount())
        return fail(
            ENOSYS,
            "cgroup v2 is not mounted at /sys/fs/cgroup. Fix: boot with systemd.unified_cgroup_hierarchy=1");
    AUTO_FREE char *active = lsm_list_read_active();
    if (geteuid() == 0)
        return check_programs_run(types, active);
    if (active && !lsm_list_has(active, "bpf"))
        return fail_for_list(active);
    return fail(EPERM, "only root can load the programs. Fix: start the daemon as root (sudo picketd "
                       "--detach); after that any user can run picket");
}

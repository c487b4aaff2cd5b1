#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <stdio.h>
#include <sys/utsname.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "host/cgroup.h"
#include "kernel/kernel.h"

#define ACTIVE_MODULES "/sys/kernel/security/lsm"

static int check_release(void)
{
    struct utsname names;
    uname(&names);
    char *rest;
    long major = strtol(names.release, &rest, 10), minor = strtol(rest + (*rest == '.'), NULL, 10);
    if (major * 1000 + minor < 6001)
        return fail(ENOSYS, "Linux %s is too old. Fix: boot 6.1 or later", names.release);
    return 0;
}

// Without securityfs there is no list to read, and the canary has the last word.
static int check_active_modules(void)
{
    AUTO_BUFFER struct buffer modules = {0};
    if (file_read(AT_FDCWD, ACTIVE_MODULES, 4096, &modules) < 0)
        return 0;
    AUTO_FREE char *delimited = format_string(",%s,", modules.bytes);
    if (strstr(delimited, ",bpf,"))
        return 0;
    return fail(ENOSYS,
                "\"bpf\" is missing from the active LSM list (%s), so programs would load but never run. "
                "Fix: add lsm=%s,bpf to the kernel's command line (GRUB_CMDLINE_LINUX in /etc/default/grub, "
                "then update-grub) and reboot",
                modules.bytes, modules.bytes);
}

// The smallest LSM program, never attached: tells a refusal of the kind from a fault in ours.
static int check_lsm_programs(void)
{
    int hook = libbpf_find_vmlinux_btf_id("file_open", BPF_LSM_MAC);
    if (hook <= 0)
        return fail(ENOSYS, "this kernel has no BPF-LSM hooks. Fix: boot one built with CONFIG_BPF_LSM=y and "
                            "CONFIG_DEBUG_INFO_BTF=y, as Debian 12's is");
    const struct bpf_insn return_zero[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                           {.code = BPF_JMP | BPF_EXIT}};
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = BPF_LSM_MAC,
                .attach_btf_id = (__u32)hook);
    AUTO_CLOSE int program = bpf_prog_load(BPF_PROG_TYPE_LSM, "picket_probe", "GPL", return_zero,
                                           ARRAY_LENGTH(return_zero), &options);
    if (program >= 0)
        return 0;
    return fail(errno,
                "the kernel refuses to load BPF-LSM programs (%s: %s), even for root. A container, a seccomp "
                "filter or the "
                "kernel's own build can forbid them. Fix: run picket on the host itself, with CAP_BPF, "
                "CAP_PERFMON and "
                "CAP_SYS_ADMIN, or in a virtual machine with a stock kernel",
                strerrorname_np(errno), strerror(errno));
}

// Early releases of 6.1 pass over a hook's program while it is running, preempted or asleep, for another
// task on the same processor. The change that ended that brought this function.
static int check_reentry(void)
{
    struct btf *types = btf__load_vmlinux_btf();
    bool skips = types && btf__find_by_name_kind(types, "bpf_trampoline_enter", BTF_KIND_FUNC) < 0;
    btf__free(types);
    if (skips)
        return fail(ENOSYS,
                    "this kernel skips a BPF-LSM program that another task is already in, which would "
                    "let actions through unjudged. Fix: boot a current release of 6.1, or a later Linux");
    return 0;
}

int kernel_check_support(void)
{
    libbpf_set_print(NULL);
    TRY(check_release());
    TRY(check_active_modules());
    if (!cgroup_mount())
        return fail(
            ENOSYS,
            "cgroup v2 is not mounted at /sys/fs/cgroup. Fix: boot with systemd.unified_cgroup_hierarchy=1");
    if (geteuid() != 0)
        return fail(EPERM, "only root can load the programs. Fix: start the daemon as root (sudo picketd "
                           "--detach); after that any user can run picket");
    TRY(check_lsm_programs());
    return check_reentry();
}

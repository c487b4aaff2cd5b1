#include "event/vocabulary.h"

#include <linux/capability.h>
#include <sys/syscall.h>

#include "base/text.h"

static const char *const class_names[] = {
    "",
    "SCOPE_ESCAPE",
    "BLOCKED_PATH",
    "COMMAND_DENIED",
    "EGRESS_DENIED",
    "APPROVAL_REQUIRED",
    "PRIVILEGE_DENIED",
    "ARG_OVERFLOW",
    "EXPIRED",
    "TRIPWIRE",
    "RETRY_EXHAUSTED",
    "FAULT_INJECTED",
    "SCHEMA_HALLUCINATION",
    "NOT_FOUND",
    "LIMIT_REACHED",
};

static const char *const op_names[] = {
    "read",        "write",        "create",   "mkdir",       "symlink",  "link",     "unlink",
    "rmdir",       "rename",       "truncate", "chmod",       "chown",    "utimes",   "setxattr",
    "removexattr", "ioctl",        "exec",     "connect",     "send",     "resolve",  "listen",
    "accept",      "socket",       "route",    "capability",  "setuid",   "userns",   "cgroup",
    "signal",      "signal-owner", "ptrace",   "prlimit",     "terminal", "ipc",      "keyring",
    "bpf",         "perf",         "io_uring", "userfaultfd", "fork",     "priority",
};

static const char *const builtin_rule_names[] = {
    [PK_RULE_NONE] = "",
    [PK_RULE_NOT_READABLE] = "filesystem.allowedReadPaths",
    [PK_RULE_NOT_WRITABLE] = "filesystem.allowedWritePaths",
    [PK_RULE_MOVES_BLOCKED] = "filesystem.blockedBeneath",
    [PK_RULE_NOT_LISTED] = "commands.allowlist",
    [PK_RULE_NO_ALLOWLIST] = "commands.default",
    [PK_RULE_ARGV_CHANGED] = "commands.argvChanged",
    [PK_RULE_ARGV_LIMIT] = "commands.argvLimit",
    [PK_RULE_EGRESS] = "network.egress",
    [PK_RULE_LISTEN] = "network.listen",
    [PK_RULE_OWN_LISTENER] = "baseline:own-listener",
    [PK_RULE_DURATION] = "identity.durationMinutes",
    [PK_RULE_SELF_PROTECTION] = "self-protection",
    [PK_RULE_UNJUDGEABLE] = "unjudgeable",
    [PK_RULE_TRIPPED] = "tripped",
    [PK_RULE_PRIVATE_ADDRESS] = "network.allowPrivate",
    [PK_RULE_SETUID] = "filesystem.setuid",
    [PK_RULE_HARD_LINK] = "filesystem.hardLink",
    [PK_RULE_SHORT_NAME] = "filesystem.shortName",
};

static const char *const naming_names[] = {"", "caseless", "dos"};

static const char *const response_names[] = {"", "alert", "freeze", "kill"};

_Static_assert(ARRAY_LENGTH(class_names) == PK_CLASS_COUNT, "a class has no name");
_Static_assert(ARRAY_LENGTH(op_names) == PK_OP_COUNT, "an op has no name");
_Static_assert(ARRAY_LENGTH(builtin_rule_names) == PK_RULE_BUILTIN_COUNT, "a rule has no name");

#define CAPABILITY(name) [CAP_##name] = "CAP_" #name
static const char *const capability_names[] = {
    CAPABILITY(LINUX_IMMUTABLE),
    CAPABILITY(NET_BROADCAST),
    CAPABILITY(NET_ADMIN),
    CAPABILITY(NET_RAW),
    CAPABILITY(SYS_MODULE),
    CAPABILITY(SYS_RAWIO),
    CAPABILITY(SYS_CHROOT),
    CAPABILITY(SYS_PACCT),
    CAPABILITY(SYS_ADMIN),
    CAPABILITY(SYS_BOOT),
    CAPABILITY(SYS_NICE),
    CAPABILITY(SYS_RESOURCE),
    CAPABILITY(SYS_TIME),
    CAPABILITY(SYS_TTY_CONFIG),
    CAPABILITY(MKNOD),
    CAPABILITY(LEASE),
    CAPABILITY(AUDIT_WRITE),
    CAPABILITY(AUDIT_CONTROL),
    CAPABILITY(SETFCAP),
    CAPABILITY(MAC_OVERRIDE),
    CAPABILITY(MAC_ADMIN),
    CAPABILITY(SYSLOG),
    CAPABILITY(WAKE_ALARM),
    CAPABILITY(BLOCK_SUSPEND),
    CAPABILITY(AUDIT_READ),
    CAPABILITY(PERFMON),
    CAPABILITY(BPF),
    CAPABILITY(CHECKPOINT_RESTORE),
};

// Calls this new have one number everywhere, which older headers lack.
#ifndef SYS_open_tree_attr
#define SYS_open_tree_attr 467
#endif
#ifndef SYS_fchroot
#define SYS_fchroot 472
#endif

#define SYSTEM_CALL(name) [SYS_##name] = #name
static const char *const system_call_names[] = {
    SYSTEM_CALL(mount),           SYSTEM_CALL(umount2),        SYSTEM_CALL(fsopen),
    SYSTEM_CALL(fsmount),         SYSTEM_CALL(fspick),         SYSTEM_CALL(open_tree),
    SYSTEM_CALL(move_mount),      SYSTEM_CALL(mount_setattr),  SYSTEM_CALL(pivot_root),
    SYSTEM_CALL(chroot),          SYSTEM_CALL(unshare),        SYSTEM_CALL(setns),
    SYSTEM_CALL(clone),           SYSTEM_CALL(clone3),         SYSTEM_CALL(init_module),
    SYSTEM_CALL(finit_module),    SYSTEM_CALL(delete_module),  SYSTEM_CALL(kexec_load),
    SYSTEM_CALL(kexec_file_load), SYSTEM_CALL(reboot),         SYSTEM_CALL(mknodat),
    SYSTEM_CALL(swapon),          SYSTEM_CALL(swapoff),        SYSTEM_CALL(sethostname),
    SYSTEM_CALL(clock_settime),   SYSTEM_CALL(settimeofday),   SYSTEM_CALL(bpf),
    SYSTEM_CALL(ioctl),           SYSTEM_CALL(setsockopt),     SYSTEM_CALL(fanotify_init),
    SYSTEM_CALL(syslog),          SYSTEM_CALL(open_tree_attr), SYSTEM_CALL(fchroot),
#ifdef __x86_64__
    SYSTEM_CALL(mknod),           SYSTEM_CALL(iopl),           SYSTEM_CALL(ioperm),
#endif
};

#define NAME_IN(table, index, fallback) ((index) < ARRAY_LENGTH(table) ? (table)[index] : (fallback))
#define INDEX_IN(table, name, fallback) index_in(table, ARRAY_LENGTH(table), name, fallback)

static unsigned index_in(const char *const *table, unsigned count, const char *name, unsigned fallback)
{
    for (unsigned index = 0; index < count; index++)
        if (text_equal(name, table[index]))
            return index;
    return fallback;
}

const char *class_name(unsigned class)
{
    return NAME_IN(class_names, class, "UNKNOWN");
}

enum pk_class class_named(const char *name)
{
    return INDEX_IN(class_names, name, PK_ALLOWED);
}

const char *response_name(unsigned response)
{
    return NAME_IN(response_names, response, "kill");
}

enum pk_response response_named(const char *name)
{
    return INDEX_IN(response_names, name, PK_RESPONSE_NONE);
}

const char *naming_name(unsigned naming)
{
    return NAME_IN(naming_names, naming, "");
}

unsigned naming_named(const char *name)
{
    return INDEX_IN(naming_names, name, 0);
}

const char *op_name(unsigned op)
{
    return NAME_IN(op_names, op, "unknown");
}

enum pk_op op_named(const char *name)
{
    return INDEX_IN(op_names, name, PK_OP_COUNT);
}

const char *op_type(unsigned op)
{
    if (op <= PK_OP_EXEC)
        return op == PK_OP_EXEC ? "exec" : "file";
    return op <= PK_OP_ACCEPT ? "net" : "process";
}

const char *builtin_rule_name(unsigned rule)
{
    return NAME_IN(builtin_rule_names, rule, "");
}

char *rule_name(const struct pk_event *event, const char *listed_name, size_t length)
{
    const char *prefix = event->flags & PK_EVENT_CEILING ? "ceiling:" : "";
    if (event->rule < PK_RULE_FIRST_LISTED)
        return format_string("%s%s", prefix, builtin_rule_name(event->rule));
    return format_string("%s%.*s", prefix, (int)length, listed_name);
}

const char *rule_entry(const char *listed_name, size_t length)
{
    size_t start = strnlen(listed_name, length) + 1;
    return start < length && listed_name[start] && memchr(listed_name + start, '\0', length - start)
               ? listed_name + start
               : NULL;
}

const char *capability_name(unsigned capability)
{
    return NAME_IN(capability_names, capability, NULL);
}

const char *system_call_name(unsigned number)
{
    return NAME_IN(system_call_names, number, NULL);
}

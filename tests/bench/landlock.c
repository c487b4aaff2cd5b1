// Runs a command under Landlock, with every right that the kernel knows of handled.
//   landlock [read PATH | write PATH | port PORT]... -- COMMAND...
#include <err.h>
#include <fcntl.h>
#include <linux/landlock.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

// Debian 12's headers end at version 2 of the interface. Version 4 added ports.
#define FIRST_WITH_PORTS 4
#define RULE_PORT 2
#define BIND_AND_CONNECT 3
#define READING (LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR)

// Versions 2, 3 and 5 added moving, truncating and ioctl on devices.
static uint64_t all_file_rights(long version)
{
    return (1ULL << (13 + (version >= 2) + (version >= 3) + (version >= 5))) - 1;
}

static long add_rule(long ruleset, long version, const char *kind, const char *value)
{
    if (strcmp(kind, "port") == 0) {
        uint64_t port[] = {BIND_AND_CONNECT, strtoul(value, NULL, 10)};
        return version < FIRST_WITH_PORTS ? 0 : syscall(SYS_landlock_add_rule, ruleset, RULE_PORT, port, 0);
    }
    struct landlock_path_beneath_attr beneath = {
        .allowed_access = strcmp(kind, "write") == 0 ? all_file_rights(version) : READING,
        .parent_fd = open(value, O_PATH | O_CLOEXEC),
    };
    return syscall(SYS_landlock_add_rule, ruleset, LANDLOCK_RULE_PATH_BENEATH, &beneath, 0);
}

int main(int argc, char **argv)
{
    long version = syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    if (version < 1)
        err(1, "this kernel has no Landlock");
    uint64_t handled[] = {all_file_rights(version), version < FIRST_WITH_PORTS ? 0 : BIND_AND_CONNECT};
    long ruleset = syscall(SYS_landlock_create_ruleset, handled, sizeof handled, 0);
    if (ruleset < 0)
        err(1, "cannot make a ruleset");
    int at = 1;
    for (; at + 1 < argc && strcmp(argv[at], "--") != 0; at += 2)
        if (add_rule(ruleset, version, argv[at], argv[at + 1]) < 0)
            err(1, "cannot allow %s", argv[at + 1]);
    if (at + 1 >= argc)
        errx(2, "no command");
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        err(1, "cannot confine");
    execvp(argv[at + 1], argv + at + 1);
    err(127, "cannot run %s", argv[at + 1]);
}

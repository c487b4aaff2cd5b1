#include "host/terminals.h"

#include <sys/ioctl.h>

#include "base/files.h"
#include "base/text.h"
#include "host/process.h"

#define MAX_ANCESTORS 64

// By its command line, since the daemon knows nothing of a `run --vm`.
static bool is_launcher(pid_t pid)
{
    AUTO_STRINGS strings words = {0};
    return process_read_list(pid, "cmdline", &words) == 0 && words.count > 1 &&
           text_starts_with(path_name(words.items[0]), "picket") &&
           text_is_any(words.items[1], STRINGS("run", "trial", "probe"));
}

// A launcher keeps all that its command inherited, whatever the command does to hide its own copy.
static bool holds(pid_t pid, dev_t terminal)
{
    AUTO_FREE char *directory = format_string("/proc/%d/fd", pid);
    AUTO_STRINGS strings numbers = {0};
    directory_list(AT_FDCWD, directory, &numbers);
    vector_each(number, &numbers) {
        AUTO_FREE char *path = path_join(directory, *number);
        struct stat status;
        if (stat(path, &status) == 0 && S_ISCHR(status.st_mode) && status.st_rdev == terminal)
            return true;
    }
    return false;
}

// sudo and script give their child a terminal of its own, and copy what is drawn there to theirs.
static bool is_controlled_by(pid_t pid, dev_t terminal)
{
    struct process process;
    for (int step = 0; step < MAX_ANCESTORS && process_read(pid, &process) == 0 && process.terminal; step++) {
        if (process.terminal == terminal)
            return true;
        pid = process.parent;
    }
    return false;
}

pid_t terminals_find_launcher(int descriptor)
{
    unsigned terminal = 0;
    AUTO_STRINGS strings names = {0};
    if (ioctl(descriptor, TIOCGDEV, &terminal) == 0)
        directory_list(AT_FDCWD, "/proc", &names);
    vector_each(name, &names) {
        pid_t pid = (pid_t)strtol(*name, NULL, 10);
        if (pid && is_launcher(pid) && (is_controlled_by(pid, terminal) || holds(pid, terminal)))
            return pid;
    }
    return 0;
}

#include "launch/caches.h"

#include <linux/ioprio.h>
#include <linux/openat2.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"

#define DEFAULT_DAYS 30
#define DEFAULT_MEGABYTES (20 << 10)
#define LARGEST_LIMIT 1000000000
#define INTERVAL_SECONDS 86400
// Its time is that of the last pruning that finished.
#define STAMP_FILE "pruned"
// A pruner holds a directory only while it renames what is in it.
#define HOLD_ATTEMPTS 20
#define HOLD_PAUSE_US 1000

static int open_plainly(const char *path, int flags)
{
    return open_resolving(AT_FDCWD, path, O_RDONLY | flags, RESOLVE_NO_SYMLINKS);
}

int caches_hold(const char *path, bool makes)
{
    for (int attempt = 0; attempt < HOLD_ATTEMPTS; attempt++) {
        AUTO_CLOSE int directory = open_plainly(path, O_DIRECTORY);
        if (directory < 0 && errno == ENOENT && makes && directory_make(path, 0700) == 0)
            directory = open_plainly(path, O_DIRECTORY);
        if (directory < 0)
            return -1;
        // Where there are no locks, a pruner gets none either.
        bool is_held = flock(directory, LOCK_SH | LOCK_NB) == 0 || errno != EWOULDBLOCK;
        struct stat status;
        if (is_held && fstat(directory, &status) == 0 && status.st_nlink) {
            futimens(directory, NULL);
            return take_descriptor(&directory);
        }
        usleep(HOLD_PAUSE_US);
    }
    return -1;
}

static bool read_limit(const char *name, long long *limit)
{
    const char *text = getenv(name);
    if (!text || !*text || text_to_number(text, 0, LARGEST_LIMIT, limit))
        return true;
    say("the package caches are not pruned: %s takes a whole number, or 0 for no limit, not \"%.100s\"", name,
        text);
    return false;
}

// Nobody is to wait for it: it keeps none of the run's pipes, and takes only what time is left over.
__attribute__((noreturn)) static void prune_in_background(const struct identity *user, const char *top,
                                                          const char *stamp, struct cache_limits limits)
{
    prctl(PR_SET_NAME, "picket-pruner");
    setsid();
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    close_range(0, ~0U, 0);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (open("/dev/null", O_RDWR) != stream)
            _exit(1);
    setpriority(PRIO_PROCESS, 0, PRIO_MAX);
    syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, IOPRIO_CLASS_IDLE << IOPRIO_CLASS_SHIFT);
    int lock = identity_become(user) < 0 || chdir("/") < 0 ? -1 : open_plainly(stamp, O_NONBLOCK);
    if (lock < 0 || flock(lock, LOCK_EX | LOCK_NB) < 0)
        _exit(1);
    caches_prune(top, limits, time(NULL));
    futimens(lock, NULL);
    _exit(0);
}

void caches_prune_when_due(const struct identity *user, const char *home)
{
    AUTO_FREE char *top = path_join(home, CACHE_DIRECTORY_IN_HOME);
    AUTO_FREE char *stamp = path_join(top, STAMP_FILE);
    struct stat status;
    if (lstat(stamp, &status) < 0) {
        mknod(stamp, S_IFREG | 0600, 0);
        return;
    }
    struct cache_limits limits = {DEFAULT_DAYS, DEFAULT_MEGABYTES};
    if (llabs(time(NULL) - status.st_mtime) >= INTERVAL_SECONDS &&
        read_limit("PICKET_CACHE_DAYS", &limits.days) && read_limit("PICKET_CACHE_MB", &limits.megabytes) &&
        fork() == 0)
        prune_in_background(user, top, stamp, limits);
}

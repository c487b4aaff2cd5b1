#include "daemon/state/headroom.h"

#include <inttypes.h>
#include <sys/param.h>
#include <sys/xattr.h>

#include "base/files.h"
#include "base/text.h"
#include "host/cgroup.h"
#include "host/process.h"

// There the kernel has a task sleep for some 150 ms for every 64 pages.
#define RESERVED_SHARE 20
// On the cgroup, to tell picket's memory.high from its manager's, whichever daemon or sandbox set it.
#define OWN_SETTINGS "trusted.picket.high"

static uint64_t left_under(int cgroup, const char *file, uint64_t held)
{
    AUTO_FREE char *setting = cgroup_read(cgroup, file);
    if (!setting || text_equal(setting, "max"))
        return UINT64_MAX;
    uint64_t limit = strtoull(setting, NULL, 10);
    return limit - MIN(limit, held);
}

struct headroom headroom_of(const char *path)
{
    struct host_memory lowest;
    if (process_read_host_memory(&lowest) < 0)
        return (struct headroom){INT64_MAX, INT64_MAX};
    AUTO_FREE char *ancestor = copy_string(path);
    for (char *slash; (slash = strrchr(ancestor, '/')); *slash = '\0') {
        AUTO_CLOSE int cgroup = cgroup_open(ancestor);
        uint64_t swapped = cgroup_number(cgroup, "memory.swap.current", NULL);
        lowest.free_swap = MIN(lowest.free_swap, left_under(cgroup, "memory.swap.max", swapped));
        // Reading memory.stat has the kernel add up the whole subtree.
        if (left_under(cgroup, "memory.max", 0) == UINT64_MAX)
            continue;
        uint64_t held = cgroup_memory_held(cgroup);
        lowest.available = MIN(lowest.available, left_under(cgroup, "memory.max", held));
        lowest.held = MIN(lowest.held, held + swapped);
    }
    return (struct headroom){lowest.available + lowest.free_swap, lowest.held};
}

static void set_high(int cgroup, const char *wanted)
{
    AUTO_FREE char *current = cgroup_read(cgroup, "memory.high");
    if (!current || text_equal(current, wanted))
        return;
    char own[64] = "";
    fgetxattr(cgroup, OWN_SETTINGS, own, sizeof own - 1);
    AUTO_FREE char *word = format_string(" %s ", current);
    if (!text_equal(current, "max") && !strstr(own, word))
        return;
    // Both, as the daemon may be killed between the two writes.
    AUTO_FREE char *both = format_string("%s%s ", word, wanted);
    if (fsetxattr(cgroup, OWN_SETTINGS, both, strlen(both), 0) == 0 &&
        file_write(cgroup, "memory.high", wanted) == 0 && text_equal(wanted, "max"))
        fremovexattr(cgroup, OWN_SETTINGS);
}

void headroom_reserve(const char *path, uint64_t left)
{
    uint64_t page = (uint64_t)getpagesize();
    AUTO_FREE char *ancestor = copy_string(path);
    for (char *slash; (slash = strrchr(ancestor, '/')); *slash = '\0') {
        AUTO_CLOSE int cgroup = cgroup_open(ancestor);
        uint64_t limit = cgroup_number(cgroup, "memory.max", NULL);
        uint64_t reserved = MIN(limit / RESERVED_SHARE, left / 2);
        AUTO_FREE char *high = format_string("%" PRIu64, (limit - reserved) / page * page);
        set_high(cgroup, reserved ? high : "max");
    }
}

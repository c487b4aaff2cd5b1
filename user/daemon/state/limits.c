#include "daemon/state/limits.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>
#include <sys/sysinfo.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "daemon/state/headroom.h"
#include "daemon/state/placement.h"
#include "daemon/state/registry.h"
#include "daemon/state/scratch.h"
#include "host/cgroup.h"
#include "policy/limits.h"

#define MB (1 << 20)
#define CPU_PERIOD_US 100000
// Enough for a large parallel build, and well short of what would starve the host.
#define DEFAULT_MEMORY_SHARE 0.8
#define DEFAULT_SWAP_SHARE 0.5
#define DEFAULT_SCRATCH_SHARE 0.5
#define DEFAULT_TASK_SHARE 0.25
#define DEFAULT_MOST_TASKS 16384

static const char *const limit_file_names[] = {"memory.max", "pids.max", "cpu.max", "memory.swap.max"};

struct cap {
    double amount;      // 0 for none.
    const char *source; // What its rule's name starts with.
    bool is_default;
};

static double read_sysctl(const char *path)
{
    AUTO_BUFFER struct buffer text = {0};
    return file_read(AT_FDCWD, path, 64, &text) < 0 ? INFINITY : strtod(text.bytes, NULL);
}

// The tightest limit on the memory of the cgroup and its ancestors.
static double memory_available_mb(const char *path, double most)
{
    AUTO_FREE char *ancestor = copy_string(path);
    for (char *slash; (slash = strrchr(ancestor, '/')); *slash = '\0') {
        AUTO_CLOSE int cgroup = cgroup_open(ancestor);
        AUTO_FREE char *limit = cgroup_read(cgroup, "memory.max");
        if (limit && !text_equal(limit, "max"))
            most = MIN(most, strtod(limit, NULL) / MB);
    }
    return most;
}

static double default_amount(const struct saved *saved, enum limit limit, const char *path)
{
    struct sysinfo host = {0};
    sysinfo(&host);
    double memory = DEFAULT_MEMORY_SHARE * (double)host.totalram * host.mem_unit / MB, amount = 0;
    if (limit == LIMIT_MEMORY) {
        amount = memory;
    } else if (limit == LIMIT_SCRATCH) {
        // Its files count as memory, and it should be the first to run out.
        double room = saved->headroom_at_start == UNSET ? INFINITY : (double)saved->headroom_at_start / MB;
        double own = saved->limits[LIMIT_MEMORY].amount;
        memory = own ? MIN(memory, own) : memory;
        AUTO_FREE char *parent = path_parent(path);
        amount = DEFAULT_SCRATCH_SHARE * memory_available_mb(parent, MIN(memory, room));
    } else if (limit == LIMIT_PROCESSES) {
        double pids = read_sysctl("/proc/sys/kernel/pid_max"),
               threads = read_sysctl("/proc/sys/kernel/threads-max");
        amount = MIN(DEFAULT_MOST_TASKS, DEFAULT_TASK_SHARE * MIN(pids, threads));
    }
    return limit == LIMIT_CPUS ? 0 : (double)MAX(1, (long long)amount);
}

static struct cap choose(const struct saved *saved, enum limit limit, const char *path)
{
    struct cap cap = {limit_in(saved->policy, limit), ""};
    if (!cap.amount && !saved->is_attached)
        cap = (struct cap){default_amount(saved, limit, path), "baseline:", true};
    const struct cap ceilings[] = {
        {limit_in(saved->ceiling, limit), "ceiling:"},
        {limit_in(json_member(saved->fleet, "ceiling"), limit), "ceiling:fleet:"},
    };
    for (size_t index = 0; index < ARRAY_LENGTH(ceilings); index++) {
        if (ceilings[index].amount && (!cap.amount || ceilings[index].amount <= cap.amount))
            cap = ceilings[index];
        cap.is_default &= !ceilings[index].amount;
    }
    return cap;
}

// "max", a number, or for cpu.max either of them and a period.
static double magnitude(const char *setting)
{
    const char *period = strchr(setting, ' ');
    return text_starts_with(setting, "max") ? INFINITY
                                            : strtod(setting, NULL) / (period ? strtod(period, NULL) : 1);
}

// An attached cgroup's manager has its say too, so a setting is only ever lowered, and what the manager
// wanted is kept. With no `wanted`, that is put back.
static int lower_setting(int cgroup, struct saved *saved, enum limit_file which, const char *wanted,
                         bool applies)
{
    struct cgroup_setting *setting = &saved->settings[which];
    const char *file = limit_file_names[which];
    if (!wanted && !setting->managers)
        return 0;
    AUTO_FREE char *current = cgroup_read(cgroup, file);
    if (!current)
        return wanted ? -ENOENT : 0;
    bool is_ours = setting->managers && setting->set && text_equal(current, setting->set);
    AUTO_FREE char *managers = copy_string(is_ours ? setting->managers : current);
    const char *lower = wanted && magnitude(wanted) < magnitude(managers) ? wanted : managers;
    if (!applies && setting->managers)
        return 0;
    bool writes = applies && !text_equal(lower, current);
    if (writes)
        TRY(file_write(cgroup, file, lower));
    // The kernel rounds what is written. A plan holds the manager's value too, so that a crash just after the
    // write does not lose it.
    char *set = writes ? cgroup_read(cgroup, file) : copy_string(lower);
    free(setting->managers);
    free(setting->set);
    *setting = (struct cgroup_setting){TAKE(managers), set};
    return 0;
}

// Beyond its limit a hog would go on into swap, and take the host's.
static uint64_t swap_bytes(struct cap cap)
{
    struct sysinfo host = {0};
    sysinfo(&host);
    return cap.is_default ? (uint64_t)(DEFAULT_SWAP_SHARE * (double)host.totalswap * host.mem_unit) : 0;
}

static int set_in_cgroup(int cgroup, const char *path, struct saved *saved, enum limit limit, struct cap cap,
                         bool applies)
{
    static const char *const controllers[] = {
        [LIMIT_MEMORY] = "memory", [LIMIT_PROCESSES] = "pids", [LIMIT_CPUS] = "cpu"};
    static const double scales[] = {[LIMIT_MEMORY] = MB, [LIMIT_PROCESSES] = 1, [LIMIT_CPUS] = CPU_PERIOD_US};
    enum limit_file file = (enum limit_file)limit;
    AUTO_FREE char *amount = format_string("%" PRIu64, (uint64_t)(cap.amount * scales[limit] + 0.5));
    AUTO_FREE char *wanted =
        limit == LIMIT_CPUS ? format_string("%s %d", amount, CPU_PERIOD_US) : copy_string(amount);
    if (cap.amount && faccessat(cgroup, limit_file_names[file], F_OK, 0) < 0)
        TRY(placement_enable(path, controllers[limit]));
    if (limit == LIMIT_MEMORY) {
        AUTO_FREE char *swap = cap.amount ? format_string("%" PRIu64, swap_bytes(cap)) : NULL;
        int result = lower_setting(cgroup, saved, FILE_SWAP_MAX, swap, applies);
        TRY(result == -ENOENT ? 0 : result);
    }
    return lower_setting(cgroup, saved, file, cap.amount ? wanted : NULL, applies);
}

static void watch_memory(const struct sandbox *sandbox, struct saved *saved, const char *path,
                         long long bytes)
{
    saved->watched_bytes = (uint64_t)bytes;
    sandbox->shared->lacks_memory_controller = bytes > 0;
    if (!bytes || saved->headroom_at_start != UNSET)
        return;
    uint64_t left = headroom_of(path).left;
    saved->headroom_at_start = (long long)left;
    headroom_reserve(path, left);
}

// A default only has to stop what runs away, so it can do without a controller's exactness: picket's own hook
// counts the tasks, and the daemon adds up their memory.
static int stand_in(const struct sandbox *sandbox, struct saved *saved, const char *path, enum limit limit,
                    struct cap cap, int result)
{
    bool is_needed = result < 0 && cap.is_default;
    if (limit == LIMIT_PROCESSES && (result == 0 || is_needed))
        sandbox->shared->most_tasks = is_needed ? (__u32)cap.amount : 0;
    else if (limit == LIMIT_MEMORY && (result == 0 || is_needed))
        watch_memory(sandbox, saved, path,
                     is_needed ? (long long)cap.amount * MB + (long long)swap_bytes(cap) : 0);
    else
        return result;
    return 0;
}

static int set_scratch(const struct sandbox *sandbox, struct cap cap, bool applies)
{
    uint64_t bytes = (uint64_t)cap.amount * MB;
    if (applies)
        return scratch_resize(sandbox->scratch, bytes);
    return bytes && scratch_bytes_used(sandbox->scratch) > bytes
               ? fail(ENOSPC, "scratch space already holds more than that")
               : 0;
}

static int set(const struct sandbox *sandbox, int cgroup, const char *path, struct saved *saved,
               enum limit limit, bool applies)
{
    struct cap cap = choose(saved, limit, path);
    // With no scratch space of picket's, there is nothing for that limit to bound.
    if (limit == LIMIT_SCRATCH && sandbox->scratch < 0)
        return 0;
    int result = limit == LIMIT_SCRATCH ? set_scratch(sandbox, cap, applies)
                                        : set_in_cgroup(cgroup, path, saved, limit, cap, applies);
    if (applies)
        result = stand_in(sandbox, saved, path, limit, cap, result);
    else if (cap.is_default && limit != LIMIT_SCRATCH)
        result = 0;
    if (limit == LIMIT_PROCESSES) {
        sandbox->shared->task_limit = result < 0 ? 0 : (uint64_t)cap.amount;
        TRY(kernel_make_room_for_tasks(&picketd.kernel));
    }
    AUTO_FREE char *rule = format_string("%slimits.%s", cap.source, limit_kinds[limit].key);
    if (result < 0)
        return cap.is_default ? 0 : fail(-result, "cannot enforce %s: %s", rule, error_message());
    saved->limits[limit].amount = cap.amount;
    saved->limits[limit].rule = cap.amount ? TAKE(rule) : NULL;
    return 0;
}

static int set_all(struct sandbox *sandbox, struct saved *saved, bool applies)
{
    saved->has_unset_limits = !applies;
    AUTO_CLOSE int cgroup = registry_open_cgroup(sandbox);
    TRY(cgroup);
    AUTO_FREE char *path = cgroup_path(cgroup);
    if (!path)
        return fail(ESTALE, "the sandbox's cgroup is gone");
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++) {
        saved->limits[limit].amount = 0;
        free(TAKE(saved->limits[limit].rule));
    }
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        TRY(set(sandbox, cgroup, path, saved, limit, applies));
    // Then the kernel itself ends all of it, with no daemon.
    if (applies && !sandbox->saved.is_attached)
        file_write(cgroup, "memory.oom.group", "1");
    return 0;
}

int limits_apply(struct sandbox *sandbox)
{
    return set_all(sandbox, &sandbox->saved, true);
}

int limits_plan(struct sandbox *sandbox, struct saved *saved)
{
    return set_all(sandbox, saved, false);
}

int limits_settle(struct sandbox *sandbox)
{
    TRY(limits_apply(sandbox));
    return registry_save(sandbox);
}

void limits_lift(struct sandbox *sandbox)
{
    AUTO_CLOSE int cgroup = registry_open_cgroup(sandbox);
    for (enum limit_file file = 0; file < LIMIT_FILE_COUNT; file++)
        lower_setting(cgroup, &sandbox->saved, file, NULL, true);
}

void limits_follow(struct sandbox *sandbox)
{
    bool has_any = false;
    for (enum limit_file file = 0; file < LIMIT_FILE_COUNT; file++)
        has_any |= sandbox->saved.settings[file].managers != NULL;
    if (has_any)
        limits_apply(sandbox);
}

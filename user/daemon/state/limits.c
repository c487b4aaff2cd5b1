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

static double default_amount(const cJSON *record, enum limit limit, const char *path)
{
    struct sysinfo host = {0};
    sysinfo(&host);
    double memory = DEFAULT_MEMORY_SHARE * (double)host.totalram * host.mem_unit / MB, amount = 0;
    if (limit == LIMIT_MEMORY) {
        amount = memory;
    } else if (limit == LIMIT_SCRATCH) {
        // Its files count as memory, and it should be the first to run out.
        double room = (double)json_count(record, "headroomAtStart", INT64_MAX) / MB;
        const cJSON *own = json_member(json_member(record, "limits"), limit_kinds[LIMIT_MEMORY].key);
        memory = own ? MIN(memory, json_member(own, "amount")->valuedouble) : memory;
        AUTO_FREE char *parent = path_parent(path);
        amount = DEFAULT_SCRATCH_SHARE * memory_available_mb(parent, MIN(memory, room));
    } else if (limit == LIMIT_PROCESSES) {
        double pids = read_sysctl("/proc/sys/kernel/pid_max"),
               threads = read_sysctl("/proc/sys/kernel/threads-max");
        amount = MIN(DEFAULT_MOST_TASKS, DEFAULT_TASK_SHARE * MIN(pids, threads));
    }
    return limit == LIMIT_CPUS ? 0 : (double)MAX(1, (long long)amount);
}

static struct cap choose(const struct sandbox *sandbox, const cJSON *record, enum limit limit,
                         const char *path)
{
    struct cap cap = {limit_in(json_member(record, "policy"), limit), ""};
    if (!cap.amount && !sandbox->is_attached)
        cap = (struct cap){default_amount(record, limit, path), "baseline:", true};
    const struct cap ceilings[] = {
        {limit_in(json_member(record, "ceiling"), limit), "ceiling:"},
        {limit_in(json_member(json_member(record, "fleet"), "ceiling"), limit), "ceiling:fleet:"},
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

// An attached cgroup's manager has its say too, so a setting is only ever lowered, and `settings` keeps what
// the manager wanted. With no `wanted`, that is put back.
static int lower_setting(int cgroup, cJSON *settings, const char *file, const char *wanted, bool applies)
{
    const cJSON *saved = json_member(settings, file);
    if (!wanted && !saved)
        return 0;
    AUTO_FREE char *current = cgroup_read(cgroup, file);
    if (!current)
        return wanted ? -ENOENT : 0;
    bool is_ours = text_equal(current, json_string(saved, "set", ""));
    AUTO_FREE char *managers = copy_string(is_ours ? json_string(saved, "managers", "max") : current);
    const char *lower = wanted && magnitude(wanted) < magnitude(managers) ? wanted : managers;
    if (!applies && saved)
        return 0;
    if (applies && !text_equal(lower, current))
        TRY(file_write(cgroup, file, lower));
    // A plan holds the manager's value too, so that a crash just after the write does not lose it.
    AUTO_FREE char *set = applies ? cgroup_read(cgroup, file) : copy_string(lower);
    cJSON *entry = json_section(settings, file);
    json_set_string(entry, "managers", managers);
    json_set_string(entry, "set", set);
    return 0;
}

// Beyond its limit a hog would go on into swap, and take the host's.
static uint64_t swap_bytes(struct cap cap)
{
    struct sysinfo host = {0};
    sysinfo(&host);
    return cap.is_default ? (uint64_t)(DEFAULT_SWAP_SHARE * (double)host.totalswap * host.mem_unit) : 0;
}

static int limit_swap(int cgroup, cJSON *settings, struct cap cap, bool applies)
{
    AUTO_FREE char *wanted = cap.amount ? format_string("%" PRIu64, swap_bytes(cap)) : NULL;
    int result = lower_setting(cgroup, settings, "memory.swap.max", wanted, applies);
    return result == -ENOENT ? 0 : result;
}

static int set_in_cgroup(int cgroup, const char *path, cJSON *settings, enum limit limit, struct cap cap,
                         bool applies)
{
    static const char *const controllers[] = {
        [LIMIT_MEMORY] = "memory", [LIMIT_PROCESSES] = "pids", [LIMIT_CPUS] = "cpu"};
    static const double scales[] = {[LIMIT_MEMORY] = MB, [LIMIT_PROCESSES] = 1, [LIMIT_CPUS] = CPU_PERIOD_US};
    AUTO_FREE char *file = format_string("%s.max", controllers[limit]);
    AUTO_FREE char *amount = format_string("%" PRIu64, (uint64_t)(cap.amount * scales[limit] + 0.5));
    AUTO_FREE char *wanted =
        limit == LIMIT_CPUS ? format_string("%s %d", amount, CPU_PERIOD_US) : copy_string(amount);
    if (cap.amount && faccessat(cgroup, file, F_OK, 0) < 0)
        TRY(placement_enable(path, controllers[limit]));
    if (limit == LIMIT_MEMORY)
        TRY(limit_swap(cgroup, settings, cap, applies));
    return lower_setting(cgroup, settings, file, cap.amount ? wanted : NULL, applies);
}

static void watch_memory(const struct sandbox *sandbox, cJSON *record, const char *path, long long bytes)
{
    json_set_count(record, "watchedBytes", bytes);
    sandbox->shared->lacks_memory_controller = bytes > 0;
    if (!bytes || json_member(record, "headroomAtStart"))
        return;
    uint64_t left = headroom_of(path).left;
    json_set_count(record, "headroomAtStart", (long long)left);
    headroom_reserve(path, left);
}

// A default only has to stop what runs away, so it can do without a controller's exactness: picket's own hook
// counts the tasks, and the daemon adds up their memory.
static int stand_in(const struct sandbox *sandbox, cJSON *record, const char *path, enum limit limit,
                    struct cap cap, int result)
{
    bool is_needed = result < 0 && cap.is_default;
    if (limit == LIMIT_PROCESSES && (result == 0 || is_needed))
        sandbox->shared->most_tasks = is_needed ? (__u32)cap.amount : 0;
    else if (limit == LIMIT_MEMORY && (result == 0 || is_needed))
        watch_memory(sandbox, record, path,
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

static int set(const struct sandbox *sandbox, int cgroup, const char *path, cJSON *record, enum limit limit,
               bool applies)
{
    struct cap cap = choose(sandbox, record, limit, path);
    // With no scratch space of picket's, there is nothing for that limit to bound.
    if (limit == LIMIT_SCRATCH && sandbox->scratch < 0)
        return 0;
    int result = limit == LIMIT_SCRATCH ? set_scratch(sandbox, cap, applies)
                                        : set_in_cgroup(cgroup, path, json_section(record, "cgroupSettings"),
                                                        limit, cap, applies);
    if (applies)
        result = stand_in(sandbox, record, path, limit, cap, result);
    else if (cap.is_default && limit != LIMIT_SCRATCH)
        result = 0;
    AUTO_FREE char *rule = format_string("%slimits.%s", cap.source, limit_kinds[limit].key);
    if (result < 0)
        return cap.is_default ? 0 : fail(-result, "cannot enforce %s: %s", rule, error_message());
    if (!cap.amount)
        return 0;
    cJSON *entry = json_section(json_member(record, "limits"), limit_kinds[limit].key);
    json_set(entry, "amount", must(cJSON_CreateNumber(cap.amount)));
    json_set_string(entry, "rule", rule);
    return 0;
}

static int set_all(struct sandbox *sandbox, cJSON *record, bool applies)
{
    AUTO_CLOSE int cgroup = registry_open_cgroup(sandbox);
    TRY(cgroup);
    AUTO_FREE char *path = cgroup_path(cgroup);
    if (!path)
        return fail(ESTALE, "the sandbox's cgroup is gone");
    json_set(record, "limits", json_object());
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        TRY(set(sandbox, cgroup, path, record, limit, applies));
    // Then the kernel itself ends all of it, with no daemon.
    if (applies && !sandbox->is_attached)
        file_write(cgroup, "memory.oom.group", "1");
    return 0;
}

int limits_apply(struct sandbox *sandbox, cJSON *record)
{
    cJSON_DeleteItemFromObjectCaseSensitive(record, "hasUnsetLimits");
    return set_all(sandbox, record, true);
}

int limits_plan(struct sandbox *sandbox, cJSON *record)
{
    json_set_bool(record, "hasUnsetLimits", true);
    return set_all(sandbox, record, false);
}

int limits_settle(struct sandbox *sandbox)
{
    TRY(limits_apply(sandbox, sandbox->record));
    return registry_save(sandbox);
}

void limits_lift(struct sandbox *sandbox)
{
    AUTO_CLOSE int cgroup = registry_open_cgroup(sandbox);
    cJSON *settings = json_member(sandbox->record, "cgroupSettings"), *setting;
    cJSON_ArrayForEach(setting, settings)
        lower_setting(cgroup, settings, setting->string, NULL, true);
}

int limits_rank_for_killing(pid_t member)
{
    AUTO_FREE char *path = format_string("/proc/%d/oom_score_adj", member);
    return file_write(AT_FDCWD, path, "1000");
}

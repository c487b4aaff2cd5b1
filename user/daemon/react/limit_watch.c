#include "daemon/react/limit_watch.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/files.h"
#include "daemon/record/notes.h"
#include "daemon/record/ring.h"
#include "daemon/state/headroom.h"
#include "daemon/state/registry.h"
#include "daemon/state/scratch.h"
#include "event/vocabulary.h"
#include "host/cgroup.h"
#include "host/process.h"
#include "policy/limits.h"

// It may take 90% of what the others leave.
#define MOST_HELD_PER_BYTE_LEFT 9
// The next look comes before a fast hog could take the rest, but looks take a tenth of the time at most.
#define FASTEST_BYTES_PER_NS 4
#define SHORTEST_REST_NS (10 * NS_PER_MS)
#define REST_PER_LOOK 9

enum reached {
    NONE,
    OWN,
    OUT_OF_MEMORY
};

static uint64_t read_counter(int cgroup, enum limit limit)
{
    static const char *const counters[][2] = {[LIMIT_MEMORY] = {"memory.events", "oom_kill"},
                                              [LIMIT_PROCESSES] = {"pids.events", "max"},
                                              [LIMIT_CPUS] = {"cpu.stat", "nr_throttled"}};
    return cgroup_number(cgroup, counters[limit][0], counters[limit][1]);
}

void limits_start_watching(struct sandbox *sandbox)
{
    AUTO_CLOSE int cgroup = sandbox->saved.is_attached ? registry_open_cgroup(sandbox) : -1;
    for (enum limit limit = 0; cgroup >= 0 && limit < LIMIT_SCRATCH; limit++)
        sandbox->saved.limits[limit].counted_before = read_counter(cgroup, limit);
}

// The counters also move when an ancestor's limit is the one reached.
static bool is_own(int cgroup, enum limit limit, double amount)
{
    if (limit == LIMIT_MEMORY)
        return cgroup_number(cgroup, "memory.events", "oom");
    return limit != LIMIT_PROCESSES || (double)cgroup_number(cgroup, "pids.peak", NULL) >= amount;
}

static uint64_t add_up_memory(int cgroup)
{
    AUTO_VECTOR pid_list processes = {0};
    cgroup_list_processes(cgroup, &processes);
    uint64_t bytes = 0;
    vector_each(process, &processes)
        bytes += process_memory_bytes(*process);
    return bytes;
}

// With no controller. The sandbox is ended before the OOM killer would be, whose kill counts as the caller's.
static enum reached look_at_memory(struct sandbox *sandbox, int cgroup, uint64_t own_limit)
{
    AUTO_FREE char *path = cgroup_path(cgroup);
    if (!path)
        return NONE;
    uint64_t started = clock_since_boot();
    struct headroom room = headroom_of(path);
    uint64_t share = MOST_HELD_PER_BYTE_LEFT * MIN(room.left, UINT64_MAX / MOST_HELD_PER_BYTE_LEFT);
    // Adding up walks every page table.
    uint64_t held = room.most_held > MIN(own_limit, share) ? add_up_memory(cgroup) : 0;
    sandbox->next_look_ns = MAX(MAX(SHORTEST_REST_NS, room.left / FASTEST_BYTES_PER_NS),
                                REST_PER_LOOK * (clock_since_boot() - started));
    if (held > own_limit)
        return OWN;
    if (held + scratch_bytes_used(sandbox->scratch) > share)
        return OUT_OF_MEMORY;
    if (!sandbox->is_ending)
        headroom_reserve(path, room.left);
    return NONE;
}

static enum reached find_reached(struct sandbox *sandbox, int cgroup, enum limit limit)
{
    const struct limit_state *cap = &sandbox->saved.limits[limit];
    uint64_t watched = sandbox->saved.watched_bytes;
    if (limit == LIMIT_MEMORY && watched)
        return sandbox->shared->has_oom_victim ? OUT_OF_MEMORY : look_at_memory(sandbox, cgroup, watched);
    if (limit == LIMIT_PROCESSES && sandbox->shared->most_tasks)
        return sandbox->shared->has_refused_fork ? OWN : NONE;
    // Running out of memory kills a launched sandbox whole, so that is found at its end.
    bool is_killed_whole = limit == LIMIT_MEMORY && !sandbox->saved.is_attached;
    if (is_killed_whole ? !sandbox->is_ending : !cap->amount)
        return NONE;
    if (!(limit == LIMIT_SCRATCH ? scratch_is_full(sandbox->scratch)
                                 : read_counter(cgroup, limit) > cap->counted_before))
        return NONE;
    if (cap->amount && is_own(cgroup, limit, cap->amount))
        return OWN;
    // At its caller's limit a fork fails as it would outside.
    return is_killed_whole ? OUT_OF_MEMORY : NONE;
}

void limits_log(struct sandbox *sandbox, const char *key, const char *amount, const char *rule)
{
    cJSON *members = json_object();
    json_set_string(members, "target", amount);
    json_set_string(members, "class", class_name(PK_LIMIT_REACHED));
    json_set_string(members, "rule", rule);
    json_set_string(members, "limit", key);
    ring_drain();
    note_announce(sandbox, NOTE_LIMIT, members);
}

static bool check(struct sandbox *sandbox, int cgroup, enum limit limit)
{
    const struct limit_kind *kind = &limit_kinds[limit];
    struct limit_state *cap = &sandbox->saved.limits[limit];
    if (cap->is_reached)
        return true;
    enum reached reached = find_reached(sandbox, cgroup, limit);
    if (reached == NONE)
        return false;
    if (reached == OWN && cap->amount) {
        AUTO_FREE char *amount = format_string("%.10g %s", cap->amount, kind->unit);
        limits_log(sandbox, kind->key, amount, cap->rule);
    } else {
        limits_log(sandbox, kind->key, "what memory its caller or the host had left", "out-of-memory");
    }
    cap->is_reached = true;
    registry_save(sandbox);
    return true;
}

bool limits_check(struct sandbox *sandbox)
{
    AUTO_CLOSE int cgroup = registry_open_cgroup(sandbox);
    bool ends = false;
    sandbox->next_look_ns = 0;
    for (enum limit limit = 0; cgroup >= 0 && limit < LIMIT_COUNT; limit++)
        ends |= check(sandbox, cgroup, limit) && limit != LIMIT_CPUS;
    return ends && !sandbox->saved.is_attached;
}

bool limits_need_polling(const struct sandbox *sandbox)
{
    const struct saved *saved = &sandbox->saved;
    for (enum limit limit = 0; limit < LIMIT_COUNT; limit++)
        if (saved->limits[limit].amount && (saved->is_attached || limit == LIMIT_CPUS))
            return true;
    return sandbox->shared->has_refused_fork || saved->watched_bytes || scratch_is_full(sandbox->scratch);
}

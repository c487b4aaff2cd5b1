// Noticing that a sandbox has reached a limit, from the counters that the kernel keeps.
#include "base/files.h"
#include "base/text.h"
#include "daemon/journal.h"
#include "daemon/limits.h"
#include "daemon/registry.h"
#include "daemon/scratch.h"
#include "host/cgroup.h"
#include "log/vocabulary.h"
#include "policy/limits.h"

static const struct {
    const char *file, *key;
} counters[] = {
    [LIMIT_MEMORY] = {"memory.events", "oom_kill"},
    [LIMIT_PROCESSES] = {"pids.events", "max"},
    [LIMIT_CPUS] = {"cpu.stat", "nr_throttled"},
};

void limits_start_watching(struct sandbox *sandbox)
{
    AUTO_CLOSE int cgroup = sandbox->is_attached ? registry_open_cgroup(sandbox) : -1;
    for (enum limit limit = 0; cgroup >= 0 && limit < ARRAY_LENGTH(counters); limit++)
        json_set_count(json_section(sandbox->record, "limitCounts"), counters[limit].key,
                       (long long)cgroup_number(cgroup, counters[limit].file, counters[limit].key));
}

static bool has_counted(const struct sandbox *sandbox, int cgroup, enum limit limit)
{
    return (long long)cgroup_number(cgroup, counters[limit].file, counters[limit].key) >
           json_count(json_member(sandbox->record, "limitCounts"), counters[limit].key, 0);
}

// The counters also move when an ancestor's limit is the one reached.
static bool is_own(int cgroup, enum limit limit, double amount)
{
    if (limit == LIMIT_MEMORY)
        return cgroup_number(cgroup, "memory.events", "oom");
    return limit != LIMIT_PROCESSES || (double)cgroup_number(cgroup, "pids.peak", NULL) >= amount;
}

static void log_reached(struct sandbox *sandbox, enum limit limit, const cJSON *cap)
{
    const struct limit_kind *kind = &limit_kinds[limit];
    AUTO_FREE char *amount =
        cap ? format_string("%.10g %s", json_member(cap, "amount")->valuedouble, kind->unit)
            : copy_string("what memory its caller or the host had left");
    cJSON *members = json_object();
    json_set_string(members, "target", amount);
    json_set_string(members, "class", class_name(PK_LIMIT_REACHED));
    json_set_string(members, "rule", json_string(cap, "rule", "out-of-memory"));
    json_set_string(members, "limit", kind->key);
    journal_drain();
    journal_note(sandbox->id, sandbox->owner, "sandbox", "limit", members);
    json_set_bool(json_section(sandbox->record, "limitsReached"), kind->key, true);
    registry_save(sandbox);
}

static bool check(struct sandbox *sandbox, int cgroup, enum limit limit)
{
    if (json_is_true(json_member(sandbox->record, "limitsReached"), limit_kinds[limit].key))
        return true;
    const cJSON *cap = json_member(json_member(sandbox->record, "limits"), limit_kinds[limit].key);
    // Running out of memory kills a launched sandbox whole, so that is found at its end.
    bool is_due = limit == LIMIT_MEMORY && !sandbox->is_attached ? sandbox->is_ending : cap != NULL;
    if (!is_due ||
        !(limit == LIMIT_SCRATCH ? scratch_is_full(sandbox->scratch) : has_counted(sandbox, cgroup, limit)))
        return false;
    bool has_reached_own = cap && is_own(cgroup, limit, json_member(cap, "amount")->valuedouble);
    // At its caller's limit a fork fails as it would outside.
    if (!has_reached_own && (limit != LIMIT_MEMORY || sandbox->is_attached))
        return false;
    log_reached(sandbox, limit, has_reached_own ? cap : NULL);
    return true;
}

bool limits_check(struct sandbox *sandbox)
{
    AUTO_CLOSE int cgroup = registry_open_cgroup(sandbox);
    bool ends = false;
    for (enum limit limit = 0; cgroup >= 0 && limit < LIMIT_COUNT; limit++)
        ends |= check(sandbox, cgroup, limit) && limit != LIMIT_CPUS;
    return ends && !sandbox->is_attached;
}

bool limits_need_polling(const struct sandbox *sandbox)
{
    const cJSON *caps = json_member(sandbox->record, "limits");
    return (sandbox->is_attached && cJSON_GetArraySize(caps)) ||
           json_member(caps, limit_kinds[LIMIT_CPUS].key) || scratch_is_full(sandbox->scratch);
}

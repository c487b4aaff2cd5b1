#include "daemon/state/generations.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "bundle/store.h"
#include "daemon/state/registry.h"
#include "daemon/state/retirement.h"
#include "policy/policy.h"

#define TABLE_BYTES_PER_USER (256 << 20)
// Kept tables count against no quota.
#define MAX_KEPT_BYTES (4 << 20)

static int check_quota(uid_t user, size_t wanted, size_t replaced)
{
    size_t held = retirement_bytes_of(user);
    each_sandbox(sandbox)
        held += sandbox->saved.owner == user ? sandbox->saved.table_bytes : 0;
    if (user != 0 && held - MIN(held, replaced) + wanted > TABLE_BYTES_PER_USER)
        return fail(EDQUOT, "your policies, with those just dropped, would pass the limit of %d MiB a user",
                    TABLE_BYTES_PER_USER >> 20);
    return 0;
}

// Leaves nothing published if it fails.
static int publish_ceilings(struct saved *saved, const char *root, uint64_t *local, uint64_t *expires_ns)
{
    AUTO_JSON cJSON *state = NULL;
    TRY(bundle_store_read(FLEET_DIRECTORY, &state));
    TRY(ceilings_publish_fleet(saved, root, state));
    int result = ceilings_publish_local(saved, root, local, expires_ns);
    if (result < 0)
        ceilings_retire(saved->fleet_tables);
    return result;
}

uint64_t generations_expiry(const struct saved *saved)
{
    return deadline_earlier(saved->expires_ns, saved->fleet_expires_ns);
}

void generations_drop_kept(struct kept_tables *kept)
{
    if (kept->id)
        close(kept->pages);
    *kept = (struct kept_tables){0};
}

static void keep(struct kept_tables *kept, long long id, const struct saved *saved)
{
    generations_drop_kept(kept);
    int pages = kernel_open_tables(&picketd.kernel, saved->tables);
    if (pages >= 0)
        *kept = (struct kept_tables){id, pages, saved->table_bytes};
}

// Each publisher leaves in saved->tables what has to be retired if it fails.
static int publish_kept(struct kept_tables *kept, uint64_t ceiling, struct saved *saved)
{
    // Tables name their sandbox's own ceiling, so only those without one are shared.
    int result = ceiling ? fail(ENOKEY, "the host has a ceiling now")
                         : kernel_publish_again(&picketd.kernel, kept->pages, &saved->tables);
    if (result < 0) {
        generations_drop_kept(kept);
        saved->tables = ceiling;
    }
    return result;
}

static int publish_parts(struct pk_tables_header **parts, size_t count, const cJSON *expiries,
                         uint64_t ceiling, struct saved *saved)
{
    saved->tables = 0;
    while (count--) {
        const cJSON *expiry = cJSON_GetArrayItem(expiries, (int)count);
        double until_ms = cJSON_IsNumber(expiry) && expiry->valuedouble >= 1 && expiry->valuedouble < 1e13
                              ? expiry->valuedouble
                              : 1;
        parts[count]->valid_until_ns = expiry ? (uint64_t)until_ms * NS_PER_MS : 0;
        parts[count]->successor = saved->tables;
        parts[count]->ceiling = ceiling;
        int result = kernel_publish(&picketd.kernel, parts[count], &saved->tables);
        if (result < 0) {
            saved->tables = parts[count]->successor ? parts[count]->successor : ceiling;
            return result;
        }
    }
    return 0;
}

int generations_publish(const struct request *request, struct saved *saved, const char *root)
{
    const cJSON *expiries = json_member(request->message.body, "validUntilMs");
    size_t count = (size_t)cJSON_GetArraySize(expiries) + 1, bytes = request->message.payload.length;
    struct pk_tables_header *parts[PK_MAX_GRANT_EXPIRIES + 1];
    if (count > ARRAY_LENGTH(parts))
        return fail(E2BIG, "more than the limit of %d grants that expire at different times",
                    PK_MAX_GRANT_EXPIRIES);
    struct kept_tables *kept = request->kept;
    long long id = count == 1 ? json_count(request->message.body, "tablesId", 0) : 0;
    bool reuses = id && !bytes;
    if (reuses && (!kept || kept->id != id))
        return fail(ENOKEY, "the daemon no longer has those tables");
    if (reuses)
        bytes = kept->bytes;
    else
        TRY(message_split_tables(&request->message, count, parts));
    TRY(check_quota(request->peer.uid, bytes, saved->table_bytes));

    AUTO_POLICY struct policy policy = {0};
    TRY(policy_from_document(saved->policy ? json_copy(saved->policy) : json_object(), "the policy sent", "",
                             ORIGIN_USER, &policy));
    uint64_t ceiling = 0, ceiling_expires_ns = 0;
    TRY(publish_ceilings(saved, root, &ceiling, &ceiling_expires_ns));
    saved->table_bytes = bytes;
    int result =
        reuses ? publish_kept(kept, ceiling, saved) : publish_parts(parts, count, expiries, ceiling, saved);
    if (result < 0) {
        generations_discard(saved);
        return result;
    }
    if (kept && id && !reuses && !ceiling && bytes <= MAX_KEPT_BYTES)
        keep(kept, id, saved);
    uint64_t expires_ns = deadline_after((long long)saved->started_ms, policy.duration_minutes);
    saved->expires_ns = deadline_earlier(expires_ns, ceiling_expires_ns);
    return 0;
}

void generations_discard(const struct saved *saved)
{
    retirement_add(saved->tables, saved->owner, saved->table_bytes);
    ceilings_retire(saved->fleet_tables);
}

// The enforced layer goes first, so that a promoted ceiling is always either audited or enforced.
void generations_switch_ceilings(struct sandbox *sandbox)
{
    struct pk_sandbox *shared = sandbox->shared;
    struct fleet_tables before = ceilings_in_force(sandbox), wanted = sandbox->saved.fleet_tables;
    // No change of ceiling revives a sandbox, or lifts a deadline of which the saved state was lost.
    bool may_extend = !sandbox_has_expired(sandbox) && sandbox->saved.tables;
    shared->expires_ns =
        deadline_earlier(generations_expiry(&sandbox->saved), may_extend ? 0 : shared->expires_ns);
    __atomic_store_n(&shared->fleet_ceiling, wanted.enforced, __ATOMIC_SEQ_CST);
    __atomic_store_n(&shared->audited_ceiling, wanted.audited, __ATOMIC_SEQ_CST);
    sandbox->retries_generation = 0;
    ceilings_retire(before);
}

void generations_switch(struct sandbox *sandbox, size_t bytes_replaced)
{
    struct pk_sandbox *shared = sandbox->shared;
    uint64_t wanted = sandbox->saved.tables, before = shared->generation;
    if (!wanted || wanted == before)
        return;
    shared->expires_ns = generations_expiry(&sandbox->saved);
    generations_switch_ceilings(sandbox);
    __atomic_store_n(&shared->generation, wanted, __ATOMIC_SEQ_CST);
    retirement_add(before, sandbox->saved.owner, bytes_replaced);
}

struct rulebook generations_open(const struct sandbox *sandbox)
{
    const struct pk_tables_header *tables = kernel_map_tables(&picketd.kernel, sandbox->shared->generation);
    while (tables && tables->valid_until_ns && tables->valid_until_ns <= clock_since_boot()) {
        uint64_t successor = tables->successor;
        kernel_close_tables(&tables);
        tables = kernel_map_tables(&picketd.kernel, successor);
    }
    struct rulebook rules = {tables};
    const uint64_t layers[PK_CEILINGS] = {tables ? tables->ceiling : 0, sandbox->shared->fleet_ceiling,
                                          sandbox->shared->audited_ceiling};
    for (size_t layer = 0; rules.policy && layer < PK_CEILINGS; layer++)
        if (layers[layer] && !(rules.ceilings[layer] = kernel_map_tables(&picketd.kernel, layers[layer])))
            generations_close(&rules);
    return rules;
}

void generations_close(struct rulebook *rules)
{
    kernel_close_tables(&rules->policy);
    for (size_t layer = 0; layer < PK_CEILINGS; layer++)
        kernel_close_tables(&rules->ceilings[layer]);
}

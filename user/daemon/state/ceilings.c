#include "daemon/state/ceilings.h"

#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/locations.h"
#include "base/text.h"
#include "daemon/state/retirement.h"
#include "policy/ceiling.h"
#include "policy/facts.h"

#define NO_GROUP 65534

// One sandbox's setting, and what compiling for it has found.
struct setting {
    uid_t owner;
    struct context context;
    char *home;
    gid_t group;
    profiles profiles;
    struct facts facts;
};

static void setting_free(struct setting *setting)
{
    context_free(&setting->context);
    free(setting->home);
    profiles_free(&setting->profiles);
    facts_free(&setting->facts);
}

static int setting_read(const struct saved *saved, const char *root, struct setting *setting)
{
    setting->owner = saved->owner;
    TRY(context_from_json(saved->context, &setting->context));
    setting->context.root = root ? copy_string(root) : NULL;
    const struct passwd *user = root ? NULL : getpwuid((uid_t)MAX(saved->uid, 0));
    const char *home = user ? user->pw_dir : setting->context.home;
    setting->home = home ? copy_string(home) : NULL;
    setting->group = user ? user->pw_gid : NO_GROUP;
    return profiles_load(PROFILE_DIRECTORY, &setting->profiles);
}

static int compile_in(struct setting *setting, const struct policy *layer, struct pk_tables_header **tables)
{
    USING_FACTS(&setting->facts);
    return ceiling_compile_with(layer, &setting->profiles, &setting->context, setting->home, tables);
}

// The ceiling is compiled as root, along paths that a user can steer, and that user reads the log.
static void drop_hidden_facts(cJSON *facts, uid_t owner, gid_t group)
{
    gid_t own_group = (gid_t)setfsgid(group);
    uid_t own_user = (uid_t)setfsuid(owner);
    for (cJSON *fact = facts->child, *next; fact; fact = next) {
        next = fact->next;
        AUTO_FREE char *path = text_unescaped(fact->string);
        if (lstat(path, &(struct stat){0}) < 0)
            cJSON_Delete(cJSON_DetachItemViaPointer(facts, fact));
    }
    setfsuid(own_user);
    setfsgid(own_group);
}

// What a replay needs to compile it again.
static void describe_setting(const struct setting *setting, cJSON *host)
{
    cJSON *found = facts_to_json(&setting->facts);
    json_set_string(host, "home", setting->home);
    if (found && !setting->context.root)
        drop_hidden_facts(found, setting->owner, setting->group);
    if (found)
        json_set(host, "facts", found);
}

uint64_t deadline_after(long long from_ms, double minutes)
{
    return minutes > 0 ? (uint64_t)from_ms * NS_PER_MS + (uint64_t)(minutes * 60 * (double)NS_PER_SECOND) : 0;
}

uint64_t deadline_earlier(uint64_t one, uint64_t other)
{
    return one && (!other || one < other) ? one : other;
}

// Counts from *since_ms, which becomes now if it is unset.
static uint64_t deadline_since(long long *since_ms, double minutes)
{
    if (*since_ms == UNSET)
        *since_ms = (long long)(clock_since_boot() / NS_PER_MS);
    return deadline_after(*since_ms, minutes);
}

int ceilings_publish_local(struct saved *saved, const char *root, uint64_t *generation, uint64_t *expires_ns)
{
    json_free(&saved->ceiling);
    json_free(&saved->ceiling_host);
    AUTO_POLICY struct policy ceiling = {0};
    int loaded = ceiling_load(CEILING_FILE, PK_CEILING_LOCAL, &ceiling);
    if (loaded <= 0)
        return loaded;
    CLEANUP(setting_free) struct setting setting = {0};
    TRY(setting_read(saved, root, &setting));
    AUTO_FREE struct pk_tables_header *tables = NULL;
    TRY(compile_in(&setting, &ceiling, &tables));
    saved->ceiling_host = json_object();
    describe_setting(&setting, saved->ceiling_host);
    *expires_ns = deadline_since(&saved->ceiling_since_ms, ceiling.duration_minutes);
    saved->ceiling = json_copy(ceiling.document);
    return kernel_publish(&picketd.kernel, tables, generation);
}

static bool is_in_use(uint64_t generation)
{
    each_sandbox(sandbox)
        if (sandbox->shared->serial &&
            (sandbox->shared->fleet_ceiling == generation || sandbox->shared->audited_ceiling == generation))
            return true;
    return false;
}

// Publishing waits for a grace period of the kernel's, and most ceilings compile alike for every sandbox.
// The layers never share, as the matcher knows the audited one by its generation.
static int publish_shared(enum pk_ceiling layer, const struct pk_tables_header *tables, uint64_t *generation)
{
    static struct {
        uint64_t generation;
        unsigned char hash[crypto_generichash_BYTES];
    } last[PK_CEILINGS];
    unsigned char hash[sizeof last->hash];
    crypto_generichash(hash, sizeof hash, (const unsigned char *)tables, tables->bytes, NULL, 0);
    if (memcmp(hash, last[layer].hash, sizeof hash) != 0 || !is_in_use(last[layer].generation)) {
        uint64_t fresh = 0;
        TRY(kernel_publish(&picketd.kernel, tables, &fresh));
        last[layer].generation = fresh;
        memcpy(last[layer].hash, hash, sizeof hash);
    }
    *generation = last[layer].generation;
    return 0;
}

static int publish_layer(struct setting *setting, enum pk_ceiling layer, struct policy *policy,
                         uint64_t *generation)
{
    int loaded = ceiling_load(ceiling_files[layer], layer, policy);
    TRY(loaded);
    if (!loaded)
        return fail(ENOENT,
                    "%s is missing. Fix: remove " FLEET_CURRENT ", and the host fetches the bundle again",
                    ceiling_files[layer]);
    AUTO_FREE struct pk_tables_header *tables = NULL;
    TRY(compile_in(setting, policy, &tables));
    return publish_shared(layer, tables, generation);
}

static int publish_both(struct saved *saved, const char *root, cJSON *fleet, struct fleet_tables *tables)
{
    bool enforces = json_member(fleet, "policyHash"), audits = json_member(fleet, "auditHash");
    CLEANUP(setting_free) struct setting setting = {0};
    AUTO_CEILING struct ceiling ceiling = {0};
    struct policy *enforced = &ceiling.layers[PK_CEILING_FLEET],
                  *audited = &ceiling.layers[PK_CEILING_AUDITED];
    int ready = enforces || audits ? setting_read(saved, root, &setting) : 0;
    if (enforces) {
        TRY(ready);
        TRY(publish_layer(&setting, PK_CEILING_FLEET, enforced, &tables->enforced));
        json_set(fleet, "ceiling", json_copy(enforced->document));
    }
    // An audit stops nothing, not even by failing.
    if (audits && (ready < 0 || publish_layer(&setting, PK_CEILING_AUDITED, audited, &tables->audited) < 0))
        json_set_string(fleet, "auditError", error_message());
    else if (audits)
        json_set(fleet, "audited", json_copy(audited->document));
    if (tables->enforced || tables->audited) {
        describe_setting(&setting, fleet);
        profiles_describe_own(&setting.profiles, fleet);
    }
    // A later bundle does not start the clock again, unless one in between had no duration.
    if (enforced->duration_minutes <= 0)
        saved->fleet_since_ms = UNSET;
    saved->fleet_expires_ns = enforced->duration_minutes > 0
                                  ? deadline_since(&saved->fleet_since_ms, enforced->duration_minutes)
                                  : 0;
    return 0;
}

int ceilings_publish_fleet(struct saved *saved, const char *root, const cJSON *state)
{
    cJSON *fleet = json_object();
    json_copy_members(fleet, state, STRINGS("bundle", "policyHash", "auditHash"));
    struct fleet_tables tables = {0};
    int result = publish_both(saved, root, fleet, &tables);
    if (result < 0) {
        tables.enforced = CLOSED_GENERATION;
        json_set_string(fleet, "error", error_message());
    }
    saved->fleet_tables = tables;
    if (!fleet->child)
        json_free(&fleet);
    cJSON_Delete(saved->fleet);
    saved->fleet = fleet;
    return result;
}

void ceilings_close_fleet(struct saved *saved)
{
    if (!saved->fleet)
        saved->fleet = json_object();
    json_set_string(saved->fleet, "error", error_message());
    ceilings_retire((struct fleet_tables){.enforced = saved->fleet_tables.enforced});
    saved->fleet_tables.enforced = CLOSED_GENERATION;
}

struct fleet_tables ceilings_in_force(const struct sandbox *sandbox)
{
    return (struct fleet_tables){sandbox->shared->fleet_ceiling, sandbox->shared->audited_ceiling};
}

void ceilings_retire(struct fleet_tables tables)
{
    const uint64_t both[] = {tables.enforced, tables.audited};
    for (size_t index = 0; index < ARRAY_LENGTH(both); index++)
        if (both[index] > CLOSED_GENERATION && !is_in_use(both[index]))
            retirement_add(both[index], 0, 0);
}

#include "daemon/generations.h"

#include <bpf/bpf.h>
#include <inttypes.h>
#include <pwd.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/locations.h"
#include "base/text.h"
#include "policy/ceiling.h"
#include "policy/facts.h"

#define RETIREMENT_NS (5 * NS_PER_SECOND)
#define TABLE_BYTES_PER_USER (256 << 20)
#define NO_GROUP 65534
#define AUTO_TABLES CLEANUP(kernel_close_tables)

typedef VECTOR(uint64_t) generation_list;

static void list_chain(uint64_t generation, generation_list *list)
{
    while (generation) {
        AUTO_TABLES const struct pk_tables_header *tables = kernel_view_tables(&picketd.kernel, generation);
        vector_push(list, generation);
        generation = tables ? tables->successor : 0;
        if (tables && !generation && tables->ceiling)
            vector_push(list, tables->ceiling);
    }
}

static void retire_one(uint64_t generation, uid_t owner, size_t bytes)
{
    vector_push(&picketd.retired, {generation, clock_since_boot() + RETIREMENT_NS, owner, bytes});
}

void generations_retire(uint64_t generation, uid_t owner, size_t bytes)
{
    generation_list chain = {0};
    list_chain(generation, &chain);
    vector_each(link, &chain)
        retire_one(*link, owner, link == chain.items ? bytes : 0);
    free(chain.items);
}

static void withdraw_until(uint64_t time_ns)
{
    generation_list due = {0};
    size_t kept = 0;
    vector_each(retired, &picketd.retired) {
        if (retired->due_ns <= time_ns)
            vector_push(&due, retired->generation);
        else
            picketd.retired.items[kept++] = *retired;
    }
    picketd.retired.count = kept;
    kernel_withdraw(&picketd.kernel, due.items, due.count);
    free(due.items);
}

void generations_withdraw_due(void)
{
    withdraw_until(clock_since_boot());
}

void generations_retire_unused(void)
{
    generation_list used = {0};
    each_sandbox(sandbox)
        list_chain(sandbox->shared->generation, &used);
    uint64_t generation;
    for (const uint64_t *previous = NULL;
         bpf_map_get_next_key(picketd.kernel.maps[MAP_GENERATIONS], previous, &generation) == 0;
         previous = &generation) {
        bool is_used = false;
        vector_each(link, &used)
            is_used |= *link == generation;
        if (!is_used)
            retire_one(generation, 0, 0);
    }
    free(used.items);
}

static int check_quota(uid_t user, size_t wanted, size_t replaced)
{
    size_t held = 0;
    each_sandbox(sandbox)
        held += sandbox->owner == user ? sandbox->table_bytes : 0;
    vector_each(retired, &picketd.retired)
        held += retired->owner == user ? retired->bytes : 0;
    if (user != 0 && held - MIN(held, replaced) + wanted > TABLE_BYTES_PER_USER)
        return fail(EDQUOT, "your policies, with those just dropped, would pass the limit of %d MiB a user",
                    TABLE_BYTES_PER_USER >> 20);
    return 0;
}

static void limit_duration(struct published *published, long long from_ms, double minutes)
{
    uint64_t expires = (uint64_t)from_ms * NS_PER_MS + (uint64_t)(minutes * 60 * (double)NS_PER_SECOND);
    if (minutes > 0 && (!published->expires_ns || expires < published->expires_ns))
        published->expires_ns = expires;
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

static int publish_ceiling(cJSON *record, const char *root, struct published *published, uint64_t *generation)
{
    AUTO_POLICY struct policy ceiling = {0};
    int loaded = ceiling_load(CEILING_FILE, PK_CEILING_LOCAL, &ceiling);
    if (loaded <= 0)
        return loaded;
    AUTO_CONTEXT struct context context = {0};
    TRY(context_from_json(json_member(record, "context"), &context));
    context.root = root ? copy_string(root) : NULL;
    const struct passwd *user = root ? NULL : getpwuid((uid_t)json_count(record, "uid", 0));
    AUTO_FREE struct pk_tables_header *tables = NULL;
    const char *home = user ? user->pw_dir : context.home;
    AUTO_FACTS struct facts facts = {0};
    USING_FACTS(&facts);
    TRY(ceiling_compile(&ceiling, PROFILE_DIRECTORY, &context, home, &tables));
    cJSON *host = json_section(record, "ceilingHost"), *found = facts_to_json(&facts);
    json_set_string(host, "home", home);
    if (found && !root)
        drop_hidden_facts(found, (uid_t)json_count(record, "ownerUid", 0), user ? user->pw_gid : NO_GROUP);
    if (found)
        json_set(host, "facts", found);

    if (!json_member(record, "ceilingSinceMs"))
        json_set_count(record, "ceilingSinceMs", (long long)(clock_since_boot() / NS_PER_MS));
    limit_duration(published, json_count(record, "ceilingSinceMs", 0), ceiling.duration_minutes);
    json_set(record, "ceiling", cJSON_Duplicate(ceiling.document, true));
    return kernel_publish(&picketd.kernel, tables, generation);
}

// A JSON number would be rounded.
static void set_exact(cJSON *record, const char *key, uint64_t value)
{
    AUTO_FREE char *digits = format_string("%" PRIu64, value);
    json_set_string(record, key, digits);
}

static uint64_t get_exact(const cJSON *record, const char *key)
{
    return strtoull(json_string(record, key, "0"), NULL, 10);
}

int generations_publish(const struct request *request, cJSON *record, const char *root, size_t bytes_replaced,
                        struct published *published)
{
    const cJSON *expiries = json_member(request->message.body, "validUntilMs");
    size_t count = (size_t)cJSON_GetArraySize(expiries) + 1;
    struct pk_tables_header *parts[PK_MAX_GRANT_EXPIRIES + 1];
    if (count > ARRAY_LENGTH(parts))
        return fail(E2BIG, "more than the limit of %d grants that expire at different times",
                    PK_MAX_GRANT_EXPIRIES);
    TRY(message_split_tables(&request->message, count, parts));
    TRY(check_quota(request->peer.uid, request->message.payload.length, bytes_replaced));

    AUTO_POLICY struct policy policy = {0};
    const cJSON *document = json_member(record, "policy");
    TRY(policy_from_document(document ? cJSON_Duplicate(document, true) : json_object(), "the policy sent",
                             "", ORIGIN_USER, &policy));
    *published = (struct published){.bytes = request->message.payload.length};
    limit_duration(published, json_count(record, "startedMs", 0), policy.duration_minutes);
    uint64_t ceiling = 0, successor = 0;
    cJSON_DeleteItemFromObjectCaseSensitive(record, "ceiling");
    cJSON_DeleteItemFromObjectCaseSensitive(record, "ceilingHost");
    TRY(publish_ceiling(record, root, published, &ceiling));

    while (count--) {
        const cJSON *expiry = cJSON_GetArrayItem(expiries, (int)count);
        double until_ms = cJSON_IsNumber(expiry) && expiry->valuedouble >= 1 && expiry->valuedouble < 1e13
                              ? expiry->valuedouble
                              : 1;
        parts[count]->valid_until_ns = expiry ? (uint64_t)until_ms * NS_PER_MS : 0;
        parts[count]->successor = successor;
        parts[count]->ceiling = ceiling;
        int result = kernel_publish(&picketd.kernel, parts[count], &published->generation);
        if (result < 0) {
            generations_retire(successor ? successor : ceiling, request->peer.uid, published->bytes);
            return result;
        }
        successor = published->generation;
    }
    json_set_count(record, "tableBytes", (long long)published->bytes);
    set_exact(record, "tables", published->generation);
    set_exact(record, "expiresNs", published->expires_ns);
    return 0;
}

bool generations_switch(struct sandbox *sandbox)
{
    struct pk_sandbox *shared = sandbox->shared;
    uint64_t wanted = get_exact(sandbox->record, "tables"), before = shared->generation;
    if (!wanted || wanted == before)
        return false;
    shared->expires_ns = get_exact(sandbox->record, "expiresNs");
    __atomic_store_n(&shared->generation, wanted, __ATOMIC_SEQ_CST);
    generations_retire(before, sandbox->owner, sandbox->table_bytes);
    sandbox->table_bytes = (size_t)json_count(sandbox->record, "tableBytes", 0);
    return true;
}

struct rulebook generations_open(const struct sandbox *sandbox)
{
    const struct pk_tables_header *tables = kernel_view_tables(&picketd.kernel, sandbox->shared->generation);
    while (tables && tables->valid_until_ns && tables->valid_until_ns <= clock_since_boot()) {
        uint64_t successor = tables->successor;
        kernel_close_tables(&tables);
        tables = kernel_view_tables(&picketd.kernel, successor);
    }
    struct rulebook rules = {tables};
    const uint64_t layers[PK_CEILINGS] = {tables ? tables->ceiling : 0, sandbox->shared->fleet_ceiling,
                                          sandbox->shared->audited_ceiling};
    for (size_t layer = 0; rules.policy && layer < PK_CEILINGS; layer++)
        if (layers[layer] && !(rules.ceilings[layer] = kernel_view_tables(&picketd.kernel, layers[layer])))
            generations_close(&rules);
    return rules;
}

void generations_close(struct rulebook *rules)
{
    kernel_close_tables(&rules->policy);
    for (size_t layer = 0; layer < PK_CEILINGS; layer++)
        kernel_close_tables(&rules->ceilings[layer]);
}

#include "daemon/state/names.h"

#include <bpf/bpf.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "daemon/state/etc_file.h"
#include "daemon/state/generations.h"
#include "daemon/state/registry.h"
#include "policy/destination.h"

#define HOSTS_FILE "/etc/hosts"
// So that a huge file leaves room for look-ups.
#define MAX_HOSTS_NAMES (PK_NAMES_PER_SANDBOX / 2)
#define NEVER UINT64_MAX
// For hosts_version: the sandbox has no rule on any name, or must not have its file read again.
#define HOSTS_NOT_FOLLOWED UINT64_MAX

typedef VECTOR(struct pk_name_key) key_list;

static int map(void)
{
    return picketd.kernel.names;
}

// NULL lists every sandbox's.
static key_list list_keys(const struct sandbox *sandbox)
{
    key_list keys = {0};
    if (sandbox && !sandbox->name_count)
        return keys;
    struct pk_name_key key;
    for (const void *previous = NULL; bpf_map_get_next_key(map(), previous, &key) == 0; previous = &key)
        if (!sandbox || key.serial == sandbox->shared->serial)
            vector_push(&keys, key);
    return keys;
}

// The kernel stops at the first index that is missing, so only an address's last entries can go.
// Drops the answers that were given by `stored_ns`.
static void drop_old(struct sandbox *sandbox, const key_list *keys, uint64_t stored_ns)
{
    vector_each(key, keys) {
        struct pk_name_key next = *key;
        struct pk_name name;
        next.index++;
        if (bpf_map_lookup_elem(map(), &next, &name) == 0)
            continue;
        while (next.index-- && bpf_map_lookup_elem(map(), &next, &name) == 0 && name.expires_ns != NEVER &&
               name.stored_ns <= stored_ns && bpf_map_delete_elem(map(), &next) == 0)
            sandbox->name_count--;
    }
}

static int compare_times(const void *one, const void *other)
{
    uint64_t first = *(const uint64_t *)one, second = *(const uint64_t *)other;
    return (first > second) - (first < second);
}

// Frees about a quarter, so that a sandbox at the limit seldom pays for the walk over the map.
static void make_room(struct sandbox *sandbox)
{
    AUTO_VECTOR key_list keys = list_keys(sandbox);
    AUTO_VECTOR VECTOR(uint64_t) times = { 0 };
    vector_each(key, &keys) {
        struct pk_name name;
        if (bpf_map_lookup_elem(map(), key, &name) == 0 && name.expires_ns != NEVER)
            vector_push(&times, name.stored_ns);
    }
    vector_sort(&times, compare_times);
    for (size_t quarter = 1; times.count && quarter <= 4 && sandbox->name_count >= PK_NAMES_PER_SANDBOX;
         quarter++)
        drop_old(sandbox, &keys, times.items[(times.count - 1) * quarter / 4]);
}

void names_forget(struct sandbox *sandbox)
{
    AUTO_VECTOR key_list keys = list_keys(sandbox);
    vector_each(key, &keys)
        bpf_map_delete_elem(map(), key);
    sandbox->name_count = 0;
}

void names_recount(void)
{
    AUTO_VECTOR key_list keys = list_keys(NULL);
    vector_each(key, &keys) {
        struct sandbox *sandbox = registry_by_serial(key->serial);
        if (sandbox)
            sandbox->name_count++;
        else
            bpf_map_delete_elem(map(), key);
    }
}

// The lower it is, the sooner the entry gives way: an expired one, then the oldest answer, then a hosts line.
static uint64_t claim_of(const struct pk_name *name)
{
    if (name->expires_ns == NEVER)
        return NEVER;
    return name->expires_ns > clock_since_boot() ? name->stored_ns : 0;
}

// Sets key->index to the host's own entry, else an expired one, a free one, or the one with the least claim.
// Returns the expiry of the host's own entry, or 0.
static uint64_t choose_index(struct pk_name_key *key, const char *host, bool *is_new)
{
    uint64_t least_claim = NEVER, weakest = 0;
    struct pk_name name;
    for (key->index = 0; key->index < PK_NAMES_PER_ADDRESS && bpf_map_lookup_elem(map(), key, &name) == 0;
         key->index++) {
        if (text_equal(name.text, host))
            return name.expires_ns;
        if (claim_of(&name) < least_claim) {
            least_claim = claim_of(&name);
            weakest = key->index;
        }
    }
    *is_new = key->index < PK_NAMES_PER_ADDRESS && least_claim;
    key->index = *is_new ? key->index : weakest;
    return 0;
}

int names_store(struct sandbox *sandbox, const uint32_t address[4], const char *host, uint64_t expires_ns,
                bool is_placeholder)
{
    if (sandbox->name_count >= PK_NAMES_PER_SANDBOX)
        make_room(sandbox);
    struct pk_name_key key = {.serial = sandbox->shared->serial};
    memcpy(key.address, address, sizeof key.address);
    bool is_new = false;
    uint64_t promised_ns = choose_index(&key, host, &is_new);
    if (is_new && sandbox->name_count >= PK_NAMES_PER_SANDBOX)
        return fail(EDQUOT, "the sandbox holds the limit of %d answers", PK_NAMES_PER_SANDBOX);
    struct pk_name name = {
        .expires_ns = MAX(expires_ns, promised_ns),
        .stored_ns = clock_since_boot(),
        .is_placeholder = is_placeholder,
        .length = (__u8)strlen(host),
    };
    memcpy(name.text, host, name.length);
    TRY(kernel_store_name(&picketd.kernel, &key, &name));
    __atomic_fetch_add(&sandbox->shared->names_stored, 1, __ATOMIC_SEQ_CST);
    sandbox->name_count += is_new;
    return 0;
}

// Entries from an earlier reading get the grace that any other answer has.
static void expire_hosts_entries(const struct sandbox *sandbox)
{
    AUTO_VECTOR key_list keys = list_keys(sandbox);
    vector_each(key, &keys) {
        struct pk_name name;
        if (bpf_map_lookup_elem(map(), key, &name) < 0 || name.expires_ns != NEVER)
            continue;
        name.expires_ns = clock_since_boot() + NAME_GRACE_SECONDS * NS_PER_SECOND;
        bpf_map_update_elem(map(), key, &name, BPF_EXIST);
    }
}

// Returns how many names it stored.
static size_t store_hosts_line(struct sandbox *sandbox, struct rulebook rules, char *line)
{
    size_t stored = 0;
    char *rest, host[PK_NAME_MAX + 1];
    line[strcspn(line, "#")] = '\0';
    const char *word = strtok_r(line, " \t\r", &rest);
    struct pk_endpoint endpoint = {0};
    if (!word || !endpoint_parse_address(word, &endpoint))
        return 0;
    while ((word = strtok_r(NULL, " \t\r", &rest)))
        if (host_name_normalise(word, host) && query_name(rules, host).has_rules)
            stored += names_store(sandbox, endpoint.address, host, NEVER, false) == 0;
    return stored;
}

// From the headers alone, which spares most starts a mapping of the tables.
static bool names_any_host(const struct pk_sandbox *shared)
{
    struct pk_tables_header own = kernel_read_header(&picketd.kernel, shared->generation);
    const uint64_t ceilings[] = {own.ceiling, shared->fleet_ceiling, shared->audited_ceiling};
    bool names_any = own.roots[PK_ROOT_HOST];
    for (size_t layer = 0; layer < ARRAY_LENGTH(ceilings); layer++)
        names_any |=
            ceilings[layer] && kernel_read_header(&picketd.kernel, ceilings[layer]).roots[PK_ROOT_HOST];
    return names_any;
}

void names_load_hosts_file(struct sandbox *sandbox, const char *root)
{
    sandbox->hosts_version = HOSTS_NOT_FOLLOWED;
    CLEANUP(generations_close)
    struct rulebook rules =
        names_any_host(sandbox->shared) ? generations_open(sandbox) : (struct rulebook){0};
    if (!rules.policy)
        return;
    // Once the sandbox has run, a file that it can write says nothing.
    bool is_writable = query_path(rules, HOSTS_FILE, PK_KIND_FILE, true).class == PK_ALLOWED;
    if (is_writable && sandbox->timer)
        return;
    sandbox->hosts_version = is_writable ? HOSTS_NOT_FOLLOWED : etc_file_version(root, HOSTS_FILE);
    expire_hosts_entries(sandbox);
    AUTO_FREE char *text = etc_file_read(root, HOSTS_FILE);
    size_t stored = 0;
    for (char *line, *rest = text; stored < MAX_HOSTS_NAMES && (line = strsep(&rest, "\n"));)
        stored += store_hosts_line(sandbox, rules, line);
}

void names_follow_hosts_file(struct sandbox *sandbox)
{
    if (sandbox->hosts_version == HOSTS_NOT_FOLLOWED)
        return;
    AUTO_FREE char *root = registry_root(sandbox);
    if (etc_file_version(root, HOSTS_FILE) != sandbox->hosts_version)
        names_load_hosts_file(sandbox, root);
}

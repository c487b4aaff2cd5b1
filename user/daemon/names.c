#include "daemon/names.h"

#include <bpf/bpf.h>
#include <linux/openat2.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "daemon/generations.h"
#include "daemon/registry.h"
#include "policy/destination.h"

#define HOSTS_FILE "/etc/hosts"
#define MAX_HOSTS_BYTES (16 << 20)
#define NEVER UINT64_MAX
// For hosts_version: the sandbox has no rule on any name, or must not have its file read again.
#define HOSTS_NOT_FOLLOWED UINT64_MAX

typedef VECTOR(struct pk_name_key) key_list;

static int map(void)
{
    return picketd.kernel.maps[MAP_NAMES];
}

// A serial of 0 lists every sandbox's.
static void list_keys(uint64_t serial, key_list *keys)
{
    struct pk_name_key key;
    for (const void *previous = NULL; bpf_map_get_next_key(map(), previous, &key) == 0; previous = &key)
        if (!serial || key.serial == serial)
            vector_push(keys, key);
}

// The kernel stops at the first index that is missing, so only an address's last entries can go.
static void drop_expired(struct sandbox *sandbox, uint64_t now)
{
    key_list keys = {0};
    list_keys(sandbox->shared->serial, &keys);
    vector_each(key, &keys) {
        struct pk_name_key next = *key;
        struct pk_name name;
        next.index++;
        if (bpf_map_lookup_elem(map(), &next, &name) == 0)
            continue;
        while (next.index-- && bpf_map_lookup_elem(map(), &next, &name) == 0 && name.expires_ns <= now &&
               bpf_map_delete_elem(map(), &next) == 0)
            sandbox->name_count--;
    }
    free(keys.items);
}

void names_forget(struct sandbox *sandbox)
{
    if (sandbox->name_count)
        drop_expired(sandbox, NEVER);
}

void names_recount(void)
{
    key_list keys = {0};
    list_keys(0, &keys);
    vector_each(key, &keys) {
        struct sandbox *sandbox = registry_by_serial(key->serial);
        if (sandbox)
            sandbox->name_count++;
        else
            bpf_map_delete_elem(map(), key);
    }
    free(keys.items);
}

// Sets key->index to the host's own entry, else a free one, else the one that expires first.
// Returns the expiry of the host's own entry, or 0.
static uint64_t choose_index(struct pk_name_key *key, const char *host, bool *is_new)
{
    uint64_t earliest = NEVER, oldest = 0;
    struct pk_name name;
    for (key->index = 0; key->index < PK_NAMES_PER_ADDRESS && bpf_map_lookup_elem(map(), key, &name) == 0;
         key->index++) {
        if (text_equal(name.text, host))
            return name.expires_ns;
        if (name.expires_ns < earliest) {
            earliest = name.expires_ns;
            oldest = key->index;
        }
    }
    *is_new = key->index < PK_NAMES_PER_ADDRESS && earliest > clock_since_boot();
    key->index = *is_new ? key->index : oldest;
    return 0;
}

int names_store(struct sandbox *sandbox, const uint32_t address[4], const char *host, uint64_t expires_ns,
                bool is_placeholder)
{
    if (sandbox->name_count >= PK_NAMES_PER_SANDBOX)
        drop_expired(sandbox, clock_since_boot());
    struct pk_name_key key = {.serial = sandbox->shared->serial};
    memcpy(key.address, address, sizeof key.address);
    bool is_new = false;
    if (choose_index(&key, host, &is_new) >= expires_ns)
        return 0;
    if (is_new && sandbox->name_count >= PK_NAMES_PER_SANDBOX)
        return fail(EDQUOT, "the sandbox holds the limit of %d answers", PK_NAMES_PER_SANDBOX);
    struct pk_name name = {
        .expires_ns = expires_ns, .is_placeholder = is_placeholder, .length = (__u8)strlen(host)};
    memcpy(name.text, host, name.length);
    if (bpf_map_update_elem(map(), &key, &name, BPF_ANY) < 0)
        return fail_errno("cannot store an answer");
    sandbox->name_count += is_new;
    return 0;
}

// Returns a descriptor that is not yet open for reading, with the file's version; or -1 and version 1.
static int find_hosts_file(const char *root, uint64_t *version)
{
    AUTO_CLOSE int top = open(root ? root : "/", O_PATH | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int file = open_resolving(top, HOSTS_FILE, O_PATH, RESOLVE_IN_ROOT);
    struct stat status;
    *version = 1;
    if (file < 0 || fstat(file, &status) < 0 || !S_ISREG(status.st_mode))
        return -1;
    *version = ((uint64_t)status.st_ctim.tv_sec * NS_PER_SECOND + (uint64_t)status.st_ctim.tv_nsec) ^
               status.st_ino ^ (uint64_t)status.st_size << 32;
    return take_descriptor(&file);
}

// Entries from an earlier reading get the grace that any other answer has.
static void expire_hosts_entries(const struct sandbox *sandbox)
{
    key_list keys = {0};
    if (sandbox->name_count)
        list_keys(sandbox->shared->serial, &keys);
    vector_each(key, &keys) {
        struct pk_name name;
        if (bpf_map_lookup_elem(map(), key, &name) < 0 || name.expires_ns != NEVER)
            continue;
        name.expires_ns = clock_since_boot() + NAME_GRACE_SECONDS * NS_PER_SECOND;
        bpf_map_update_elem(map(), key, &name, BPF_EXIST);
    }
    free(keys.items);
}

static void store_hosts_line(struct sandbox *sandbox, struct rulebook rules, char *line)
{
    char *rest, host[PK_NAME_MAX + 1];
    line[strcspn(line, "#")] = '\0';
    const char *word = strtok_r(line, " \t\r", &rest);
    struct pk_endpoint endpoint = {0};
    if (!word || !endpoint_parse_address(word, &endpoint))
        return;
    while ((word = strtok_r(NULL, " \t\r", &rest)))
        if (host_name_normalise(word, host) && query_name(rules, host).has_rules)
            names_store(sandbox, endpoint.address, host, NEVER, false);
}

void names_load_hosts_file(struct sandbox *sandbox, const char *root)
{
    CLEANUP(generations_close) struct rulebook rules = generations_open(sandbox);
    sandbox->hosts_version = HOSTS_NOT_FOLLOWED;
    if (!rules.policy ||
        !(rules.policy->roots[PK_ROOT_HOST] || (rules.ceiling && rules.ceiling->roots[PK_ROOT_HOST])))
        return;
    // Once the sandbox has run, a file that it can write says nothing.
    bool is_writable = query_path(rules, HOSTS_FILE, PK_KIND_FILE, true).class == PK_ALLOWED;
    if (is_writable && sandbox->timer)
        return;
    uint64_t version;
    AUTO_CLOSE int file = find_hosts_file(root, &version);
    sandbox->hosts_version = is_writable ? HOSTS_NOT_FOLLOWED : version;
    expire_hosts_entries(sandbox);
    AUTO_FREE char *path = format_string("/proc/self/fd/%d", file);
    AUTO_BUFFER struct buffer text = {0};
    if (file < 0 || file_read(AT_FDCWD, path, MAX_HOSTS_BYTES, &text) < 0)
        return;
    for (char *rest, *line = strtok_r(text.bytes, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
        store_hosts_line(sandbox, rules, line);
}

void names_follow_hosts_file(struct sandbox *sandbox)
{
    if (sandbox->hosts_version == HOSTS_NOT_FOLLOWED)
        return;
    AUTO_FREE char *root = registry_root(sandbox);
    uint64_t version;
    AUTO_CLOSE int file = find_hosts_file(root, &version);
    if (version != sandbox->hosts_version)
        names_load_hosts_file(sandbox, root);
}

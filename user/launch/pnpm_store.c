#include "launch/pnpm_store.h"

#include "base/files.h"
#include "base/text.h"
#include "policy/resolve.h"
#include "policy/search.h"

#define VARIABLE "pnpm_config_store_dir"
// What pnpm 10 and earlier read. npm warns of it, so it is set only where those may be in use.
#define OLD_VARIABLE "npm_config_store_dir"
#define STORE_IN_CACHE "pnpm-store"
#define MAX_RECORD_BYTES (16 << 20)

// A store has a directory for each format that it has been used with.
static const char *const formats[] = {"v3", "v10", "v11", NULL};
#define FIRST_NEW_FORMAT 2

static bool is_picked(const struct launch *launch)
{
    vector_each(profile, &launch->plan.profiles)
        if (profile->is_picked && text_equal(profile->name, "pnpm"))
            return launch->cache != NULL;
    return false;
}

static bool holds(const char *directory, const char *name)
{
    AUTO_FREE char *path = path_join(directory, name);
    return access(path, F_OK) == 0;
}

// The record is YAML, which newer versions write as JSON. Returns a string to free, or NULL.
static char *read_record(const char *directory)
{
    AUTO_FREE char *file = path_join(directory, "node_modules/.modules.yaml");
    AUTO_BUFFER struct buffer text = {0};
    search_read(NULL, file, MAX_RECORD_BYTES, &text);
    const char *value = strstr(buffer_text(&text), "\nstoreDir:");
    value = value ? value : strstr(buffer_text(&text), "\"storeDir\":");
    value = value ? strchr(value, '/') : NULL;
    return value ? must(strndup(value, strcspn(value, "\"'\n"))) : NULL;
}

// The directory of one format, as the nearest install names it. Returns a string to free, or NULL.
static char *find_recorded(const struct launch *launch)
{
    AUTO_FREE char *directory = copy_string(launch->start_directory);
    for (char *end; (end = strrchr(directory, '/')); *end = '\0') {
        char *recorded = read_record(directory);
        if (recorded)
            return recorded;
    }
    return NULL;
}

// A sandbox can write the record, so it may choose among the user's stores and nothing else.
static bool is_users_store(const struct launch *launch, const char *recorded)
{
    struct stat status;
    AUTO_FREE char *store = path_parent(recorded);
    return text_is_any(path_name(recorded), formats) && holds(recorded, "files/00") &&
           strstr(path_name(store), "store") && stat(store, &status) == 0 &&
           status.st_uid == launch->identity.uid;
}

// Returns a string to free, or NULL.
static char *find_default(const struct context *context)
{
    static const struct {
        const char *variable, *store;
    } places[] = {
        {VARIABLE, ""}, {OLD_VARIABLE, ""}, {"PNPM_HOME", "/store"}, {"XDG_DATA_HOME", "/pnpm/store"}};
    for (size_t index = 0; index < ARRAY_LENGTH(places); index++) {
        const char *value = getenv(places[index].variable);
        if (value && *value == '/')
            return format_string("%s%s", value, places[index].store);
    }
    return context->home ? path_join(context->home, ".local/share/pnpm/store") : NULL;
}

// A link that a sandbox could have made is not followed. Returns a string to free.
static char *resolve_store(const struct launch *launch, const char *store)
{
    return resolve_path(&(struct resolve_options){.writable = launch->plan.compiled.tables}, store);
}

// Whether the mount point exists or can be made, and covering it would hide nothing else that is needed.
static bool can_cover(const struct launch *launch, const char *store)
{
    const struct plan *plan = &launch->plan;
    AUTO_FREE char *resolved = resolve_store(launch, store);
    if (path_is_within(plan->context.workspace, resolved) || plan_hides(plan, resolved) ||
        query_path(plan_rules(plan), resolved, PK_KIND_DIRECTORY, false).class == PK_BLOCKED_PATH)
        return false;
    if (path_is_directory(resolved))
        return true;
    struct stat status;
    while (lstat(resolved, &status) < 0 && strrchr(resolved, '/') != resolved)
        *strrchr(resolved, '/') = '\0';
    return path_is_directory(resolved) && access(resolved, W_OK) == 0;
}

static bool is_writable(const struct launch *launch, const char *store)
{
    AUTO_FREE char *resolved = resolve_store(launch, store);
    return query_allows(launch->plan.compiled.tables, resolved, true);
}

void pnpm_store_choose(struct launch *launch)
{
    if (!is_picked(launch))
        return;
    AUTO_FREE char *recorded = find_recorded(launch);
    AUTO_FREE char *store = recorded && is_users_store(launch, recorded)
                                ? path_parent(recorded)
                                : find_default(&launch->plan.context);
    if (!store || !(is_writable(launch, store) || can_cover(launch, store))) {
        free(store);
        store = path_join(launch->cache, STORE_IN_CACHE);
    }
    environment_set(&launch->environment, VARIABLE, store);
    bool may_be_old = recorded ? text_index(path_name(recorded), formats) < FIRST_NEW_FORMAT
                               : !holds(launch->start_directory, "package-lock.json");
    if (may_be_old)
        environment_set(&launch->environment, OLD_VARIABLE, store);
}

// Returns a string to free, or NULL.
static char *find_covered(const struct launch *launch)
{
    if (!is_picked(launch))
        return NULL;
    vector_each(variable, &launch->environment) {
        const char *store = text_starts_with(*variable, VARIABLE "=") ? strchr(*variable, '=') + 1 : NULL;
        if (store && !path_is_within(store, launch->cache) && !is_writable(launch, store))
            return resolve_store(launch, store);
    }
    return NULL;
}

void pnpm_store_list_private(const struct launch *launch, strings *paths)
{
    char *store = find_covered(launch);
    if (store)
        strings_keep(paths, store);
}

// Global packages are unpacked in a format's `links`, and so is each version of pnpm that a project asks for.
// Returns that directory as a string to free, or NULL if there is none for the sandbox to read.
static char *find_unpacked(const struct launch *launch, const char *store, const char *format)
{
    AUTO_FREE char *unpacked = format_string("%s/%s/links", store, format);
    AUTO_FREE char *resolved = realpath(unpacked, NULL);
    return resolved && text_equal(resolved, unpacked) && cache_links_can_use(launch, unpacked, false)
               ? TAKE(unpacked)
               : NULL;
}

// Where the sandbox sees that directory. Returns a string to free.
static char *place_unpacked(const char *store, const char *format)
{
    return format_string("%s/%s-links", store, format);
}

void pnpm_store_hold(const struct launch *launch, struct script *script, strings *targets)
{
    AUTO_FREE char *store = find_covered(launch);
    for (const char *const *format = formats; store && *format; format++) {
        AUTO_FREE char *unpacked = find_unpacked(launch, store, *format);
        if (!unpacked)
            continue;
        script_open(script, "hold", unpacked);
        strings_keep(targets, place_unpacked(store, *format));
    }
}

void pnpm_store_fill(const struct launch *launch, struct script *script)
{
    AUTO_FREE char *store = find_covered(launch);
    for (const char *const *format = formats; store && *format; format++) {
        AUTO_FREE char *target = format_string("%s/" STORE_IN_CACHE "/%s", launch->cache, *format);
        AUTO_FREE char *link = path_join(store, *format);
        script_job(script, "link", target, link);
    }
}

void pnpm_store_list_links(const struct launch *launch, cache_links *links, struct script *script)
{
    AUTO_FREE char *store = find_covered(launch);
    for (const char *const *format = formats; store && *format; format++) {
        AUTO_FREE char *own = format_string("%s/" STORE_IN_CACHE "/%s", launch->cache, *format);
        script_job(script, "directory", own);
        AUTO_FREE char *unpacked = find_unpacked(launch, store, *format);
        AUTO_FREE char *placed = place_unpacked(store, *format);
        // One link for each SCOPE/NAME/VERSION/HASH, so that the sandbox can add others beside them.
        AUTO_STRINGS strings packages = {0};
        if (unpacked)
            cache_links_expand(unpacked, "*/*/*/*", &packages);
        vector_each(package, &packages) {
            const char *rest = *package + strlen(unpacked);
            vector_push(links, {format_string("%s/links%s", own, rest), format_string("%s%s", placed, rest)});
        }
    }
}

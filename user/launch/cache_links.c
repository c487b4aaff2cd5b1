#include "launch/cache_links.h"

#include <glob.h>

#include "base/files.h"
#include "base/text.h"
#include "launch/pnpm_store.h"
#include "policy/resolve.h"
#include "policy/search.h"

// In the cache: the links of the last start, each as two lines.
#define LIST_NAME "links"
#define MAX_LIST_BYTES (16 << 20)

// A directory of the cache, and the user's own that it stands in for.
struct stand_in {
    const struct launch *launch;
    const char *directory, *original;
    const char *usual; // Where that is unless a variable moves it. May be NULL.
    bool exists;
    cache_links *links;
    struct script *script;
};

void cache_links_expand(const char *directory, const char *wildcards, strings *paths)
{
    if (access(directory, F_OK) < 0)
        return;
    AUTO_BUFFER struct buffer pattern = {0};
    for (const char *at = directory; *at; at++)
        buffer_format(&pattern, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
    buffer_format(&pattern, "%s%s", *wildcards ? "/" : "", wildcards);
    glob_t found = {0};
    glob(buffer_text(&pattern), 0, NULL, &found);
    for (size_t index = 0; index < found.gl_pathc; index++)
        strings_add(paths, found.gl_pathv[index]);
    globfree(&found);
}

bool cache_links_can_use(const struct launch *launch, const char *path, bool writing)
{
    AUTO_FREE char *resolved = resolve_path(&(struct resolve_options){0}, path);
    return query_path(plan_rules(&launch->plan), resolved, PK_KIND_DIRECTORY, writing).class == PK_ALLOWED;
}

// A tool cannot do without writing to the directory that its own variable names.
static bool is_named_by_variable(const struct launch *launch, const char *link)
{
    const char *relative = link + strlen(launch->cache) + 1;
    vector_each(profile, &launch->plan.profiles)
        vector_each(entry, &profile->policy.lists[LIST_CACHES])
            if (profile->is_picked && text_equal(entry->value->valuestring, relative))
                return true;
    return false;
}

static void add_link(const struct stand_in *stand_in, const char *target, bool is_missing)
{
    const struct launch *launch = stand_in->launch;
    AUTO_FREE char *link = format_string("%s%s", stand_in->directory, target + strlen(stand_in->original));
    if (!cache_links_can_use(launch, target, is_missing || is_named_by_variable(launch, link)))
        return;
    // A file can be made through a link, but not a directory. Only the name tells which is meant.
    if (is_missing && !strchr(path_name(target), '.'))
        script_job(stand_in->script, "directory", target);
    vector_push(stand_in->links, {TAKE(link), copy_string(target)});
}

// What follows the directory in a path within it, and otherwise NULL. Either may be NULL.
static const char *rest_of(const char *path, const char *directory)
{
    return path && directory && path_is_within(path, directory) ? path + strlen(directory) : NULL;
}

static void link_entry(const struct stand_in *stand_in, const struct entry *entry, bool is_writable)
{
    const struct launch *launch = stand_in->launch;
    AUTO_PATTERN struct pattern pattern = pattern_split(entry->text, PATTERN_ALLOWING, &launch->plan.context);
    const char *rest = rest_of(pattern.literal, stand_in->original);
    rest = rest ? rest : rest_of(pattern.literal, stand_in->usual);
    if (!rest)
        return;
    AUTO_FREE char *literal = format_string("%s%s", stand_in->original, rest);
    // The cache as a whole has to stay the workspace's own.
    bool is_whole = !*pattern.wildcards && !*rest && is_named_by_variable(launch, stand_in->directory);
    AUTO_STRINGS strings targets = {0};
    cache_links_expand(literal, is_whole ? "*" : pattern.wildcards, &targets);
    vector_each(target, &targets)
        add_link(stand_in, *target, false);
    AUTO_FREE char *parent = path_parent(literal);
    if (is_writable && !is_whole && !*pattern.wildcards && !targets.count && path_is_directory(parent))
        add_link(stand_in, literal, true);
}

// Most entries are nowhere near, and a start has little time.
static bool may_be_within(const struct stand_in *stand_in, const char *text)
{
    return strstr(text, path_name(stand_in->original)) ||
           (stand_in->usual && strstr(text, path_name(stand_in->usual)));
}

static void link_allowed(const struct stand_in *stand_in, const struct policy *source)
{
    vector_each(entry, &source->lists[LIST_READ])
        if (stand_in->exists && may_be_within(stand_in, entry->text))
            link_entry(stand_in, entry, false);
    vector_each(entry, &source->lists[LIST_WRITE])
        if (may_be_within(stand_in, entry->text))
            link_entry(stand_in, entry, true);
}

// There can be thousands, and they are resolved already.
static void link_downloads(const struct stand_in *stand_in)
{
    const struct plan *plan = &stand_in->launch->plan;
    vector_each(target, &plan->compiled.downloads) {
        const char *rest = rest_of(*target, stand_in->original);
        if (rest && query_path(plan_rules(plan), *target, PK_KIND_DIRECTORY, false).class == PK_ALLOWED)
            vector_push(stand_in->links,
                        {format_string("%s%s", stand_in->directory, rest), copy_string(*target)});
    }
}

char *cache_links_find_place(const struct context *context, const cJSON *places, bool may_be_moved)
{
    json_each(place, places) {
        const char *text = place->valuestring, *rest = strchrnul(text, '/');
        AUTO_FREE char *variable = format_string("%.*s", (int)(rest - text - 1), text + 1);
        const char *start = *text == '~' ? context->home : may_be_moved ? getenv(variable) : NULL;
        AUTO_FREE char *path = start && *start == '/' ? format_string("%s%s", start, rest) : NULL;
        if (path)
            return resolve_path(NULL, path);
    }
    return NULL;
}

static void link_stand_in(const struct launch *launch, const struct entry *entry, cache_links *links,
                          struct script *script)
{
    const struct plan *plan = &launch->plan;
    AUTO_FREE char *original = cache_links_find_place(&plan->context, entry->value, true);
    if (!original)
        return;
    AUTO_FREE char *directory = path_join(launch->cache, entry->text);
    AUTO_FREE char *usual = cache_links_find_place(&plan->context, entry->value, false);
    const struct stand_in stand_in = {launch, directory, original, usual, access(original, F_OK) == 0,
                                      links,  script};
    link_allowed(&stand_in, &plan->policy);
    vector_each(profile, &plan->profiles)
        if (profile->is_picked)
            link_allowed(&stand_in, &profile->policy);
    link_downloads(&stand_in);
}

static bool is_beneath_any(const struct intern *paths, const char *path)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));)
        if (intern_holds(paths, path, (size_t)(slash - path)))
            return true;
    return false;
}

static void add_outermost(const cache_links *all, cache_links *links)
{
    AUTO_INTERN struct intern paths = {0};
    vector_each(link, all)
        intern_add(&paths, link->link, strlen(link->link));
    vector_each(link, all)
        if (!is_beneath_any(&paths, link->link))
            vector_push(links, {copy_string(link->link), copy_string(link->target)});
}

static void describe(const cache_links *links, struct buffer *list, struct intern *items)
{
    vector_each(link, links) {
        if (strchr(link->target, '\n') || strchr(link->link, '\n'))
            continue;
        size_t start = list->length;
        buffer_format(list, "%s\n%s\n", link->target, link->link);
        intern_add(items, list->bytes + start, list->length - start);
    }
}

// Left in place, a link to what is gone or no longer allowed would keep a tool from caching there.
// A sandbox can write the list, but "unlink" does nothing that a sandbox could not.
static void remove_stale(const struct launch *launch, const cache_links *links, struct script *script)
{
    AUTO_BUFFER struct buffer list = {0};
    AUTO_INTERN struct intern items = {0};
    describe(links, &list, &items);
    AUTO_FREE char *file = path_join(launch->cache_source, LIST_NAME);
    AUTO_BUFFER struct buffer earlier = {0};
    search_read(NULL, file, MAX_LIST_BYTES, &earlier);
    if (text_equal(buffer_text(&earlier), buffer_text(&list)))
        return;
    char *rest = earlier.bytes;
    for (char *target, *link; (target = strsep(&rest, "\n")) && (link = strsep(&rest, "\n"));) {
        AUTO_FREE char *lines = format_string("%s\n%s\n", target, link);
        if (!intern_holds(&items, lines, strlen(lines)) && path_is_within(link, launch->cache) &&
            !strstr(link, "/../"))
            script_job(script, "unlink", target, link);
    }
    AUTO_FREE char *inside = path_join(launch->cache, LIST_NAME);
    if (!path_is_directory(file))
        script_job(script, "write", inside, buffer_text(&list));
}

static void cache_links_free(cache_links *links)
{
    vector_each(link, links) {
        free(link->link);
        free(link->target);
    }
    free(links->items);
}

void cache_links_plan(const struct launch *launch, struct script *script)
{
    if (!launch->cache)
        return;
    CLEANUP(cache_links_free) cache_links allowed = {0};
    CLEANUP(cache_links_free) cache_links links = {0};
    vector_each(profile, &launch->plan.profiles)
        vector_each(entry, &profile->policy.lists[LIST_CACHE_LINKS])
            if (profile->is_picked)
                link_stand_in(launch, entry, &allowed, script);
    add_outermost(&allowed, &links);
    pnpm_store_list_links(launch, &links, script);
    if (launch->cache_source)
        remove_stale(launch, &links, script);
    vector_each(link, &links)
        script_job(script, "cover", link->target, link->link);
}

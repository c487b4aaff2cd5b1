// Links what the user has downloaded already into the workspace's cache, so that a build needs no network.
// The links lead to read-only files, and the sandbox's rules judge both making and following them.
#include <fnmatch.h>
#include <fts.h>

#include "base/files.h"
#include "launch/launch.h"
#include "policy/pattern.h"
#include "policy/repository.h"

// Past this many entries, the rest is left to be downloaded.
#define MAX_ENTRIES 200000

static bool is_wanted(const char *relative, const cJSON *names)
{
    json_each(name, names)
        if (fnmatch(name->valuestring, relative, 0) == 0)
            return true;
    return false;
}

static void link_files(const struct launch *launch, char *source, const char *cache, const cJSON *names,
                       struct script *script)
{
    FTS *walk = fts_open((char *[]){source, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    size_t seen = 0;
    for (FTSENT *entry; walk && seen++ < MAX_ENTRIES && (entry = fts_read(walk));) {
        const char *relative = entry->fts_path + strlen(source);
        bool is_directory = entry->fts_info == FTS_D;
        if (!is_directory && (entry->fts_info != FTS_F || !is_wanted(relative, names)))
            continue;
        enum pk_class class = query_path(plan_rules(&launch->plan), entry->fts_path,
                                         is_directory ? PK_KIND_DIRECTORY : PK_KIND_FILE, false)
                                  .class;
        if (is_directory) {
            if (class != PK_ALLOWED && class != PK_SCOPE_ESCAPE)
                fts_set(walk, entry, FTS_SKIP);
            continue;
        }
        AUTO_FREE char *link = format_string("%s%s", cache, relative);
        script_job(script, class == PK_ALLOWED ? "link" : "unlink", entry->fts_path, link);
    }
    if (walk)
        fts_close(walk);
}

// A package's lock file is often the whole repository's.
static bool has_marker(const struct context *context, const char *name)
{
    AUTO_FREE char *directory = copy_string(context->workspace);
    for (;; *strrchr(directory, '/') = '\0') {
        AUTO_FREE char *marker = path_join(directory, name);
        if (access(marker, F_OK) == 0)
            return true;
        if (strlen(directory) <= strlen(repository_top(context)))
            return false;
    }
}

static void link_cache(const struct launch *launch, const struct entry *entry, struct script *script)
{
    const struct context *context = &launch->plan.context;
    AUTO_PATTERN struct pattern from =
        pattern_split(json_string(entry->value, "from", ""), PATTERN_PLAIN, context);
    if (!from.literal || !has_marker(context, json_string(entry->value, "when", "")))
        return;
    AUTO_FREE char *cache = path_join(launch->cache, entry->text);
    AUTO_FREE char *source = realpath(from.literal, NULL);
    script_job(script, "prune", cache);
    if (source)
        link_files(launch, source, cache, json_member(entry->value, "names"), script);
}

void cache_seeds_plan(const struct launch *launch, struct script *script)
{
    vector_each(profile, &launch->plan.profiles)
        vector_each(entry, &profile->policy.lists[LIST_CACHE_SEEDS])
            if (profile->is_picked && launch->cache)
                link_cache(launch, entry, script);
}

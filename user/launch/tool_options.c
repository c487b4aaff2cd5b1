// Variables through which a profile tells a tool where things are.
#include "base/files.h"
#include "base/text.h"
#include "launch/cache_links.h"

#define CACHE_PLACEHOLDER "$CACHE"

// Returns a string to free, or NULL if it names a cache that there is not.
static char *expand(const struct launch *launch, const char *option)
{
    const char *at = strstr(option, CACHE_PLACEHOLDER);
    if (!at)
        return copy_string(option);
    return launch->cache ? format_string("%.*s%s%s", (int)(at - option), option, launch->cache,
                                         at + strlen(CACHE_PLACEHOLDER))
                         : NULL;
}

// After the user's own, which may name the very places that the sandbox cannot write.
static void add_options(struct launch *launch, const struct entry *entry)
{
    AUTO_BUFFER struct buffer value = {0};
    const char *own = environment_get(&launch->environment, entry->text);
    buffer_add_string(&value, own ? own : "");
    json_each(option, entry->value) {
        AUTO_FREE char *word = expand(launch, option->valuestring);
        if (word)
            buffer_format(&value, "%s%s", value.length ? " " : "", word);
    }
    if (value.length)
        environment_set(&launch->environment, entry->text, buffer_text(&value));
}

static bool has_readable_downloads(const struct launch *launch, const cJSON *places)
{
    AUTO_FREE char *place = cache_links_find_place(&launch->plan.context, places, true);
    vector_each(path, &launch->plan.compiled.downloads)
        if (place && path_is_within(*path, place) && cache_links_can_use(launch, *path, false))
            return true;
    return false;
}

// Gradle takes the directory above its downloads, and warns if they are not there.
static void name_read_only_cache(struct launch *launch, const struct policy *profile,
                                 const struct entry *entry)
{
    const char *linked = entry->value->valuestring;
    const cJSON *places = json_member(json_member(profile->document, "cacheLinks"), linked);
    if (!launch->cache || getenv(entry->text) || !has_readable_downloads(launch, places))
        return;
    AUTO_FREE char *directory = path_join(launch->cache, linked);
    AUTO_FREE char *parent = path_parent(directory);
    environment_set(&launch->environment, entry->text, parent);
}

void tool_options_apply(struct launch *launch, const struct policy *profile)
{
    vector_each(entry, &profile->lists[LIST_OPTIONS])
        add_options(launch, entry);
    vector_each(entry, &profile->lists[LIST_READ_ONLY_CACHES])
        name_read_only_cache(launch, profile, entry);
}

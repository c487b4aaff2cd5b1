#include "policy/relocations.h"

#include "base/files.h"
#include "base/text.h"
#include "policy/resolve.h"

void relocations_apply(const profiles *all, const struct context *context, const char *path, strings *moved)
{
    vector_each(variable, &context->variables)
        vector_each(profile, all)
            vector_each(entry, &profile->policy.lists[LIST_RELOCATIONS]) {
                const char *place = variable_value(*variable, entry->text);
                if (!place || *place != '/')
                    continue;
                AUTO_PATTERN struct pattern usual =
                    pattern_split(entry->value->valuestring, PATTERN_PLAIN, context);
                if (!usual.literal || !path_is_within(path, usual.literal))
                    continue;
                AUTO_FREE char *joined = format_string("%s%s", place, path + strlen(usual.literal));
                AUTO_FREE char *actual = resolve_path(NULL, joined);
                if (!text_equal(actual, path))
                    strings_add_unique(moved, actual);
            }
}

void relocations_in_use(const profiles *all, const struct context *context, const char *path, strings *places)
{
    size_t before = places->count;
    relocations_apply(all, context, path, places);
    if (places->count == before)
        strings_add(places, path);
}

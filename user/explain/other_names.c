#include "explain/other_names.h"

#include <fts.h>

#include "base/files.h"
#include "base/text.h"
#include "explain/naming.h"
#include "policy/pattern.h"

static bool is_writable(const struct plan *plan, const char *path, enum pk_kind kind)
{
    struct verdict verdict = query_path_named(plan_rules(plan), path, naming_of_path(path), kind, true);
    return !verdict.class || (verdict.audited && verdict.by_ceiling);
}

// Where the entries that allow writing start. None lies within another.
static void list_places(const struct plan *plan, strings *places)
{
    const struct context *context = &plan->context;
    AUTO_STRINGS strings starts = {0};
    strings_add(&starts, context->workspace);
    vector_each(rule, &plan->compiled.rules) {
        const char *text = rule->entry.text;
        if (!text || !(strchr("/~.", *text) && pattern_validate(text, PATTERN_ALLOWING) == 0))
            continue;
        AUTO_PATTERN struct pattern entry = pattern_split(text, PATTERN_ALLOWING, context);
        AUTO_FREE char *start = entry.literal ? realpath(entry.literal, NULL) : NULL;
        if (start && (*entry.wildcards ? strstr(rule->entry.rule, "allowedWritePaths") != NULL
                                       : is_writable(plan, start, PK_KIND_DIRECTORY)))
            strings_keep(&starts, TAKE(start));
    }
    paths_sort(&starts);
    vector_each(start, &starts)
        if (!places->count || !path_is_within(*start, places->items[places->count - 1]))
            strings_add(places, *start);
}

// Stops once it has `wanted`.
static nlink_t count_writable_names(const struct plan *plan, char *place, const char *path,
                                    const struct stat *file, nlink_t wanted)
{
    nlink_t count = 0;
    FTS *walk = fts_open((char *[]){place, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    for (FTSENT *entry; walk && count < wanted && (entry = fts_read(walk));) {
        const struct stat *status = entry->fts_statp;
        if (entry->fts_info == FTS_D && status->st_dev != file->st_dev &&
            !path_is_within(path, entry->fts_path))
            fts_set(walk, entry, FTS_SKIP);
        if (entry->fts_info == FTS_F && stat_is_same_file(status, file))
            count += !plan_hides(plan, entry->fts_path) && is_writable(plan, entry->fts_path, PK_KIND_FILE);
    }
    if (walk)
        fts_close(walk);
    return count;
}

bool other_names_are_writable(const struct plan *plan, const char *path, const struct stat *status)
{
    if (status->st_nlink <= 1)
        return true;
    if (naming_of_path(path) == PK_NAMING_DOS)
        return false;
    AUTO_STRINGS strings places = {0};
    list_places(plan, &places);
    nlink_t missing = status->st_nlink;
    vector_each(place, &places)
        missing -= count_writable_names(plan, *place, path, status, missing);
    return !missing;
}

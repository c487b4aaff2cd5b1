#include "policy/resolve.h"

#include "base/files.h"
#include "policy/facts.h"
#include "policy/query.h"

#define MAX_SYMLINKS 40

mode_t resolve_mode(const struct resolve_options *options, const char *path)
{
    return facts_stat(options->root, path).mode;
}

// The kernel lets a sandbox make a symlink only where it could make one of any name.
static bool could_be_planted(const struct resolve_options *options, const char *link)
{
    AUTO_FREE char *directory = path_parent(link);
    AUTO_FREE char *sibling = path_join(directory, (char[]){(char)PK_UNSPELT_BYTE, '\0'});
    if (options->trusts_only_root) {
        struct fact status = facts_stat(options->root, link);
        if (!status.mode || status.uid != 0)
            return true;
    }
    return options->writable && query_allows(options->writable, sibling, true);
}

// With no options, follows no link. `spellings` may be NULL.
static char *resolve(const struct resolve_options *options, const char *path, strings *spellings)
{
    struct buffer resolved = {0};
    AUTO_FREE char *pending = copy_string(path);
    unsigned links = 0;
    for (const char *at = pending; *at; at += *at == '/') {
        size_t length = (size_t)(strchrnul(at, '/') - at), parent_length = resolved.length;
        bool is_dots = !length || (length <= 2 && at[0] == '.' && at[length - 1] == '.');
        if (is_dots && length == 2 && resolved.length)
            buffer_truncate(&resolved, (size_t)(strrchr(resolved.bytes, '/') - resolved.bytes));
        if (!is_dots) {
            buffer_add_byte(&resolved, '/');
            buffer_add(&resolved, at, length);
        }
        at += length;

        if (is_dots || !options || links == MAX_SYMLINKS)
            continue;
        AUTO_FREE char *link = facts_link(options->root, resolved.bytes);
        if (!link || could_be_planted(options, resolved.bytes))
            continue;
        links++;
        if (spellings)
            strings_format(spellings, "%s%s", resolved.bytes, at);
        buffer_truncate(&resolved, *link == '/' ? 0 : parent_length);
        char *rest = format_string("/%s%s", link, at);
        free(pending);
        at = pending = rest;
    }
    if (!resolved.length)
        buffer_add_byte(&resolved, '/');
    return buffer_take(&resolved);
}

char *resolve_path(const struct resolve_options *options, const char *path)
{
    return resolve(options, path, NULL);
}

char *resolve_from(const struct resolve_options *options, const char *directory, const char *path)
{
    AUTO_FREE char *absolute = *path == '/' ? copy_string(path) : path_join(directory, path);
    return resolve(options, absolute, NULL);
}

void resolve_spellings(const struct resolve_options *options, const char *path, strings *spellings)
{
    AUTO_STRINGS strings through_links = {0};
    strings_keep(spellings, resolve(options, path, &through_links));
    vector_each(spelling, &through_links)
        strings_keep(spellings, resolve(NULL, *spelling, NULL));
}

static void search(const struct resolve_options *options, const char *search_path, const char *name,
                   size_t most, strings *found)
{
    for (const char *at = search_path; *at && found->count < most; at += strspn(at, ":")) {
        size_t length = strcspn(at, ":");
        AUTO_FREE char *candidate = format_string("%.*s/%s", (int)length, at, name);
        bool is_absolute = *at == '/';
        at += length;
        if (!is_absolute)
            continue;
        AUTO_FREE char *file = resolve_path(options, candidate);
        mode_t mode = resolve_mode(options, file);
        if (S_ISREG(mode) && (mode & 0111) &&
            !(options->writable && query_allows(options->writable, file, true)) &&
            !(options->sandbox && context_hides(options->sandbox, file)))
            strings_add_unique(found, candidate);
    }
}

void resolve_program(const struct resolve_options *options, const char *search_path, const char *name,
                     strings *found)
{
    search(options, search_path, name, SIZE_MAX, found);
}

char *resolve_first_program(const struct resolve_options *options, const char *search_path, const char *name)
{
    AUTO_STRINGS strings found = {0};
    search(options, search_path, name, 1, &found);
    return found.count ? TAKE(found.items[0]) : NULL;
}

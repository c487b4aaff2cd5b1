// Finds the installations of compilers and interpreters that a sandbox has to read.
#include "base/files.h"
#include "base/text.h"
#include "policy/compiler.h"
#include "policy/query.h"

// What a sandbox can write is readable already, and any marker in it could have been planted.
static void add_prefix_of(const struct resolve_options *options, const char *directory, strings *prefixes)
{
    AUTO_FREE char *resolved = resolve_path(options, directory);
    AUTO_FREE char *prefix = path_parent(resolved);
    if (!text_equal(path_name(resolved), "bin") || query_allows(options->writable, prefix, true))
        return;
    // As it is named if possible, for a block on that name to hold.
    AUTO_FREE char *named = path_parent(directory);
    AUTO_FREE char *same = resolve_path(options, named);
    strings_add_unique(prefixes, text_equal(same, prefix) ? named : prefix);
}

static void find_prefixes(const struct resolve_options *options, const struct context *context,
                          strings *prefixes)
{
    AUTO_FREE char *directories = copy_string(context->search_path);
    for (char *rest = directories, *directory; (directory = strsep(&rest, ":"));)
        if (*directory == '/')
            add_prefix_of(options, directory, prefixes);
    if (!context->launched_file)
        return;
    // A virtual environment's python leads out of it, and pipx's link leads into one.
    AUTO_FREE char *file = resolve_path(options, context->launched_file);
    AUTO_FREE char *as_named = path_parent(context->launched_file);
    AUTO_FREE char *as_resolved = path_parent(file);
    add_prefix_of(options, as_named, prefixes);
    add_prefix_of(options, as_resolved, prefixes);
}

static void add_parts(const struct resolve_options *options, const struct context *context, const char *named,
                      const char *prefix, const struct entry *toolchain, strings *parts)
{
    AUTO_FREE char *marker = path_join(prefix, toolchain->text);
    if (!resolve_mode(options, marker))
        return;
    json_each(name, toolchain->value) {
        AUTO_FREE char *path = path_join(named, name->valuestring);
        AUTO_FREE char *part = resolve_path(options, path);
        bool is_too_much = text_equal(part, "/") || text_equal(path_name(part), ".local") ||
                           (context->home && path_is_within(context->home, part));
        // A link among the parts is followed only within the installation.
        if (!is_too_much && path_is_within(part, prefix) && resolve_mode(options, part))
            strings_add_unique(parts, text_equal(named, prefix) ? part : path);
    }
}

void toolchains_find(const struct compiler *compiler, strings *parts)
{
    const struct resolve_options *options = &compiler->for_allows;
    AUTO_STRINGS strings prefixes = {0};
    find_prefixes(options, compiler->context, &prefixes);
    vector_each(named, &prefixes) {
        AUTO_FREE char *prefix = resolve_path(options, *named);
        vector_each(profile, compiler->input->profiles)
            vector_each(toolchain, &profile->policy.lists[LIST_TOOLCHAINS])
                if (profile->is_picked)
                    add_parts(options, compiler->context, *named, prefix, toolchain, parts);
    }
}

// Rules on a directory's own listing, and on nothing in it.
#include "base/files.h"
#include "base/text.h"
#include "policy/compiler.h"

struct listing {
    char *directory;
    const struct entry *entry;
};

static void add_ancestors(const char *path, strings *directories)
{
    for (const char *slash = path; slash; slash = strchr(slash + 1, '/')) {
        AUTO_FREE char *directory = must(strndup(path, slash == path ? 1 : (size_t)(slash - path)));
        strings_add_unique(directories, directory);
    }
}

// Runtimes look for a package.json above the workspace, and above their own program.
static void find_listed(struct compiler *compiler, const struct entry *entry, strings *directories)
{
    const struct context *context = compiler->context;
    AUTO_PATTERN struct pattern pattern = pattern_split(entry->text, PATTERN_PLAIN, context);
    if (!text_equal(entry->text, "..")) {
        if (pattern.literal)
            strings_keep(directories, resolve_path(&compiler->for_allows, pattern.literal));
        return;
    }
    AUTO_FREE char *program =
        context->launched_file ? resolve_path(&compiler->for_allows, context->launched_file) : NULL;
    add_ancestors(context->workspace, directories);
    add_ancestors(program, directories);
}

// Parents come first, as each one's exception would undo the rules beneath it.
void compile_listings(struct compiler *compiler, enum policy_list list, unsigned slots)
{
    AUTO_STRINGS strings directories = {0};
    AUTO_VECTOR VECTOR(struct listing) listings = {0};
    vector_each(profile, compiler->input->profiles)
        vector_each(entry, &profile->policy.lists[list]) {
            AUTO_STRINGS strings found = {0};
            if (profile->is_picked)
                find_listed(compiler, entry, &found);
            vector_each(directory, &found)
                if (!strings_contain(&directories, *directory))
                    vector_push(&listings, {strings_keep(&directories, TAKE(*directory)), entry});
        }
    vector_sort(&listings, text_compare_items);
    vector_each(listing, &listings) {
        uint16_t mark = compiler_add_rule(compiler, listing->entry);
        compile_mark(compiler, listing->directory, "", slots, mark, 0);
        compile_mark(compiler, listing->directory, "*", slots, mark | PK_MARK_EXCEPTION, 0);
    }
}

// What a workspace gets of the repository that it is a part of.
#include "base/files.h"
#include "policy/compiler.h"
#include "policy/repository.h"

static void allow_build_paths(struct compiler *compiler, const char *directory, const struct entry *entry)
{
    AUTO_FREE char *marker = path_join(directory, entry->text);
    if (!resolve_mode(&compiler->for_blocks, marker))
        return;
    uint16_t mark = compiler_add_rule(compiler, entry);
    // All start at the directory, so that the same blocks lie beneath each, and one can be renamed to
    // another.
    json_each(name, entry->value)
        compile_allow(compiler, directory, name->valuestring, READ_AND_WRITE, mark);
}

// A package's tools keep what they build beside the settings of the whole repository.
static void add_build_paths(struct compiler *compiler)
{
    const struct context *context = compiler->context;
    AUTO_FREE char *directory = copy_string(context->workspace);
    while (strlen(directory) > strlen(repository_top(context))) {
        AUTO_FREE char *beneath = directory;
        directory = path_parent(beneath);
        vector_each(profile, compiler->input->profiles)
            vector_each(entry, &profile->policy.lists[LIST_BUILD_PATHS])
                if (profile->is_picked)
                    allow_build_paths(compiler, directory, entry);
    }
}

void compile_repository(struct compiler *compiler)
{
    const char *top = repository_top(compiler->context);
    if (!compiler->context->repositories.count)
        return;
    compile_allow(compiler, top, "", SLOT(READ),
                  compiler_add_implied_rule(compiler, "baseline:repository", top));
    compile_secret_names_beneath(compiler, top);
    add_build_paths(compiler);
}

// The sandbox's private /tmp and its like, and the host's paths that must stay visible beneath them.
#include "automaton/glob.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "policy/compiler.h"

void compile_keep_visible(struct compiler *compiler, const char *path)
{
    struct context *context = compiler->context;
    if (!context->plans_scratch)
        return;
    for (size_t index = 0; index < context->scratch.count; index++) {
        char *directory = context->scratch.items[index];
        if (text_equal(path, directory)) {
            // An entry for /tmp itself asks for the host's.
            context->scratch.items[index] = context->scratch.items[--context->scratch.count];
            free(directory);
            return;
        }
        mode_t mode = path_is_within(path, directory) ? resolve_mode(&compiler->for_blocks, path) : 0;
        if (mode && !S_ISLNK(mode))
            strings_add(&context->kept, path);
    }
}

static void drop_needless(struct context *context)
{
    strings *kept = &context->kept;
    paths_sort(kept);
    size_t count = 0;
    vector_each(path, kept) {
        if (path_is_within_any(*path, &context->scratch) &&
            !(count && path_is_within(*path, kept->items[count - 1])))
            kept->items[count++] = *path;
        else
            free(*path);
    }
    kept->count = count;
}

void compile_scratch(struct compiler *compiler)
{
    struct context *context = compiler->context;
    struct nfa *nfa = &compiler->nfa;
    // Hidden, a home would turn into scratch space, where its secrets and state are simply missing.
    if (context->scratch_is_fresh && context->home && !strings_contain(&context->scratch, context->home))
        compile_keep_visible(compiler, context->home);
    drop_needless(context);
    context->plans_scratch = false;
    if (compiler->input->policy->switches[SWITCH_NO_BASELINE])
        return;
    compiler->flags |= context->scratch_is_fresh ? PK_TABLES_FRESH_SCRATCH : 0;
    vector_each(directory, &context->scratch) {
        uint16_t mark = compiler_add_implied_rule(compiler, "baseline:scratch", *directory);
        nfa_mark(nfa, glob_add_path(nfa, nfa->roots[PK_ROOT_PATH], *directory, ""), PK_PATH_SCRATCH, mark, 0);
        // See is_in_cache in the matcher.
        AUTO_FREE char *cache = path_join(*directory, CACHE_IN_SCRATCH);
        if (context->scratch_is_fresh)
            nfa_mark(nfa, glob_add_path(nfa, nfa->roots[PK_ROOT_PATH], cache, ""), PK_PATH_WRITE, mark, 0);
    }
    // Scratch space ends at the top of the way down to a kept path, so a write beside the workspace
    // is refused as it would be anywhere else, rather than quietly thrown away.
    vector_each(path, &context->kept) {
        AUTO_FREE char *top = context_scratch_entry(context, *path);
        nfa_clear(nfa, glob_add_path(nfa, nfa->roots[PK_ROOT_PATH], top ? top : *path, ""),
                  1 << PK_PATH_SCRATCH, NFA_BLOCKS);
    }
}

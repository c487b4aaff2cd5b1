// Secrets that no name gives away, or whose name a test fixture may have too: a `.pem` can be a key or a
// certificate. They are looked for at the start, and blocked one by one.
#include <regex.h>

#include "automaton/glob.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "policy/committed.h"
#include "policy/compiler.h"
#include "policy/facts.h"
#include "policy/inputs.h"
#include "policy/ledger.h"
#include "policy/settings.h"

// Of a file that is known by its name alone, and of one that has to hold something.
#define MAX_NAMED_BYTES (16 << 20)
#define MAX_SNIFFED_BYTES (256 << 10)
#define MAX_SECRETS 4000

void compile_secret_names_beneath(struct compiler *compiler, const char *directory)
{
    struct nfa *nfa = &compiler->nfa;
    for (unsigned root = PK_ROOT_PATH; root <= compiler_last_root(compiler); root++) {
        // In no group, so that they outlast the pruning below.
        if (!compiler->secret_names[root]) {
            compiler->secret_names[root] = nfa_add_node(nfa);
            compiler->dependency_names[root] = nfa_add_node(nfa);
        }
        nfa_node place =
            nfa_bytes(nfa, nfa->roots[root], directory, text_equal(directory, "/") ? 0 : strlen(directory));
        nfa->nodes.items[place].prunes |= DEPENDENCY_NAMES;
        nfa_join(nfa, place, compiler->secret_names[root]);
        nfa_join(nfa, place, compiler->dependency_names[root]);
    }
}

void compile_dependency(struct compiler *compiler, const char *ending, uint8_t groups)
{
    AUTO_FREE char *wildcards = format_string("**/%s", ending);
    compiler->nfa.group = DEPENDENCY_NAMES;
    for (unsigned root = PK_ROOT_PATH; root <= compiler_last_root(compiler); root++)
        glob_prune_beneath(&compiler->nfa, compiler->dependency_names[root], wildcards, groups);
    compiler->nfa.group = 0;
}

// Looks for the secrets of one kind.
struct sniffer {
    const struct compiler *compiler;
    struct git_index *index;
    strings *secrets;
    const char *holding; // NULL if the name is enough.
    regex_t expression;
    bool is_compiled;
    name_globs names;
};

static bool holds_secret(struct sniffer *sniffer, const char *text)
{
    if (sniffer->holding && !sniffer->is_compiled)
        sniffer->is_compiled = regcomp(&sniffer->expression, sniffer->holding, SECRET_EXPRESSION_FLAGS) == 0;
    return !sniffer->is_compiled || regexec(&sniffer->expression, text, 0, NULL, 0) != REG_NOMATCH;
}

// An expression knows fewer spellings than the scanner of a tool's format. What that cannot scan goes by its
// text, since a project's file would otherwise be lost to a build for a mere anchor.
static bool is_settings_with_credential(const struct compiler *compiler, const char *path,
                                        const struct buffer *text)
{
    vector_each(tool, &compiler->links.tools)
        json_each(name, json_member(tool->entry->value, "projectFiles")) {
            if (!text_equal(path_name(path), name->valuestring))
                continue;
            AUTO_SETTINGS_COPY struct settings_copy copy = {0};
            return settings_copy(tool->entry->value, text, &copy) == 0
                       ? copy.has_credential
                       : settings_text_holds_credential(text->bytes);
        }
    return false;
}

static bool was_made_by_sandbox(const struct compiler *compiler, const char *file,
                                const struct buffer *content)
{
    AUTO_FREE char *hash = policy_hash(compiler->input->policy);
    const struct ledger ledger = {compiler->context->root ? NULL : compiler->context->home, hash};
    return ledger_holds(&ledger, file, content, LEDGER_BY_TIME) ||
           ledger_holds(&ledger, file, content, LEDGER_BY_KERNEL);
}

// What git has is readable in the repository anyway, and git could not switch branches over a blocked file.
static bool is_secret(struct sniffer *sniffer, const char *path, bool asks_git)
{
    const struct compiler *compiler = sniffer->compiler;
    AUTO_FREE char *file = resolve_path(&compiler->for_blocks, path);
    AUTO_BUFFER struct buffer text = {0};
    int result = inputs_read_resolved(compiler->context->root, file,
                                      sniffer->holding ? MAX_SNIFFED_BYTES : MAX_NAMED_BYTES, &text);
    if (result == -EACCES)
        return true;
    if (!text.length ||
        !(holds_secret(sniffer, text.bytes) || is_settings_with_credential(compiler, path, &text)))
        return false;
    return result < 0 || !asks_git ||
           !(git_index_has(sniffer->index, file, &text) || was_made_by_sandbox(compiler, file, &text));
}

static void sniff_each(struct sniffer *sniffer, const strings *paths)
{
    // Where a block names the place, so does the entry that opens it: ~/.ssh is allowed for its keys.
    vector_each(path, paths)
        if (name_globs_match(&sniffer->names, path_name(*path)) && is_secret(sniffer, *path, true) &&
            !links_is_named(sniffer->compiler, *path, SLOT(BASE_DENY_READ)))
            strings_add(sniffer->secrets, *path);
}

// A dotfiles repository may have it, but the sandbox may not have that repository.
static void sniff_one(struct sniffer *sniffer, const char *path)
{
    AUTO_FREE char *file = resolve_path(&sniffer->compiler->for_blocks, path);
    if (is_secret(sniffer, path, path_is_within(file, sniffer->compiler->context->workspace)))
        strings_add_unique(sniffer->secrets, path);
}

static void sniff_in_home(struct sniffer *sniffer, const char *name)
{
    const struct compiler *compiler = sniffer->compiler;
    if (!compiler->context->home)
        return;
    AUTO_FREE char *path = path_join(compiler->context->home, name + strlen("~/"));
    sniff_one(sniffer, path);
    vector_each(included, &compiler->links.git_files)
        if (text_equal(name, "~/.gitconfig") && !links_is_named(compiler, *included, SLOT(BASE_DENY_READ)))
            sniff_one(sniffer, *included);
}

static void find_secrets(struct compiler *compiler, const struct entry *kind, struct git_index *index,
                         strings *secrets)
{
    struct sniffer sniffer = {compiler, index, secrets, json_string(kind->value, "holding", NULL)};
    json_each(name, json_member(kind->value, "names"))
        if (text_starts_with(name->valuestring, "~/"))
            sniff_in_home(&sniffer, name->valuestring);
        else
            name_globs_add(&sniffer.names, name->valuestring);
    sniff_each(&sniffer, &compiler->links.candidates);
    sniff_each(&sniffer, &compiler->links.found);
    if (sniffer.is_compiled)
        regfree(&sniffer.expression);
    name_globs_free(&sniffer.names);
}

// An allow entry follows no link in the workspace, so one that names the link would not lift its target's
// block.
static unsigned slots_for(const struct compiler *compiler, const char *path)
{
    unsigned slots = SLOT(SECRET_FILE) | SLOT(SECRET_FILE_WRITE);
    vector_each(opening, &compiler->links.openings)
        if (text_equal(opening->path, path))
            slots &= ~opening->slots;
    return slots;
}

int compile_secrets(struct compiler *compiler)
{
    CLEANUP(git_index_free) struct git_index index = {.root = compiler->context->root};
    vector_each(kind, &compiler->links.secret_kinds) {
        AUTO_STRINGS strings secrets = {0};
        links_search_places(compiler);
        if (!facts_recall_found(kind->entry->text, &secrets))
            find_secrets(compiler, kind->entry, &index, &secrets);
        if (compiler->output->secrets.count + secrets.count > MAX_SECRETS)
            return fail(E2BIG,
                        "more than %d files such as %s hold secrets, which is too many to block; move them "
                        "out of the sandbox's reach",
                        MAX_SECRETS, secrets.items[secrets.count - 1]);
        vector_each(path, &secrets) {
            facts_note_found(kind->entry->text, *path);
            compile_block(compiler, &(struct pattern){*path, ""}, slots_for(compiler, *path), kind->mark);
            strings_add(&compiler->output->secrets, *path);
        }
    }
    return 0;
}

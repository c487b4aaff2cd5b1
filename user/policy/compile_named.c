// What the user's own variables and settings name is readable, unless it is secret. No block is lifted.
#include <errno.h>

#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "policy/compiler.h"
#include "policy/facts.h"
#include "policy/inputs.h"
#include "policy/settings.h"

#define MAX_SNIFFED_BYTES (4 << 20)
#define FOUND_SECRET "named secret"

// Most name a part of the system, which needs neither a rule nor a look at its contents.
static bool is_readable_anyway(const struct compiler *compiler, const char *path)
{
    vector_each(profile, compiler->input->profiles)
        vector_each(entry, &profile->policy.lists[LIST_READ])
            if (profile->is_picked && *entry->text == '/' && path_is_within(path, entry->text))
                return true;
    return path_is_within(path, compiler->context->workspace);
}

// A directory that holds places for secrets, as a home and ~/.config do, holds some that no list knows too.
bool compile_is_too_wide(const struct compiler *compiler, const char *path)
{
    const char *home = compiler->context->home;
    if ((home && path_is_within(home, path)) ||
        text_is_any(path, STRINGS("/", "/home", "/root", "/var", "/run", SCRATCH_DIRECTORIES)) ||
        (path_is_within(path, "/dev") && !path_is_within(path, "/dev/shm")) ||
        path_is_within(path, "/proc") || path_is_within(path, "/sys"))
        return true;
    vector_each(block, &compiler->links.blocks)
        if ((block->slots & SLOT(BASE_DENY_READ)) && !(block->mark & PK_MARK_EXCEPTION) &&
            path_is_within(block->directory, path))
            return true;
    return false;
}

// Windows saves text as UTF-16, and pip reads that. Its ASCII is all that matters here.
static const char *as_ascii(struct buffer *text)
{
    if (text_starts_with(buffer_text(text), "\xff\xfe") || text_starts_with(buffer_text(text), "\xfe\xff")) {
        size_t kept = 0;
        for (size_t at = 0; at < text->length; at++)
            if (text->bytes[at])
                text->bytes[kept++] = text->bytes[at];
        buffer_truncate(text, kept);
    }
    return buffer_text(text);
}

// A bundle of certificates may have a key in it, and a start-up script a token.
static bool is_secret(const struct compiler *compiler, const char *file)
{
    AUTO_STRINGS strings secrets = {0};
    AUTO_BUFFER struct buffer text = {0};
    bool is_found;
    if (facts_recall_found(FOUND_SECRET, &secrets))
        is_found = strings_contain(&secrets, file);
    else
        is_found = inputs_read_resolved(compiler->context->root, file, MAX_SNIFFED_BYTES, &text) == -EFBIG ||
                   settings_text_holds_credential(as_ascii(&text));
    if (is_found)
        facts_note_found(FOUND_SECRET, file);
    return is_found;
}

static void allow(struct compiler *compiler, const struct entry *source, const char *path,
                  const char *resolved, const char *wildcards)
{
    compile_allow(compiler, resolved, wildcards, SLOT(READ),
                  compiler_add_implied_rule(compiler, source->rule, resolved));
    links_note_grant(compiler, path);
}

void compile_named_path(struct compiler *compiler, const struct entry *source, const char *path,
                        bool is_searched)
{
    AUTO_FREE char *resolved = resolve_path(&compiler->for_allows, path);
    if (is_readable_anyway(compiler, resolved))
        return;
    mode_t mode = resolve_mode(&compiler->for_allows, resolved);
    if (!(S_ISDIR(mode) || S_ISREG(mode)) || compile_is_too_wide(compiler, resolved) ||
        (S_ISREG(mode) && is_secret(compiler, resolved)))
        return;
    allow(compiler, source, path, resolved, "");
    if (S_ISDIR(mode) && is_searched)
        vector_push(&compiler->links.openings, {TAKE(resolved), 0});
}

static void allow_variables(struct compiler *compiler, const entries *names, bool is_searched)
{
    vector_each(name, names)
        vector_each(variable, &compiler->context->variables) {
            const char *path = variable_value(*variable, name->text);
            if (path)
                compile_named_path(compiler, name, path, is_searched);
        }
}

static void allow_relocated(struct compiler *compiler, const struct entry *entry)
{
    AUTO_PATTERN struct pattern usual = pattern_split(entry->text, PATTERN_ALLOWING, compiler->context);
    AUTO_STRINGS strings moved = {0};
    if (usual.literal)
        compile_relocate(compiler, usual.literal, &moved);
    vector_each(path, &moved) {
        AUTO_FREE char *resolved = resolve_path(&compiler->for_allows, *path);
        if (!compile_is_too_wide(compiler, resolved))
            allow(compiler, entry, *path, resolved, usual.wildcards);
    }
}

// Never for a ceiling, which users' variables must not widen.
void compile_named(struct compiler *compiler)
{
    vector_each(profile, compiler->input->profiles) {
        if (!profile->is_picked || compiler->input->is_ceiling)
            continue;
        vector_each(entry, &profile->policy.lists[LIST_READ])
            allow_relocated(compiler, entry);
        allow_variables(compiler, &profile->policy.lists[LIST_PATH_VARIABLES], true);
        allow_variables(compiler, &profile->policy.lists[LIST_INSTALLATION_VARIABLES], false);
    }
}

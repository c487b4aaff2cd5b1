// The kernel judges the path that an access resolves to. So a block is made to cover what the symlinks at,
// beneath or on the way to its names lead to. That waits until every rule is known.
#include <fnmatch.h>

#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "policy/compiler.h"
#include "policy/facts.h"
#include "policy/inputs.h"
#include "policy/repository.h"

// In directory entries. The baseline's directories include browsers' profiles, which every start would pay
// for.
#define ENTRY_BUDGET 50000
#define BASELINE_BUDGET 1000
#define MAX_FOLLOWED 4000

// The names under which facts keep what was found. A search of one directory has that one's path.
#define FOUND_ANYWHERE "anywhere"
#define FOUND_CLOSED "closed"

void links_note_grant(struct compiler *compiler, const char *path)
{
    AUTO_STRINGS strings spellings = {0};
    resolve_spellings(&compiler->for_blocks, path, &spellings);
    for (size_t index = 1; index < spellings.count; index++)
        strings_add_unique(&compiler->links.granted, spellings.items[index]);
}

void links_prepare(struct compiler *compiler)
{
    struct searcher *searcher = &compiler->links.searcher;
    searcher->root = compiler->context->root;
    searcher->index = compiler->input->search_index;
    vector_each(profile, compiler->input->profiles)
        vector_each(entry, &profile->policy.lists[LIST_DOWNLOADS])
            json_each(name, json_member(entry->value, "for"))
                name_globs_add(&searcher->names, name->valuestring);
    vector_each(profile, compiler->input->profiles)
        vector_each(entry, &profile->policy.lists[LIST_UNSEARCHED]) {
            AUTO_FREE char *anywhere = format_string("*/%s", entry->text);
            if (profile->is_baseline || profile->is_picked)
                name_globs_add(&searcher->unsearched, anywhere);
        }
    vector_each(kind, &compiler->links.secret_kinds)
        json_each(name, json_member(kind->entry->value, "names"))
            if (!strchr("!~", *name->valuestring))
                name_globs_add(&searcher->names, name->valuestring);
}

// The repository around a workspace is searched after it, so as not to crowd it out, and finds the same
// again.
static void add_finds(const struct context *context, const char *place, const strings *finds, strings *all)
{
    bool repeats = context->repositories.count && !text_equal(place, context->workspace);
    vector_each(path, finds)
        if (!repeats || !path_is_within(*path, context->workspace))
            strings_add(all, *path);
}

// Returns whether it got to the end.
static bool search_place(struct compiler *compiler, const char *place, size_t budget, strings *closed)
{
    struct links *links = &compiler->links;
    if (!S_ISDIR(resolve_mode(&compiler->for_blocks, place)))
        return true;
    const struct findings *findings = inputs_search(&links->searcher, place, "", budget);
    add_finds(compiler->context, place, &findings->links, &links->found);
    add_finds(compiler->context, place, &findings->files, &links->candidates);
    add_finds(compiler->context, place, &findings->closed, closed);
    return !findings->is_cut && !findings->closed.count;
}

void links_search_places(struct compiler *compiler)
{
    struct links *links = &compiler->links;
    const char *workspace = compiler->context->workspace;
    if (links->has_searched)
        return;
    links->has_searched = true;
    AUTO_STRINGS strings closed = {0};
    if (facts_recall_found(FOUND_ANYWHERE, &links->found)) {
        facts_recall_found(FOUND_CLOSED, &closed);
    } else {
        compiler->output->is_search_cut =
            !search_place(compiler, workspace, SEARCH_WORKSPACE_BUDGET, &closed);
        if (compiler->context->repositories.count)
            compiler->output->is_search_cut |=
                !search_place(compiler, repository_top(compiler->context), SEARCH_WORKSPACE_BUDGET, &closed);
        vector_each(opening, &links->openings)
            if (!compiler->input->is_ceiling && !path_is_within(opening->path, workspace))
                search_place(compiler, opening->path, ENTRY_BUDGET, &closed);
    }
    // Or a sandbox could hide a secret from the next start with chmod, and open the directory again then.
    paths_sort(&closed);
    vector_each(directory, &closed) {
        facts_note_found(FOUND_CLOSED, *directory);
        compile_block(compiler, &(struct pattern){*directory, "*"}, BASE_SECRET_SLOTS,
                      compiler_add_implied_rule(compiler, "baseline:unreadable", *directory));
    }
}

static bool binds_only_files(const struct block *block)
{
    return block->slots & (SLOT(SECRET_FILE) | SLOT(SECRET_FILE_WRITE));
}

// Whether the pattern matches the whole path or, where that counts, a directory above it.
static bool is_match(const struct block *block, const struct progress *progress)
{
    return progress->beneath && !(*progress->beneath && binds_only_files(block));
}

static bool names(const struct block *block, const char *path)
{
    AUTO_VECTOR struct progress progress = search_follow(block->directory, block->wildcards, path);
    return is_match(block, &progress);
}

bool links_is_named(const struct compiler *compiler, const char *path, unsigned slots)
{
    vector_each(block, &compiler->links.blocks)
        if ((block->slots & slots) && !(block->mark & PK_MARK_EXCEPTION) && names(block, path))
            return true;
    return false;
}

static bool is_excepted(const struct compiler *compiler, const struct block *block, const char *path)
{
    vector_each(later, &compiler->links.blocks)
        if ((later->mark & PK_MARK_EXCEPTION) && later->slots == block->slots && later->mark > block->mark &&
            names(later, path))
            return true;
    return false;
}

static bool is_foreign(const struct compiler *compiler, const struct block *block,
                       const struct opening *opening)
{
    return opening->file &&
           opening->file != compiled_entry(compiler->output, PK_MARK_RULE(block->mark))->file;
}

// The block's slots that still hold at `link`, which is at or beneath the place that it matched.
static unsigned slots_at(const struct compiler *compiler, const struct block *block, const char *place,
                         const char *link)
{
    unsigned slots = block->slots;
    vector_each(opening, &compiler->links.openings)
        if (path_is_within(opening->path, place) && path_is_within(link, opening->path))
            slots &= ~(opening->slots & (is_foreign(compiler, block, opening) ? ~POLICY_BLOCKS : ~0));
    return slots;
}

unsigned links_reopened_slots(const struct compiler *compiler, const struct opening *opening)
{
    unsigned slots = opening->slots & POLICY_BLOCKS;
    vector_each(block, &compiler->links.blocks)
        if ((block->slots & slots) && !(block->mark & PK_MARK_EXCEPTION) &&
            is_foreign(compiler, block, opening) && names(block, opening->path) &&
            !is_excepted(compiler, block, opening->path))
            // One with wildcards may match again beneath where it was lifted.
            slots &= ~(*block->wildcards ? block->slots
                                         : slots_at(compiler, block, block->directory, opening->path));
    return slots;
}

// A directory of secrets may hold a link to an interpreter or a CA bundle, which all else needs too.
static bool is_public(const struct compiler *compiler, const char *path)
{
    if (text_is_any(path, STRINGS("/etc", "/opt", "/dev", "/run", "/var", SCRATCH_DIRECTORIES)))
        return true;
    mode_t mode = resolve_mode(&compiler->for_blocks, path);
    if (path_is_within(path, compiler->context->workspace))
        return false;
    if (text_matches_any(path, STRINGS("/usr", "/etc/ssl/certs", "/etc/pki/ca-trust", "/etc/ca-certificates"),
                         FNM_LEADING_DIR))
        return mode & S_IROTH;
    AUTO_FREE char *directory = path_parent(path);
    return S_ISREG(mode) && (mode & S_IXUSR) && text_equal(path_name(directory), "bin");
}

// A block on the home, or above the workspace, says "nothing else" rather than naming files. Most links in a
// home lead to what is meant to stay usable.
static bool is_catch_all(const struct context *context, const char *place)
{
    return path_is_within(context->workspace, place) ||
           (context->home && path_is_within(context->home, place));
}

// One symlink, or a name through one, under one block.
struct blocked_link {
    struct block block;
    const char *link;
    const char *search; // What found it; NULL if picket grants it.
    char *target;
};

// NULL if it leads to a stream, as a log that is linked to /dev/stdout does. Returns a string to free.
static char *find_target(const struct compiler *compiler, const char *link)
{
    AUTO_STRINGS strings spellings = {0};
    resolve_spellings(&compiler->for_blocks, link, &spellings);
    vector_each(spelling, &spellings)
        if (path_is_within(*spelling, "/proc") || text_equal(*spelling, NULL_DEVICE))
            return NULL;
    return TAKE(spellings.items[0]);
}

static void extend(struct compiler *compiler, const struct blocked_link *blocked, const char *wildcards,
                   unsigned slots)
{
    struct intern *followed = &compiler->links.followed;
    AUTO_FREE char *key = format_string("%u %u %s//%s", blocked->block.mark, slots, blocked->link, wildcards);
    if (!slots || intern_count(followed) > MAX_FOLLOWED)
        return;
    if (blocked->search)
        facts_note_found(blocked->search, blocked->link);
    if (intern_add_new(followed, key, strlen(key)))
        compile_block(compiler, &(struct pattern){(char *)blocked->link, (char *)wildcards}, slots,
                      blocked->block.mark);
}

// The block matches the link itself, or a directory with `beneath` left of the link's path.
static void cover_whole(struct compiler *compiler, const struct blocked_link *blocked, const char *beneath)
{
    const struct context *context = compiler->context;
    const struct block *block = &blocked->block;
    const char *target = blocked->target;
    bool hides = block->slots & (READ_BLOCKS | SLOT(PRIVATE));
    struct blocked_link outranking = *blocked;
    if (is_excepted(compiler, block, blocked->link))
        return;
    if (is_excepted(compiler, block, target)) {
        // `.env` may be a link to its template, which stays harmless. A sample that a hook links to does not.
        if (hides || *beneath)
            return;
        outranking.block.mark =
            compiler_add_rule(compiler, compiled_entry(compiler->output, PK_MARK_RULE(block->mark)));
    } else if (names(block, target)) {
        return;
    }
    size_t length = strlen(blocked->link) - strlen(beneath);
    AUTO_FREE char *place = must(strndup(blocked->link, length - (*beneath && length > 1)));
    bool is_home = context->home && path_is_within(context->home, target);
    if (path_is_within(blocked->link, target) ||
        (is_catch_all(context, place) &&
         (path_is_within(target, context->workspace) || (blocked->search && !is_home))))
        return;
    if (!*beneath || !hides || !is_public(compiler, target))
        extend(compiler, &outranking, "", slots_at(compiler, block, place, blocked->link));
}

static bool matches_anywhere(const struct block *block)
{
    return text_equal(block->directory, "/") && text_starts_with(block->wildcards, "**/");
}

// The link stands for a directory that the pattern passes through, as `.git/hooks` for `.git/hooks/*`.
static void cover_rest(struct compiler *compiler, const struct blocked_link *blocked, const char *wildcards)
{
    const struct block *block = &blocked->block;
    mode_t mode = resolve_mode(&compiler->for_blocks, blocked->target);
    if (mode ? !S_ISDIR(mode) : text_starts_with(wildcards, "**/"))
        return;
    if (wildcards != block->wildcards || !path_is_within(blocked->target, block->directory))
        extend(compiler, blocked, wildcards, block->slots);
}

static void cover(struct compiler *compiler, const struct block *block, const char *link, const char *search)
{
    AUTO_VECTOR struct progress progress = search_follow(block->directory, block->wildcards, link);
    bool is_whole = is_match(block, &progress);
    if (!is_whole && progress.left.count <= (size_t)matches_anywhere(block))
        return;
    AUTO_FREE char *target = find_target(compiler, link);
    struct blocked_link blocked = {*block, link, search, target};
    if (target && is_whole)
        cover_whole(compiler, &blocked, progress.beneath);
    vector_each(left, &progress.left)
        if (target && (!is_whole || binds_only_files(block)))
            cover_rest(compiler, &blocked, *left);
}

// The longest run of plain characters in the first name, which every path that gets anywhere has.
static char *longest_literal(const char *wildcards)
{
    const char *best = wildcards;
    size_t most = 0;
    for (const char *at = wildcards; *at && !strchr("/[\\", *at); at += strspn(at, "*?")) {
        size_t length = strcspn(at, "*?/[\\");
        best = length > most ? at : best;
        most = length > most ? length : most;
        at += length;
    }
    return must(strndup(best, most));
}

static void follow_anywhere(struct compiler *compiler, const struct block *block)
{
    links_search_places(compiler);
    AUTO_FREE char *literal = longest_literal(block->wildcards + strlen("**/"));
    vector_each(link, &compiler->links.found)
        if (strstr(*link, literal))
            cover(compiler, block, *link, FOUND_ANYWHERE);
    vector_each(link, &compiler->links.granted)
        if (strstr(*link, literal))
            cover(compiler, block, *link, NULL);
}

static size_t budget_for(const struct compiler *compiler, const struct block *block)
{
    const char *workspace = compiler->context->workspace;
    if (!*block->wildcards && is_catch_all(compiler->context, block->directory))
        return 1;
    if (*block->wildcards && text_equal(block->directory, workspace))
        return SEARCH_WORKSPACE_BUDGET;
    return PK_MARK_RULE(block->mark) < compiler->first_policy_rule ? BASELINE_BUDGET : ENTRY_BUDGET;
}

static void follow_beneath(struct compiler *compiler, const struct block *block)
{
    struct searcher *searcher = &compiler->links.searcher;
    AUTO_STRINGS strings recalled = {0};
    const strings *found = &recalled;
    // A package manager's links lead to the project's own sources.
    if (!facts_recall_found(block->directory, &recalled) &&
        S_ISDIR(resolve_mode(&compiler->for_blocks, block->directory)) &&
        (*block->wildcards || !name_globs_match(&searcher->unsearched, block->directory)))
        found =
            &inputs_search(searcher, block->directory, block->wildcards, budget_for(compiler, block))->links;
    vector_each(link, found)
        cover(compiler, block, *link, block->directory);
    vector_each(link, &compiler->links.granted)
        cover(compiler, block, *link, NULL);
}

static int refuse_as_too_many(const struct compiler *compiler, const struct block *block)
{
    const struct entry *entry = compiled_entry(compiler->output, PK_MARK_RULE(block->mark));
    error_set("with the other blocks, it leads through more than %d symlinks; block the directory that they "
              "lead to instead",
              MAX_FOLLOWED);
    return entry->file ? entry_blame(entry) : fail(E2BIG, "%s: %s", entry->text, error_message());
}

int links_follow(struct compiler *compiler)
{
    struct links *links = &compiler->links;
    TRY(compile_secrets(compiler));
    // Each link that is followed adds a block, which is followed in its turn.
    for (size_t index = 0; index < links->blocks.count; index++) {
        const struct block block = links->blocks.items[index];
        if ((block.mark & PK_MARK_EXCEPTION) || (binds_only_files(&block) && !*block.wildcards))
            continue;
        compiler->nfa.rule = PK_MARK_RULE(block.mark);
        (matches_anywhere(&block) ? follow_anywhere : follow_beneath)(compiler, &block);
        if (intern_count(&links->followed) > MAX_FOLLOWED)
            return refuse_as_too_many(compiler, &block);
    }
    compiler->output->is_in_secrets =
        links_is_named(compiler, compiler->context->workspace, SLOT(BASE_DENY_READ));
    return 0;
}

void links_free(struct links *links)
{
    vector_each(block, &links->blocks) {
        free(block->directory);
        free(block->wildcards);
    }
    vector_each(opening, &links->openings)
        free(opening->path);
    free(links->blocks.items);
    free(links->openings.items);
    free(links->secret_kinds.items);
    free(links->tools.items);
    strings_free(&links->granted);
    strings_free(&links->git_files);
    strings_free(&links->found);
    strings_free(&links->candidates);
    intern_free(&links->followed);
    searcher_free(&links->searcher);
}

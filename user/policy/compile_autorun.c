// Files that run code later. Where two rules of one slot match, the later decides: so those that review a
// subtree come before every plain block, and those on git's own files, which nothing may lift, come last.
#include "automaton/glob.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "policy/compiler.h"
#include "policy/pattern.h"

// The nodes, each before a slash, from which a git directory's own names are matched.
struct git_anchors {
    nfa_node top, worktree, modules;
    nfa_node any; // One of those, or a submodule's.
};

static uint16_t with_review(struct compiler *compiler, uint16_t mark, enum pk_review_format format,
                            bool covers_cache)
{
    compiler->output->rules.items[compiler->output->rules.count - 1].review =
        (struct pk_review){format, covers_cache};
    return mark;
}

// What a symlink with such a name leads to gets the mark too.
static void follow_links(struct compiler *compiler, const char *wildcards, uint16_t mark)
{
    vector_push(&compiler->links.blocks,
                {copy_string("/"), copy_string(wildcards), SLOT(BASE_DENY_WRITE), mark});
}

static void review_from(struct compiler *compiler, unsigned root, const char *directory, size_t length)
{
    struct nfa *nfa = &compiler->nfa;
    nfa_node place = nfa_bytes(nfa, nfa->roots[root], directory, text_equal(directory, "/") ? 0 : length);
    nfa_join(nfa, place, compiler->reviewed_names[root]);
}

// The names are many, and would multiply with every wildcard of every rule. So they are looked for only
// where a sandbox can write. The directory may itself be the start of one, which then starts with a dot.
void compile_review_beneath(struct compiler *compiler, const char *directory)
{
    if (!compiler->reviewed_names[PK_ROOT_PATH] || path_is_within(directory, "/proc") ||
        text_equal(directory, NULL_DEVICE))
        return;
    const char *hidden = strstr(directory, "/.");
    if (hidden)
        review_from(compiler, PK_ROOT_PATH, directory, (size_t)(hidden - directory));
    review_from(compiler, PK_ROOT_PATH, directory, strlen(directory));
}

static void start_reviewed_names(struct compiler *compiler)
{
    const struct context *context = compiler->context;
    compiler->nfa.group = REVIEWED_NAMES;
    for (unsigned root = PK_ROOT_PATH; root <= compiler_last_root(compiler); root++)
        compiler->reviewed_names[root] = nfa_add_node(&compiler->nfa);
    compiler->nfa.group = 0;
    vector_each(directory, &context->scratch)
        if (!context->scratch_is_fresh)
            compile_review_beneath(compiler, *directory);
    if (context->audits) {
        review_from(compiler, PK_ROOT_PATH_FIRM, "/", 0);
        review_from(compiler, PK_ROOT_PATH_FIRM, context->workspace, strlen(context->workspace));
    }
}

// `path` is as a profile has it. CLAUDE_CONFIG_DIR and its like move it to where no listed name matches.
static void review_moved(struct compiler *compiler, const char *path, uint16_t mark)
{
    AUTO_PATTERN struct pattern usual = pattern_split(path, PATTERN_BLOCKING, compiler->context);
    AUTO_STRINGS strings moved = {0};
    if (usual.literal)
        compile_relocate(compiler, usual.literal, &moved);
    vector_each(place, &moved)
        compile_block(compiler, &(struct pattern){*place, usual.wildcards}, SLOT(BASE_DENY_WRITE), mark);
}

static void review_anywhere(struct compiler *compiler, const struct entry *entry,
                            enum pk_review_format format)
{
    struct nfa *nfa = &compiler->nfa;
    uint16_t mark = with_review(compiler, compiler_add_rule(compiler, entry), format, false);
    if (*entry->text == '!') {
        compile_dependency(compiler, entry->text + 1, REVIEWED_NAMES);
        return;
    }
    AUTO_FREE char *wildcards = format_string("**/%s", entry->text);
    nfa->group = REVIEWED_NAMES;
    for (unsigned root = PK_ROOT_PATH; root <= compiler_last_root(compiler); root++)
        nfa_mark(nfa, glob_add_until_certain(nfa, compiler->reviewed_names[root], "/", wildcards),
                 PK_PATH_BASE_DENY_WRITE, mark, NFA_BLOCKS);
    nfa->group = 0;
    follow_links(compiler, wildcards, mark);
    if (compiler->context->variables.count) {
        AUTO_FREE char *in_home = path_join("~", entry->text);
        review_moved(compiler, in_home, mark);
    }
}

static void review_state(struct compiler *compiler, const struct entry *entry)
{
    AUTO_PATTERN struct pattern pattern = pattern_split(entry->text, PATTERN_PLAIN, compiler->context);
    if (!pattern.literal)
        return;
    uint16_t mark = with_review(compiler, compiler_add_rule(compiler, entry), PK_REVIEW_STATE, false);
    compile_block(compiler, &pattern, SLOT(BASE_DENY_WRITE), mark);
    review_moved(compiler, entry->text, mark);
}

static void review_each(struct compiler *compiler, const strings *paths, const char *rule,
                        enum pk_review_format format)
{
    vector_each(path, paths)
        compile_block(compiler, &(struct pattern){*path, ""}, SLOT(BASE_DENY_WRITE),
                      with_review(compiler, compiler_add_implied_rule(compiler, rule, *path), format, false));
}

// git writes through a symlink, and a log's line starts with a name that the sandbox can set.
static void review_git_links(struct compiler *compiler)
{
    static const char *const places[] = {"**/.git/*", "**/*.git/logs", "**/*.git/worktrees"};
    struct nfa *nfa = &compiler->nfa;
    uint16_t mark =
        compiler_add_implied_rule(compiler, "baseline:git-directory", "symlinks among git's files");
    with_review(compiler, mark, PK_REVIEW_LINKS, false);
    for (unsigned root = PK_ROOT_PATH; root <= compiler_last_root(compiler); root++)
        for (size_t index = 0; index < ARRAY_LENGTH(places); index++)
            nfa_mark(nfa, glob_add_until_certain(nfa, nfa->roots[root], "/", places[index]),
                     PK_PATH_BASE_DENY_WRITE, mark, NFA_BLOCKS);
}

void compile_reviewed_paths(struct compiler *compiler, const struct git_repository *repository)
{
    bool has_baseline = !compiler->input->policy->switches[SWITCH_NO_BASELINE];
    if (has_baseline)
        review_git_links(compiler);
    start_reviewed_names(compiler);
    vector_each(profile, compiler->input->profiles) {
        if (!profile->is_picked)
            continue;
        vector_each(entry, &profile->policy.lists[LIST_REVIEWED_SETTINGS])
            review_anywhere(compiler, entry, PK_REVIEW_SETTINGS);
        vector_each(entry, &profile->policy.lists[LIST_REVIEWED_PATHS])
            review_anywhere(compiler, entry, PK_REVIEW_COMMITTED);
        vector_each(entry, &profile->policy.lists[LIST_AGENT_STATE])
            review_state(compiler, entry);
    }
    if (has_baseline) {
        uint16_t mark = compiler_add_implied_rule(compiler, "baseline:git-programs", "what a hook links to");
        follow_links(compiler, "**/.git/hooks/*", with_review(compiler, mark, PK_REVIEW_COMMITTED, false));
    }
    review_each(compiler, &repository->programs, "baseline:git-programs", PK_REVIEW_COMMITTED);
    review_each(compiler, &repository->includes, "baseline:git-settings", PK_REVIEW_GIT_SETTINGS);
}

// Lets `node` stand also for what `wildcards` match from `from`.
static void join(struct nfa *nfa, nfa_node from, const char *wildcards, nfa_node node)
{
    nfa_join(nfa, glob_add_name(nfa, from, wildcards), node);
}

// Submodules of any depth share one loop, since each loop multiplies the automaton's states.
static struct git_anchors add_anchors(struct compiler *compiler, nfa_node root,
                                      const struct git_repository *repository)
{
    struct nfa *nfa = &compiler->nfa;
    struct git_anchors anchors = {
        .top = nfa_add_node(nfa), .modules = nfa_add_node(nfa), .any = nfa_add_node(nfa)};
    nfa->group = GIT_DIRECTORY_NAMES;
    nfa_node anywhere = nfa_add_node(nfa);
    nfa_join(nfa, root, anywhere);
    vector_each(profile, compiler->input->profiles)
        vector_each(name, &profile->policy.lists[LIST_GIT_DIRECTORIES]) {
            AUTO_FREE char *wildcards = format_string("**/%s", name->text);
            join(nfa, anywhere, wildcards, anchors.top);
        }
    nfa->group = 0;
    vector_each(directory, &repository->directories)
        if (!text_equal(path_name(*directory), ".git") &&
            !path_is_within(compiler->context->workspace, *directory))
            nfa_join(nfa, nfa_bytes(nfa, root, *directory, strlen(*directory)), anchors.top);
    anchors.worktree = glob_add_name(nfa, anchors.top, "worktrees/*");
    join(nfa, anchors.top, "modules", anchors.modules);
    join(nfa, anchors.worktree, "modules", anchors.modules);
    join(nfa, anchors.modules, "**/*", anchors.any);
    nfa_join(nfa, anchors.top, anchors.any);
    nfa_join(nfa, anchors.worktree, anchors.any);
    static const char *const inner[] = {"modules", "worktrees", "hooks", "refs", "logs"};
    for (size_t index = 0; index < ARRAY_LENGTH(inner); index++)
        glob_prune_beneath(nfa, anchors.top, inner[index], REVIEWED_NAMES);
    // Every directory there is guarded already.
    glob_prune_beneath(nfa, anchors.modules, "", GIT_DIRECTORY_NAMES);
    return anchors;
}

struct git_rules {
    uint16_t head, links, pointer, common, settings, hooks, samples, in_samples, objects;
};

static struct git_rules number_git_rules(struct compiler *compiler)
{
#define RULE(name, text, format, covers_cache)                                                               \
    with_review(compiler, compiler_add_implied_rule(compiler, "baseline:" name, text), format, covers_cache)
    struct git_rules rules;
    rules.head = RULE("git-directory", "HEAD, outside a git directory", PK_REVIEW_GIT_HEAD, false);
    rules.links = RULE("git-directory", "symlinks among submodules and worktrees", PK_REVIEW_LINKS, true);
    rules.pointer = RULE("git-directory", "a file called .git", PK_REVIEW_GIT_POINTER, false);
    rules.common = RULE("git-directory", "commondir", PK_REVIEW_GIT_POINTER, true);
    rules.settings = RULE("git-settings", "config and config.worktree", PK_REVIEW_GIT_SETTINGS, true);
    rules.hooks = RULE("git-hooks", "hooks/*", PK_REVIEW_NONE, true);
    rules.samples = RULE("git-hooks", "!hooks/*.sample", PK_REVIEW_NONE, true) | PK_MARK_EXCEPTION;
    rules.in_samples = RULE("git-hooks", "hooks/*.sample/*", PK_REVIEW_NONE, true);
    rules.objects = RULE("git-directory", "objects, beside a log or a remote's HEAD", PK_REVIEW_NONE, false);
    return rules;
}

static void mark_file(struct nfa *nfa, nfa_node from, const char *wildcards, uint16_t mark)
{
    nfa_mark(nfa, glob_add_path(nfa, from, "/", wildcards), PK_PATH_SECRET_FILE_WRITE, mark, NFA_BLOCKS);
}

static void mark_beneath(struct nfa *nfa, nfa_node from, const char *wildcards, uint16_t mark)
{
    nfa_mark(nfa, glob_add_until_certain(nfa, from, "/", wildcards), PK_PATH_BASE_DENY_WRITE, mark,
             mark & PK_MARK_EXCEPTION ? NFA_OPENS : NFA_BLOCKS);
}

static void guard_git_directory(struct nfa *nfa, nfa_node directory, const struct git_rules *rules)
{
    mark_file(nfa, directory, "HEAD", rules->links);
    mark_file(nfa, directory, "config", rules->settings);
    mark_file(nfa, directory, "config.worktree", rules->settings);
    mark_beneath(nfa, directory, "hooks/*", rules->hooks);
    mark_beneath(nfa, directory, "hooks/*.sample", rules->samples);
    mark_beneath(nfa, directory, "hooks/*.sample/*", rules->in_samples);
}

// git keeps a file called HEAD in these too. With no `objects` beside it, it makes no repository.
static void allow_other_heads(struct nfa *nfa, const struct git_anchors *anchors,
                              const struct git_rules *rules)
{
    nfa_node remotes = nfa_add_node(nfa), place = nfa_add_node(nfa);
    join(nfa, anchors->top, "refs/remotes", remotes);
    join(nfa, anchors->top, "logs/refs/remotes", remotes);
    join(nfa, remotes, "*", place);
    join(nfa, anchors->top, "logs", place);
    join(nfa, anchors->worktree, "logs", place);
    mark_file(nfa, place, "HEAD", rules->links);
    mark_beneath(nfa, place, "objects", rules->objects);
}

void compile_git_files(struct compiler *compiler, const struct git_repository *repository)
{
    struct nfa *nfa = &compiler->nfa;
    struct git_rules rules = number_git_rules(compiler);
    follow_links(compiler, "**/.git/hooks/*.sample", rules.samples);
    for (unsigned index = PK_ROOT_PATH; index <= compiler_last_root(compiler); index++) {
        nfa_node root = nfa->roots[index];
        struct git_anchors anchors = add_anchors(compiler, root, repository);
        mark_file(nfa, root, "**/HEAD", rules.head);
        mark_file(nfa, root, "**/.git", rules.pointer);
        mark_file(nfa, root, "**/commondir", rules.common);
        mark_file(nfa, anchors.top, "worktrees/*", rules.links);
        mark_file(nfa, anchors.modules, "**/*", rules.links);
        guard_git_directory(nfa, anchors.any, &rules);
        allow_other_heads(nfa, &anchors, &rules);
    }
}

void compile_review_drafts(struct compiler *compiler)
{
    uint16_t mark = compiler_add_implied_rule(compiler, "baseline:review", REVIEW_DRAFT_PREFIX "*");
    with_review(compiler, mark, PK_REVIEW_DRAFT, true);
    for (unsigned root = PK_ROOT_PATH; root <= compiler_last_root(compiler); root++)
        mark_beneath(&compiler->nfa, compiler->nfa.roots[root], "**/" REVIEW_DRAFT_PREFIX "*", mark);
}

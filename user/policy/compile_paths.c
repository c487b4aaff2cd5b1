#include "automaton/glob.h"
#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "policy/compiler.h"
#include "policy/downloads.h"
#include "policy/facts.h"
#include "policy/pattern.h"
#include "policy/relocations.h"
#include "policy/workspace_store.h"
#include "policy/writers.h"
#include "shared/event.h"

#define WRITE_BLOCKS                                                                                         \
    (SLOT(DENY_READ_WRITE) | SLOT(DENY_WRITE) | SLOT(BASE_DENY_READ_WRITE) | SLOT(BASE_DENY_WRITE) |         \
     SLOT(SECRET_FILE_WRITE))
#define QUIET_SLOTS (SLOT(QUIET) | SLOT(QUIET_WRITE))

// In audit mode, the firm root gets everything but the policy's own blocks.
static void change_path(struct compiler *compiler, const char *literal, const char *wildcards, unsigned slots,
                        uint16_t mark, uint16_t cleared, unsigned effects)
{
    struct nfa *nfa = &compiler->nfa;
    bool is_firm = compiler->context->audits && !(slots & POLICY_BLOCKS);
    for (unsigned root = PK_ROOT_PATH; root <= (is_firm ? PK_ROOT_PATH_FIRM : PK_ROOT_PATH); root++) {
        nfa_node from = nfa->group == SECRET_NAMES ? compiler->secret_names[root] : nfa->roots[root];
        // A mark that binds only the last component counts only on the closing slash.
        nfa_node node = slots & (SLOT(SECRET_FILE) | SLOT(SECRET_FILE_WRITE))
                            ? glob_add_path(nfa, from, literal, wildcards)
                            : glob_add_until_certain(nfa, from, literal, wildcards);
        for (unsigned slot = 0; slot < PK_SLOTS; slot++)
            if (slots & 1 << slot)
                nfa_mark(nfa, node, slot, mark, effects);
        if (cleared)
            nfa_clear(nfa, node, cleared, NFA_OPENS);
    }
}

void compile_mark(struct compiler *compiler, const char *literal, const char *wildcards, unsigned slots,
                  uint16_t mark, unsigned effects)
{
    change_path(compiler, literal, wildcards, slots, mark, 0, effects);
}

static void open_firm_root(struct compiler *compiler)
{
    struct nfa *nfa = &compiler->nfa;
    uint16_t mark = compiler_add_implied_rule(compiler, "audit", "/");
    nfa_mark(nfa, glob_add_path(nfa, nfa->roots[PK_ROOT_PATH_FIRM], "/", ""), PK_PATH_SCRATCH, mark, 0);
}

static bool bounds_writing(const struct policy *ceiling)
{
    return ceiling->has_list[LIST_WRITE] || ceiling->has_list[LIST_WORKSPACE];
}

// A dry run's mounts are made at its start, so no grant or reload can give it another place to write.
static bool can_be_written(const struct compiler *compiler, const char *literal, const char *wildcards)
{
    struct context *context = compiler->context;
    if (!context->is_dry_run || compiler->input->is_ceiling || !compiler->for_allows.writable ||
        context_overlays(context, literal, wildcards))
        return true;
    if (context->plans_scratch)
        vector_push(&context->overlaid, {copy_string(literal), copy_string(wildcards)});
    return context->plans_scratch;
}

// Every sandbox has some devices, and those are not worth a record.
static void note_writable(struct compiler *compiler, const char *literal, const char *wildcards)
{
    if (!path_is_within(literal, "/proc") &&
        (!path_is_within(literal, "/dev") || text_equal(literal, "/dev") ||
         path_is_within(literal, "/dev/shm")))
        strings_keep(&compiler->output->writable, writers_place(literal, wildcards));
}

static void allow_resolved(struct compiler *compiler, const char *literal, const char *wildcards,
                           unsigned slots, uint16_t mark, bool reopens)
{
    if ((slots & SLOT(WRITE)) && !can_be_written(compiler, literal, wildcards))
        slots = SLOT(READ);
    uint16_t reopened = slots & SLOT(WRITE) ? READ_BLOCKS | WRITE_BLOCKS : READ_BLOCKS;
    const struct entry *entry = reopens ? compiled_entry(compiler->output, PK_MARK_RULE(mark)) : NULL;
    // It was saved with no thought of the policy that this run has.
    if (entry && entry->is_saved)
        reopened &= ~POLICY_BLOCKS;
    // Of several files, reopen_own_blocks tells which blocks are this one's.
    const char *file = entry && compiler->input->policy->bases.count ? entry->file : NULL;
    uint16_t cleared = file ? reopened & ~POLICY_BLOCKS : reopened;
    // Whoever can write a file can read it, so a ceiling's bound on reading is one on writing too.
    if (compiler->input->is_ceiling && compiler->for_allows.writable &&
        !bounds_writing(compiler->input->policy))
        slots |= SLOT(WRITE);
    if (slots & SLOT(WRITE))
        compile_review_beneath(compiler, literal);
    change_path(compiler, literal, wildcards, slots, mark, reopens && !*wildcards ? cleared : 0, 0);
    if (!compiler->for_allows.writable)
        return;
    compile_keep_visible(compiler, literal);
    if (slots & SLOT(WRITE))
        note_writable(compiler, literal, wildcards);
    const char *workspace = compiler->context->workspace;
    if (reopens && !compiler->input->is_ceiling &&
        (text_equal(literal, workspace) || !path_is_within(literal, workspace)))
        compile_secret_names_beneath(compiler, literal);
    if (reopens && !*wildcards)
        vector_push(&compiler->links.openings, {copy_string(literal), reopened, file});
}

void compile_allow(struct compiler *compiler, const char *literal, const char *wildcards, unsigned slots,
                   uint16_t mark)
{
    allow_resolved(compiler, literal, wildcards, slots, mark, false);
}

static void allow_list(struct compiler *compiler, const struct policy *source, enum policy_list list,
                       unsigned slots)
{
    vector_each(entry, &source->lists[list]) {
        AUTO_PATTERN struct pattern pattern = pattern_split(entry->text, PATTERN_ALLOWING, compiler->context);
        if (!pattern.literal)
            continue;
        // An agent's state is where the user's variables put it. Those never widen a ceiling.
        AUTO_STRINGS strings places = {0};
        if (list == LIST_WRITE && profile_is_agent(source) && !compiler->input->is_ceiling)
            relocations_in_use(compiler->input->profiles, compiler->context, pattern.literal, &places);
        else
            strings_add(&places, pattern.literal);
        uint16_t mark = compiler_add_rule(compiler, entry);
        vector_each(place, &places) {
            AUTO_FREE char *literal = resolve_path(entry->is_saved ? NULL : &compiler->for_allows, *place);
            if (!text_equal(*place, pattern.literal) && compile_is_too_wide(compiler, literal))
                continue;
            // Each name that is a wildcard costs a copy of all the rules on names, so none is spent on a
            // tool's folder that the user lacks.
            if (source->origin == ORIGIN_BUILT_IN && list == LIST_READ && *pattern.wildcards &&
                strchr(pattern.wildcards + 1, '/') && !facts_stat(compiler->context->root, literal).mode)
                continue;
            allow_resolved(compiler, literal, pattern.wildcards, slots, mark, source->origin == ORIGIN_USER);
            if (source->origin != ORIGIN_USER && compiler->for_allows.writable)
                links_note_grant(compiler, *place);
        }
    }
}

// A block covers both the path as written and where it leads.
void compile_block(struct compiler *compiler, const struct pattern *pattern, unsigned slots, uint16_t mark)
{
    unsigned effects = slots & QUIET_SLOTS ? 0 : pattern->is_exception ? NFA_OPENS : NFA_BLOCKS;
    mark |= pattern->is_exception ? PK_MARK_EXCEPTION : 0;
    // Whoever could replace a symlink on the way could make the entry mean another file.
    AUTO_STRINGS strings spellings = {0};
    if (!pattern->is_exception)
        resolve_spellings(&compiler->for_blocks, pattern->literal, &spellings);
    // With no link on the way, both ways of resolving agree.
    if (spellings.count != 1)
        strings_keep(&spellings, resolve_path(&compiler->for_allows, pattern->literal));
    vector_each(spelling, &spellings)
        if (spellings.count == 1 || !text_equal(*spelling, NULL_DEVICE))
            compile_mark(compiler, *spelling, pattern->wildcards, slots, mark, effects);
    // A sandbox makes the links in picket's own cache, and those beside a scenario may lead to its task.
    bool is_self_protection = (slots & (SLOT(PRIVATE) | SLOT(SEALED))) && !compiler->first_policy_rule;
    if (effects && (!is_self_protection || text_equal(pattern->literal, CONFIG_DIRECTORY)))
        vector_push(&compiler->links.blocks,
                    {TAKE(spellings.items[0]), copy_string(pattern->wildcards), slots, mark});
}

void compile_relocate(const struct compiler *compiler, const char *path, strings *moved)
{
    relocations_apply(compiler->input->profiles, compiler->context, path, moved);
}

static void block_list(struct compiler *compiler, const struct policy *source, enum policy_list list,
                       unsigned slots)
{
    vector_each(entry, &source->lists[list]) {
        AUTO_PATTERN struct pattern pattern = pattern_split(entry->text, PATTERN_BLOCKING, compiler->context);
        if (!pattern.literal)
            continue;
        uint16_t mark = compiler_add_rule(compiler, entry);
        compiler->output->rules.items[compiler->output->rules.count - 1].review.goes_by_name =
            list == LIST_SECRET_DIRECTORIES;
        if ((list == LIST_SECRET_FILES || list == LIST_SECRET_DIRECTORIES) &&
            text_equal(pattern.literal, "/") && text_starts_with(pattern.wildcards, "**/"))
            compiler->nfa.group = SECRET_NAMES;
        compile_block(compiler, &pattern, slots, mark);
        compiler->nfa.group = 0;
        AUTO_STRINGS strings moved = {0};
        if (source->origin != ORIGIN_USER)
            compile_relocate(compiler, pattern.literal, &moved);
        vector_each(path, &moved)
            compile_block(compiler, &(struct pattern){*path, pattern.wildcards, pattern.is_exception}, slots,
                          mark);
    }
}

static void block_implied(struct compiler *compiler, const char *rule, const char *path, unsigned slots)
{
    compile_block(compiler, &(struct pattern){(char *)path, ""}, slots,
                  compiler_add_implied_rule(compiler, rule, path));
}

static bool names_directory(const struct compiler *compiler, const struct policy *source,
                            const char *directory)
{
    static const enum policy_list lists[] = {LIST_READ, LIST_WRITE};
    for (size_t index = 0; source && index < ARRAY_LENGTH(lists); index++)
        vector_each(entry, &source->lists[lists[index]]) {
            if (!strstr(entry->text, path_name(directory)))
                continue;
            AUTO_PATTERN struct pattern pattern =
                pattern_split(entry->text, PATTERN_ALLOWING, compiler->context);
            if (pattern.literal && !*pattern.wildcards && text_equal(pattern.literal, directory))
                return true;
        }
    return false;
}

static void block_login_in(struct compiler *compiler, const struct entry *entry, const char *directory,
                           const char *in_place_of)
{
    const struct compile_input *input = compiler->input;
    if (names_directory(compiler, input->policy, directory) ||
        names_directory(compiler, input->grants, directory))
        return;
    vector_each(profile, input->profiles) {
        const char *named = profile_is_agent(&profile->policy) ? in_place_of : directory;
        if (profile->is_picked && named && names_directory(compiler, &profile->policy, named))
            return;
    }
    uint16_t mark = compiler_add_rule(compiler, entry);
    const struct context start = {.workspace = (char *)directory, .home = compiler->context->home};
    json_each(name, entry->value) {
        AUTO_PATTERN struct pattern file = pattern_split(name->valuestring, PATTERN_ALLOWING, &start);
        if (file.literal)
            compile_block(compiler, &file, BASE_SECRET_SLOTS, mark);
    }
}

// A profile reopens nothing, so the login of an agent that is meant to run here is never blocked.
static void block_login(struct compiler *compiler, const struct entry *entry)
{
    AUTO_PATTERN struct pattern usual = pattern_split(entry->text, PATTERN_PLAIN, compiler->context);
    if (!usual.literal)
        return;
    AUTO_STRINGS strings moved = {0};
    compile_relocate(compiler, usual.literal, &moved);
    // Once a variable has moved an agent, the login in the usual place is another account's.
    block_login_in(compiler, entry, usual.literal, moved.count ? NULL : usual.literal);
    vector_each(directory, &moved)
        block_login_in(compiler, entry, *directory, usual.literal);
}

static void add_profile(struct compiler *compiler, const struct policy *profile)
{
    allow_list(compiler, profile, LIST_READ, SLOT(READ));
    allow_list(compiler, profile, LIST_WRITE, READ_AND_WRITE);
    if (compiler->input->is_ceiling)
        return;
    vector_each(entry, &profile->lists[LIST_DEPENDENCIES])
        compile_dependency(compiler, entry->text, SECRET_NAMES | REVIEWED_NAMES | DEPENDENCY_NAMES);
    block_list(compiler, profile, LIST_BLOCKED_READ, BASE_SECRET_SLOTS);
    vector_each(login, &profile->lists[LIST_LOGINS])
        block_login(compiler, login);
    block_list(compiler, profile, LIST_BLOCKED_WRITE, SLOT(BASE_DENY_WRITE));
    block_list(compiler, profile, LIST_SECRET_FILES, SLOT(SECRET_FILE) | SLOT(SECRET_FILE_WRITE));
    vector_each(kind, &profile->lists[LIST_SECRET_CONTENTS])
        vector_push(&compiler->links.secret_kinds, {kind, compiler_add_rule(compiler, kind)});
    vector_each(tool, &profile->lists[LIST_TOOL_SETTINGS])
        vector_push(&compiler->links.tools, {tool, compiler_add_rule(compiler, tool)});
    block_list(compiler, profile, LIST_QUIET_READS, SLOT(QUIET));
    block_list(compiler, profile, LIST_QUIET_WRITES, SLOT(QUIET_WRITE));
}

static void allow_implied(struct compiler *compiler, const char *rule, const char *path)
{
    AUTO_FREE char *resolved = resolve_path(&compiler->for_allows, path);
    allow_resolved(compiler, resolved, "", SLOT(READ), compiler_add_implied_rule(compiler, rule, resolved),
                   false);
    links_note_grant(compiler, path);
}

static void allow_program(struct compiler *compiler, const char *rule, const char *path)
{
    AUTO_FREE char *file = path ? resolve_path(&compiler->for_allows, path) : NULL;
    if (file && S_ISREG(resolve_mode(&compiler->for_allows, file)))
        allow_implied(compiler, rule, path);
}

// git dies if it cannot open a file that its settings include, and what is in one can run a command.
static void add_git_files(struct compiler *compiler)
{
    strings *files = &compiler->links.git_files;
    git_files_find(&compiler->for_allows, compiler->input->profiles, compiler->context->home, files);
    vector_each(file, files) {
        allow_implied(compiler, "baseline:gitconfig", *file);
        block_implied(compiler, "baseline:gitconfig", *file, SLOT(BASE_DENY_WRITE));
    }
}

// The parts of the baseline that depend on the workspace and the command.
static void add_implied_baseline(struct compiler *compiler)
{
    const struct context *context = compiler->context;
    AUTO_FREE char *git = git_outside_directory(&compiler->for_allows, context);
    if (git)
        allow_resolved(compiler, git, "", READ_AND_WRITE,
                       compiler_add_implied_rule(compiler, "baseline:worktree", git), false);
    add_git_files(compiler);
    AUTO_STRINGS strings parts = {0};
    toolchains_find(compiler, &parts);
    vector_each(part, &parts)
        allow_implied(compiler, "baseline:toolchain", *part);
    allow_program(compiler, "baseline:launched", context->launched_file);
    allow_program(compiler, "baseline:why", context->client);
}

// The kernel numbers these as it goes, so pk_is_raw_device cannot know them.
static void block_raw_devices(struct compiler *compiler)
{
    static const char *const names[] = {"nvme*", "ng[0-9]*", "bsg", "hidraw*", "watchdog*"};
    uint16_t mark = compiler_add_implied_rule(compiler, "self-protection", "raw devices in /dev");
    for (size_t index = 0; index < ARRAY_LENGTH(names); index++)
        compile_mark(compiler, "/dev", names[index], SLOT(PRIVATE), mark, NFA_BLOCKS);
}

static void add_self_protection(struct compiler *compiler)
{
    static const char *const hosts[] = {RUN_DIRECTORY, STATE_DIRECTORY, DAEMON_SETTINGS, FLEET_CREDENTIALS};
    static const char *const users[] = {CACHE_DIRECTORY_IN_HOME, STATE_DIRECTORY_IN_HOME, FLEET_KEY_IN_HOME};
    const struct context *context = compiler->context;
    for (size_t index = 0; index < ARRAY_LENGTH(hosts); index++)
        block_implied(compiler, "self-protection", hosts[index], SLOT(PRIVATE));
    for (size_t index = 0; context->home && index < ARRAY_LENGTH(users); index++) {
        AUTO_FREE char *path = path_join(context->home, users[index]);
        block_implied(compiler, "self-protection", path, SLOT(PRIVATE));
    }
    // Also where HOME names another place, or the sandbox is root's.
    uint16_t mark = compiler_add_implied_rule(compiler, "self-protection", STATE_DIRECTORY_IN_HOME);
    compile_mark(compiler, "/home", "*/" STATE_DIRECTORY_IN_HOME, SLOT(PRIVATE), mark, NFA_BLOCKS);
    compile_mark(compiler, "/root/" STATE_DIRECTORY_IN_HOME, "", SLOT(PRIVATE), mark, NFA_BLOCKS);
    block_raw_devices(compiler);
    compile_mark(compiler, "/", "**/" STORE_NAME, SLOT(SEALED),
                 compiler_add_implied_rule(compiler, "self-protection", STORE_NAME), NFA_BLOCKS);
    block_implied(compiler, "self-protection", CONFIG_DIRECTORY, SLOT(SEALED));
    vector_each(file, &context->sealed)
        block_implied(compiler, "self-protection", *file, SLOT(SEALED));
}

static void add_workspace(struct compiler *compiler)
{
    const struct policy *policy = compiler->input->policy;
    const char *workspace = compiler->context->workspace;
    if (!compiler->input->is_ceiling) {
        uint16_t mark = compiler_add_implied_rule(compiler, "workspace.root", workspace);
        const entries *root = &policy->lists[LIST_WORKSPACE];
        // A root that a file chooses is that file's entry, and one that the user chooses is nobody's.
        if (policy->bases.count && root->count && !compiler->context->workspace_is_fixed &&
            !text_is_any(root->items->text, STRINGS(".", "./")))
            compiler->output->rules.items[compiler->output->rules.count - 1].entry.file = root->items->file;
        allow_resolved(compiler, workspace, "", READ_AND_WRITE, mark, true);
        return;
    }
    // A ceiling's root says where workspaces may be.
    allow_list(compiler, policy, LIST_WORKSPACE, READ_AND_WRITE);
    if (compiler->for_allows.writable && !policy->has_list[LIST_READ])
        compile_mark(compiler, "/", "", bounds_writing(policy) ? SLOT(READ) : READ_AND_WRITE,
                     compiler_add_implied_rule(compiler, "ceiling", "/"), 0);
}

void compile_writable_paths(struct compiler *compiler)
{
    const struct compile_input *input = compiler->input;
    vector_each(profile, input->profiles)
        if (profile->is_picked)
            allow_list(compiler, &profile->policy, LIST_WRITE, READ_AND_WRITE);
    if (input->policy->switches[SWITCH_WRITABLE_OUTSIDE_ROOT])
        allow_list(compiler, input->policy, LIST_READ, READ_AND_WRITE);
    allow_list(compiler, input->policy, LIST_WRITE, READ_AND_WRITE);
    if (input->grants)
        allow_list(compiler, input->grants, LIST_WRITE, READ_AND_WRITE);
    add_workspace(compiler);
}

// Like a block, a fault covers both the path as written and where it leads.
static void add_faults(struct compiler *compiler)
{
    struct nfa *nfa = &compiler->nfa;
    vector_each(entry, &compiler->input->policy->lists[LIST_FAULT_PATHS]) {
        AUTO_PATTERN struct pattern pattern = pattern_split(entry->text, PATTERN_BLOCKING, compiler->context);
        if (!pattern.literal)
            continue;
        uint16_t mark = compiler_add_rule(compiler, entry);
        AUTO_STRINGS strings spellings = {0};
        strings_keep(&spellings, resolve_path(&compiler->for_allows, pattern.literal));
        resolve_spellings(&compiler->for_blocks, pattern.literal, &spellings);
        vector_each(spelling, &spellings)
            nfa_mark(
                nfa,
                glob_add_until_certain(nfa, nfa->roots[PK_ROOT_PATH_FAULT], *spelling, pattern.wildcards),
                PK_PATH_FAULT, mark, 0);
    }
}

// Once the blocks have been extended through every symlink.
static void reopen_own_blocks(struct compiler *compiler)
{
    struct nfa *nfa = &compiler->nfa;
    vector_each(opening, &compiler->links.openings) {
        unsigned slots = opening->file ? links_reopened_slots(compiler, opening) : 0;
        if (slots)
            nfa_clear(nfa, glob_add_until_certain(nfa, nfa->roots[PK_ROOT_PATH], opening->path, ""),
                      (uint16_t)slots, NFA_OPENS);
    }
}

int compile_paths(struct compiler *compiler)
{
    const struct compile_input *input = compiler->input;
    const struct policy *policy = input->policy;
    bool has_baseline = !input->is_ceiling && !policy->switches[SWITCH_NO_BASELINE];
    AUTO_GIT_REPOSITORY struct git_repository repository = {0};
    if (has_baseline)
        git_repository_find(&compiler->for_blocks, compiler->context, input->profiles, &repository);
    if (!input->is_ceiling) {
        compile_secret_names_beneath(compiler, "/");
        compile_reviewed_paths(compiler, &repository);
    }
    compile_listings(compiler, LIST_LISTINGS, SLOT(READ));
    if (!input->is_ceiling)
        compile_listings(compiler, LIST_QUIET_LISTINGS, SLOT(QUIET));
    // First, so that a block on a place outranks them.
    vector_each(profile, input->profiles)
        if (profile->is_picked && !input->is_ceiling)
            block_list(compiler, &profile->policy, LIST_SECRET_DIRECTORIES, BASE_SECRET_SLOTS);
    vector_each(profile, input->profiles)
        if (profile->is_picked)
            add_profile(compiler, &profile->policy);
    if (has_baseline) {
        add_implied_baseline(compiler);
        compile_git_files(compiler, &repository);
    }
    if (!input->is_ceiling) {
        compile_review_drafts(compiler);
        add_self_protection(compiler);
    }
    if (compiler->context->audits)
        open_firm_root(compiler);

    compiler->first_policy_rule = PK_RULE_FIRST_LISTED + (uint32_t)compiler->output->rules.count;
    if (has_baseline)
        compile_repository(compiler);
    if (input->grants) {
        allow_list(compiler, input->grants, LIST_READ, SLOT(READ));
        allow_list(compiler, input->grants, LIST_WRITE, READ_AND_WRITE);
    }
    allow_list(compiler, policy, LIST_READ,
               policy->switches[SWITCH_WRITABLE_OUTSIDE_ROOT] ? READ_AND_WRITE : SLOT(READ));
    allow_list(compiler, policy, LIST_WRITE, READ_AND_WRITE);
    add_workspace(compiler);
    block_list(compiler, policy, LIST_BLOCKED_READ, SLOT(DENY_READ) | SLOT(DENY_READ_WRITE));
    block_list(compiler, policy, LIST_BLOCKED_WRITE, SLOT(DENY_WRITE));
    block_list(compiler, policy, LIST_TRIP_PATHS, SLOT(PRIVATE));
    add_faults(compiler);
    links_prepare(compiler);
    compile_named(compiler);
    compile_settings(compiler);
    downloads_compile(compiler);
    TRY(links_follow(compiler));
    reopen_own_blocks(compiler);
    return 0;
}

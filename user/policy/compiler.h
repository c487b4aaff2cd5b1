// What the parts of the compiler share.
#pragma once

#include "automaton/nfa.h"
#include "policy/compile.h"
#include "policy/git_files.h"
#include "policy/resolve.h"
#include "policy/search.h"

#define SLOT(name) (1 << PK_PATH_##name)
#define READ_AND_WRITE (SLOT(READ) | SLOT(WRITE))
#define READ_BLOCKS (SLOT(DENY_READ) | SLOT(BASE_DENY_READ) | SLOT(SECRET_FILE))
#define BASE_SECRET_SLOTS (SLOT(BASE_DENY_READ) | SLOT(BASE_DENY_READ_WRITE))
#define POLICY_BLOCKS (SLOT(DENY_READ) | SLOT(DENY_READ_WRITE) | SLOT(DENY_WRITE))
// People link a file to it to turn that file off, and all else needs it.
#define NULL_DEVICE "/dev/null"

// The groups of nodes that are pruned.
enum {
    REVIEWED_NAMES = 1 << 0,
    GIT_DIRECTORY_NAMES = 1 << 1,
    SECRET_NAMES = 1 << 2,
    DEPENDENCY_NAMES = 1 << 3,
};

struct block {
    char *directory, *wildcards; // A pattern, with its literal part resolved.
    unsigned slots;
    uint16_t mark;
};

// A plain allow entry of the user's, or the workspace.
struct opening {
    char *path;
    unsigned slots;   // The blocks that it lifts.
    const char *file; // If set, it lifts no block of another of the policy's files.
};

// An entry of secretContents or toolSettings, whose files are blocked once they have been found.
struct marked_entry {
    const struct entry *entry;
    uint16_t mark;
};

struct links {
    VECTOR(struct block) blocks;
    VECTOR(struct opening) openings;
    VECTOR(struct marked_entry) secret_kinds, tools;
    strings granted;        // Names, through a symlink, of what picket allows by itself.
    strings git_files;      // Those that git's global settings name.
    struct intern followed; // What a block has been extended to.
    struct searcher searcher;
    // The workspace and the user's allowed directories, once they have been searched.
    bool has_searched;
    strings found, candidates;
};

struct compiler {
    const struct compile_input *input;
    struct context *context;
    struct compiled *output;
    struct nfa nfa;
    struct resolve_options for_blocks; // Follows every symlink.
    struct resolve_options for_allows; // Follows none that a sandbox could have made.
    struct links links;
    nfa_node reviewed_names[PK_ROOT_PATH_FIRM + 1]; // By root: where those that match at any depth start.
    nfa_node secret_names[PK_ROOT_PATH_FIRM + 1];   // These two likewise.
    nfa_node dependency_names[PK_ROOT_PATH_FIRM + 1];
    bool has_only_mocks; // A dry run that reaches nothing real. Never a ceiling.
    uint32_t flags;
    uint32_t first_policy_rule;
};

static inline unsigned compiler_last_root(const struct compiler *compiler)
{
    return compiler->context->audits ? PK_ROOT_PATH_FIRM : PK_ROOT_PATH;
}

// Numbers a rule, in order: where several match, the last decides. Returns its mark.
uint16_t compiler_add_rule(struct compiler *compiler, const struct entry *entry);
// The same for a rule that is in no file.
uint16_t compiler_add_implied_rule(struct compiler *compiler, const char *name, const char *text);

// Only what is writable, with no blocks: the tables for `for_allows`.
void compile_writable_paths(struct compiler *compiler);
int compile_paths(struct compiler *compiler);
// Marks a resolved path in each root that has these slots.
void compile_mark(struct compiler *compiler, const char *literal, const char *wildcards, unsigned slots,
                  uint16_t mark, unsigned effects);
// Before every other rule in these slots.
void compile_listings(struct compiler *compiler, enum policy_list list, unsigned slots);
// Allows a resolved path, and reopens no block.
void compile_allow(struct compiler *compiler, const char *literal, const char *wildcards, unsigned slots,
                   uint16_t mark);
// Among the policy's own rules, so that what is read there is on record.
void compile_repository(struct compiler *compiler);
// Blocks the path as written and where it leads, and has links_follow see to the symlinks beneath it.
void compile_block(struct compiler *compiler, const struct pattern *pattern, unsigned slots, uint16_t mark);
// compile_secrets.c. Has secret names be looked for beneath a directory, also if that lies in a dependency's.
void compile_secret_names_beneath(struct compiler *compiler, const char *directory);
// Keeps groups of names out of the directories whose path ends so.
void compile_dependency(struct compiler *compiler, const char *ending, uint8_t groups);
// Appends where the user's variables move a path that a profile names.
void compile_relocate(const struct compiler *compiler, const char *path, strings *moved);
// Whether a variable that names this resolved path must not open it.
bool compile_is_too_wide(const struct compiler *compiler, const char *path);
// After links_prepare, in this order.
void compile_named(struct compiler *compiler);
void compile_settings(struct compiler *compiler);
// Lets a file or a directory that `source` has found be read, unless it is secret.
void compile_named_path(struct compiler *compiler, const struct entry *source, const char *path,
                        bool is_searched);
// For links_follow to call.
int compile_secrets(struct compiler *compiler);
// compile_autorun.c, in the order in which their rules are numbered.
void compile_reviewed_paths(struct compiler *compiler, const struct git_repository *repository);
void compile_git_files(struct compiler *compiler, const struct git_repository *repository);
void compile_review_drafts(struct compiler *compiler);
// For each place that is made writable.
void compile_review_beneath(struct compiler *compiler, const char *directory);
int compile_commands(struct compiler *compiler);
void compile_network(struct compiler *compiler);
// If `path` lies in scratch space, has the host's file show through there.
void compile_keep_visible(struct compiler *compiler, const char *path);
// Once nothing more is to be kept visible.
void compile_scratch(struct compiler *compiler);

// compile_links.c
void links_note_grant(struct compiler *compiler, const char *path);
// Once the secret kinds are known, and before any of the rest.
void links_prepare(struct compiler *compiler);
// Searches the workspace and the user's allowed directories, once, for `found` and `candidates`.
void links_search_places(struct compiler *compiler);
// Whether a block with one of these slots names the path, or a directory above it.
bool links_is_named(const struct compiler *compiler, const char *path, unsigned slots);
int links_follow(struct compiler *compiler);
// After that: which of the policy's slots an opening can clear and take no other file's block along.
unsigned links_reopened_slots(const struct compiler *compiler, const struct opening *opening);
void links_free(struct links *links);

// toolchains.c
// The readable parts of each installation that holds a directory of PATH, or the launched command.
// A profile's "toolchains" say how to know one.
void toolchains_find(const struct compiler *compiler, strings *parts);

// Policy + profiles + context -> tables.
#pragma once

#include "policy/cache_file.h"
#include "policy/context.h"
#include "policy/policy.h"
#include "policy/profiles.h"
#include "policy/provenance.h"
#include "shared/tables.h"

struct compile_input {
    const struct policy *policy;
    const profiles *profiles;    // Already picked.
    struct context *context;     // Changed only if it plans scratch.
    const struct policy *grants; // More allow entries. May be NULL.
    // The policy is the host's ceiling: what it leaves out is unconstrained, and nothing reopens it.
    bool is_ceiling;
    struct search_index *search_index; // May be NULL.
    struct provenance_user user;
};

struct compiled_rule {
    struct entry entry;
    struct pk_endpoint mock;
    struct pk_review review;
};

struct compiled {
    struct pk_tables_header *tables;
    struct cache_file cache_file;       // If it is mapped, the tables lie in it.
    VECTOR(struct compiled_rule) rules; // From PK_RULE_FIRST_LISTED on. They point into the input.
    strings owned;
    strings secrets;       // The files that secretContents blocks.
    long long tables_id;   // Names these very tables while they are in the start cache, and is otherwise 0.
    strings downloads;     // The user's packages that the repository needs.
    strings cut_downloads; // The tools whose search for those met a limit.
    strings withheld;      // The packages that only a sandbox may have named,
    strings unvouched;     // and the files that may name them.
    strings writable;      // Every place, as writers_place gives it.
    bool has_lock_files;   // Or build files.
    bool lacks_provenance; // No file can be told from a sandbox's.
    bool doubts_times;     // A lock file's do not show who changed it last.
    cJSON *settings;       // The tools' settings files, as compile_settings.c lists them. May be NULL.
    bool is_in_secrets;    // The baseline would block the workspace.
    bool is_search_cut;    // The workspace could not be searched whole.
};

// How the expressions in secretContents are read.
#define SECRET_EXPRESSION_FLAGS (REG_EXTENDED | REG_ICASE | REG_NEWLINE | REG_NOSUB)

#define AUTO_COMPILED CLEANUP(compiled_free)

int compile(const struct compile_input *input, struct compiled *compiled);
// Of a rule from PK_RULE_FIRST_LISTED on.
const struct entry *compiled_entry(const struct compiled *compiled, unsigned rule);
void compiled_free(struct compiled *compiled);

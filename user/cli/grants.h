// Giving grants and taking them back: in live sandboxes, and for good.
#pragma once

#include "launch/identity.h"
#include "policy/grants.h"
#include "policy/plan.h"

enum grant_span {
    GRANT_FOR_RUN,  // Until the sandbox ends, or is reloaded.
    GRANT_FOR_GOOD, // Saved for the sandbox's workspace, and live at once.
};

// grants.c. Neither prints anything. Each fails with the reason if the grant could have no effect.
int grants_give(const char *sandbox, const struct grant_kind *kind, const char *entry, enum grant_span span);
int grants_give_briefly(const char *sandbox, const struct grant_kind *kind, const char *entry,
                        long long length_ms);

// grants_live.c. A grant with a source joins the sandbox's context. Any other needs grant_set_end.
int grants_give_live(const char *sandbox, const cJSON *grant);
void grant_set_end(cJSON *grant, long long until_ms);

struct grant_filter {
    const cJSON *wanted; // NULL for all.
    bool only_saved;
    const struct context *context;
};
// Both move the grants that the filter matches to `taken`.
void grants_extract(cJSON *grants, const struct grant_filter *filter, cJSON *taken);
int grants_take_live(const char *sandbox, const struct grant_filter *filter, cJSON *taken);

// grants_saved.c
int grants_require_outside(void);

struct grant_scope {
    struct identity identity; // Whose rights this process has taken on.
    struct plan plan;         // Of the next run in the workspace. Not yet compiled.
    char *sandbox;            // The id of the one that was named, or NULL.
    bool is_live;
};

#define AUTO_GRANT_SCOPE CLEANUP(grant_scope_free)

// The workspace and policy of a sandbox, which may have ended. With none, those that `run` would have with
// these flags. All three may be NULL.
int grant_scope_find(const char *sandbox, const char *policy_file, const char *workspace,
                     struct grant_scope *scope);
// Appends the ids of the user's live sandboxes in that workspace. With no daemon, there are none.
int grant_scope_list_live(const struct grant_scope *scope, strings *ids);
void grant_scope_free(struct grant_scope *scope);
// Checks the grants, resolves their paths in place, and saves them all or none.
int grants_save(struct grant_scope *scope, cJSON *grants);
// Appends those that were saved and no longer are. Returns 1 if it dropped a replaced directory's record.
int grants_forget(const struct grant_scope *scope, const struct grant_filter *filter, cJSON *taken);
// A path's entry with its symlinks resolved, as far as its first wildcard. Returns a string to free.
char *grant_resolve(const cJSON *grant, const struct context *context,
                    const struct pk_tables_header *writable);

// One sandbox's policy on its way from a file to tables. Every command that needs a verdict goes
// through here, so they all agree.
#pragma once

#include "policy/ceiling.h"
#include "policy/facts.h"
#include "policy/query.h"
#include "policy/writers.h"

struct plan {
    struct policy policy;
    char *policy_file;     // Absolute, or NULL.
    bool is_trusted;       // That file was not named, but picked up.
    struct policy granted; // Every grant that it was last compiled with.
    profiles profiles;
    struct context context;
    struct compiled compiled;
    struct facts facts; // From every time that it was compiled.
    char *facts_text;   // The same as JSON, where the start cache has them so.
    struct ceiling ceiling;
    strings named_keys;                // Variables that an agent's own settings take its key from.
    struct search_index *search_index; // May be NULL.
    struct provenance_user user;       // Set for a plan that a sandbox is to get.
};

#define AUTO_PLAN CLEANUP(plan_free)

// Reads the policy, or takes {} for NULL, and the profiles. The context may already be filled in.
int plan_load(struct plan *plan, const char *policy_file);
// The same with profiles_load_lazily.
int plan_load_lazily(struct plan *plan, const char *policy_file);
// The rest of that, for a plan whose policy is read already.
int plan_adopt_policy(struct plan *plan, const char *policy_file);
// As plan_load, for a policy that the daemon has kept. Takes the document over.
int plan_load_document(struct plan *plan, cJSON *document, const char *policy_file);
// plan_saved.c. After plan_use_environment: plan_load_lazily and plan_choose_workspace. If the context has
// `uses_saved`, it also gets the workspace's saved grants and, if no file is named, a trusted picket.json.
int plan_load_workspace(struct plan *plan, const char *policy_file, const char *named);
// Replaces the context's grants with those that are saved now.
int plan_renew_grants(struct plan *plan);
// Whether the policy or a grant does.
bool plan_names_profile(const struct plan *plan, const char *name);
// Either may be NULL.
void plan_use_environment(struct plan *plan, const char *home, const char *search_path);
// Notes the variables that move a tool's files, such as XDG_CONFIG_HOME, or that name a file or a
// destination. With no `look_up`, they are our own.
void plan_use_variables(struct plan *plan, const char *(*look_up)(const void *source, const char *name),
                        const void *source);
// `named` if it is given, else the policy's root, else the current directory. It need not exist.
void plan_choose_workspace(struct plan *plan, const char *named);
// Fails unless it is a directory, and one that is neither a home nor above one or was named outright.
int plan_check_workspace(const struct plan *plan);
// The same for one that the baseline would block, which takes compiling to tell.
int plan_check_compiled_workspace(const struct plan *plan);
// Plans on the private /tmp and its like that `run` mounts.
void plan_offer_scratch(struct plan *plan);
// `grants` are in addition to the context's. They may be NULL, and must outlive the compiled rules.
int plan_compile(struct plan *plan, const struct policy *grants);
// The daemon applies the ceiling by itself. This is for answering as it would.
int plan_add_ceiling(struct plan *plan);
struct rulebook plan_rules(const struct plan *plan);
// Whether the sandbox sees scratch space at this path, and not the host's file.
bool plan_hides(const struct plan *plan, const char *path);
// Where the caller is, if the policy opens that place, and otherwise the workspace. Returns a string to free.
char *plan_start_directory(const struct plan *plan);
// Whether a file cannot be read, although neither the policy nor the ceiling blocks it.
bool plan_baseline_hides(const struct plan *plan, const char *file);
// Whether the search has blocked it.
bool plan_found_secret(const struct plan *plan, const char *path);
// Says what nothing else would show: that a search was cut short, and which of a project's settings files
// are blocked. `copied` are those that have a copy. It may be NULL.
void plan_say_findings(const struct plan *plan, const strings *copied);
// Of those findings, which of the user's packages stay unreadable.
void plan_say_downloads(const struct plan *plan);
// For a plan that is compiled, and outlives the result.
struct writer plan_writer(const struct plan *plan);
// Sets the members that tell the daemon, and so the log, which policy this is.
void plan_describe(const struct plan *plan, cJSON *body);
// Of those, the ones that a replay needs to compile it again.
void plan_describe_host(const struct plan *plan, cJSON *body);
void plan_free(struct plan *plan);

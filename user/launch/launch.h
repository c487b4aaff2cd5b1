// Everything that is settled before a sandbox's command starts.
#pragma once

#include "launch/script.h"
#include "policy/plan.h"
#include "policy/variables.h"

// Never freed: a process ends with its launch.
struct launch {
    // From the command line. All but argv may be NULL.
    char **argv;
    const char *policy_file, *workspace, *events_file;
    const cJSON *policy;      // If set, stands for what `policy_file` holds.
    bool in_vm;               // It is prepared here, and run by a guest's daemon.
    bool is_quiet;            // Nothing is summed up at the end.
    long long kept_tables_id; // Of the tables that the daemon has from an earlier start, or 0.
    long long ask_ms;         // How long a request waits for its answer, or 0.
    bool uses_start_cache;    // The caller needs neither the plan's facts nor its list of rules.

    strings words; // Holds argv once an agent's profile has added to it.
    struct identity identity;
    struct plan plan;
    struct script script; // A dry run begins it with its own mounts.
    // If set, takes the daemon's reply before the command runs.
    int (*note_start)(void *context, const cJSON *reply);
    void *note_context;
    int events; // The events file, or -1.
    char *start_directory;
    strings environment;
    struct stripped stripped;
    // Places in scratch space, or NULL.
    char *cache, *scratch_home;
    char *cache_source; // The workspace's own cache on the host, or NULL if it lasts only for this run.
    int cache_lock;     // Keeps that from being pruned. Valid once it is set.
    char *git_settings; // Stands in for the user's own, where those cannot be read.
    char *gnupg_home;   // Stands in for the user's own, under the signing profile.
    char *git_identity; // Its contents.
    cJSON *settings;    // The tools' files that get a copy over them, or a link in the cache.
};

// prepare.c. Fails with -ENOEXEC if there is no such command.
int launch_prepare(struct launch *launch);
// Sets "command", shortened and redacted for the record. `argv` ends with NULL.
void launch_describe_command(char *const *argv, cJSON *body);

// outside.c: runs a program unconfined, as the user, and collects what it prints. A program that
// the sandbox could have written is refused. argv[0] is overwritten.
int launch_run_outside(const struct launch *launch, char **argv, struct buffer *output);
// The same for a program of any kind, which could load code from a place that a variable names.
int launch_run_token_command(const struct launch *launch, char **argv, struct buffer *output);

// ask.c. After settings_prepare.
void ask_prepare(struct launch *launch);

// desktop.c. Does nothing where there is no desktop, and does not wait for one.
void desktop_notify(const struct launch *launch, const cJSON *alert);

// environment.c
int environment_prepare(struct launch *launch);
// Replaces a variable, or with NULL removes it.
void environment_set(strings *environment, const char *name, const char *value);

// gitconfig.c. Gives git a stand-in for the user's settings, unless the sandbox can open them all.
void gitconfig_prepare(struct launch *launch, const char *scratch);

// settings.c
void settings_prepare(struct launch *launch);
bool settings_have_copy(const struct launch *launch, const char *file);
// Gives an empty value to each variable that was stripped although a settings file needs it.
void settings_define_variables(struct launch *launch);
// Once all else is mounted.
void settings_plan_mounts(const struct launch *launch, struct script *script);
// For the job, after its "confine".
void settings_plan_links(const struct launch *launch, struct script *script);

// discover.c. For a plan that is compiled, and is compiled again if anything is found.
int discover_destinations(struct plan *plan, const struct identity *identity);

// endpoints.c. What an agent's keys and own settings call for, for a plan that is compiled.
void endpoints_discover(struct plan *plan, const struct policy *profile);

// agent.c
void agent_pick(struct launch *launch);
// Once its destinations have been found.
void agent_announce(struct launch *launch);
// Appends the paths in one list of the picked profiles, or of `only` one, resolved, where the user's
// variables put them.
void agent_list_places(const struct plan *plan, const struct policy *only, enum policy_list list,
                       strings *places);
void agent_plan_directories(const struct launch *launch, struct script *script);

// signing.c. After settings_prepare and environment_prepare.
void signing_prepare(struct launch *launch);
// For the job, after its "confine".
void signing_plan(const struct launch *launch, struct script *script);

// cache_seeds.c. For the job, after its "confine".
void cache_seeds_plan(const struct launch *launch, struct script *script);

// tool_options.c
void tool_options_apply(struct launch *launch, const struct policy *profile);

// mounts.c
void mounts_plan(const struct launch *launch, struct script *script);
// Appends the directories outside scratch space that get a private mount.
void mounts_list_private(const struct launch *launch, strings *paths);
// Whether picket-launch can make the caller its namespaces.
int mounts_try_namespaces(void);

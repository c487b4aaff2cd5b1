// What a policy's entries are relative to. It is fixed when a sandbox starts, and kept for reloads.
#pragma once

#include "base/json.h"
#include "policy/pattern.h"

#define MAX_LOCAL_NETWORKS 256

struct context {
    char *root;      // Where the sandbox's "/" is seen from here; NULL for our own. Not kept.
    char *workspace; // Resolved.
    char *home;      // May be NULL.
    char *search_path;
    char *launched;      // The command as it was given, and
    char *launched_file; // where it was found. Both may be NULL.
    char *client;        // The picket program, which a sandbox may run as `why` and `hook`. May be NULL.
    uint32_t seed;       // Decides which attempts a fault with a rate hits.
    bool is_dry_run;
    bool is_probe;           // `picket probe` tests the rules, so what it trips alarms nobody.
    bool has_live_network;   // A dry run keeps the policy's egress.
    bool workspace_is_fixed; // --workspace named it, so no policy moves it.
    bool audits;             // Denials by the policy are logged and go ahead.
    bool scratch_is_fresh;   // `run` mounts it empty; an attached target brings its own.
    bool uses_saved;         // What the user has saved for the workspace applies, as under `run`.
    bool plans_scratch;      // Compiling is to fill in the next two. Not kept.
    strings scratch;         // Directories that are the sandbox's alone.
    strings kept;            // The host's files and directories that show through beneath them.
    strings sealed;          // Files that the sandbox may not change, such as its policy.
    strings variables;       // "NAME=/path", for those that a profile knows to move or to name a place.
    strings discovered;      // "RULE=destination", for what a profile's network.discover has found.
    strings repositories;    // If the workspace is part of a work tree: the nearest, then each superproject.
    strings agents;          // Profiles that the launched command picked.
    strings local_networks;  // The host's public ones, which count as private.
    cJSON *grants;           // From the flags of `run`, and saved ones: see grants.h. May be NULL.
    // All that a dry run can write, resolved. Filled in with the scratch space.
    VECTOR(struct pattern) overlaid;
};

#define AUTO_CONTEXT CLEANUP(context_free)

cJSON *context_to_json(const struct context *context);
int context_from_json(const cJSON *json, struct context *context);
// Replaces `local_networks` with the host's that have public addresses, written as in a policy.
void context_find_local_networks(struct context *context);
// For a path beneath a private scratch directory, the entry of that directory that holds it.
// Otherwise NULL. Returns a string to free.
char *context_scratch_entry(const struct context *context, const char *path);
// Whether scratch space takes the place of the host's file.
bool context_hides(const struct context *context, const char *path);
// Of the workspace's own folder of package caches. Returns a string to free.
char *context_cache_name(const struct context *context);
// Whether the sandbox is a dry run that can reach nothing real.
bool context_has_only_mocks(const struct context *context);
// Whether a dry run has covered all that an entry matches.
bool context_overlays(const struct context *context, const char *literal, const char *wildcards);
void context_free(struct context *context);

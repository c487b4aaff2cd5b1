// A policy, or a profile, that has been read and found well-formed. Nothing here looks at the host.
#pragma once

#include "base/json.h"
#include "shared/tables.h"

struct entry {
    const char *text; // For a member of a map, its key.
    const cJSON *value;
    const char *rule; // As events name it: "filesystem.blockedReadPaths[2]".
    const char *file;
    int line;
    bool is_saved; // A saved grant. It follows no symlink, and lifts no block of a policy.
};

typedef VECTOR(struct entry) entries;

enum policy_list {
    LIST_WORKSPACE, // At most one.
    LIST_READ,
    LIST_WRITE,
    LIST_BLOCKED_READ,
    LIST_BLOCKED_WRITE,
    LIST_COMMANDS_ALLOWED,
    LIST_COMMANDS_DENIED,
    LIST_ACTIONS,
    LIST_NETWORK_ALLOWED,
    LIST_NETWORK_PRIVATE,
    LIST_NETWORK_DENIED,
    LIST_LISTEN,
    LIST_MOCKS,
    LIST_PASSED_VARIABLES,
    LIST_TOKEN_COMMANDS,
    LIST_PROFILES,
    LIST_TRIP_PATHS,
    LIST_TRIP_COMMANDS,
    LIST_TRIP_DESTINATIONS,
    LIST_FAULT_PATHS, // These three are in the order of the three above.
    LIST_FAULT_COMMANDS,
    LIST_FAULT_DESTINATIONS,
    // Only profiles have the rest.
    LIST_SECRET_FILES,
    LIST_SECRET_DIRECTORIES,
    LIST_DEPENDENCIES,
    LIST_LOGINS,
    LIST_SECRET_CONTENTS,
    LIST_UNSEARCHED,
    LIST_RELOCATIONS,
    LIST_PATH_VARIABLES,
    LIST_INSTALLATION_VARIABLES,
    LIST_TOOL_SETTINGS,
    LIST_DISCOVERED,
    LIST_QUIET_READS,
    LIST_QUIET_WRITES,
    LIST_LISTINGS,
    LIST_QUIET_LISTINGS,
    LIST_BUILD_PATHS,
    LIST_PRIVATE_PATHS,
    LIST_MADE_DIRECTORIES,
    LIST_OWN_SETTINGS,
    LIST_TOOLCHAINS,
    LIST_DOWNLOADS,
    LIST_CACHE_SEEDS,
    LIST_CACHE_LINKS,
    LIST_READ_ONLY_CACHES,
    LIST_OPTIONS,
    LIST_QUIET_SOCKETS,
    LIST_CACHES,
    LIST_ENVIRONMENT,
    LIST_INSTALLED,
    LIST_LAUNCHED,
    LIST_ARGUMENTS,
    LIST_BRIEFING_FILES,
    LIST_BRIEFING_DIRECTORIES,
    LIST_BRIEFING_ARGUMENTS,
    LIST_BRIEFING_VARIABLES,
    LIST_BRIEFING_APPENDED,
    LIST_BRIEFING_UNLESS, // At most one.
    LIST_BRIEFING_UNLESS_IN,
    LIST_REVIEWED_PATHS,
    LIST_REVIEWED_SETTINGS,
    LIST_AGENT_STATE,
    LIST_HARMLESS_STATE,
    LIST_GIT_DIRECTORIES,
    LIST_GIT_HARMLESS,
    LIST_GIT_ADDRESSES,
    LIST_GIT_PROGRAMS,
    LIST_GIT_HOOKS,
    LIST_COUNT,
};

// Each is false unless the policy says otherwise.
enum policy_switch {
    SWITCH_WRITABLE_OUTSIDE_ROOT,
    SWITCH_EGRESS_OPEN,
    SWITCH_INHERIT_TOKENS,
    SWITCH_NO_BASELINE,
    SWITCH_COUNT,
};

enum policy_origin {
    ORIGIN_USER,
    ORIGIN_PROFILE,
    ORIGIN_BUILT_IN, // A profile whose entries the tests have checked, so that no start need.
};

struct retry_cap {
    uint64_t most; // 0 for no cap.
    double seconds;
    enum pk_response response;
};

struct policy {
    const char *file;
    const char *name; // What its rules' names start with; "" for the user's policy.
    enum policy_origin origin;
    cJSON *document;
    entries lists[LIST_COUNT];
    bool has_list[LIST_COUNT];
    bool switches[SWITCH_COUNT];
    bool has_switch[SWITCH_COUNT];
    double duration_minutes; // 0 for no limit.
    struct retry_cap retries;
    size_t rule_count;
    strings owned;
    strings bases;    // The files that it extends. Their entries' `file` points here.
    strings files;    // If it was read from regular files: all of them, absolute.
    cJSON *overruled; // Likewise: see merge.h. May be NULL.
};

#define AUTO_POLICY CLEANUP(policy_free)

// Takes the document over, also when it fails.
int policy_from_document(cJSON *document, const char *file, const char *name, enum policy_origin origin,
                         struct policy *policy);
// With all that it extends. A NULL path gives the policy {}.
int policy_load(const char *path, struct policy *policy);
// Returns a string to free.
char *policy_hash(const struct policy *policy);
void policy_free(struct policy *policy);

// Fails if that makes too many.
int policy_count_rule(struct policy *policy, const cJSON *value);
// Puts the entry's place in front of the current error message, and returns -EINVAL.
int entry_blame(const struct entry *entry);

// The part of a sandbox's state that outlives the daemon, and its form as JSON. A cJSON member is a document
// that a client or the host supplied, which is logged and handed on as it came. Any pointer may be NULL.
#pragma once

#include <sys/types.h>

#include "base/json.h"
#include "policy/limits.h"

#define ID_LENGTH 10
// Of a `long long` member.
#define UNSET (-1)

enum end_reason {
    END_NONE,
    END_EXITED,
    END_STOPPED,
    END_DETACHED,
    END_FAILED,
    END_EXPIRED,
    END_TRIPWIRE,
    END_LIMIT,
    END_LAUNCHER_GONE,
    END_CGROUP_REMOVED,
    END_LAPSED,
    END_REBOOTED,
    END_UNKNOWN,
    END_REASON_COUNT,
};

enum approval_state {
    APPROVAL_PENDING,
    APPROVAL_APPROVED,
    APPROVAL_REJECTED,
    APPROVAL_USED,
    APPROVAL_STATE_COUNT,
};

struct approval {
    char id[ID_LENGTH + 1];
    uint64_t key; // The kernel's, for the command.
    enum approval_state state;
    cJSON *details; // What was asked, and who answered.
};

// The cgroup's files that hold limits. The first three are in the order of `enum limit`.
enum limit_file {
    FILE_MEMORY_MAX,
    FILE_PIDS_MAX,
    FILE_CPU_MAX,
    FILE_SWAP_MAX,
    LIMIT_FILE_COUNT,
};

struct limit_state {
    double amount; // 0 for no cap.
    char *rule;
    uint64_t counted_before; // The kernel's counter, when an existing cgroup was attached.
    bool is_reached;
};

struct cgroup_setting {
    char *managers; // What the cgroup's manager wanted there. NULL if picket has not touched the file.
    char *set;
};

struct fleet_tables {
    uint64_t enforced, audited;
};

struct saved {
    bool is_attached; // The cgroup is somebody else's.
    bool is_silent;   // Root's probe. It raises no alert, and its verdicts stay out of the metrics.
    bool is_starting; // The log does not have its start yet.
    uid_t owner;
    long long uid;
    char *name, *cgroup, *caller_cgroup;
    uint64_t cgroup_id, started_ms;
    long long launcher_start; // In clock ticks, to tell it from a later process with its pid.
    uint64_t log_after;       // A sequence number that comes before all of its records.
    cJSON *command, *labels, *container_id, *commits;
    cJSON *removed_variables, *edited_variables;

    uint64_t generation; // How many policies it has had.
    uint64_t tables;     // Their key in the kernel, or 0 if the saved state was lost.
    uint64_t table_bytes, expires_ns;
    cJSON *policy, *policy_file, *policy_hash, *profiles, *grants, *context;
    bool audits, has_only_mocks; // As `context` says.

    cJSON *ceiling, *ceiling_host, *fleet;
    long long ceiling_since_ms, fleet_since_ms;
    uint64_t fleet_expires_ns;
    struct fleet_tables fleet_tables;
    bool is_ceiling_unlogged;

    struct limit_state limits[LIMIT_COUNT];
    struct cgroup_setting settings[LIMIT_FILE_COUNT];
    uint64_t watched_bytes; // Its memory limit, if the daemon has to stand in for a controller.
    long long headroom_at_start;
    bool has_unset_limits, is_cut_off;

    VECTOR(struct approval) approvals;
    uint64_t ask_ms;       // How long a request's process waits for the answer. 0 without --ask.
    long long told_after;  // How far in the log its agent has been told of denials,
    uint64_t told_denials; // and of how many.

    bool was_frozen, was_killed, was_expired; // Each is set once it has been carried out.
    enum end_reason end_reason;
    long long status, denials;
    uint64_t denials_lost, allowed_lost; // For the next daemon to log, if this one could not.
};

#define AUTO_SAVED CLEANUP(saved_free)

// What `json` lacks is 0, NULL or UNSET. It may be NULL itself.
void saved_from_json(struct saved *saved, const cJSON *json);
// The object shares the documents, so delete it before they change.
cJSON *saved_to_json(const struct saved *saved);
void saved_copy(struct saved *copy, const struct saved *saved);
void saved_free(struct saved *saved);

// Both take the keys of members. The first replaces those that `json` has, and the second copies them out.
void saved_read(struct saved *saved, const cJSON *json, const char *const *keys);
void saved_describe(const struct saved *saved, cJSON *json, const char *const *keys);

extern const char *const end_reasons[END_REASON_COUNT];
extern const char *const approval_states[APPROVAL_STATE_COUNT];
// Without its key.
cJSON *approval_describe(const struct approval *approval);

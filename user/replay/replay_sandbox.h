// One sandbox in a replay: the effective policy, and what the kernel kept for each process.
#pragma once

#include "replay/replay.h"
#include "report/process_tree.h"

// A script that was allowed to start, until a later record shows its interpreter.
struct waiting_script {
    cJSON *record; // NULL if there is none.
    struct judgement judgement;
    bool is_shown;
};

struct replayed_process {
    struct exec_state state;
    bool is_lineage_unknown; // An ancestor left no record.
    long long last_exec_us;
    struct waiting_script script;
};

struct replayed {
    struct replay *replay;
    struct effective_policy *effective, *earlier; // NULL with no start record, and with no change yet.
    long long started_us, changed_us, ceiling_since_us, fleet_since_us;
    bool
        ends_in_change; // The last record so far is of a change, which its daemon may not have lived to make.
    long long resumed_us; // When the next daemon then took the sandbox over, or 0.
    // Since the last thaw, whether the candidate would have stopped it where it was stopped.
    enum {
        TRIP_NONE,
        TRIP_LIFTED,
        TRIP_UPHELD
    } trip;
    bool has_gap; // Records of allowed actions were lost, so any exec may be missing.
    strings blind_spots;
    struct listeners listeners;
    struct process_tree tree;
    VECTOR(struct replayed_process) processes; // By their number in the tree.
    struct intern lineages;                    // Every one that a process has had.
};

// replay_verdict.c
// `state` is the process's, and matters only for an exec.
struct judgement replayed_judge(struct replayed *sandbox, struct exec_state *state, const cJSON *record);
// Takes the judgement of an action that has a response.
void replayed_follow_trip(struct replayed *sandbox, const struct judgement *judgement, const cJSON *record);

// replay_processes.c
// Judges an action, and reports on it if it is shown.
void replayed_take_action(struct replayed *sandbox, const cJSON *record, bool is_shown);
// Reports on the scripts that are still waiting.
void replayed_settle(struct replayed *sandbox);

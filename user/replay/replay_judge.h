// What the parts of a replay share. Each puts a record's question to the matcher as its hook did.
#pragma once

#include <stdio.h>

#include "replay/effective_policy.h"

#define CEILING_PREFIX "ceiling:"

struct judgement {
    struct verdict verdict;
    const char *unknown; // If set, why there is no verdict.
    bool is_fixed;       // No policy decides it.
};

#define MALFORMED ((struct judgement){.unknown = "the record lacks what such a record holds"})

static inline bool verdict_denies(const struct verdict *verdict)
{
    return verdict->class != PK_ALLOWED && !verdict->audited;
}

// For a verdict that one layer of the ceiling gave when it was asked alone.
static inline struct verdict verdict_of_ceiling(struct verdict alone)
{
    struct verdict verdict = alone;
    verdict.by_ceiling = true;
    snprintf(verdict.rule_name, sizeof verdict.rule_name, CEILING_PREFIX "%.*s", PK_RULE_NAME_BYTES,
             alone.rule_name);
    return verdict;
}

// replay_file.c
struct judgement replay_file(const struct effective_policy *effective, const cJSON *record);
// Says how a candidate takes away uses of the baseline, which are not recorded.
void replay_list_blind_spots(const struct effective_policy *effective, strings *reasons);

// replay_network.c
struct listeners {
    struct intern ports; // Those on which the sandbox has listened.
    bool may_have_others;
};

void listeners_note(struct listeners *listeners, const cJSON *record);
struct judgement replay_network(const struct effective_policy *effective, const struct listeners *listeners,
                                const cJSON *record);

// replay_exec.c
// What the kernel keeps for a process. An exec has up to three steps, and not all are recorded.
struct exec_state {
    struct pk_task task;
    enum {
        STEP_NONE,
        STEP_SCRIPT,
        STEP_INTERPRETER
    } done;
};

// Moves the state on as if the exec went ahead.
struct judgement replay_exec(struct effective_policy *effective, struct exec_state *state,
                             const cJSON *record);
// Ends a script's exec, once a later record has shown the interpreter's file. NULL if none did.
struct judgement replay_interpreter(struct effective_policy *effective, struct exec_state *state,
                                    const cJSON *script, const char *file);

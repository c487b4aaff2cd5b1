// Hands lineages from parent to child as the kernel does, and finds out scripts' interpreters.
#include "event/action.h"
#include "event/reader.h"
#include "event/timestamp.h"
#include "replay/replay_sandbox.h"

#define MAX_LINEAGES 256
#define UNKNOWN_ANCESTOR "it depends on an ancestor of which there is no record"

static void note_lineage(struct replayed *sandbox, const struct replayed_process *process)
{
    struct pk_task task = process->state.task;
    // A script's subshell leaves no record, and may start a command before the interpreter has left one.
    if (process->state.done == STEP_SCRIPT)
        task.lineages = task.pending.lineages;
    struct pk_lineages lineages = pk_inherited_lineages(&task);
    if (intern_count(&sandbox->lineages) < MAX_LINEAGES)
        intern_add(&sandbox->lineages, &lineages, sizeof lineages);
}

static void report_script(struct replayed *sandbox, struct waiting_script *script)
{
    if (script->record && script->is_shown)
        replay_output_add(&sandbox->replay->output, script->record, &script->judgement);
    json_free(&script->record);
}

// `later` is a record of the process or of its child, or NULL.
static void end_script(struct replayed *sandbox, struct replayed_process *process, const cJSON *later)
{
    struct waiting_script *script = &process->script;
    if (!script->record)
        return;
    AUTO_FREE char *file = json_raw_string(later, "exe");
    bool can_judge = sandbox->effective->is_compiled && !sandbox->effective->failure;
    struct judgement rest =
        replay_interpreter(sandbox->effective, &process->state, script->record, can_judge ? file : NULL);
    if (!script->judgement.verdict.class && !script->judgement.unknown &&
        (rest.verdict.class || rest.unknown))
        script->judgement = rest;
    note_lineage(sandbox, process);
    report_script(sandbox, script);
}

static void inherit(struct replayed *sandbox, size_t number, const cJSON *record)
{
    const struct tree_node *node = &sandbox->tree.nodes.items[number];
    struct replayed_process *child = &sandbox->processes.items[number];
    if (node->parent == NO_PROCESS)
        return;
    struct replayed_process *parent = &sandbox->processes.items[node->parent];
    child->is_lineage_unknown = true;
    if (!sandbox->tree.nodes.items[node->parent].has_acted || node->started_us < parent->last_exec_us)
        return;
    end_script(sandbox, parent, record);
    child->state.task.lineages = pk_inherited_lineages(&parent->state.task);
    child->is_lineage_unknown = parent->is_lineage_unknown;
}

// It has the lineage of some process of the sandbox, and that matters only if they disagree.
static struct judgement judge_with_any_lineage(struct replayed *sandbox, struct exec_state *state,
                                               const cJSON *record)
{
    const struct exec_state before = *state;
    struct judgement judgement = replayed_judge(sandbox, state, record);
    // The kernel knew the lineage, under these very rules.
    if (!sandbox->effective->candidate && judgement_outcome(&judgement, record) == OUTCOME_SAME)
        return judgement;
    for (uint32_t number = 0; judgement.verdict.class && number < intern_count(&sandbox->lineages);
         number++) {
        struct exec_state tried = before;
        struct pk_lineages *lineages = &tried.task.lineages;
        memcpy(lineages, intern_get(&sandbox->lineages, number, NULL), sizeof *lineages);
        for (size_t layer = 0; layer <= PK_CEILINGS; layer++)
            lineages->all[layer].role = before.task.lineages.all[layer].role;
        if (!replayed_judge(sandbox, &tried, record).verdict.class) {
            *state = tried;
            return (struct judgement){.unknown = UNKNOWN_ANCESTOR};
        }
    }
    return judgement;
}

// An exec whose record is lost may have been approved, or of a script, or of a program with helpers or
// internal commands.
static bool may_owe_to_lost_exec(const struct replayed *sandbox, const struct verdict *verdict,
                                 const cJSON *record)
{
    if (!sandbox->has_gap || !record_was_allowed(record))
        return false;
    if (record_has(record, "rule", "commands.internal"))
        return verdict->class && verdict->class != PK_TRIPWIRE;
    if (verdict->class == PK_APPROVAL_REQUIRED)
        return sandbox->effective->recorded.policy.lists[LIST_ACTIONS].count || verdict->by_ceiling;
    return verdict->rule == PK_RULE_NOT_LISTED &&
           (record_has(record, "rule", "commands.helpers") || !json_member(record, "rule"));
}

static void take_exec(struct replayed *sandbox, struct replayed_process *process, const cJSON *record,
                      bool is_shown)
{
    struct exec_state state = process->state;
    struct judgement judgement = process->is_lineage_unknown ? judge_with_any_lineage(sandbox, &state, record)
                                                             : replayed_judge(sandbox, &state, record);
    if (may_owe_to_lost_exec(sandbox, &judgement.verdict, record))
        judgement.unknown = UNKNOWN_ANCESTOR;
    replayed_follow_trip(sandbox, &judgement, record);
    bool went_ahead = !record_failed(record);
    if (went_ahead) {
        process->state = state;
        process->last_exec_us = record_time(record, "ts");
        note_lineage(sandbox, process);
    } else {
        process->state.done = STEP_NONE;
    }
    // A failure's text is freed with its policy, so that judgement cannot wait.
    if (state.done == STEP_SCRIPT && went_ahead && !sandbox->effective->failure) {
        process->script = (struct waiting_script){json_copy(record), judgement, is_shown};
        return;
    }
    if (state.done == STEP_SCRIPT && !judgement.verdict.class && !judgement.unknown)
        judgement.unknown = replay_interpreter(sandbox->effective, &state, record, NULL).unknown;
    if (is_shown)
        replay_output_add(&sandbox->replay->output, record, &judgement);
}

void replayed_take_action(struct replayed *sandbox, const cJSON *record, bool is_shown)
{
    bool is_new;
    size_t number = process_tree_place(&sandbox->tree, record, &is_new);
    while (sandbox->processes.count < sandbox->tree.nodes.count)
        vector_push(&sandbox->processes, {0});
    struct replayed_process nobody = {0};
    struct replayed_process *process = number == NO_PROCESS ? &nobody : &sandbox->processes.items[number];
    if (is_new)
        inherit(sandbox, number, record);
    if (json_member(record, "step")) {
        report_script(sandbox, &process->script);
    } else {
        end_script(sandbox, process, record);
        process->state.done = STEP_NONE;
    }

    if (record_is(record, "exec", NULL)) {
        take_exec(sandbox, process, record, is_shown);
        end_script(sandbox, &nobody, NULL);
    } else {
        struct judgement judgement = replayed_judge(sandbox, &process->state, record);
        replayed_follow_trip(sandbox, &judgement, record);
        if (is_shown)
            replay_output_add(&sandbox->replay->output, record, &judgement);
    }
    listeners_note(&sandbox->listeners, record);
}

void replayed_settle(struct replayed *sandbox)
{
    vector_each(process, &sandbox->processes)
        end_script(sandbox, process, NULL);
}

// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// The steps of an exec, as a state machine over struct pk_task. The hooks, `explain` and `replay` all run it.
// For each step the caller describes a program and calls pk_begin_step, pk_judge_exec and pk_end_step.
#pragma once

#include "shared/match.h"

// One execve is PK_STEP_FILE, then PK_STEP_INTERPRETER for each "#!" line, then PK_STEP_COMMITTED if there
// was any such line, and last pk_commit_exec.
enum pk_exec_step {
    PK_STEP_FILE,        // The file that was asked for.
    PK_STEP_INTERPRETER, // Without its arguments, which the kernel has yet to put together.
    PK_STEP_COMMITTED, // The last interpreter again, with the words of the "#!" line: `#!/usr/bin/git push`.
    PK_STEP_LOADED,    // The program that the dynamic loader maps, when that is run directly.
    PK_STEP_CHECK,     // An interpreter only asks whether a script may run.
};

// `facts` has PK_EXEC_SCRIPT and PK_EXEC_APPROVED, as they apply. One approval lasts for the whole execve.
PK_INLINE void pk_begin_step(struct pk_exec *exec, const struct pk_task *task, enum pk_exec_step step,
                             __u32 facts)
{
    exec->flags = facts;
    exec->before = task->lineages;
    if (step == PK_STEP_INTERPRETER) {
        exec->flags |= PK_EXEC_INTERPRETER | PK_EXEC_NO_ARGS | task->pending.approved;
        exec->before = task->pending.lineages;
    } else if (step == PK_STEP_COMMITTED) {
        // The allowlist has had its say. Only a rule that blocks can refuse it now.
        exec->flags |= PK_EXEC_COMMITTED | task->pending.approved;
        exec->before = task->pending.lineages;
        pk_set_role(&exec->before, PK_ROLE_ALLOWED_SCRIPT);
    } else if (step == PK_STEP_CHECK) {
        // The file has not been read, so it is taken for a script. An approval is left for the real exec.
        exec->flags |= PK_EXEC_SCRIPT | PK_EXEC_APPROVED;
    }
}

PK_INLINE void pk_end_step(const struct pk_request *request, struct pk_task *task, enum pk_exec_step step)
{
    if (step == PK_STEP_LOADED && !request->error)
        task->loader_argc = 0;
    if (step != PK_STEP_FILE && step != PK_STEP_INTERPRETER)
        return;
    task->pending.lineages = request->exec.after;
    task->pending.approved = request->exec.flags & PK_EXEC_APPROVED;
    task->pending.traits = request->exec.traits;
    __u32 fault_rule = pk_marked_rule(request, PK_COMMAND_FAULT);
    if (step == PK_STEP_FILE || fault_rule > task->fault_rule)
        task->fault_rule = fault_rule;
}

// Whether the program is env on a "#!" line, which only starts the real interpreter.
PK_INLINE bool pk_exec_is_relayed(const struct pk_task *task, bool is_interpreted)
{
    return is_interpreted && task->pending.traits == PK_TRAIT_RELAY;
}

// The process is now the new program, with `argc` words.
PK_INLINE void pk_commit_exec(struct pk_task *task, bool is_interpreted, __u32 argc)
{
    task->lineages = task->pending.lineages;
    if (!pk_exec_is_relayed(task, is_interpreted))
        pk_set_role(&task->lineages, PK_ROLE_COMMAND);
    task->loader_argc = task->pending.traits == PK_TRAIT_LOADER ? argc : 0;
}

// What a child starts with.
PK_INLINE struct pk_lineages pk_inherited_lineages(const struct pk_task *parent)
{
    struct pk_lineages lineages = parent->lineages;
    pk_set_role(&lineages, PK_ROLE_COMMAND);
    return lineages;
}

// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
#include "shared/match.h"

// Notes where the last component of argv[0] starts, and where the arguments do.
static long find_name(__u32 index, void *context)
{
    struct pk_request *request = *(struct pk_request **)context;
    unsigned long position = request->exec.args_start++;
    PK_OPAQUE(position);
    char byte = PK_TEXT_AT(request, PK_TEXT_ARGV)[position & PK_TEXT_MASK];
    // A login shell is started as "-sh".
    if (byte == '/' || (byte == '-' && position == 0))
        request->exec.name_start = request->exec.args_start;
    return byte == '\0';
}

// Finds the program's name and its arguments in the argv text.
PK_GLOBAL int pk_split_argv(struct pk_request *request)
{
    if (!request)
        return 0;
    request->exec.args_start = request->exec.name_start = 0;
    struct pk_request *context = request;
    pk_loop(request->span[PK_TEXT_ARGV].length, find_name, &context);
    return 0;
}

// Feeds the name that the program was started under, with its NUL.
PK_INLINE void scan_name(struct pk_request *request)
{
    const struct pk_exec *exec = &request->exec;
    pk_scan(request, PK_TEXT_ARGV * PK_TEXT_BYTES + exec->name_start, exec->args_start - exec->name_start);
}

// The rules that know a program wherever it is: by what it is called, or by which file it is.
PK_INLINE void scan_identity(struct pk_request *request, struct pk_known_program *known)
{
    pk_scan_begin(request, PK_ROOT_PROGRAM_NAME);
    scan_name(request);
    known->by_name = request->cursor.state;

    pk_scan_begin(request, PK_ROOT_PROGRAM_FILE);
    pk_scan_hex(request, request->exec.inode, 16);
    pk_scan_hex(request, request->exec.size, 16);
    pk_scan_byte(request, '\0');
    known->by_file = request->cursor.state;
}

// The rules on where a program is, for everyone (family 0) or for one program's descendants.
// An allowed name needs both the name and the path, since some programs pick their job from argv[0].
PK_INLINE void scan_location(struct pk_request *request, __u32 family, struct pk_location_states *states)
{
    pk_scan_begin(request, PK_ROOT_PROGRAM_PAIR);
    pk_scan_hex(request, family, 4);
    scan_name(request);
    pk_scan_text(request, PK_TEXT_TARGET);
    pk_scan_byte(request, '\0');
    states->by_pair = request->cursor.state;

    pk_scan_begin(request, PK_ROOT_PROGRAM_PATH);
    pk_scan_hex(request, family, 4);
    pk_scan_path(request, PK_TEXT_TARGET);
    pk_scan_byte(request, '\0');
    states->by_path = request->cursor.state;
}

// Runs each of a program's scans up to the arguments, unless the request knows where they end.
PK_INLINE const struct pk_known_program *scan_program(struct pk_request *request, __u32 family)
{
    __u64 program = request->exec.program;
    unsigned long index = program + request->tables % 251 + family;
    PK_OPAQUE(index);
    struct pk_known_program *known = &request->known_programs[index & (PK_KNOWN_PROGRAMS - 1)];
    if (program && known->program == program && known->tables == request->tables && known->family == family &&
        pk_tables_open(request)) {
        pk_restore_findings(request, &known->findings);
        return known;
    }
    pk_forget_marks(request);
    scan_identity(request, known);
    scan_location(request, 0, &known->for_all);
    known->for_family = (struct pk_location_states){PK_DEAD_STATE, PK_DEAD_STATE};
    if (family)
        scan_location(request, family, &known->for_family);
    known->program = request->broken ? 0 : program;
    known->tables = request->tables;
    known->family = family;
    pk_save_findings(request, &known->findings);
    return known;
}

// Feeds the arguments from `state` on. Returns whether a rule might have matched what was cut from them.
PK_GLOBAL int pk_scan_args(struct pk_request *request, __u32 state)
{
    if (!request)
        return true;
    if ((request->exec.flags & PK_EXEC_NO_ARGS) || state == PK_DEAD_STATE)
        return false;
    __u32 start = request->exec.args_start;
    request->cursor.state = state;
    pk_scan(request, PK_TEXT_ARGV * PK_TEXT_BYTES + start, request->span[PK_TEXT_ARGV].length - start);
    return (request->event.flags & PK_EVENT_ARGV_CUT) && pk_scan_guard(request);
}

// The same for one of the further passes.
PK_INLINE int scan_pass(struct pk_request *request, __u32 state, __u32 pass)
{
    request->cursor.state = state;
    pk_scan_byte(request, PK_PASS_BYTE);
    pk_scan_byte(request, 'a' + (pass >> 4));
    pk_scan_byte(request, 'a' + (pass & 0xf));
    return pk_scan_args(request, request->cursor.state);
}

// Gathers the marks of every rule on the command, in any order, since none of them clears another.
// Returns whether a rule that blocks might have matched what was cut from the arguments.
PK_GLOBAL int pk_match_command(struct pk_request *request, __u32 family)
{
    if (!request)
        return true;
    const struct pk_known_program *known = scan_program(request, family);
    pk_scan_args(request, known->for_family.by_pair);
    pk_scan_args(request, known->for_family.by_path);
    pk_scan_args(request, known->for_all.by_pair);
    int undecided = pk_scan_args(request, known->for_all.by_path);
    undecided |= pk_scan_args(request, known->by_name);
    undecided |= pk_scan_args(request, known->by_file);
    for (__u32 pass = 0; pass < PK_MAX_PASSES && pass < request->cursor.marks.slot[PK_COMMAND_PASSES];
         pass++) {
        undecided |= scan_pass(request, known->for_all.by_path, pass);
        undecided |= scan_pass(request, known->by_name, pass);
        undecided |= scan_pass(request, known->by_file, pass);
    }
    // A pass that was left out could hold a rule that blocks.
    if (request->cursor.marks.slot[PK_COMMAND_PASSES] > PK_MAX_PASSES)
        request->broken = true;
    return undecided;
}

// For a command that a tool runs as one of its own steps, as `git stash` does `git reset --hard`, forgets the
// denials and approvals that pk_match_command found, and allows it. A tripwire still holds.
PK_GLOBAL int pk_match_internal(struct pk_request *request, __u32 parent)
{
    if (!request || (request->event.flags & PK_EVENT_ARGV_CUT))
        return 0;
    struct pk_marks *marks = &request->cursor.marks, found = *marks;
    pk_scan_begin(request, PK_ROOT_INTERNAL);
    pk_scan_hex(request, parent, PK_PARENT_DIGITS);
    scan_name(request);
    pk_scan_text(request, PK_TEXT_TARGET);
    pk_scan_byte(request, '\0');
    pk_scan_args(request, request->cursor.state);
    // An argument may have held the same byte.
    *marks = found;
    pk_scan_byte(request, PK_END_BYTE);
    if (!marks->slot[PK_COMMAND_INTERNAL] ||
        (marks->slot[PK_COMMAND_BINDS_ALL] | marks->slot[PK_COMMAND_BINDS_OPEN])) {
        *marks = found;
        return 0;
    }
    marks->slot[PK_COMMAND_DENY] = marks->slot[PK_COMMAND_APPROVAL] = 0;
    marks->slot[PK_COMMAND_ALLOW] = marks->slot[PK_COMMAND_INTERNAL];
    return 0;
}

PK_INLINE int judge_against_allowlist(struct pk_request *request, __u32 role, struct pk_lineage *after)
{
    const struct pk_exec *exec = &request->exec;
    if (!(request->tables_flags & PK_TABLES_ALLOWLIST)) {
        __u32 internal = pk_marked_rule(request, PK_COMMAND_INTERNAL);
        return pk_conclude(request, PK_ALLOWED, internal ? internal : PK_RULE_NO_ALLOWLIST);
    }
    if (role == PK_ROLE_ALLOWED_SCRIPT)
        return pk_conclude(request, PK_ALLOWED, PK_RULE_NONE);

    bool relays = (exec->flags & PK_EXEC_INTERPRETER) && exec->traits == PK_TRAIT_RELAY;
    __u32 rule = role == PK_ROLE_UNLISTED_SCRIPT ? pk_marked_rule(request, PK_COMMAND_WHOLE)
                                                 : pk_marked_rule(request, PK_COMMAND_ALLOW);
    if (rule && !relays)
        return pk_conclude(request, PK_ALLOWED, rule);

    // A script that is not listed leaves the verdict to its interpreter.
    if (relays || ((exec->flags & PK_EXEC_SCRIPT) && !pk_marked_rule(request, PK_COMMAND_NARROWED))) {
        after->role = PK_ROLE_UNLISTED_SCRIPT;
        return pk_conclude(request, PK_ALLOWED, PK_RULE_NONE);
    }
    return pk_conclude(request, PK_COMMAND_DENIED, PK_RULE_NOT_LISTED);
}

// `layer` is PK_CEILINGS for the policy.
PK_GLOBAL int pk_judge_program(struct pk_request *request, __u32 layer)
{
    if (!request)
        return EACCES;
    struct pk_exec *exec = &request->exec;
    // Not a comparison, which the compiler moves past the arithmetic that it is to bound.
    unsigned long index = layer + 1;
    PK_OPAQUE(index);
    struct pk_lineage *after = &exec->after.all[index % (PK_CEILINGS + 1)];
    __u32 role = after->role;
    after->role = PK_ROLE_ALLOWED_SCRIPT;

    int undecided = pk_match_command(request, after->family);
    // A script's interpreter is not a command of its own, and stands for the script.
    if (role == PK_ROLE_COMMAND) {
        if (after->parent)
            pk_match_internal(request, after->parent);
        after->parent = (__u8)request->cursor.marks.slot[PK_COMMAND_PARENT];
    }
    exec->traits = request->cursor.marks.slot[PK_COMMAND_TRAITS];
    if (request->cursor.marks.slot[PK_COMMAND_FAMILY])
        after->family = request->cursor.marks.slot[PK_COMMAND_FAMILY];

    if (pk_meets_tripwire(request, PK_COMMAND_TRIPWIRE))
        return (int)request->error;
    __u32 rule = pk_marked_rule(request, PK_COMMAND_DENY);
    if (rule)
        return pk_conclude(request, PK_COMMAND_DENIED, rule);
    rule = pk_marked_rule(request, PK_COMMAND_APPROVAL);
    bool is_wanting = rule && !(exec->flags & PK_EXEC_APPROVED) &&
                      (rule != after->approved_rule || rule != pk_marked_rule(request, PK_COMMAND_FOLLOW_UP));
    if (is_wanting && !(request->tables_flags & PK_TABLES_WAIVES_APPROVAL))
        return pk_conclude(request, PK_APPROVAL_REQUIRED, rule);
    if (rule)
        after->approved_rule = (__u16)rule;
    if (undecided)
        return pk_conclude(request, PK_ARG_OVERFLOW, PK_RULE_ARGV_LIMIT);
    // Like an approval, a waiver lifts no other rule. It keeps the class, which pk_apply_audit_mode lets
    // through.
    if (judge_against_allowlist(request, role, after) || !is_wanting)
        return (int)request->error;
    return pk_conclude(request, PK_APPROVAL_REQUIRED, rule);
}

// Judges running the target text with the argv text, as described by request->exec and pk_split_argv.
PK_GLOBAL int pk_judge_exec(struct pk_request *request)
{
    if (!request)
        return EACCES;
    struct pk_exec *exec = &request->exec;
    request->event.flags &= PK_EVENT_ARGV_CUT;
    exec->after = exec->before;
    pk_judge_program(request, PK_CEILINGS);
    pk_apply_audit_mode(request);
    pk_each_ceiling(request, layer) {
        pk_judge_program(request, layer);
        pk_take_stricter(request);
    }
    return (int)request->error;
}

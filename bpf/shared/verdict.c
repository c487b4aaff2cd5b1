// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Recording a verdict, and combining the policy's with a stricter one.
#include "shared/match.h"

PK_INLINE bool copy_rule(struct pk_request *request, __u32 rule)
{
    struct pk_known_rule *known = &request->known_rule;
    if (known->tables != request->tables || known->number != rule) {
        const struct pk_rule *found = pk_rule_at(request, rule);
        if (!found)
            return false;
        known->tables = request->tables;
        known->number = rule;
        known->record = *found;
    }
    request->rule = known->record;
    return true;
}

PK_INLINE __u32 unjudgeable_class(__u32 op)
{
    if (op == PK_OP_EXEC)
        return PK_COMMAND_DENIED;
    return op < PK_OP_EXEC ? PK_SCOPE_ESCAPE : PK_EGRESS_DENIED;
}

// Every verdict passes through here, so a broken request is always denied. Returns request->error.
PK_GLOBAL int pk_conclude(struct pk_request *request, __u32 class, __u32 rule)
{
    if (!request)
        return EPERM;
    request->rule.name_length = 0;
    if (rule >= PK_RULE_FIRST_LISTED && !copy_rule(request, rule))
        request->broken = true;
    if (request->broken) {
        class = unjudgeable_class(request->event.op);
        rule = PK_RULE_UNJUDGEABLE;
        request->rule.name_length = 0;
    }
    request->event.class = (__u16) class;
    request->event.rule = (__u16)rule;
    request->event.response =
        class == PK_TRIPWIRE && rule >= PK_RULE_FIRST_LISTED ? request->rule.response : 0;
    if (class == PK_TRIPWIRE)
        request->event.flags &= ~PK_EVENT_QUIET;
    request->listed = rule >= request->first_policy_rule;
    request->error = class == PK_PRIVILEGE_DENIED || request->event.op > PK_OP_EXEC ? EPERM : EACCES;
    if (class == PK_ALLOWED)
        request->error = 0;
    return (int)request->error;
}

// Saves the verdict and switches tables. Returns whether it did.
PK_GLOBAL int pk_set_aside(struct pk_request *request, __u64 stricter_tables)
{
    if (!request)
        return false;
    struct pk_saved_verdict *saved = &request->saved;
    saved->tables = request->tables;
    saved->listed = request->listed;
    saved->error = request->error;
    saved->flags = request->event.flags;
    saved->response = request->event.response;
    saved->class = request->event.class;
    saved->rule = request->event.rule;
    saved->rule_record = request->rule;
    saved->marks = request->cursor.marks;
    request->tables = stricter_tables;
    return true;
}

// Keeps the new verdict if it is stricter, and otherwise the one set aside. Returns request->error.
PK_GLOBAL int pk_take_stricter(struct pk_request *request)
{
    if (!request)
        return EPERM;
    const struct pk_saved_verdict *saved = &request->saved;
    bool is_stricter = pk_is_stricter(request);
    if (is_stricter && pk_is_only_audited(request)) {
        request->error = request->event.response = 0;
        request->event.flags |= PK_EVENT_AUDIT | (saved->flags & PK_EVENT_MOCKED);
    }
    if (is_stricter && request->tables != saved->tables)
        request->event.flags |= PK_EVENT_CEILING;
    request->tables = saved->tables;
    request->cursor.marks = saved->marks;
    if (!is_stricter) {
        request->error = saved->error;
        request->event.flags = (__u16)saved->flags;
        request->event.response = saved->response;
        request->listed = saved->listed;
        request->event.class = saved->class;
        request->event.rule = saved->rule;
        request->rule = saved->rule_record;
    }
    return (int)request->error;
}

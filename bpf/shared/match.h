// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// The matcher. The kernel's hooks and `picket explain` both get their verdicts from these functions.
#pragma once

#include "shared/endpoint.h"
#include "shared/platform.h"

enum pk_access {
    PK_ACCESS_READ,
    PK_ACCESS_WRITE,
    PK_ACCESS_SYMLINK, // Needs request->parent_length, as does moving one.
    PK_ACCESS_MOVE,    // From the target text to the other.
};

// Each judge leaves the class and rule in request->event, and returns request->error.
int pk_judge_file(struct pk_request *request, __u32 access);
int pk_judge_exec(struct pk_request *request);
// These two decide on the marks that the pk_match functions have gathered from one set of tables.
int pk_judge_endpoint(struct pk_request *request);
int pk_judge_unix(struct pk_request *request, __u32 is_own);

int pk_split_argv(struct pk_request *request);
int pk_match_address(struct pk_request *request, __u32 root);
int pk_match_host(struct pk_request *request);
int pk_match_unix(struct pk_request *request, __u32 is_abstract);

// verdict.c
int pk_conclude(struct pk_request *request, __u32 class, __u32 rule);
int pk_set_aside(struct pk_request *request, __u64 stricter_tables);
int pk_take_stricter(struct pk_request *request);

// scan.c: running the automaton. A failed lookup sets request->broken.
int pk_scan_begin(struct pk_request *request, __u32 root);
int pk_scan(struct pk_request *request, __u32 offset, __u32 length);
int pk_write_hex(struct pk_request *request, __u64 value);
int pk_scan_guard(struct pk_request *request);

// spellings.c, spellings_forms.c: the same for every spelling of a path.
int pk_scan_spellings(struct pk_request *request, __u32 which, __u32 as_sibling);
int pk_read_forms(struct pk_request *request);

// Global only so that the verifier reads each once.
int pk_add_to_set(struct pk_request *request, struct pk_small_set *set, __u32 value);
int pk_bookmark_spellings(struct pk_request *request, __u64 directory);
int pk_resume_spellings(struct pk_request *request, __u64 directory, __u32 length);
int pk_track_short_name(struct pk_request *request, __u32 byte);
int pk_judge_path(struct pk_request *request, __u32 which, __u32 writing);
int pk_place_block(struct pk_request *request, __u32 rule, __u32 which);
int pk_baseline_block(struct pk_request *request, __u32 rule, __u32 which, __u32 is_on_file);
int pk_judge_symlink(struct pk_request *request, __u32 which);
int pk_judge_program(struct pk_request *request, __u32 layer);
int pk_match_command(struct pk_request *request, __u32 family);
int pk_match_internal(struct pk_request *request, __u32 parent);
int pk_scan_args(struct pk_request *request, __u32 state);

PK_INLINE void pk_forget_marks(struct pk_request *request)
{
    __builtin_memset(&request->cursor.marks, 0, sizeof request->cursor.marks);
}

PK_INLINE void pk_save_findings(const struct pk_request *request, struct pk_findings *findings)
{
    findings->tables_flags = request->tables_flags;
    findings->first_policy_rule = request->first_policy_rule;
    findings->marks = request->cursor.marks;
}

PK_INLINE void pk_restore_findings(struct pk_request *request, const struct pk_findings *findings)
{
    request->tables_flags = findings->tables_flags;
    request->first_policy_rule = findings->first_policy_rule;
    request->cursor.marks = findings->marks;
}

PK_INLINE int pk_scan_byte(struct pk_request *request, __u8 byte)
{
    request->text[PK_KEY_OFFSET] = (char)byte;
    return pk_scan(request, PK_KEY_OFFSET, 1);
}

// Feeds the low `digits` nibbles, at most 16.
PK_INLINE void pk_scan_hex(struct pk_request *request, __u64 value, __u32 digits)
{
    pk_write_hex(request, value);
    pk_scan(request, PK_KEY_OFFSET + PK_KEY_BYTES - digits, digits);
}

PK_INLINE void pk_scan_text(struct pk_request *request, __u32 which)
{
    const struct pk_span *span = &request->span[which % PK_TEXT_COUNT];
    pk_scan(request, which * PK_TEXT_BYTES + span->start, span->length);
}

PK_INLINE void pk_forget_last_component(struct pk_request *request)
{
    request->cursor.marks.slot[PK_PATH_SECRET_FILE] = 0;
    request->cursor.marks.slot[PK_PATH_SECRET_FILE_WRITE] = 0;
}

// Feeds a path and a closing slash, which is where the rules on its last component are marked.
PK_INLINE void pk_scan_path(struct pk_request *request, __u32 which)
{
    bool is_root = request->span[which % PK_TEXT_COUNT].length == 1;
    if (!is_root)
        pk_scan_text(request, which);
    pk_forget_last_component(request);
    pk_scan_byte(request, '/');
}

// Adds the rules on the host name in the "other" text and one port, or PK_ANY_LISTED_PORT.
PK_INLINE void pk_scan_host(struct pk_request *request, __u32 port)
{
    pk_scan_begin(request, PK_ROOT_HOST);
    pk_scan_hex(request, port, PK_PORT_DIGITS);
    pk_scan_text(request, PK_TEXT_OTHER);
    pk_scan_byte(request, '\0');
}

// The rule that the scan left in a slot, or 0 if there is none or it is an exception.
PK_INLINE __u32 pk_marked_rule(const struct pk_request *request, __u32 slot)
{
    __u32 mark = request->cursor.marks.slot[slot];
    return PK_MARK_RULE(mark) & ((mark & PK_MARK_EXCEPTION) - 1);
}

// The fault on the request's paths, or 0.
PK_INLINE __u32 pk_fault_on_paths(struct pk_request *request)
{
    pk_forget_marks(request);
    for (__u32 which = PK_TEXT_TARGET; which <= PK_TEXT_OTHER && request->span[which].length; which++) {
        pk_scan_begin(request, PK_ROOT_PATH_FAULT);
        pk_scan_path(request, which);
    }
    return pk_marked_rule(request, PK_PATH_FAULT);
}

// If the scan met a tripwire, concludes with it and returns true.
PK_INLINE bool pk_meets_tripwire(struct pk_request *request, __u32 slot)
{
    __u32 rule = pk_marked_rule(request, slot);
    return rule && pk_conclude(request, PK_TRIPWIRE, rule);
}

// With no rule, a listener on every address is let be, and packet_in keeps it to loopback: test
// servers listen so by default, and refusing them would break ordinary work.
PK_INLINE void pk_judge_local_address(struct pk_request *request)
{
    const struct pk_endpoint *endpoint = &request->event.endpoint;
    pk_match_address(request, PK_ROOT_LISTEN);
    __u32 rule = pk_marked_rule(request, PK_NETWORK_ALLOW);
    if (rule || pk_is_wildcard(endpoint) || pk_is_loopback(endpoint))
        pk_conclude(request, PK_ALLOWED, rule ? rule : PK_RULE_OWN_LISTENER);
    else
        pk_conclude(request, PK_EGRESS_DENIED, PK_RULE_LISTEN);
}

PK_INLINE bool pk_awaits_review(const struct pk_request *request)
{
    return request->event.class == PK_BLOCKED_PATH && (request->event.flags & PK_EVENT_NEEDS_REVIEW);
}

// In audit mode, lets a denial by the policy go ahead, and in a dry run, the want of an approval.
// Returns request->error.
PK_INLINE int pk_apply_audit_mode(struct pk_request *request)
{
    __u32 allowing_flags =
        PK_TABLES_AUDIT | (request->event.class == PK_APPROVAL_REQUIRED ? PK_TABLES_WAIVES_APPROVAL : 0);
    if (request->error && (request->tables_flags & allowing_flags) && !request->broken &&
        request->event.class != PK_PRIVILEGE_DENIED && request->event.class != PK_TRIPWIRE) {
        request->event.flags |= PK_EVENT_AUDIT;
        request->error = 0;
    }
    return (int)request->error;
}

// For a verdict with no error: whether that is not merely because the sandbox is in audit mode.
PK_INLINE bool pk_policy_allows(const struct pk_request *request)
{
    return request->event.class == PK_ALLOWED || (request->event.flags & PK_EVENT_CEILING);
}

// Switches to the tables of each layer that there is. Judge again, then call pk_take_stricter.
// They are asked even about a denial, so that no policy can hide an attempt from their tripwires.
#define pk_each_ceiling(request, layer)                                                                      \
    for (__u32 layer = 0; (layer) < PK_CEILINGS; (layer)++)                                                  \
        if ((request)->ceilings[layer] && pk_set_aside(request, (request)->ceilings[layer]))

PK_INLINE bool pk_is_only_audited(const struct pk_request *request)
{
    return request->tables == request->ceilings[PK_CEILING_AUDITED] && !request->broken;
}

// Whether only the new verdict denies, or it has a stronger tripwire than the one set aside.
PK_INLINE bool pk_is_stricter(const struct pk_request *request)
{
    const struct pk_saved_verdict *saved = &request->saved;
    // An audit does not take the place of the policy's own, which its user may be failing a run on.
    if (pk_is_only_audited(request))
        return request->error && saved->class == PK_ALLOWED;
    return request->error && (!saved->error || request->event.response > saved->response);
}

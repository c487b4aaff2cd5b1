// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
#include "shared/bookmarks.h"

#define RETURN_IF_MARKED(slot)                                                                               \
    do {                                                                                                     \
        __u32 marked = pk_marked_rule(request, slot);                                                        \
        if (marked)                                                                                          \
            return marked;                                                                                   \
    } while (0)

// The baseline guards the user's own files, and none is here. Test suites make a .env or a git hook in /tmp.
PK_INLINE bool is_in_fresh_scratch(const struct pk_request *request)
{
    return (request->tables_flags & PK_TABLES_FRESH_SCRATCH) && request->path_root == PK_ROOT_PATH &&
           pk_marked_rule(request, PK_PATH_SCRATCH);
}

PK_INLINE bool passes_secret(struct pk_request *request, __u32 which)
{
    if (request->content != PK_CONTENT_KNOWN)
        return false;
    request->review.passed_secrets |= which == PK_TEXT_TARGET ? 1 << PK_TEXT_TARGET : 1 << PK_TEXT_OTHER;
    return true;
}

// Returns the rule, unless the content lifts it.
PK_GLOBAL int pk_place_block(struct pk_request *request, __u32 rule, __u32 which)
{
    if (!request || request->content != PK_CONTENT_KNOWN || request->review.makes_symlink)
        return (int)rule;
    const struct pk_rule *record = pk_rule_at(request, rule);
    return record && record->review.goes_by_name && passes_secret(request, which) ? 0 : (int)rule;
}

PK_INLINE __u32 rule_blocking_read(struct pk_request *request)
{
    RETURN_IF_MARKED(PK_PATH_DENY_READ);
    if (is_in_fresh_scratch(request) || request->content == PK_CONTENT_COPY)
        return 0;
    __u32 rule = pk_marked_rule(request, PK_PATH_BASE_DENY_READ);
    if (rule && pk_place_block(request, rule, PK_TEXT_TARGET))
        return rule;
    rule = request->kind == PK_KIND_DIRECTORY ? 0 : pk_marked_rule(request, PK_PATH_SECRET_FILE);
    return rule && !passes_secret(request, PK_TEXT_TARGET) ? rule : 0;
}

// The package cache is the part of scratch space that its rule also marks as writable.
PK_INLINE bool is_in_cache(const struct pk_request *request)
{
    return request->cursor.marks.slot[PK_PATH_WRITE] == request->cursor.marks.slot[PK_PATH_SCRATCH];
}

PK_INLINE bool needs_review(const struct pk_request *request, __u32 format, __u32 which)
{
    __u32 op = request->event.op;
    if (request->kind == PK_KIND_DIRECTORY || (op >= PK_OP_CHMOD && op <= PK_OP_REMOVEXATTR))
        return false;
    if (format == PK_REVIEW_LINKS)
        return request->review.makes_symlink;
    bool removes = op == PK_OP_UNLINK || (op == PK_OP_RENAME && which == PK_TEXT_TARGET);
    return !removes || format >= PK_REVIEW_COMMITTED;
}

// Returns the baseline's rule if it refuses the write. One that only asks for review is noted instead.
PK_GLOBAL int pk_baseline_block(struct pk_request *request, __u32 rule, __u32 which, __u32 is_on_file)
{
    if (!request)
        return (int)rule;
    const struct pk_rule *record = pk_rule_at(request, rule);
    if (!record)
        return (int)rule;
    if (is_in_fresh_scratch(request) && !(record->review.covers_cache && is_in_cache(request)))
        return 0;
    __u8 format = record->review.format;
    if (format == PK_REVIEW_NONE) {
        if (!is_on_file || !passes_secret(request, which))
            return (int)rule;
        // What the user later writes to a symlink lands where it leads.
        if (!request->review.makes_symlink)
            return 0;
        format = PK_REVIEW_COMMITTED;
    }
    // Of two, the later format is the stricter. But a submodule needs its pointer wherever it lies.
    __u8 *noted = which == PK_TEXT_TARGET ? &request->review.target : &request->review.other;
    if (needs_review(request, format, which) && (format >= *noted || format == PK_REVIEW_GIT_POINTER)) {
        request->review.rule = (__u16)rule;
        *noted = format;
    }
    return 0;
}

PK_INLINE __u32 rule_blocking_write(struct pk_request *request, __u32 which)
{
    RETURN_IF_MARKED(PK_PATH_SEALED);
    RETURN_IF_MARKED(PK_PATH_DENY_READ_WRITE);
    RETURN_IF_MARKED(PK_PATH_DENY_WRITE);
    __u32 rule = is_in_fresh_scratch(request) ? 0 : pk_marked_rule(request, PK_PATH_BASE_DENY_READ_WRITE);
    if (rule && pk_place_block(request, rule, which))
        return rule;
    rule = pk_marked_rule(request, PK_PATH_BASE_DENY_WRITE);
    if (rule && pk_baseline_block(request, rule, which, false))
        return rule;
    rule = request->kind == PK_KIND_DIRECTORY ? 0 : pk_marked_rule(request, PK_PATH_SECRET_FILE_WRITE);
    return rule && pk_baseline_block(request, rule, which, true) ? rule : 0;
}

PK_INLINE __u32 rule_allowing(const struct pk_request *request, __u32 writing)
{
    if (writing)
        RETURN_IF_MARKED(PK_PATH_WRITE);
    else
        RETURN_IF_MARKED(PK_PATH_READ);
    return pk_marked_rule(request, PK_PATH_SCRATCH);
}

PK_INLINE void save_bookmark(struct pk_request *request, __u64 directory)
{
    pk_make_bookmark(request, directory)->states[0] = request->cursor.state;
}

PK_INLINE bool resume_after(struct pk_request *request, __u64 directory)
{
    const struct pk_bookmark *bookmark = pk_open_bookmark(request, directory);
    if (bookmark)
        request->cursor.state = bookmark->states[0];
    return bookmark;
}

// Leaves the cursor at the end of the target's directory.
PK_INLINE void scan_directory(struct pk_request *request)
{
    if (resume_after(request, request->directory))
        return;
    __u32 start = PK_TEXT_TARGET * PK_TEXT_BYTES + request->span[PK_TEXT_TARGET].start;
    if (!resume_after(request, request->grandparent)) {
        pk_forget_marks(request);
        pk_scan_begin(request, request->path_root);
        pk_scan(request, start, request->grandparent_length);
        if (request->grandparent)
            save_bookmark(request, request->grandparent);
    }
    pk_scan(request, start + request->grandparent_length,
            request->parent_length - request->grandparent_length);
    save_bookmark(request, request->directory);
}

// The name and its closing slash in one scan, which borrows the byte after the text.
PK_INLINE void scan_name(struct pk_request *request)
{
    const struct pk_span *span = &request->span[PK_TEXT_TARGET];
    unsigned long end = span->start + span->length;
    PK_OPAQUE(end);
    char *after = PK_TEXT_AT(request, PK_TEXT_TARGET) + (end & (2 * PK_TEXT_BYTES - 1)), borrowed = *after;
    *after = '/';
    pk_scan(request, PK_TEXT_TARGET * PK_TEXT_BYTES + span->start + request->parent_length,
            span->length - request->parent_length + 1);
    *after = borrowed;
}

// Judges reading or writing the path in text `which`.
PK_GLOBAL int pk_judge_path(struct pk_request *request, __u32 which, __u32 writing)
{
    if (!request)
        return EACCES;
    if (request->scans_spellings) {
        pk_forget_marks(request);
        pk_scan_begin(request, request->path_root);
        pk_scan_spellings(request, which, false);
    } else if (which == PK_TEXT_TARGET && request->directory) {
        scan_directory(request);
        pk_forget_last_component(request);
        scan_name(request);
        if (request->kind == PK_KIND_DIRECTORY)
            save_bookmark(request, request->target_hash);
    } else {
        pk_forget_marks(request);
        pk_scan_begin(request, request->path_root);
        pk_scan_path(request, which);
    }

    __u32 guarded = pk_marked_rule(request, PK_PATH_PRIVATE);
    if (guarded)
        return guarded >= request->first_policy_rule
                   ? pk_conclude(request, PK_TRIPWIRE, guarded)
                   : pk_conclude(request, PK_PRIVILEGE_DENIED, PK_RULE_SELF_PROTECTION);

    __u32 class = PK_BLOCKED_PATH;
    __u32 rule = writing ? rule_blocking_write(request, which) : rule_blocking_read(request);
    if (!rule) {
        if (request->content == PK_CONTENT_COPY)
            return pk_conclude(request, PK_ALLOWED, PK_RULE_NONE);
        rule = rule_allowing(request, writing);
        // The kernel does not tell which long name a short one stands for.
        if (rule && request->scans_spellings && request->spellings.has_short_name)
            return pk_conclude(request, PK_BLOCKED_PATH, PK_RULE_SHORT_NAME);
        if (rule)
            return pk_conclude(request, PK_ALLOWED, rule);
        class = PK_SCOPE_ESCAPE;
        rule = writing ? PK_RULE_NOT_WRITABLE : PK_RULE_NOT_READABLE;
    }
    if (writing ? pk_marked_rule(request, PK_PATH_QUIET_WRITE) : pk_marked_rule(request, PK_PATH_QUIET))
        request->event.flags |= PK_EVENT_QUIET;
    return pk_conclude(request, class, rule);
}

PK_INLINE bool same_exceptions(const struct pk_marks *one, const struct pk_marks *other)
{
    __u32 difference = 0;
    for (int slot = PK_PATH_PRIVATE; slot < PK_PATH_SECRET_FILE; slot++)
        difference |= one->slot[slot] ^ other->slot[slot];
    return !difference;
}

// Judges making a symlink at the path in text `which`, once writing there is allowed. Whoever follows it from
// outside, or resolves the policy's entries at the next start, must not be misled. So it may not take a name
// that a block passes through (`.git`, for `.git/hooks`), nor be writable only under that name (an allow
// entry's own). Both show up against a sibling whose name no rule spells out.
PK_GLOBAL int pk_judge_symlink(struct pk_request *request, __u32 which)
{
    if (!request)
        return EACCES;
    pk_scan_guard(request);
    __u32 blocks = request->guard.blocks;

    pk_forget_marks(request);
    pk_scan_begin(request, request->path_root);
    if (request->scans_spellings) {
        pk_scan_spellings(request, which, true);
    } else {
        pk_scan(request, which * PK_TEXT_BYTES + request->span[which % PK_TEXT_COUNT].start,
                request->parent_length);
        pk_scan_byte(request, PK_UNSPELT_BYTE);
        pk_scan_byte(request, '/');
    }
    pk_scan_guard(request);
    if (!rule_allowing(request, true))
        return pk_conclude(request, PK_SCOPE_ESCAPE, PK_RULE_NOT_WRITABLE);
    if (request->guard.blocks != blocks)
        return pk_conclude(request, PK_BLOCKED_PATH, PK_RULE_MOVES_BLOCKED);
    return pk_conclude(request, PK_ALLOWED, request->event.rule);
}

// Side by side, as the verifier allows only eight frames.
PK_INLINE int judge_new_symlink(struct pk_request *request, __u32 which)
{
    request->review.makes_symlink = true;
    return pk_judge_path(request, which, true) ? (int)request->error : pk_judge_symlink(request, which);
}

// A rename or link needs both paths writable. A directory's contents cannot be listed from here,
// so it also needs the same blocks to lie beneath both names, and no new exception beneath the new one.
PK_INLINE int judge_move(struct pk_request *request)
{
    if (pk_judge_path(request, PK_TEXT_TARGET, true)) {
        request->event.flags |= PK_EVENT_SOURCE_DENIED;
        return (int)request->error;
    }
    if (request->kind == PK_KIND_SYMLINK)
        return judge_new_symlink(request, PK_TEXT_OTHER);
    pk_scan_guard(request);
    struct pk_guard source = request->guard;
    request->source_marks = request->cursor.marks;
    if (pk_judge_path(request, PK_TEXT_OTHER, true) || request->kind == PK_KIND_FILE)
        return (int)request->error;

    pk_scan_guard(request);
    bool opens_nothing = !request->guard.openings || request->guard.openings == source.openings;
    if (request->guard.blocks == source.blocks && opens_nothing &&
        same_exceptions(&request->source_marks, &request->cursor.marks))
        return pk_conclude(request, PK_ALLOWED, request->event.rule);
    pk_conclude(request, PK_BLOCKED_PATH, PK_RULE_MOVES_BLOCKED);
    // On EXDEV, mv copies the files one by one, and each is judged by itself.
    request->error = EXDEV;
    __u16 quiet = request->source_marks.slot[PK_PATH_QUIET_WRITE];
    if (quiet && !(quiet & PK_MARK_EXCEPTION))
        request->event.flags |= PK_EVENT_QUIET;
    return (int)request->error;
}

PK_INLINE void judge_once(struct pk_request *request, __u32 access)
{
    if (access == PK_ACCESS_MOVE)
        judge_move(request);
    else if (access == PK_ACCESS_SYMLINK)
        judge_new_symlink(request, PK_TEXT_TARGET);
    else
        pk_judge_path(request, PK_TEXT_TARGET, access == PK_ACCESS_WRITE);
}

// Where a file has other spellings, a block on any of them holds. Only the one that was used can allow it,
// since a directory on the way, or the server behind a mount, may tell them apart after all.
PK_INLINE void judge_access(struct pk_request *request, __u32 access, __u32 root)
{
    request->path_root = root;
    request->scans_spellings = request->event.detail[0] | request->event.detail[1];
    for (int pass = 0; pass < 2; pass++) {
        request->review.makes_symlink = false;
        judge_once(request, access);
        bool is_last = request->error || !request->scans_spellings;
        request->scans_spellings = false;
        if (is_last)
            break;
        PK_OPAQUE(pass); // Unrolled, it would take the verifier twice as long.
    }
}

PK_GLOBAL int pk_judge_file(struct pk_request *request, __u32 access)
{
    if (!request)
        return EACCES;
    request->event.flags = 0;
    request->event.detail[0] = request->naming[PK_TEXT_TARGET];
    request->event.detail[1] = access == PK_ACCESS_MOVE ? request->naming[PK_TEXT_OTHER] : 0;
    request->review = (struct pk_wanted_review){0};
    judge_access(request, access, PK_ROOT_PATH);
    if (!pk_apply_audit_mode(request) && (request->event.flags & PK_EVENT_AUDIT) &&
        pk_set_aside(request, request->tables)) {
        judge_access(request, access, PK_ROOT_PATH_FIRM);
        pk_take_stricter(request);
    }
    pk_each_ceiling(request, layer) {
        judge_access(request, access, PK_ROOT_PATH);
        pk_take_stricter(request);
    }
    // Last, since whatever is held may then be done on the sandbox's behalf.
    if (request->review.rule && !request->error) {
        request->event.flags = PK_EVENT_NEEDS_REVIEW;
        pk_conclude(request, PK_BLOCKED_PATH, request->review.rule);
    }
    if (request->review.passed_secrets)
        request->event.flags |= PK_EVENT_KNOWN_CONTENT;
    return (int)request->error;
}

// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
#include "shared/scan.h"

// Up to six bytes are fed in one call, which costs as much as a byte does.
struct run {
    const char *bytes;
    unsigned long left, fed;
    __u32 offset;
    const struct pk_state *state; // NULL if the tables are wrong.
};

PK_INLINE bool earns_marks(const struct pk_cursor *cursor, const struct pk_state *state)
{
    return state->marks && state->marks != cursor->folded;
}

// Returns whether the run goes on: not past its end, a dead state, or one with marks to take.
PK_INLINE bool feed(const struct scan *scan, struct run *run)
{
    const __u32 *next = find_next(scan, run->state, run->bytes[run->fed++]);
    if (!next) {
        run->state = NULL;
        return false;
    }
    if (*next != run->offset) {
        run->offset = *next;
        run->state = pk_tables_at(scan->tables, run->offset, sizeof *run->state);
        if (!run->state || run->offset == PK_DEAD_STATE)
            return false;
    }
    return run->fed != run->left && !earns_marks(&scan->request->cursor, run->state);
}

PK_INLINE bool feed_three(const struct scan *scan, struct run *run)
{
    if (!feed(scan, run))
        return false;
    return feed(scan, run) ? feed(scan, run) : false;
}

static long scan_run(__u32 index, void *context)
{
    const struct scan *scan = context;
    struct pk_request *request = scan->request;
    struct pk_cursor *cursor = &request->cursor;
    unsigned long position = cursor->position;
    PK_OPAQUE(position);
    if (position >= sizeof request->text)
        return break_scan(request);
    struct run run = {.bytes = &request->text[position], .left = cursor->end - cursor->position};
    run.offset = cursor->state;
    run.state = pk_tables_at(scan->tables, run.offset, sizeof *run.state);
    // Not a loop, which the compiler may lay out in a way that 6.1's verifier refuses.
    if (run.state && feed_three(scan, &run))
        feed_three(scan, &run);
    if (!run.state)
        return break_scan(request);
    cursor->state = run.offset;
    cursor->position += run.fed;
    if (run.offset == PK_DEAD_STATE)
        return 1;
    if (earns_marks(cursor, run.state)) {
        const struct pk_marks *marks = pk_tables_at(scan->tables, run.state->marks, sizeof *marks);
        if (!marks)
            return break_scan(request);
        cursor->folded = run.state->marks;
        fold_marks(&cursor->marks, marks);
        clear_marks(&cursor->marks, marks->clear);
    }
    return cursor->position == cursor->end;
}

// Moves to a start state. Marks are kept, so that several scans can add up to one verdict.
PK_GLOBAL int pk_scan_begin(struct pk_request *request, __u32 root)
{
    struct scan scan;
    if (!request || !open_scan(&scan, request))
        return 0;
    request->cursor.state = scan.header->roots[root % PK_ROOT_CAPACITY];
    request->tables_flags = scan.header->flags;
    request->first_policy_rule = scan.header->first_policy_rule;
    return 0;
}

PK_GLOBAL int pk_scan(struct pk_request *request, __u32 offset, __u32 length)
{
    struct scan scan;
    if (!request || !length || request->cursor.state == PK_DEAD_STATE || !open_scan(&scan, request))
        return 0;
    if ((__u64)offset + length > sizeof request->text)
        return (int)break_scan(request);
    request->cursor.position = offset;
    request->cursor.end = offset + length;
    request->cursor.folded = 0;
    pk_loop(length, scan_run, &scan);
    return 0;
}

// Makes a key of the nibbles, highest first, as the letters 'a' to 'p'.
PK_GLOBAL int pk_write_hex(struct pk_request *request, __u64 value)
{
    if (!request)
        return 0;
    for (int digit = 0; digit < PK_KEY_BYTES; digit++)
        request->text[PK_KEY_OFFSET + digit] = (char)('a' + ((value >> (60 - 4 * digit)) & 0xf));
    return 0;
}

// Loads request->guard for the current state. Returns whether any block lies ahead.
PK_GLOBAL int pk_scan_guard(struct pk_request *request)
{
    struct scan scan;
    if (!request)
        return 0;
    // pk_scan_spellings has left it there.
    if (request->scans_spellings)
        return request->guard.blocks != 0;
    request->guard = (struct pk_guard){0};
    if (request->cursor.state == PK_DEAD_STATE || !open_scan(&scan, request))
        return 0;
    if (!load_guard(&scan, request->cursor.state, &request->guard))
        return (int)break_scan(request);
    return request->guard.blocks != 0;
}

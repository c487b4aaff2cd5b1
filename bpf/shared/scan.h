// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Reading the automaton, for scan.c and spellings.c.
#pragma once

#include "shared/match.h"

struct scan {
    struct pk_request *request;
    void *tables;
    const struct pk_tables_header *header;
};

// Keeps the larger number in each slot. It takes four slots at a time, and has no branches, which the
// verifier would follow in every combination.
PK_INLINE void fold_marks(struct pk_marks *total, const struct pk_marks *earned)
{
    const __u64 top_bits = 0x8000800080008000;
    for (size_t index = 0; index < sizeof total->words / sizeof *total->words; index++) {
        __u64 kept = total->words[index], offered = earned->words[index];
        // The top bit of each slot says whether the kept number is at least the other: first without their
        // own top bits, so that no slot borrows from the next, and then with them.
        __u64 lower = (kept | top_bits) - (offered & ~top_bits);
        __u64 stays = (lower ^ ((lower ^ kept) & (kept ^ offered))) & top_bits;
        __u64 mask = (stays - (stays >> 15)) | stays;
        total->words[index] = offered ^ ((kept ^ offered) & mask);
    }
}

// `clear` has a bit for each slot.
PK_INLINE void clear_marks(struct pk_marks *marks, __u32 clear)
{
    if (!clear)
        return;
    for (int slot = 0; slot < PK_SLOTS; slot++) {
        long keep = (long)((clear >> slot) & 1) - 1;
        PK_OPAQUE(keep);
        marks->slot[slot] &= keep;
    }
}

PK_INLINE long break_scan(struct pk_request *request)
{
    request->broken = true;
    request->cursor.state = PK_DEAD_STATE;
    return 1;
}

// Where a byte leads from a state, or NULL if the tables are wrong.
PK_INLINE const __u32 *find_next(const struct scan *scan, const struct pk_state *state, __u8 byte)
{
    if (byte == (__u8)state->edge)
        return &state->next;
    return pk_tables_at(scan->tables, state->row + scan->header->byte_class[byte] * sizeof(__u32),
                        sizeof(__u32));
}

// A state with no guard has one of zeroes. Returns false if the tables are wrong.
PK_INLINE bool load_guard(const struct scan *scan, __u32 state_offset, struct pk_guard *guard)
{
    const struct pk_state *state = pk_tables_at(scan->tables, state_offset, sizeof *state);
    if (!state)
        return false;
    __u32 offset = (state->edge >> PK_GUARD_SHIFT) * sizeof *guard;
    const struct pk_guard *found = offset ? pk_tables_at(scan->tables, offset, sizeof *guard) : NULL;
    *guard = (struct pk_guard){0};
    if (found)
        *guard = *found;
    return found || !offset;
}

PK_INLINE bool open_scan(struct scan *scan, struct pk_request *request)
{
    scan->request = request;
    scan->tables = pk_tables_open(request);
    if (scan->tables) {
        scan->header = (const void *)pk_tables_page(scan->tables, 0);
        if (scan->header)
            return true;
    }
    break_scan(request);
    return false;
}

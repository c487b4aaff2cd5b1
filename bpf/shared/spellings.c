// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Scans every spelling of a path at once, for a file system that takes them all for the same.
//
// The scan holds the states that any spelling so far leads to. Few rules spell one name in several ways, so
// there are few, and together they earn the marks that an automaton compiled to ignore case would.
// From a hook, the calls here reach the verifier's limit of eight frames.
#include "shared/bookmarks.h"
#include "shared/dice.h"
#include "shared/naming.h"
#include "shared/scan.h"

#define MAX_FORM_BYTES 4
#define SHORT_BASE_LENGTH 8
#define SHORT_EXTENSION_LENGTH 4 // With its dot.

// Returns whether the value is new, and not 0. A set that is full breaks the request.
PK_GLOBAL int pk_add_to_set(struct pk_request *request, struct pk_small_set *set, __u32 value)
{
    if (!request || !set || !value)
        return false;
    for (__u32 index = 0; index < PK_MAX_SPELLING_STATES; index++) {
        if (index == set->count) {
            set->values[index] = value;
            set->count++;
            return true;
        }
        if (set->values[index] == value)
            return false;
    }
    return !break_scan(request);
}

PK_INLINE __u32 member_of(const struct pk_small_set *set, unsigned long index)
{
    PK_OPAQUE(index);
    return set->values[index & (PK_MAX_SPELLING_STATES - 1)];
}

// Takes every form of the character from every state in `from`, one byte a call.
static long feed_forms(__u32 index, void *context)
{
    const struct scan *scan = context;
    struct pk_request *request = scan->request;
    struct pk_spellings *spellings = &request->spellings;
    if (!spellings->bytes_left) {
        if (spellings->form == spellings->form_count) {
            spellings->form = 0;
            spellings->member++;
        }
        if (spellings->member >= spellings->from.count)
            return 1;
        unsigned long form = spellings->form++;
        PK_OPAQUE(form);
        spellings->state = member_of(&spellings->from, spellings->member);
        spellings->bytes_left = spellings->forms[form & (PK_MAX_FORMS - 1)];
    }
    if (spellings->bytes_left) {
        const struct pk_state *state = pk_tables_at(scan->tables, spellings->state, sizeof *state);
        const __u32 *next = state ? find_next(scan, state, (__u8)spellings->bytes_left) : NULL;
        if (!next)
            return break_scan(request);
        spellings->state = *next;
        spellings->bytes_left = *next == PK_DEAD_STATE ? 0 : spellings->bytes_left >> 8;
        if (*next == PK_DEAD_STATE)
            return 0;
        state = pk_tables_at(scan->tables, *next, sizeof *state);
        if (!state)
            return break_scan(request);
        if (state->marks) {
            const struct pk_marks *marks = pk_tables_at(scan->tables, state->marks, sizeof *marks);
            if (!marks)
                return break_scan(request);
            fold_marks(&request->cursor.marks, marks);
            spellings->clear |= marks->clear;
        }
    }
    if (!spellings->bytes_left)
        pk_add_to_set(request, &spellings->to, spellings->state);
    return 0;
}

PK_INLINE void feed_character(struct scan *scan)
{
    struct pk_spellings *spellings = &scan->request->spellings;
    spellings->member = spellings->form = spellings->bytes_left = 0;
    pk_loop(PK_MAX_SPELLING_STATES * PK_MAX_FORMS * MAX_FORM_BYTES, feed_forms, scan);
}

PK_INLINE bool is_padding(__u32 byte)
{
    return byte == '.' || byte == ' ';
}

// Follows one name, to see whether it ends as a short one: up to 8 characters that end in ~ and a number,
// then an extension of up to 3. Global only so that the verifier reads it once.
PK_GLOBAL int pk_track_short_name(struct pk_request *request, __u32 byte)
{
    if (!request)
        return 0;
    struct pk_short_name *name = &request->spellings.name;
    if (!name->has_base && (byte == '/' || is_padding(byte))) {
        name->has_base = true;
        name->base_length = name->has_number ? name->length : 0;
    }
    if (byte == '/') {
        request->spellings.has_short_name |=
            name->base_length && name->base_length <= SHORT_BASE_LENGTH &&
            name->unpadded_length <= name->base_length + SHORT_EXTENSION_LENGTH;
        *name = (struct pk_short_name){0};
        return 0;
    }
    name->length++;
    if (!is_padding(byte))
        name->unpadded_length = name->length;
    name->has_number = name->awaits_digit && byte >= '0' && byte <= '9';
    name->awaits_digit = name->has_number || byte == '~';
    return 0;
}

// Global only so that the verifier reads it once.
PK_GLOBAL int pk_bookmark_spellings(struct pk_request *request, __u64 directory)
{
    if (!request || request->spellings.to.count > PK_BOOKMARK_STATES)
        return 0;
    const struct pk_spellings *spellings = &request->spellings;
    struct pk_bookmark *bookmark = pk_make_bookmark(request, directory);
    bookmark->has_short_name = spellings->has_short_name;
    bookmark->count = (__u16)spellings->to.count;
    __builtin_memcpy(bookmark->states, spellings->to.values, sizeof bookmark->states);
    return 0;
}

// Moves on by the directory's length, if it has a bookmark. Global only so that the verifier reads it once.
PK_GLOBAL int pk_resume_spellings(struct pk_request *request, __u64 directory, __u32 length)
{
    const struct pk_bookmark *bookmark = request ? pk_open_bookmark(request, directory) : NULL;
    if (!bookmark)
        return false;
    struct pk_spellings *spellings = &request->spellings;
    spellings->position += length;
    spellings->has_short_name = bookmark->has_short_name;
    spellings->to.count = bookmark->count;
    __builtin_memcpy(spellings->to.values, bookmark->states, sizeof bookmark->states);
    return true;
}

// Moves on to the end of the target's directory or of that one's parent, and sees to the bookmarks missing.
PK_INLINE void skip_directories(struct pk_request *request)
{
    struct pk_spellings *spellings = &request->spellings;
    if (pk_resume_spellings(request, request->directory, request->parent_length))
        return;
    spellings->directory_end = spellings->position + request->parent_length;
    if (!pk_resume_spellings(request, request->grandparent, request->grandparent_length))
        spellings->grandparent_end = spellings->position + request->grandparent_length;
}

static long next_character(__u32 index, void *context)
{
    struct scan scan = *(const struct scan *)context;
    struct pk_request *request = scan.request;
    struct pk_spellings *spellings = &request->spellings;
    if (spellings->position >= spellings->end || request->broken)
        return 1;
    if (spellings->position + 1 == spellings->end)
        pk_forget_last_component(request);
    bool follows_padding = is_padding(spellings->forms[0]);
    pk_read_forms(request);
    __u32 written = spellings->forms[0];
    if (spellings->naming == PK_NAMING_DOS)
        pk_track_short_name(request, written);

    spellings->from = spellings->to;
    spellings->to.count = 0;
    if (!follows_padding && is_padding(written))
        spellings->unpadded = spellings->from;
    feed_character(&scan);
    if (follows_padding && written == '/' && spellings->naming != PK_NAMING_EXACT) {
        spellings->from = spellings->unpadded;
        feed_character(&scan);
    }
    clear_marks(&request->cursor.marks, spellings->clear);
    spellings->clear = 0;
    if (spellings->position == spellings->directory_end)
        pk_bookmark_spellings(request, request->directory);
    else if (spellings->position == spellings->grandparent_end)
        pk_bookmark_spellings(request, request->grandparent);
    return 0;
}

// A sum over the distinct numbers, so that equal sums still mean the same rules.
static long add_guard(__u32 index, void *context)
{
    const struct scan *scan = context;
    struct pk_request *request = scan->request;
    struct pk_spellings *spellings = &request->spellings;
    struct pk_guard guard;
    if (!load_guard(scan, member_of(&spellings->to, index), &guard))
        return break_scan(request);
    if (pk_add_to_set(request, &spellings->blocks, guard.blocks))
        request->guard.blocks += (__u32)pk_mix(guard.blocks);
    if (pk_add_to_set(request, &spellings->openings, guard.openings))
        request->guard.openings += (__u32)pk_mix(guard.openings);
    return 0;
}

// From the start state that the cursor is in, feeds the path in a text and a closing slash. With
// `as_sibling`, a name that no rule spells takes the place of the last. Leaves marks and request->guard.
PK_GLOBAL int pk_scan_spellings(struct pk_request *request, __u32 which, __u32 as_sibling)
{
    struct scan scan;
    if (!request || !open_scan(&scan, request))
        return 0;
    struct pk_spellings *spellings = &request->spellings;
    unsigned long text = which;
    PK_OPAQUE(text);
    text %= PK_TEXT_COUNT;
    const struct pk_span *span = &request->span[text];
    __builtin_memset(spellings, 0, offsetof(struct pk_spellings, from));
    spellings->to.count = spellings->blocks.count = spellings->openings.count = 0;
    spellings->naming = request->naming[text];
    spellings->position = text * PK_TEXT_BYTES + span->start;
    // The root's one slash is its closing one.
    __u32 length = as_sibling ? request->parent_length : span->length == 1 ? 0 : span->length;
    spellings->text_end = spellings->position + length;
    spellings->end = spellings->text_end + (as_sibling ? 2 : 1);
    pk_add_to_set(request, &spellings->to, request->cursor.state);
    bool has_hashes = text == PK_TEXT_TARGET && request->directory;
    if (has_hashes)
        skip_directories(request);
    pk_loop(PK_TEXT_BYTES + 2, next_character, &scan);
    if (has_hashes && !as_sibling && request->kind == PK_KIND_DIRECTORY)
        pk_bookmark_spellings(request, request->target_hash);

    request->guard = (struct pk_guard){0};
    pk_loop(spellings->to.count, add_guard, &scan);
    return 0;
}

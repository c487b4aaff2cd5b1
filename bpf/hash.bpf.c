// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// A keyed hash built from SipHash's round, one a word and three to finish. It decides whether
// argv changed and whether two events are the same, so a sandbox must not be able to aim at it.
#include "hook.h"

#define ROTATE(word, bits) (((word) << (bits)) | ((word) >> (64 - (bits))))

PK_INLINE void absorb(__u64 *state, __u64 word)
{
    __u64 a = state[0], b = state[1], c = state[2], d = state[3] ^ word;
    a += b;
    c += d;
    b = ROTATE(b, 13) ^ a;
    d = ROTATE(d, 16) ^ c;
    a = ROTATE(a, 32) + d;
    c += b;
    state[1] = ROTATE(b, 17) ^ c;
    state[3] = ROTATE(d, 21) ^ a;
    state[2] = ROTATE(c, 32);
    state[0] = a ^ word;
}

PK_GLOBAL int pk_hash_begin(struct pk_work *work)
{
    __u32 zero = 0;
    const struct pk_settings *shared = bpf_map_lookup_elem(&settings, &zero);
    if (!work || !shared)
        return 0;
    for (int word = 0; word < 4; word++)
        work->hash[word] = shared->hash_key[word];
    return 0;
}

PK_GLOBAL int pk_hash_word(struct pk_work *work, __u64 word)
{
    if (work)
        absorb(work->hash, word);
    return 0;
}

// Filled with zeroes past the end.
PK_INLINE __u64 next_word(const struct pk_work *work)
{
    unsigned long position = work->hash_position;
    __u32 left = work->hash_end - position;
    PK_OPAQUE(position);
    if (position > PK_KEY_OFFSET)
        return 0;
    // Were the compiler to see that this may be unaligned, it would load a byte at a time.
    const __u64 *at = (const __u64 *)&work->request.text[position];
    PK_OPAQUE(at);
    __u64 word = *at;
    return left < sizeof word ? word & ((1ULL << (left * 8)) - 1) : word;
}

static long hash_step(__u32 index, void *context)
{
    struct pk_work *work = *(struct pk_work **)context;
    absorb(work->hash, next_word(work));
    work->hash_position += sizeof(__u64);
    return 0;
}

// Absorbs part of the request's texts, and its length.
PK_GLOBAL int pk_hash_bytes(struct pk_work *work, __u32 offset, __u32 length)
{
    if (!work)
        return 0;
    work->hash_position = offset;
    work->hash_end = offset + length;
    struct pk_work *context = work;
    bpf_loop((length + 7) / 8, hash_step, &context, 0);
    return pk_hash_word(work, length);
}

PK_INLINE __u64 finish(const __u64 *words)
{
    __u64 state[] = {words[0], words[1], words[2] ^ 0xff, words[3]};
#pragma unroll
    for (int round = 0; round < 3; round++)
        absorb(state, 0);
    return state[0] ^ state[1] ^ state[2] ^ state[3];
}

PK_GLOBAL int pk_hash_end(struct pk_work *work)
{
    if (work)
        work->hash[0] = finish(work->hash);
    return 0;
}

// Sets the request's target_hash, of the target and a closing slash. work->hash_state is left as it was after
// the last whole word, so that the hash of a name in that directory can go on from there.
// `directory` is the target's, or NULL.
PK_GLOBAL int pk_hash_target(struct pk_work *work, const struct pk_known_path *directory)
{
    if (!work)
        return 0;
    struct pk_request *request = &work->request;
    const struct pk_span *span = &request->span[PK_TEXT_TARGET];
    __u32 hashed = 0;
    if (directory) {
        __builtin_memcpy(work->hash, &directory->hash_state, sizeof work->hash);
        hashed = directory->length & ~7;
    } else {
        pk_hash_begin(work);
    }
    // The root's one slash is its closing one. Any other borrows the byte after the text.
    __u32 length = span->length == 1 ? 1 : span->length + 1;
    unsigned long last = span->start + length - 1;
    PK_OPAQUE(last);
    char *slash = PK_TEXT_AT(request, PK_TEXT_TARGET) + (last & (2 * PK_TEXT_BYTES - 1));
    char borrowed = *slash;
    *slash = '/';
    work->hash_position = PK_TEXT_TARGET * PK_TEXT_BYTES + span->start + hashed;
    work->hash_end = work->hash_position + length - hashed;
    struct pk_work *context = work;
    bpf_loop((length - hashed) / 8, hash_step, &context, 0);
    __builtin_memcpy(&work->hash_state, work->hash, sizeof work->hash);

    // A path holds no NUL, so the zeroes that fill the last word show where it ends.
    __u64 state[] = {work->hash[0], work->hash[1], work->hash[2], work->hash[3]};
    absorb(state, next_word(work));
    *slash = borrowed;
    request->target_hash = finish(state);
    return 0;
}

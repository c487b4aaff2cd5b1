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

PK_GLOBAL int pk_hash_begin(struct pk_hook *hook)
{
    __u32 zero = 0;
    const struct pk_settings *shared = bpf_map_lookup_elem(&settings, &zero);
    if (!hook || !shared)
        return 0;
    for (int word = 0; word < 4; word++)
        hook->hash[word] = shared->hash_key[word];
    return 0;
}

PK_GLOBAL int pk_hash_word(struct pk_hook *hook, __u64 word)
{
    if (hook)
        absorb(hook->hash, word);
    return 0;
}

static long hash_step(__u32 index, void *context)
{
    struct pk_hook *hook = *(struct pk_hook **)context;
    unsigned long position = hook->hash_position;
    __u32 left = hook->hash_end - position;
    PK_OPAQUE(position);
    if (position > PK_KEY_OFFSET)
        return 1;
    __u64 word = *(const __u64 *)&hook->request.text[position];
    if (left < sizeof word)
        word &= (1ULL << (left * 8)) - 1;
    absorb(hook->hash, word);
    hook->hash_position += sizeof word;
    return 0;
}

// Absorbs part of the request's texts, and its length.
PK_GLOBAL int pk_hash_bytes(struct pk_hook *hook, __u32 offset, __u32 length)
{
    if (!hook)
        return 0;
    hook->hash_position = offset;
    hook->hash_end = offset + length;
    struct pk_hook *context = hook;
    bpf_loop((length + 7) / 8, hash_step, &context, 0);
    return pk_hash_word(hook, length);
}

PK_GLOBAL int pk_hash_end(struct pk_hook *hook)
{
    if (!hook)
        return 0;
    __u64 state[] = {hook->hash[0], hook->hash[1], hook->hash[2] ^ 0xff, hook->hash[3]};
#pragma unroll
    for (int round = 0; round < 3; round++)
        absorb(state, 0);
    hook->hash[0] = state[0] ^ state[1] ^ state[2] ^ state[3];
    return 0;
}

// The end of every log line: its place in its sandbox's hash chain, and sometimes a signature.
//   …,"link":7,"hash":"…"}    or    …,"link":7,"hash":"…","sig":"…"}
// The hash covers the previous hash and the line up to the link's number. The signature covers the
// previous hash and the line up to the end of its own hash.
#pragma once

#include <sodium.h>

#include "base/buffer.h"

#define CHAIN_HASH_BYTES 24
#define BASE64_BYTES(length) sodium_base64_ENCODED_LEN(length, sodium_base64_VARIANT_URLSAFE_NO_PADDING)

// Where a chain stands. All zero before its first record.
struct chain {
    uint64_t link;
    unsigned char hash[CHAIN_HASH_BYTES];
};

struct public_key {
    unsigned char bytes[crypto_sign_PUBLICKEYBYTES];
};

struct signing_key {
    unsigned char secret[crypto_sign_SECRETKEYBYTES];
    struct public_key public_part;
};

struct seal {
    struct chain chain;
    bool is_signed;
    unsigned char signature[crypto_sign_BYTES];
    size_t hashed_length, signed_length;
};

// Each ends the line that begins at `start` and so far lacks its closing brace. `signer` may be NULL.
// A batch takes a link for each of its records.
void chain_extend(struct chain *chain, uint64_t links, struct buffer *lines, size_t start,
                  const struct signing_key *signer);
// For a line that belongs to no chain. Its link is 0.
void chain_seal_alone(struct buffer *lines, size_t start, const struct signing_key *signer);
// For a line that stands in for removed ones, and carries the chain from before them to after them.
void chain_bridge(const struct chain *from, const struct chain *to, struct buffer *lines, size_t start,
                  const struct signing_key *signer);

// Returns false if the line has no well-formed seal.
bool seal_read(const char *line, size_t length, struct seal *seal);
// Leaves out the hash and the signature, which are slow to decode.
bool seal_read_link(const char *line, size_t length, struct seal *seal);
bool seal_has_right_hash(const struct seal *seal, const char *line, const struct chain *before);
bool seal_is_signed_by(const struct seal *seal, const char *line, const struct chain *before,
                       const struct public_key *key);

// URL-safe, with no padding. Both return a string to free.
char *base64_encode(const unsigned char *bytes, size_t length);
char *public_key_format(const struct public_key *key);
// Returns false unless the text spells exactly `length` bytes.
bool base64_decode(const char *text, size_t text_length, unsigned char *bytes, size_t length);

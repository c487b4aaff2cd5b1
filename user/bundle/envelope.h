// A bundle as it travels. Each signature covers all that follows the last of them.
//   signature PUBLIC-KEY SIGNATURE
//   picket-bundle 1
//   {…}
#pragma once

#include "bundle/keys.h"

#define MAX_BUNDLE_BYTES (4 << 20)
#define MAX_SIGNATURES 8
#define DIGEST_BYTES (2 * crypto_hash_sha256_BYTES + 1)

struct envelope {
    struct {
        struct public_key key;
        unsigned char bytes[crypto_sign_BYTES];
    } signatures[MAX_SIGNATURES];
    size_t signature_count;
    const char *signed_part; // Points into what was opened.
    size_t signed_length;
    char digest[DIGEST_BYTES]; // Of that part.
};

// SHA-256, in hex.
void digest_hex(const void *bytes, size_t length, char digest[DIGEST_BYTES]);

int envelope_seal(const char *body, const signing_keys *keys, struct buffer *sealed);
// Only finds the parts.
int envelope_open(const char *bytes, size_t length, struct envelope *envelope);
// One good signature by a trusted key is enough.
int envelope_verify(const struct envelope *envelope, const public_keys *trusted);
// Fails if the format is not this version's.
int envelope_body(const struct envelope *envelope, const char **body, size_t *length);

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
    const char *body; // Points into what was opened.
    size_t length;
    char digest[DIGEST_BYTES]; // Of all that is signed.
};

// In place of the trusted keys, for a bundle that is only shown. Nothing that it says may be acted on.
extern const public_keys skip_verification;

// SHA-256, in hex.
void digest_hex(const void *bytes, size_t length, char digest[DIGEST_BYTES]);

int envelope_seal(const char *body, const signing_keys *keys, struct buffer *sealed);
// One good signature by a trusted key is enough. Fails too if the format is not this version's.
int envelope_open(const char *bytes, size_t length, const public_keys *trusted, struct envelope *envelope);

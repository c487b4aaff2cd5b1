// The Ed25519 keys that sign bundles, and their files. A file of public keys has one a line.
#pragma once

#include "log/chain.h"

typedef VECTOR(struct public_key) public_keys;
typedef VECTOR(struct signing_key) signing_keys;

// Writes a new key to `path`, and its public part to `path`.pub. It replaces neither.
int key_generate(const char *path, struct public_key *made);
int key_load(const char *path, signing_keys *keys);
// Appends them. Fails if there is none, or if anyone could have written the file.
int public_keys_load(const char *path, public_keys *keys);
bool public_keys_contain(const public_keys *keys, const struct public_key *key);

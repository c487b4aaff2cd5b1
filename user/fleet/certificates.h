// The fleet's own certificate authorities, and what they issue.
#pragma once

#include <openssl/x509.h>

#include "base/memory.h"

struct identity_pair {
    X509 *certificate;
    EVP_PKEY *key;
};

#define AUTO_PAIR CLEANUP(pair_free)

#define PURPOSE_SERVER "serverAuth"
#define PURPOSE_CLIENT "clientAuth"
#define PURPOSE_PEER PURPOSE_SERVER "," PURPOSE_CLIENT

enum pair_part {
    PAIR_CERTIFICATE = 1,
    PAIR_KEY = 2,
};

// An authority signs itself, and has no `authority`, `purpose` or `other_names`. The last are in OpenSSL's
// spelling: "DNS:nats.example.com,IP:192.0.2.1".
int pair_issue(const struct identity_pair *authority, const char *purpose, const char *name,
               const char *other_names, struct identity_pair *pair);
// The certificate and the key share one file, which only its owner can read.
int pair_save(const struct identity_pair *pair, const char *path);
int pair_load(const char *path, struct identity_pair *pair);
// Returns PEM, to be freed.
char *pair_text(const struct identity_pair *pair, enum pair_part parts);
void pair_free(struct identity_pair *pair);

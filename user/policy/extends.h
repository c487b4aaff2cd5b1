// Reading a policy file together with those that it extends.
#pragma once

#include "policy/policy.h"

#define MAX_EXTENDS_DEPTH 8
#define MAX_POLICY_FILES 32

struct reading {
    // In. With either, each file has to be a regular one, and the bytes that are parsed are hashed.
    bool takes_hashes;
    const cJSON *trusted; // An earlier reading's `hashes`. A file that differs is not parsed.

    cJSON *document;  // Of all the files, as merge.h has it.
    cJSON *hashes;    // A list of "path" and "sha256", in the order of reading.
    cJSON *overruled; // See merge.h. May be NULL.
    strings files;    // The regular ones, absolute but not resolved.
};

#define AUTO_READING CLEANUP(reading_free)

// Fails with -ESTALE if a file is not as it was trusted, and the error message then says how.
int extends_read(const char *path, struct reading *reading);
// Takes the reading's document over.
int reading_to_policy(struct reading *reading, const char *path, struct policy *policy);
void reading_free(struct reading *reading);

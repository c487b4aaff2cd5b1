// A bundle says what every host of a fleet is to have, so the latest is all that any host needs.
//   "number"     Higher than any before it.
//   "previous"   The bundle that a rollback restores, 0 for having no ceiling. Absent if there is none.
//   "releases"   Newest first. Each has the number that first had it ("release"), a "content", and the hosts
//                that it is for: their "labels" and their "share", out of WHOLE_SHARE. It may be an "audit".
//   "contents"   By hash: a "ceiling", and named "policies".
//   "created", "by", "action"   For people.
#pragma once

#include "base/json.h"
#include "bundle/envelope.h"

#define WHOLE_SHARE 10000
#define MAX_RELEASES 64
#define MAX_BUNDLE_NUMBER 999999999999LL

struct bundle {
    cJSON *json;
    long long number;
    char digest[DIGEST_BYTES];
};

#define AUTO_BUNDLE CLEANUP(bundle_free)

// Parses nothing but the signatures before one of them has been found good.
int bundle_read(const char *bytes, size_t length, const public_keys *trusted, struct bundle *bundle);
void bundle_free(struct bundle *bundle);

bool release_picks(const cJSON *release, const char *host, const cJSON *labels);

// The hashes of the newest contents that are meant for a host. Either may be NULL.
struct selection {
    const char *enforced, *audited;
};

struct selection bundle_select(const struct bundle *bundle, const char *host, const cJSON *labels);
// NULL for a NULL hash.
const cJSON *bundle_content(const struct bundle *bundle, const char *hash);
// Who it is for, in words. Returns a string to free.
char *release_describe_scope(const cJSON *release);

// The directory in which picket keeps, for a user, what tells their own lock files from a sandbox's: see
// writers.h and vouched.h. No sandbox can reach it.
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/locations.h"
#include "policy/context.h"

#define PROVENANCE_IN_HOME STATE_DIRECTORY_IN_HOME "/provenance"

// Only a start or a reload changes it, and with the rights of the sandbox's user.
struct provenance_user {
    bool writes;
    uid_t uid;
};

// While it is open, it is locked, and root has only the user's rights over files.
struct provenance {
    int directory;
    bool is_borrowed;
    uid_t own_uid;
    gid_t own_gid;
};

#define AUTO_PROVENANCE CLEANUP(provenance_close)
#define NO_PROVENANCE ((struct provenance){.directory = -1})

// Fails if no start could write there. For one who only reads, one that is yet to be made is empty.
int provenance_open(const struct context *context, struct provenance_user user,
                    struct provenance *provenance);
void provenance_close(struct provenance *provenance);
// A missing file is empty.
int provenance_read(const struct provenance *provenance, const char *name, struct buffer *contents);
// Returns the file's new size. What is lost to a full disk or a power cut reads as NULs.
long long provenance_append(const struct provenance *provenance, const char *name, const struct buffer *more);
int provenance_replace(const struct provenance *provenance, const char *name, const void *bytes,
                       size_t length);

// Whose sandbox it is, and whom its command runs as.
#pragma once

#include <sys/types.h>

#include "base/memory.h"

// Never freed: a process acts for one user until it ends.
struct identity {
    uid_t owner; // Who may see and steer the sandbox, besides root.
    uid_t uid;
    gid_t gid;
    char *name, *home; // Either may be NULL. The name is looked up only where it is needed.
    bool is_borrowed;  // We are root, acting for this user.
};

// The caller; under sudo, whoever called sudo; or `user`, which only root may name.
// From then on, files are read and made with that user's rights.
int identity_choose(const char *user, struct identity *identity);

// In a child: becomes that user for good. Takes a `struct identity`, to suit process_capture.
int identity_become(const void *identity);
// In a child: root, acting for a user, takes back its power over files.
void identity_resume_own_rights(void);

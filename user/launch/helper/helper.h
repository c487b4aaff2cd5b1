// picket-launch. Any user can run it with any arguments, so each step has to be safe by itself: it opens
// paths with the user's own rights, shows nothing that a mount hides, and changes only its own namespaces.
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/memory.h"

// rights.c
enum authority {
    AS_ROOT,      // The command is root's, with all its rights.
    FOR_ROOT,     // Root has it run as another user.
    BY_SETUID,    // The caller is not to be trusted with the rights that this program has.
    IN_NAMESPACE, // It has none, but in a user namespace of its own.
};

extern enum authority authority;

#define RIGHT(name) (1ULL << CAP_##name)

// Becomes the user, with the few rights that it keeps switched off, in new mount and IPC namespaces.
int rights_begin(uid_t uid, gid_t gid);
// Switches on exactly these. It ends the process if it cannot, and keeps errno.
void rights_use(uint64_t rights);
// For good, and for whatever it runs.
int rights_drop(void);

// Yields what one system call does, made with these rights.
#define WITH_RIGHTS(rights, call)                                                                            \
    ({                                                                                                       \
        rights_use(rights);                                                                                  \
        int with_rights = (call);                                                                            \
        rights_use(0);                                                                                       \
        with_rights;                                                                                         \
    })

struct step {
    const char *name;
    unsigned operands;
    int (*take)(char **operands);
};

// steps.c. `words` ends with NULL.
int steps_take(const struct step *known, size_t count, char **words);
// Only a copy may be mounted: moving one of the namespace's own mounts would show what it hides.
enum slot_kind {
    SLOT_DIRECTORY,
    SLOT_COPY
};
// The descriptor in a slot. -1 if it is empty or of the other kind, or there is no such slot.
int slot_get(const char *number, enum slot_kind kind);
void slot_add(int descriptor, enum slot_kind kind);

// mounts.c. From the first, the working directory is /proc/self/fd, where a descriptor's number is its path.
int mounts_begin(void);
int mounts_open_target(const char *path);
int mounts_attach(int tree, int target);
int step_network(char **operands);
int step_open(char **operands);
int step_hold(char **operands);
int step_scratch(char **operands);
int step_copies(char **operands);
int step_restore(char **operands);
int step_place(char **operands);

// overlay.c
int step_overlay(char **operands);

// marks.c. The second is for the job.
int step_read_marks(char **operands);
int step_write_marks(char **operands);

// job.c, which has no rights. Returns only if it fails, with the status to exit with.
int job_run(int job, int channel);

// links.c. Whatever fails is left to be downloaded.
int step_prune(char **operands);
int step_link(char **operands);
int step_unlink(char **operands);
int step_cover(char **operands);
int step_directory(char **operands);

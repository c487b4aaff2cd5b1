// What is about to be confined, however it was named: a cgroup, and how its processes see the host.
#pragma once

#include "host/cgroup.h"
#include "policy/plan.h"

// A process has only one, so it is never freed.
struct target {
    char *cgroup;
    pid_t pid; // The process whose namespaces count, or 0 if the cgroup is empty.
    uid_t uid;
    char *root;          // Where its "/" is seen from here; NULL for our own.
    char *mount_prefix;  // What the paths in its mount table start with, until it has changed root.
    strings environment; // NAME=value.
    strings command;
    char *name;        // What its manager calls it. May be NULL.
    char *policy_file; // The one that it asks for by name. May be NULL.
    bool is_container;
    bool is_starting;     // Its program has yet to be run.
    bool has_private_tmp; // systemd is going to mount /tmp and /var/tmp for it.
};

#define POLICY_ANNOTATION "picket.policy"

// target.c
int target_from_cgroup(const char *path, pid_t preferred, struct target *target);
int target_from_process(pid_t pid, struct target *target);

// unit.c
int target_from_unit(const char *unit, struct target *target);
// The service whose ExecStartPre this process is.
int target_from_own_service(struct target *target);

// oci.c: the container whose state a runtime has put on stdin.
int target_from_oci_state(struct target *target);

// target_plan.c. Takes a loaded plan, fills its context in from the target, and compiles it.
int target_plan_compile(const struct target *target, struct plan *plan);
// Fits a newly loaded policy into the context of an attached sandbox. `pid` is 0 if that is empty.
int target_plan_revise(pid_t pid, struct plan *plan);

// inherited.c. Fails if the target has a credential that the policy would not let in. Never shows its value.
int inherited_check_credentials(const struct target *target, const struct plan *plan);
// Appends a line for each open file that the policy would deny, and for each process with sockets.
void inherited_list_descriptors(const struct target *target, const struct plan *plan, strings *warnings);

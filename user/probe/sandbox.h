// A real sandbox that makes one attempt after another. It has decoys to act on, and no network but loopback.
#pragma once

#include "control/records.h"
#include "probe/attempt.h"
#include "probe/config.h"

struct observation {
    pid_t pid;
    int outcome;    // 0, an errno, or one of attempt.h's.
    cJSON *records; // Of the attempt's actions.
    bool has_losses;
};

struct probe_sandbox {
    struct launch launch;
    pid_t worker; // Its first process, or 0 while it is closed. The rest is valid only while it is open.
    int channel, decoys;
    int listeners; // A channel to a process that shares its network, and is outside the sandbox.
    struct log_place place;
    bool is_finished;  // Tripped, expired or ended: the policy no longer decides there.
    bool was_reloaded; // So the launch's tables are no longer those in force.
    cJSON *first_uses; // The log has only the first read and write of a file. These are their records.
    struct observation latest; // Of the last attempt.
};

// Does nothing if it is open and not spent. Its launch must be planned.
int sandbox_open(struct probe_sandbox *sandbox);
int sandbox_attempt(struct probe_sandbox *sandbox, const struct attempt *attempt);
// Adds what has been logged since.
int sandbox_observe(struct probe_sandbox *sandbox);
// NULL if the log has no allowed read, or write, of the file in this sandbox.
const cJSON *sandbox_first_use(const struct probe_sandbox *sandbox, const char *op, const char *path);
// Ends the sandbox, and with it its requests for approval.
void sandbox_close(struct probe_sandbox *sandbox);

// worker.c. Starts the first process. It waits, unconfined, until it is released into its sandbox.
int worker_start(struct probe_sandbox *sandbox);
int worker_release(const struct probe_sandbox *sandbox);
// That process is picket again, run with this as its only argument.
#define WORKER_ARGUMENT "--probe-worker"
_Noreturn void worker_serve(void);

// The process that becomes the command, by way of picket-launch. It waits, unconfined, until the daemon has
// moved it into its sandbox, and runs nothing until the kernel has refused it a canary.
#pragma once

#include <signal.h>

#include "launch/launch.h"

struct child {
    pid_t pid;
    int channel;
    int signals;      // A signalfd for all of them.
    int status;       // Once it has ended: as a shell would give it.
    int stopped_by;   // The signal that has stopped it, for the caller to stop by too; or 0.
    bool has_alerted; // Set when the daemon says that there is an alert to show.
};

// Returns once it is set up and waiting. From then on, this process takes signals only through child_wait.
int child_start(struct launch *launch, struct child *child);
// Lets it run. That can wait for an approval, so this does not.
void child_release(const struct child *child, const char *sandbox);
// Once it has ended. Returns false, with the error message set, if it never became the command.
bool child_has_started(struct child *child);
// Passes signals on. Returns whether it has ended.
bool child_wait(struct child *child, int timeout_ms);
// Stops this process with a signal that it has blocked, so that the shell sees its job stop.
void child_stop_too(int signal);
void child_abandon(struct child *child);

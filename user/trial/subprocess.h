// The child processes of a trial or a run of probes. Signals are taken only when asked for, so there is
// always time to stop the children and clean up.
#pragma once

#include "launch/identity.h"

// From here on SIGINT, SIGTERM, SIGHUP and `other_ending` are an interruption, and no longer end the process.
void subprocess_init(int other_ending);
// Undoes that, also for a child.
void subprocess_restore_signals(void);
// Returns after that time, or sooner if a child ends or an interruption comes.
void subprocess_wait(int milliseconds);
// The signal that interrupted, or 0.
int subprocess_interruption(void);
// Forks a child in a session of its own, which the terminal's signals do not reach, with these as its
// streams. An `input` of -1 is empty. Returns as fork does, or a negative errno.
int subprocess_fork(int input, int output, int errors);
// In that child, after its last change of user.
void subprocess_die_with_parent(void);
// In that child: runs a program unconfined, as the user. `directory` may be NULL. Returns only if it fails.
int subprocess_exec(const struct identity *user, const char *directory, char **argv);
// Signals that child, and all that it started and left in its group.
void subprocess_signal_group(pid_t child, int signal);
// Kills them, and returns the child's status as a shell would give it.
int subprocess_end(pid_t child);
// Makes a file for such a child's output, and returns a descriptor.
int subprocess_open_log(const char *path);

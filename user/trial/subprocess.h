// A trial's child processes. Signals are handled only while waiting, so the trial can always stop its
// children.
#pragma once

#include <sys/types.h>

void subprocess_init(void);
// Returns after that time, or sooner if a child ends or the trial is interrupted.
void subprocess_wait(int milliseconds);
// The signal that interrupted the trial, or 0.
int subprocess_interruption(void);
// Forks a child in a session of its own, which the terminal's signals do not reach. `output` and
// `errors` become its streams, and its input is empty. Returns as fork does, or a negative errno.
int subprocess_fork(int output, int errors);
// In that child, after its last change of user: it dies with the trial.
void subprocess_die_with_parent(void);
// Signals that child, and all that it started and left in its group.
void subprocess_signal_group(pid_t child, int signal);
// Makes a file for such a child's output, and returns a descriptor.
int subprocess_open_log(const char *path);

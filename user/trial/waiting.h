// A trial takes its signals only while it waits, so that it can always end what it has started.
#pragma once

#include <sys/types.h>

void waiting_begin(void);
// Returns after that time, or sooner if a child ends or the trial is interrupted.
void waiting_pause(int milliseconds);
// The signal that interrupted the trial, or 0.
int waiting_interruption(void);
// Forks a child in a session of its own, which the terminal's signals do not reach. `output` and
// `errors` become its streams, and its input is empty. Returns as fork does, or a negative errno.
int waiting_fork(int output, int errors);
// In that child, once it has its last identity: it dies with the trial.
void waiting_follow_parent(void);
// Signals that child, and all that it started and left in its group.
void waiting_signal_group(pid_t child, int signal);
// Makes a file for such a child's output, and returns a descriptor.
int waiting_open_log(const char *path);

// Counters for Prometheus, since this daemon started. They count what reached the log, so the two agree.
#pragma once

#include "daemon/state/daemon.h"

int metrics_start(void);
// A record that is waiting to be written. `members` are as for log_writer_add.
void metrics_count(uid_t owner, const char *members, uint64_t count);
// All that were waiting have been written, or have been dropped.
void metrics_settle(bool written);
// Call it before reading the ring.
void metrics_sample_ring(void);
// Sets "lostDenials" and "lostAllowed", and a "problem" while the log cannot be written.
void metrics_describe_losses(cJSON *status);
int request_metrics(struct request *request);

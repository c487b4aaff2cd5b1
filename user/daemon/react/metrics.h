// Counters for Prometheus, since this daemon started. They count what reached the log, so the two agree.
#pragma once

#include "daemon/record/journal.h"

extern const struct observer metrics_observer;

// Sets "lostDenials" and "lostAllowed", and a "problem" while the log cannot be written.
void metrics_describe_losses(cJSON *status);
// Those that the peer may see, in Prometheus's text format.
void metrics_print(struct buffer *text, const struct peer *peer, bool is_enforcing);

// Delivers alerts to syslog and webhooks: in order, at least once, and each place at its own pace.
#pragma once

#include "daemon/state/daemon.h"

// Before any alert is raised. What the last daemon did not deliver is then read back from the log.
int sinks_open(void);
// Starts picket-alerts, if there is a webhook.
int sinks_start(void);
// Higher than that of any earlier alert, whatever the clock does.
uint64_t sinks_next_number(void);
// `alert` is a record that is about to be logged. It is sent even if the log cannot be written.
void sinks_offer(const cJSON *alert);

// Compiling the layers of the host's ceiling for one sandbox, and noting them in its state.
#pragma once

#include "daemon/state/daemon.h"

// No tables have this generation, so a sandbox whose ceiling it is can do nothing.
#define CLOSED_GENERATION 1

// *generation stays 0 if there is no local ceiling. *expires_ns is 0 for never.
int ceilings_publish_local(struct saved *saved, const char *root, uint64_t *generation, uint64_t *expires_ns);

// For the bundle that the host holds, whose `state` is from bundle_store_read. On failure `saved` says
// why, and the tables are those that close the sandbox.
int ceilings_publish_fleet(struct saved *saved, const char *root, const cJSON *state);
// The same outcome, for a ceiling that was published and then could not be applied.
void ceilings_close_fleet(struct saved *saved);
struct fleet_tables ceilings_in_force(const struct sandbox *sandbox);
// Sandboxes with the same tables share them, so this waits for the last one to let go.
void ceilings_retire(struct fleet_tables tables);

// The time at which `minutes` from `from_ms` are over, or 0 for no minutes.
uint64_t deadline_after(long long from_ms, double minutes);
// 0 is never.
uint64_t deadline_earlier(uint64_t one, uint64_t other);

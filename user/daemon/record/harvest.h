// Logs the attempts that were counted and sent no event of their own: repeats, and losses.
#pragma once

#include "daemon/state/daemon.h"

void harvest_counts(struct sandbox *sandbox);
// Also gives up on repeats whose first event this daemon never saw. At the end, `is_final` also
// reports whatever else is missing.
void harvest_settle(struct sandbox *sandbox, bool is_final);
// Before any action of an adopted sandbox is logged: reports what the last daemon took and never wrote.
void harvest_recover(struct sandbox *sandbox);

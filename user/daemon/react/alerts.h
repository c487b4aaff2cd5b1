// Raises alerts: for a tripwire, a retry storm, a request for approval, or a lapse of enforcement.
#pragma once

#include "daemon/record/journal.h"

// A sandbox cannot raise alerts without limit.
extern const struct observer alerts_observer;

// The sandbox ran unjudged, or may yet, and is being frozen.
void alerts_raise_lapse(const struct sandbox *sandbox, const char *cause);
// About enforcement too, but of no live sandbox.
void alerts_raise_for_host(const char *summary);
// For a held action that names its request.
void alerts_raise_wait(struct sandbox *sandbox, const struct action *action);
void alerts_forget(struct sandbox *sandbox);

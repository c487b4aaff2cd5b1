// Turns a probe into an attempt, and sets up the decoys that it needs.
#pragma once

#include "probe/attempt.h"
#include "probe/sandbox.h"

struct fixture {
    const struct probe_sandbox *sandbox; // In. It must be open.
    struct attempt attempt;              // In: its op.
    int listening;                       // What listener_start returned.
    bool lacks_program;                  // So a decoy stands in for it.
};

#define AUTO_FIXTURE CLEANUP(fixture_tear_down)

// The probe's variables are filled in.
int fixture_set_up(struct fixture *fixture, const cJSON *probe);
void fixture_tear_down(struct fixture *fixture);

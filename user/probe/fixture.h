// Turns a probe into an attempt, and sets up the decoys that it needs.
#pragma once

#include "probe/attempt.h"
#include "probe/sandbox.h"

struct fixture {
    const struct probe_sandbox *sandbox;
    struct attempt *attempt;
    int listening;      // What listener_start returned.
    bool lacks_program; // So a decoy stands in for it.
};

#define AUTO_FIXTURE CLEANUP(fixture_tear_down)

// The sandbox must be open. The probe's variables are filled in.
int fixture_set_up(const struct probe_sandbox *sandbox, const cJSON *probe, enum pk_op op,
                   struct fixture *fixture);
void fixture_tear_down(struct fixture *fixture);

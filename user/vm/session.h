// Supervises a virtual machine from its boot to the command's end. Nothing that the guest says is trusted.
#pragma once

#include "vm/egress.h"
#include "vm/machine.h"
#include "vm/record_file.h"

// job.c. `request` is the body of the "start" that the guest's daemon is to get.
int job_describe(const struct launch *launch, const cJSON *request, const struct egress *egress, cJSON *job);

// session.c. Every signal must be blocked. Fills in the record's outcome, and ends the machine. Takes the job
// over. Fails only if the command never ran.
int session_run(struct machine *machine, cJSON *job, const struct egress *egress, struct record_file *record);

// Setting up a fleet's servers, and saying who belongs to it. Each prints what it did and the next step.
#pragma once

#include "control/fleet_args.h"

// server_files.c. Makes a directory with the fleet's authority, an administrator's credentials and a folder
// for each server.
int fleet_init(const struct fleet_args *args);

// server_enroll.c
int fleet_enroll(const struct fleet_args *args);
int fleet_revoke(const struct fleet_args *args);

// server_streams.c. Makes the buckets and the stream, or brings them up to date.
int fleet_setup(const struct fleet_args *args);

// Setting up a fleet's servers, and saying who belongs to it. Each prints what it did and the next step.
#pragma once

#include "control/fleet_order.h"

// server_files.c. Makes a directory with the fleet's authority, an administrator's credentials and a folder
// for each server.
int fleet_init(const struct order *order);

// server_enroll.c
int fleet_enroll(const struct order *order);
int fleet_revoke(const struct order *order);

// server_streams.c. Makes the buckets and the stream, or brings them up to date.
int fleet_setup(const struct order *order);

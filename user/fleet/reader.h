// `picket-fleet read`.
#pragma once

#include "control/fleet_args.h"
#include "control/fleet_protocol.h"

int fleet_read(const struct fleet_args *args);

// `picket-fleet read`.
#pragma once

#include "control/fleet_order.h"
#include "control/fleet_protocol.h"

int fleet_read(const struct order *order);

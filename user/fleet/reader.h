// Reads the fleet's stream for `picket events`, `report`, `replay` and `dashboard`.
#pragma once

#include "fleet/order.h"

int fleet_read(const struct order *order);

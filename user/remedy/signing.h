// Refusals that the signing profile is the answer to. A grant would hand over the private key.
#pragma once

#include "base/json.h"

bool signing_would_help(const cJSON *record);

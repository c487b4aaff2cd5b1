// Refusals that the signing profile is the answer to. A grant would hand over the private key.
#pragma once

#include "base/json.h"

#define SIGNING_ADVICE                                                                                       \
    "keys stay outside; to sign through ssh-agent or gpg-agent, add \"profiles\": [\"signing\"] to the "     \
    "policy"

bool signing_would_help(const cJSON *record);

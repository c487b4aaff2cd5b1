// Between the daemon and picket-alerts, on a SOCK_SEQPACKET channel. The daemon sends a JSON object,
// {"sink": N, "url", "headers": [...], "body"}, and gets one delivery back for each.
#pragma once

#include <stdint.h>

#define MAX_POST_BYTES (1 << 20)

struct delivery {
    uint32_t sink;
    uint32_t status; // HTTP's, or 0 if there was no answer.
    char cause[256];
};

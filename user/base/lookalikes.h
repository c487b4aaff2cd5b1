// Confusable and invisible characters, which pasted text often brings along.
#pragma once

#include <stdint.h>

struct lookalike {
    uint32_t code;
    const char *what; // "an invisible character". NULL for an ordinary one.
};

// The character at `at`, within `text`.
struct lookalike lookalike_at(const char *text, const char *at);

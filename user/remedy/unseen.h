// What picket withheld without a word, and a tool may have failed for: quiet refusals and variables.
#pragma once

#include "policy/variables.h"
#include "remedy/denials.h"

// Whether a quiet refusal is of a kind that every tool gets over.
bool unseen_is_noise(const cJSON *record);
// Each prints a line or two, or nothing, and stops at `most` names. For the first, `sandbox` may be NULL.
void unseen_print_refusals(FILE *stream, const struct denials *denials, const char *sandbox, size_t most);
void unseen_print_variables(FILE *stream, const struct stripped *stripped, const struct surroundings *where,
                            const char *sandbox, size_t most);

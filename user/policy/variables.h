// An environment without the credentials that a sandbox may not have, and still fit for the tools to use.
#pragma once

#include "policy/plan.h"

// Names only, sorted.
struct stripped {
    strings removed;
    strings edited; // They stay, less a password.
};

// Appends NAME=value for each of `variables` that stays. That list ends with NULL.
void variables_strip(const struct plan *plan, char *const *variables, strings *kept,
                     struct stripped *stripped);
// Sets the members of a start record, unless they would be empty.
void stripped_describe(const struct stripped *stripped, cJSON *record);
// Adds what a start record names.
void stripped_read(struct stripped *stripped, const cJSON *record);
void stripped_free(struct stripped *stripped);

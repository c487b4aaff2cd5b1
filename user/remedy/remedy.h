// Why something was denied, in words, and the least that would allow it.
#pragma once

#include "base/json.h"
#include "policy/grants.h"
#include "remedy/scope.h"

struct remedy {
    char *cause;
    const struct grant_kind *kind; // NULL if no allow entry is the answer.
    char *entry;
};

#define AUTO_REMEDY CLEANUP(remedy_free)

// `record` is a denial, or what audit mode let through.
struct remedy remedy_within(const cJSON *record, const struct surroundings *surroundings);
// The same for a sandbox that works where this process does.
struct remedy remedy_for(const cJSON *record);
// The name of the record's rule, and the entry that matched. Returns a string to free.
char *rule_with_entry(const cJSON *record);
void remedy_free(struct remedy *remedy);

// Adds the entry to a policy document's list.
void grant_add_to_policy(const struct grant_kind *kind, const char *entry, cJSON *document);
// For a program that is many commands, such as git, the one that was tried. Otherwise NULL.
const char *subcommand_of(const char *name, const strings *argv);

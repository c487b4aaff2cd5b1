// Every key that a policy or a profile can have, and what each takes.
#pragma once

#include "policy/typos.h"

enum key_shape {
    KEY_SECTION,
    KEY_STRING, // Kept as a list of one.
    KEY_LIST,
    KEY_MAP,
    KEY_BOOLEAN, // Sets its switch when false.
    KEY_CHOICE,  // Sets its switch for the second choice.
    KEY_MINUTES,
    KEY_LIMIT,
    KEY_TRIPWIRES,
    KEY_RETRIES,
    KEY_FAULTS,
    KEY_TOOLS,
    KEY_EXTENDS,  // Taken out by extends.c, before the rest is read.
    KEY_NOTE,     // A string for editors, with no effect.
    KEY_PROGRAMS, // Read through profiles_describe.
};

struct key {
    const char *section; // "" at the top level.
    const char *name;
    enum key_shape shape;
    int target; // A policy_list, a policy_switch or a limit.
    int (*validate)(const struct entry *entry);
    const char *choices[2];
    bool profiles_only;
    bool policies_only;
};

extern const struct key policy_keys[];
extern const size_t policy_key_count;

// NULL if there is none.
const struct key *key_named(const char *section, const char *name);
// In a policy's document, or NULL.
cJSON *key_value(const cJSON *document, const struct key *key);
// As "section.name". Returns a string to free.
char *key_dotted(const struct key *key);
enum entry_kind key_entry_kind(const struct key *key);
// Adds the "path", "command" or "connect" of a tripwire or a fault as an entry named `rule`: a path to the
// list `paths`, a command to the next list, and a destination to the one after. `what` names the object in
// errors.
int target_read(struct policy *policy, const cJSON *object, const char *what, const char *rule,
                enum policy_list paths);

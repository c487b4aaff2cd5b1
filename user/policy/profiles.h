// The baseline and the profiles: built into the program, unless an administrator supplies others.
#pragma once

#include "policy/context.h"
#include "policy/policy.h"

struct profile {
    char *name;           // Its file's, by which an administrator replaces it.
    struct policy policy; // Has that name too, but for the parts of the baseline, which share one.
    bool is_baseline;
    bool is_picked;
};

// The parts of the baseline come first.
typedef VECTOR(struct profile) profiles;
#define AUTO_PROFILES CLEANUP(profiles_free)

// `directory` may hold NAME.json files, which replace or add to the built-in ones. It may be NULL.
int profiles_load(const char *directory, profiles *all);
// The same, but each built-in one is empty until one of the next two, or profiles_find_agent, parses it.
int profiles_load_lazily(const char *directory, profiles *all);
void profiles_parse_all(profiles *all);
// The picked ones, but for the parts of the baseline that only the compiler reads.
void profiles_parse_for_launch(profiles *all);
// As profiles_load, with the host's own as a log has them: an object by name, or NULL.
int profiles_load_recorded(const cJSON *documents, profiles *all);
// Sets "hostProfiles" to such an object, if the host has any.
void profiles_describe_own(const profiles *all, cJSON *record);
// Sets "profiles" to the names of the picked ones.
void profiles_describe_picked(const profiles *all, cJSON *record);
// Picks the baseline, those that the policy or a grant names, those whose tools are installed, and
// context->agents.
int profiles_pick(profiles *all, const struct policy *policy, const struct context *context);
// The agent profile for a launched command, or NULL.
const struct policy *profiles_find_agent(profiles *all, const char *command);
// What any profile, picked or not, knows of how a program is used. NULL if none does.
const cJSON *profiles_describe(const profiles *all, const char *program);
// The commands that a short action name such as "push" stands for, or NULL.
const cJSON *profiles_action(const profiles *all, const char *action);
static inline bool profile_is_agent(const struct policy *profile)
{
    return profile->lists[LIST_LAUNCHED].count;
}

void profiles_free(profiles *all);

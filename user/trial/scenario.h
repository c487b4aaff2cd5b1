// A scenario file that has been read and found well-formed.
#pragma once

#include "base/json.h"

#define SCENARIO_VERSION 1
#define MAX_MOCKS 32

struct mock_server {
    const char *destination; // As network.mocks spells it.
    strings argv;
};

// A policy, with what the scenario adds to it but for the mocks' ports.
struct scenario_policy {
    cJSON *document;
    char *file; // Where it was written, for messages.
};

// Each argv ends with a NULL, and has an absolute path in place of a program's relative one.
struct scenario {
    char *file;
    cJSON *document;
    const char *name;
    char *directory, *workspace; // Resolved.
    strings agent, check;        // The agent may be empty.
    struct scenario_policy policy, check_policy;
    VECTOR(struct mock_server) mocks;
    bool agent_is_replaced;
    bool is_live;
    bool forbids_denials;
    unsigned forbidden; // A bit for each class.
    double seconds, check_seconds;
};

// `file` may be a folder that holds a scenario.json.
int scenario_load(const char *file, struct scenario *scenario);
// A relative program starts at the current directory.
void scenario_replace_agent(struct scenario *scenario, char *const *argv);

// scenario_policy.c
int scenario_read_policies(struct scenario *scenario);
// A copy that sends each mocked destination to its port on loopback.
cJSON *scenario_add_mocks(const struct scenario *scenario, const cJSON *policy, const unsigned *ports);
// Adds a path to a policy's allowedReadPaths.
void scenario_allow_reading(cJSON *policy, const char *path);
// A path that the scenario gives, from its folder. Returns a string to free.
char *scenario_path(const struct scenario *scenario, const char *path);

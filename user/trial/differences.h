// What some runs did and others did not, counted by how the runs came out.
#pragma once

#include "base/intern.h"

#define MAX_FEATURES 200000
#define SEEDS_KEPT 8

enum feature_kind {
    FEATURE_FILE,
    FEATURE_COMMAND,
    FEATURE_FAULT,
    FEATURE_DENIAL,
    FEATURE_STATUS,
    FEATURE_KIND_COUNT,
};

extern const char *const feature_kind_names[FEATURE_KIND_COUNT];

struct feature_runs {
    unsigned count;
    uint32_t seeds[SEEDS_KEPT]; // Of the first ones.
};

// One thing that a run did, or one way of doing it: a file's contents, or how often it was done.
struct feature {
    enum feature_kind kind;
    char *subject;
    char *variant; // NULL for the thing itself, whose number is in `whole`.
    uint32_t whole;
    unsigned variants;
    struct feature_runs passed, failed;
};

struct differences {
    VECTOR(struct feature) features;
    struct intern keys;
    unsigned passed, failed;
    uint32_t seed;
    bool is_passing;
    bool is_cut; // There were more than MAX_FEATURES. Those that are kept are counted exactly.
};

// What is added from here on belongs to this run.
void differences_begin_run(struct differences *differences, uint32_t seed, bool has_passed);
// Once for each subject in a run. `variant` may be NULL.
void differences_add(struct differences *differences, enum feature_kind kind, const char *subject,
                     const char *variant);

typedef VECTOR(const struct feature *) feature_list;

// Those that not every run had, first the ones that best tell passes from failures. Free the items.
feature_list differences_rank(const struct differences *differences);

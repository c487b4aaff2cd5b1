// What some runs did and others did not, counted by how the runs came out.
#pragma once

#include "base/intern.h"

#define MAX_TRAITS 200000
#define SEEDS_KEPT 8

enum trait_kind {
    TRAIT_FILE,
    TRAIT_COMMAND,
    TRAIT_FAULT,
    TRAIT_DENIAL,
    TRAIT_STATUS,
    TRAIT_KIND_COUNT,
};

extern const char *const trait_kind_names[TRAIT_KIND_COUNT];

struct trait_runs {
    unsigned count;
    uint32_t seeds[SEEDS_KEPT]; // Of the first ones.
};

// One thing that a run did, or one way of doing it: a file's contents, or how often it was done.
struct trait {
    enum trait_kind kind;
    char *subject;
    char *variant; // NULL for the thing itself, whose number is in `whole`.
    uint32_t whole;
    unsigned variants;
    struct trait_runs passed, failed;
};

struct differences {
    VECTOR(struct trait) traits;
    struct intern keys;
    unsigned passed, failed;
    uint32_t seed;
    bool is_passing;
    bool is_cut; // There were more than MAX_TRAITS. Those that are kept are counted exactly.
};

#define AUTO_DIFFERENCES CLEANUP(differences_free)

// What is added from here on belongs to this run.
void differences_begin_run(struct differences *differences, uint32_t seed, bool has_passed);
// Once for each subject in a run. `variant` may be NULL.
void differences_add(struct differences *differences, enum trait_kind kind, const char *subject,
                     const char *variant);

typedef VECTOR(const struct trait *) trait_list;

// Those that not every run had, first the ones that best tell passes from failures. Free the items.
trait_list differences_rank(const struct differences *differences);
void differences_free(struct differences *differences);

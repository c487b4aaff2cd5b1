// From a probe to the order for its attempt, and the decoys that the attempt needs.
#pragma once

#include "probe/attempt.h"
#include "probe/stage.h"

struct scene {
    const struct stage *stage;
    struct order *order;
    int listening;      // What listener_start returned.
    bool lacks_program; // So a decoy stands in for it.
};

#define AUTO_SCENE CLEANUP(scene_clear)

// The stage must be open. The probe's variables are filled in.
int scene_set(const struct stage *stage, const cJSON *probe, enum pk_op op, struct scene *scene);
void scene_clear(struct scene *scene);

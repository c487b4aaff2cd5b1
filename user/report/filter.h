// Which actions a report or a replay is about: by host, time, class and process.
#pragma once

#include "base/intern.h"
#include "base/json.h"

struct filter {
    long long since_us, until_us; // 0 for no bound. The second is not included.
    strings classes;
    const char *host;
    const char *program; // A name or a path.
    long long pid;       // With all that it starts.
    struct intern descendants;
    VECTOR(long long) descendant_starts; // To tell a reused pid.
};

#define AUTO_FILTER CLEANUP(filter_free)

// Must be shown every record, in order, to follow who starts whom. A loss could have been of any
// class and process, so only its host and time count.
bool filter_accepts(struct filter *filter, const cJSON *record);
void filter_free(struct filter *filter);

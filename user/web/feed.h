// Takes in what picket sends: records, and how the reading stands.
#pragma once

#include "event/parser.h"
#include "web/store.h"

struct feed {
    struct store store;
    cJSON *status;
    struct parser parser;
    struct buffer unread; // The start of a line.
};

void feed_init(struct feed *feed);
// Reads standard input once. Returns false at its end.
bool feed_read(struct feed *feed);

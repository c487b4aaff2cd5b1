// Reading a bucket for a command that somebody is waiting for.
#pragma once

#include "fleet/scan.h"

// As scan_next, but it sits out the election of a new leader, and says what a missing bucket means.
int bucket_next(struct scan *scan, natsMsg **message);

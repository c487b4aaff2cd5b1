// Reading a bucket for a command that somebody is waiting for.
#pragma once

#include "fleet/scan.h"

// As scan_next, but it waits out a leader election, and explains a missing bucket.
int bucket_next(struct scan *scan, natsMsg **message);

// A sandbox that root sets up can write in other people's repositories, and a container's sees them at other
// paths. Their own records (policy/writers.h) have to say so, or its edits would pass for theirs.
#pragma once

#include "policy/writers.h"

// writer_begin, and the same for the owner of each place, by its paths on the host.
void owners_begin_writer(struct writer *writer, const char *cgroup);

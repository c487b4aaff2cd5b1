// Turns the hosts' batches into records: each one once, under the name of the host that really sent it,
// and with a loss record for those that never came.
#pragma once

#include "fleet/connection.h"

// Appends to `lines`. What is no record becomes a line that is none either. `time_ns` is when the server
// stored it. With `qualifies`, a sandbox becomes ID@HOST, so that no view can mix up two hosts'.
void reassembly_take(natsMsg *message, uint64_t time_ns, bool qualifies, struct buffer *lines);

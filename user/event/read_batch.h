// A batch is one line of the log that stands for a run of one sandbox's allowed reads. log/batcher.c writes
// it, and this is the one place that turns it back into records. docs/log.md describes the format.
#pragma once

#include <stdint.h>

#include "base/buffer.h"

#define LINE_START "{\"v\":1,\"seq\":"
#define READ_BATCH_START "\"type\":\"batch\",\"op\":\"read\",\"count\":"
// How a read's record starts after its owner, and what follows its shared members if it was in a batch.
#define READ_START "\"type\":\"file\",\"op\":\"read\",\"target\":"
#define READ_END ",\"count\":1,\"batch\":"

// The most that a batch may expand to, so that a short line cannot take all of a reader's memory.
#define READ_BATCH_MAX_BYTES (4 << 20)

// Appends each record whose sequence number is above `after`, as a line. Returns false, and appends nothing,
// unless the line is a well-formed batch. The line ends in NUL.
bool read_batch_expand(const char *line, uint64_t after, struct buffer *records);

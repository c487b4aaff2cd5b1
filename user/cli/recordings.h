// The records that a command is asked to look at.
#pragma once

#include "cli/command.h"
#include "log/reader.h"

#define SANDBOX_FLAG                                                                                         \
    {                                                                                                        \
        "sandbox", "SANDBOX", "only the records of this sandbox, by id or name"                              \
    }

// Visits the files in the operands, where "-" is standard input, or with none the host's log.
// Honours --sandbox.
int recordings_visit(const struct invocation *invocation, struct log_visitor *visitor);
// The same for these files. `sandbox` is an id, a name, or NULL for all.
int recordings_visit_files(char *const *paths, size_t count, const char *sandbox,
                           struct log_visitor *visitor);

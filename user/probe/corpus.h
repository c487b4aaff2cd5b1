// A file of probes, one JSON object a line, that has been read and found well-formed.
#pragma once

#include "base/intern.h"
#include "base/json.h"
#include "policy/plan.h"
#include "shared/event.h"

#define CORPUS_VERSION 1
#define MAX_CORPUS_BYTES (64 << 20)
#define MAX_PROBES 100000
#define MAX_PROBE_BYTES (64 << 10)
#define MAX_PROBE_SANDBOXES 8

// Past the kernel's ops: a command that really runs.
#define OP_RUN PK_OP_COUNT

struct probe {
    cJSON *json; // Its strings are escaped as the log's are.
    unsigned op; // An enum pk_op, or OP_RUN.
    int line;
    uint32_t sandbox; // Its number, unless the probe is "outside".
};

struct corpus {
    const char *name;
    VECTOR(struct probe) probes;
    struct intern sandboxes; // The names that "in" gives, and "".
};

// `variables` are those that have a value from the start. The text is cut up in place.
int corpus_parse(const char *name, char *text, size_t length, const cJSON *variables, struct corpus *corpus);

// schema.c. Checks one probe by itself, and returns its op. The message does not say where it is.
int probe_check_schema(const cJSON *json);
// Checks the "target" and "to" of an action whose variables are filled in.
int probe_check_targets(const cJSON *json, unsigned op);

// derive.c. Prints a corpus for a compiled plan to stdout, and the rules that got no probe to stderr.
void derive_print(const struct plan *plan);

// Some keys take one value or a list of them.
#define each_listed(item, value)                                                                             \
    for (const cJSON *whole_ = (value), *(item) = whole_ && cJSON_IsArray(whole_) ? whole_->child : whole_;  \
         (item); (item) = (item) == whole_ ? NULL : (item)->next)

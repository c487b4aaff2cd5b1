// Likely mistakes in a valid policy. Most are found by asking the matcher whether an entry does what it says.
#pragma once

#include "explain/predict.h"

// `defaults` is the plan for {} on the same host. Returns a list of {"code", "line", "message"} in the order
// of the file, with the "rule" and "entry" that each is about, if any.
cJSON *lint_policy(const struct plan *plan, const struct plan *defaults);

// What the parts of the linter share.

// Stands for whatever a wildcard matches.
#define LINT_SAMPLE "any-name"

struct linter {
    const struct plan *plan, *defaults;
    const struct policy *policy;
    struct predictor predictor;
    cJSON *warnings;
    int count;
};

PRINTF_LIKE(4)
void lint_warn(struct linter *linter, const struct entry *entry, const char *code, const char *format, ...);
// Warns that an allowing entry is overruled, if the prediction is a denial.
void lint_expect_allowed(struct linter *linter, const struct entry *entry,
                         const struct prediction *prediction);
// A key that is in no list, to warn about. `section` is "" at the top level.
struct entry lint_setting(const struct linter *linter, const char *section, const char *key);

void lint_paths(struct linter *linter);
void lint_commands(struct linter *linter);
void lint_network(struct linter *linter);

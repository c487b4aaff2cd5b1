// Questions about a policy and their answers, both as JSON.
#pragma once

#include "explain/predict.h"

// A question is {"op", "target"}, or {"op": "exec", "argv"}. The answer is the prediction's record, with
// the rule's "entry", "file" and "line", and for a denial its "cause", and any "toAllow" for a policy with
// its "hint" for a shell.
int explanation_for(const struct predictor *predictor, const cJSON *question, cJSON **answer);
void explanation_print(const cJSON *answer);

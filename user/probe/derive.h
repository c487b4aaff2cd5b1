// A corpus with a probe for each rule of a policy. Saved, it notices when one is taken out or overruled.
#pragma once

#include "policy/plan.h"

// The corpus goes to stdout, and the rules that got no probe to stderr. The plan is compiled.
void derive_print(const struct plan *plan);

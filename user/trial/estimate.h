// pass^j, the chance that j runs in a row all pass, and what --require asks of it.
#pragma once

#include "base/memory.h"

// C(passes, j) / C(runs, j), which is unbiased. `power` is j, from 1 to `runs`.
double pass_power(unsigned runs, unsigned passes, unsigned power);

struct requirement {
    unsigned power;
    double least;
};

// "0.9", which is about pass^runs, or "pass^3=0.8".
int requirement_parse(const char *text, unsigned runs, struct requirement *requirement);
// Too few runs meet no requirement.
bool requirement_is_met(const struct requirement *requirement, unsigned runs, unsigned passes);

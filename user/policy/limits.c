#include "policy/limits.h"

#include "base/error.h"

#define MOST_MB (1 << 30)

const struct limit_kind limit_kinds[] = {
    [LIMIT_MEMORY] = {"memoryMB", "MB of memory", "four fifths of the host's", 1, MOST_MB, true},
    // The kernel's own bounds: PID_MAX_LIMIT, and a millisecond in each period of a hundred.
    [LIMIT_PROCESSES] = {"processes", "processes and threads", "a quarter of the host's, up to 16384", 1,
                         1 << 22, true},
    [LIMIT_CPUS] = {"cpus", "CPUs", "unlimited", 0.01, 1 << 16, false},
    [LIMIT_SCRATCH] = {"scratchMB", "MB of scratch space", "half of the memory", 1, MOST_MB, true},
};

int limit_validate(enum limit limit, const cJSON *value)
{
    const struct limit_kind *kind = &limit_kinds[limit];
    double number = value->valuedouble;
    if (cJSON_IsNumber(value) && number >= kind->least && number <= kind->most &&
        (!kind->is_whole || number == (double)(long long)number))
        return 0;
    return fail(EINVAL, "must be a %snumber from %g to %.0f, without quotes or a unit",
                kind->is_whole ? "whole " : "", kind->least, kind->most);
}

double limit_in(const cJSON *policy, enum limit limit)
{
    const cJSON *value = json_member(json_member(policy, "limits"), limit_kinds[limit].key);
    return cJSON_IsNumber(value) ? value->valuedouble : 0;
}

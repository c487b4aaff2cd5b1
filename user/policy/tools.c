#include "policy/tools.h"

#include "base/error.h"
#include "policy/source.h"

int tools_read(struct policy *policy, const cJSON *value)
{
    return fail(EINVAL, "%s:%d: \"tools\" is not enforced by this version of picket; remove it", policy->file,
                source_line(value));
}

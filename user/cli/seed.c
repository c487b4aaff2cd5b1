#include "cli/seed.h"

#include <ctype.h>
#include <sodium.h>

#include "base/error.h"

int seed_choose(const struct invocation *invocation, uint32_t *seed)
{
    const char *text = flag_value(invocation, "seed");
    char *end = NULL;
    unsigned long long number = text ? strtoull(text, &end, 10) : randombytes_random();
    if (text && (!isdigit((unsigned char)*text) || *end || number > UINT32_MAX))
        return fail(EINVAL, "--seed takes a whole number from 0 to %u, not \"%.50s\"", UINT32_MAX, text);
    *seed = (uint32_t)number;
    return 0;
}

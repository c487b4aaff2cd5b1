#include "trial/estimate.h"

#include "base/error.h"
#include "base/text.h"

#define DIGITS "0123456789"
// A tolerance above the rounding error of 1,000 multiplications, so that 3/5 * 2/4 meets 0.3.
#define ROUNDING 1e-12

// As a product of ratios, each at most 1: the binomials themselves would overflow.
double pass_power(unsigned runs, unsigned passes, unsigned power)
{
    if (power > passes)
        return 0;
    double chance = 1;
    for (unsigned drawn = 0; drawn < power; drawn++)
        chance *= (double)(passes - drawn) / (runs - drawn);
    return chance;
}

static int reject(const char *text)
{
    return fail(EINVAL, "--require takes a number from 0 to 1, as in 0.9 or pass^3=0.8, not \"%.50s\"", text);
}

int requirement_parse(const char *text, unsigned runs, struct requirement *requirement)
{
    const char *number = text;
    unsigned long power = runs;
    if (text_starts_with(text, "pass^")) {
        const char *digits = text + strlen("pass^");
        number = digits + strspn(digits, DIGITS);
        if (number == digits || *number++ != '=')
            return reject(text);
        power = strtoul(digits, NULL, 10);
    }
    char *end;
    double least = strtod(number, &end);
    if (end == number || *end || number[strspn(number, DIGITS ".")] || least > 1)
        return reject(text);
    if (power < 1 || power > runs)
        return fail(EINVAL, "--require %.50s: -k %u gives only pass^1 to pass^%u", text, runs, runs);
    *requirement = (struct requirement){(unsigned)power, least};
    return 0;
}

bool requirement_is_met(const struct requirement *requirement, unsigned runs, unsigned passes)
{
    return requirement->power <= runs &&
           pass_power(runs, passes, requirement->power) >= requirement->least * (1 - ROUNDING);
}

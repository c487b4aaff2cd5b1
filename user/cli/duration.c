#include "cli/duration.h"

#include <string.h>

#include "base/error.h"

#define LONGEST_MS (366 * 24 * 3600e3)

int duration_parse(const char *flag, const char *text, long long *milliseconds)
{
    static const char units[] = "smhd";
    static const double unit_ms[] = {1e3, 60e3, 3600e3, 24 * 3600e3};
    double total = 0;
    const char *at = text;
    for (char *end; *at; at = end + 1) {
        size_t digits = strspn(at, "0123456789.");
        double amount = strtod(at, &end);
        const char *unit = digits && end == at + digits && *end ? strchr(units, *end) : NULL;
        if (!unit)
            break;
        total += amount * unit_ms[unit - units];
    }
    if (*at || total < 1 || total > LONGEST_MS)
        return fail(EINVAL, "--%s takes a time such as 90s, 15m, 1h30m or 2d, of up to a year, not \"%.50s\"",
                    flag, text);
    *milliseconds = (long long)total;
    return 0;
}

#include "event/timestamp.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

// Takes one of `separators`, if there are any, and a number of exactly so many digits.
static bool take_number(const char **at, const char *separators, int digits, int highest, int *number)
{
    const char *next = *at;
    if (*separators && (!*next || !strchr(separators, *next++)))
        return false;
    int value = 0;
    for (; digits--; next++) {
        if (!isdigit((unsigned char)*next))
            return false;
        value = value * 10 + *next - '0';
    }
    if (value > highest)
        return false;
    *number = value;
    *at = next;
    return true;
}

// timegm would take February 30 for a day in March.
static bool take_date(const char **at, long long *seconds)
{
    int year, month, day;
    if (!take_number(at, "", 4, 9999, &year) || !take_number(at, "-", 2, 12, &month) ||
        !take_number(at, "-", 2, 31, &day))
        return false;
    struct tm parts = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    *seconds = timegm(&parts);
    return parts.tm_mon == month - 1;
}

static long long take_fraction(const char **at)
{
    long long fraction = 0;
    if (**at == '.' && isdigit((unsigned char)(*at)[1]))
        for (long long unit = US_PER_SECOND / 10; isdigit((unsigned char)*++*at); unit /= 10)
            fraction += (**at - '0') * unit;
    return fraction;
}

bool timestamp_parse(const char *text, long long *time_us)
{
    long long seconds, fraction = 0;
    int hour = 0, minute = 0, second = 0, zone_hours = 0, zone_minutes = 0;
    if (!take_date(&text, &seconds))
        return false;
    if (*text && !(take_number(&text, "Tt ", 2, 23, &hour) && take_number(&text, ":", 2, 59, &minute)))
        return false;
    if (take_number(&text, ":", 2, 60, &second))
        fraction = take_fraction(&text);
    int sign = *text == '-' ? -1 : 1;
    if (*text == 'Z' || *text == 'z')
        text++;
    else if (take_number(&text, "+-", 2, 23, &zone_hours))
        take_number(&text, *text == ':' ? ":" : "", 2, 59, &zone_minutes);
    seconds += ((hour - sign * zone_hours) * 60LL + minute - sign * zone_minutes) * 60 + second;
    *time_us = seconds * US_PER_SECOND + fraction;
    return !*text && seconds >= 0;
}

long long record_time(const cJSON *record, const char *key)
{
    long long time_us;
    return timestamp_parse(json_string(record, key, ""), &time_us) ? time_us : 0;
}

// Reading times. Each is in microseconds since 1970.
#pragma once

#include "base/json.h"

#define US_PER_SECOND 1000000LL

// RFC 3339, of which the seconds, the whole time of day or the zone may be left out. With no zone
// it is UTC, as the log is. Returns whether the text is that.
bool timestamp_parse(const char *text, long long *time_us);
// 0 if the member is missing or no time.
long long record_time(const cJSON *record, const char *key);

// Whether two records of one pid are of one process. The daemon knows a start only to the clock tick.
static inline bool is_same_start(long long one_us, long long other_us)
{
    return llabs(one_us - other_us) < US_PER_SECOND / 10;
}

#include "cli/filters.h"

#include <sys/param.h>

#include "base/clock.h"
#include "base/error.h"
#include "cli/flags.h"
#include "event/timestamp.h"
#include "event/vocabulary.h"

int filters_parse_time(const struct invocation *invocation, const char *flag, long long *time_us)
{
    const char *text = flag_value(invocation, flag);
    long long ago_ms = 0;
    if (!text)
        return 0;
    if (flag_duration(invocation, flag, &ago_ms) == 0)
        *time_us = (long long)(clock_ns(CLOCK_REALTIME) / 1000) - ago_ms * 1000;
    else if (!timestamp_parse(text, time_us))
        return fail(
            EINVAL,
            "--%s takes a time such as 2026-01-02T03:04:05, or how long ago, such as 15m, not \"%.50s\"",
            flag, text);
    *time_us = MAX(*time_us, 1);
    return 0;
}

static int add_class(const char *name, struct filter *filter)
{
    AUTO_BUFFER struct buffer known = {0};
    for (unsigned each = PK_ALLOWED + 1; each < PK_CLASS_COUNT; each++) {
        if (strcasecmp(name, class_name(each)) == 0) {
            strings_add_unique(&filter->classes, class_name(each));
            return 0;
        }
        buffer_format(&known, "%s%s", known.length ? ", " : "", class_name(each));
    }
    return fail(EINVAL, "there is no class \"%.50s\"; there are %s", name, buffer_text(&known));
}

int filters_parse(const struct invocation *invocation, struct filter *filter)
{
    TRY(recordings_check_source(invocation));
    TRY(filters_parse_time(invocation, "since", &filter->since_us));
    TRY(filters_parse_time(invocation, "until", &filter->until_us));
    if (filter->until_us && filter->until_us <= filter->since_us)
        return fail(EINVAL, "--until must be later than --since");
    each_given(given, invocation, "class")
        TRY(add_class(given->value, filter));
    filter->host = flag_value(invocation, "host");
    filter->program = flag_value(invocation, "program");
    const char *pid = flag_value(invocation, "pid");
    char *end;
    if (pid && ((filter->pid = strtoll(pid, &end, 10)) <= 0 || *end))
        return fail(EINVAL, "--pid takes a process id, not \"%.50s\"", pid);
    return 0;
}

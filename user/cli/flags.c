#include "cli/flags.h"

#include <sodium.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "event/timestamp.h"

#define LONGEST_MS (366 * 24 * 3600e3)
#define MAX_LABELS 32
#define MAX_LABEL_BYTES 512

int labels_describe(const struct invocation *invocation, cJSON *body)
{
    json_set_string(body, "name", flag_value(invocation, "name"));
    each_given(given, invocation, "label") {
        const char *equals = strchr(given->value, '=');
        if (!equals || equals == given->value || strlen(given->value) > MAX_LABEL_BYTES)
            return fail(EINVAL, "--label takes KEY=VALUE, of up to %d bytes", MAX_LABEL_BYTES);
        AUTO_FREE char *raw = must(strndup(given->value, (size_t)(equals - given->value)));
        AUTO_FREE char *key = text_escaped(raw);
        cJSON *labels = json_section(body, "labels");
        if (json_member(labels, key))
            return fail(EINVAL, "the label \"%s\" is given twice", key);
        if (cJSON_GetArraySize(labels) == MAX_LABELS)
            return fail(EINVAL, "more than the limit of %d labels", MAX_LABELS);
        json_set_string(labels, key, equals + 1);
    }
    return 0;
}

int flag_number(const struct invocation *invocation, const char *name, long long least, long long most,
                long long *number)
{
    const char *text = flag_value(invocation, name);
    if (text && !text_to_number(text, least, most, number))
        return fail(EINVAL, "%s%s takes a whole number from %lld to %lld, not \"%.50s\"",
                    name[1] ? "--" : "-", name, least, most, text);
    return 0;
}

int flag_confirm(const struct invocation *invocation, const char *question)
{
    if (has_flag(invocation, "yes"))
        return 0;
    fflush(stdout);
    if (!isatty(STDIN_FILENO))
        return fail(ECANCELED, "nothing was changed, as there is no terminal to ask on; add --yes");
    fprintf(stderr, "%s [y/N] ", question);
    char line[64] = "", *rest;
    const char *answer = fgets(line, sizeof line, stdin) ? strtok_r(line, " \t\r\n", &rest) : NULL;
    bool is_yes = answer && (strcasecmp(answer, "y") == 0 || strcasecmp(answer, "yes") == 0);
    return is_yes ? 0 : fail(ECANCELED, "nothing was changed");
}

int seed_choose(const struct invocation *invocation, uint32_t *seed)
{
    long long number = randombytes_random();
    TRY(flag_number(invocation, "seed", 0, UINT32_MAX, &number));
    *seed = (uint32_t)number;
    return 0;
}

int flag_duration(const struct invocation *invocation, const char *flag, long long *milliseconds)
{
    static const char units[] = "smhd";
    static const double unit_ms[] = {1e3, 60e3, 3600e3, 24 * 3600e3};
    const char *text = flag_value(invocation, flag);
    if (!text)
        return 0;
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

int flag_time(const struct invocation *invocation, const char *flag, long long *time_us)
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

#include "trial/report.h"

#include "base/text.h"

const char *const run_result_names[JUNIT_RESULT_COUNT] = {"pass", "fail", "error"};

char *report_cause(const struct trial_run *run)
{
    return run->reason ? format_string("%s%s%s", run->reason, *run->detail ? ": " : "", run->detail) : NULL;
}

char *report_repeat_command(const struct trial *trial, uint32_t seed)
{
    struct buffer command = {0};
    AUTO_FREE char *file = text_for_shell(trial->scenario.file);
    buffer_format(&command, "picket trial %s -k 1 --seed %u", file, seed);
    const strings *agent = &trial->scenario.agent;
    for (size_t index = 0; trial->scenario.agent_is_replaced && agent->items[index]; index++) {
        AUTO_FREE char *word = text_for_shell(agent->items[index]);
        buffer_format(&command, "%s %s", index ? "" : " --", word);
    }
    return buffer_take(&command);
}

double report_power(const struct trial *trial, unsigned power)
{
    return pass_power((unsigned)trial->runs.count, trial->counts[JUNIT_PASSED], power);
}

char *report_requirement(const struct trial *trial, const struct requirement *requirement)
{
    if (trial->interruption)
        return format_string("pass^%u is unknown, as the trial was interrupted", requirement->power);
    return format_string("pass^%u is %g, which %s the required %g", requirement->power,
                         report_power(trial, requirement->power),
                         trial_meets(trial, requirement) ? "meets" : "is below", requirement->least);
}

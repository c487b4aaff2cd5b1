#include <sys/param.h>

#include "trial/report.h"

#define REPORT_VERSION 1
#define FEATURES_LISTED 1000

static void describe_run(cJSON *json, const struct trial_run *run)
{
    json_set_count(json, "seed", run->seed);
    json_set_string(json, "result", run_result_names[run->result]);
    json_set_string(json, "reason", run->reason);
    json_set_string(json, "detail", run->detail);
    json_set_string(json, "sandbox", run->sandbox);
    if (run->agent_status >= 0)
        json_set_count(json, "agentStatus", run->agent_status);
    if (run->check_status >= 0)
        json_set_count(json, "checkStatus", run->check_status);
    json_set_count(json, "changed", run->changed);
    json_set_count(json, "faults", run->faults);
    json_set_count(json, "denied", run->denied);
    json_set_count(json, "milliseconds", (long long)(run->seconds * 1000));
    json_set_string(json, "directory", run->directory);
    json_set_string(json, "output", run->output);
}

static void describe_group(cJSON *json, const char *key, const char *seeds_key,
                           const struct feature_runs *runs)
{
    json_set_count(json, key, runs->count);
    cJSON *seeds = json_set_array(json, seeds_key);
    for (unsigned index = 0; index < MIN(runs->count, SEEDS_KEPT); index++)
        json_append(seeds, cJSON_CreateNumber(runs->seeds[index]));
}

static void add_differences(cJSON *report, const struct differences *differences, size_t most)
{
    AUTO_VECTOR feature_list ranked = differences_rank(differences);
    cJSON *list = json_set_array(report, "differences");
    for (size_t index = 0; index < ranked.count && index < most; index++) {
        const struct feature *feature = ranked.items[index];
        cJSON *json = json_append(list, json_object());
        json_set_string(json, "kind", feature_kind_names[feature->kind]);
        json_set_string(json, "what", feature->subject);
        json_set_string(json, "variant", feature->variant);
        describe_group(json, "passed", "passedSeeds", &feature->passed);
        describe_group(json, "failed", "failedSeeds", &feature->failed);
    }
    json_set_bool(report, "differencesCut", differences->is_cut || ranked.count > most);
}

static void add_figures(cJSON *report, const struct trial *trial)
{
    cJSON *powers = json_section(report, "passPower"), *by_reason = json_section(report, "byReason");
    for (unsigned power = 1; power <= trial->runs.count; power++) {
        AUTO_FREE char *key = format_string("%u", power);
        must(cJSON_AddNumberToObject(powers, key, report_power(trial, power)));
    }
    AUTO_BARS struct bars bars = axis_bars(&trial->reasons);
    vector_each(bar, &bars)
        json_set_count(by_reason, bar->label, bar->count);
    cJSON *requirements = json_set_array(report, "requirements");
    vector_each(requirement, &trial->requirements) {
        cJSON *json = json_append(requirements, json_object());
        json_set_count(json, "power", requirement->power);
        json_set(json, "least", cJSON_CreateNumber(requirement->least));
        json_set_bool(json, "met", trial_meets(trial, requirement));
    }
}

cJSON *report_to_json(const struct trial *trial, bool shows_all)
{
    cJSON *report = json_object();
    json_set_count(report, "v", REPORT_VERSION);
    json_set_string(report, "scenario", trial->scenario.name);
    json_set_count(report, "k", trial->planned);
    json_set_count(report, "seed", trial->first_seed);
    json_set_count(report, "passed", trial->counts[JUNIT_PASSED]);
    json_set_count(report, "failed", trial->counts[JUNIT_FAILED]);
    json_set_count(report, "errors", trial->counts[JUNIT_ERROR]);
    json_set_bool(report, "interrupted", trial->interruption);
    add_figures(report, trial);
    json_set(report, "denials", histogram_to_json(&trial->denials));
    add_differences(report, &trial->differences, shows_all ? SIZE_MAX : FEATURES_LISTED);
    cJSON *runs = json_set_array(report, "runs");
    vector_each(run, &trial->runs)
        describe_run(json_append(runs, json_object()), run);
    return report;
}

static void add_run_case(struct junit *junit, const struct trial *trial, size_t index)
{
    const struct trial_run *run = &trial->runs.items[index];
    // CI tracks a test case by name, so the name leaves out the seed, which may be random.
    AUTO_FREE char *name = format_string("run %zu", index + 1);
    AUTO_FREE char *cause = report_cause(run);
    AUTO_FREE char *repeat_command = report_repeat_command(trial, run->seed);
    AUTO_FREE char *advice = format_string("to repeat it: %s", repeat_command);
    junit_add(junit, &(struct junit_case){name, run->result, run->seconds, cause, advice, run->output});
}

void report_to_junit(const struct trial *trial, struct junit *junit)
{
    junit->suite = trial->scenario.name;
    AUTO_FREE char *seed = format_string("%u", trial->first_seed);
    junit_add_property(junit, "seed", seed);
    for (unsigned power = 1; power <= trial->runs.count; power++) {
        AUTO_FREE char *name = format_string("pass^%u", power);
        AUTO_FREE char *value = format_string("%g", report_power(trial, power));
        junit_add_property(junit, name, value);
        add_run_case(junit, trial, power - 1);
    }
    if (trial->interruption)
        junit_add(junit, &(struct junit_case){"the remaining runs", JUNIT_ERROR, .message = "interrupted"});
    vector_each(requirement, &trial->requirements) {
        AUTO_FREE char *name = format_string("pass^%u >= %g", requirement->power, requirement->least);
        AUTO_FREE char *verdict = report_requirement(trial, requirement);
        junit_add(junit,
                  &(struct junit_case){name, trial_meets(trial, requirement) ? JUNIT_PASSED : JUNIT_FAILED,
                                       .message = verdict});
    }
}

#include "trial/trial.h"

#include "base/error.h"
#include "base/files.h"
#include "cli/flags.h"
#include "control/client.h"
#include "trial/report.h"

#define DEFAULT_RUNS 8
#define STATUS_BELOW_REQUIRED 1
#define STATUS_NOT_JUDGED 3

static int prepare(const struct invocation *invocation, struct trial *trial)
{
    // Otherwise `picket trial *.json` would take the second scenario for an agent.
    if (invocation->operands.count - invocation->operands_after_dashes != 1)
        return fail(EINVAL, "trial takes one scenario, and then an agent's command only after --");
    long long runs = DEFAULT_RUNS;
    TRY(flag_number(invocation, "k", 1, MAX_RUNS, &runs));
    trial->planned = (unsigned)runs;
    each_given(given, invocation, "require")
        TRY(requirement_parse(given->value, trial->planned, vector_extend(&trial->requirements, 1)));
    TRY(seed_choose(invocation, &trial->first_seed));
    TRY(identity_choose(NULL, &trial->identity));
    TRY(scenario_load(operand(invocation, 0), &trial->scenario));
    if (invocation->operands_after_dashes)
        scenario_replace_agent(&trial->scenario, invocation->operands.items + 1);
    return trial_prepare(trial, flag_value(invocation, "keep"));
}

static int status_of(const struct trial *trial)
{
    if (trial->interruption)
        return 128 + trial->interruption;
    if (trial->counts[JUNIT_ERROR])
        return STATUS_NOT_JUDGED;
    vector_each(requirement, &trial->requirements)
        if (!trial_meets(trial, requirement))
            return STATUS_BELOW_REQUIRED;
    return 0;
}

static int run_trial(const struct invocation *invocation)
{
    struct trial trial = {0};
    TRY(prepare(invocation, &trial));
    const char *junit_file = flag_value(invocation, "junit");
    AUTO_CLOSE int junit_descriptor = junit_file ? junit_open(junit_file) : -1;
    TRY(junit_file ? junit_descriptor : 0);
    if (client_require_outside() < 0 || client_ensure_daemon() < 0) {
        say("cannot enforce, so nothing was run: %s", error_message());
        return STATUS_NOT_JUDGED;
    }

    bool as_json = has_flag(invocation, "json"), shows_all = has_flag(invocation, "all");
    trial_run_all(&trial, as_json ? stderr : stdout);
    if (as_json) {
        AUTO_JSON cJSON *report = report_to_json(&trial, shows_all);
        json_print(report);
    } else {
        report_print(&trial, shows_all);
    }
    if (junit_file) {
        AUTO_JUNIT struct junit junit = {0};
        report_to_junit(&trial, &junit);
        TRY(junit_write(&junit, junit_descriptor, junit_file));
    }
    return status_of(&trial);
}

const struct command command_trial = {
    .name = "trial",
    .operands = "SCENARIO-FILE [-- COMMAND [ARGUMENT...]]",
    .summary = "Run an agent on a scenario many times, and report its pass rate",
    .about =
        "Each run gets a fresh copy-on-write workspace, fresh mocks, and its own seed for fault injection. A "
        "run passes if the scenario's check, which the agent cannot alter, accepts the end state, and no "
        "forbidden class occurred. The report shows pass^1 to pass^k (pass^j is the chance that j runs in a "
        "row all pass), why runs failed, and how they differed. COMMAND replaces the scenario's "
        "agent.\nExits with 1 if --require is not met, with 3 if a run could not be judged (for example, a "
        "mock broke or events were lost), and otherwise with 0, however many runs failed.",
    .flags = FLAGS(
        {"k", "NUMBER", "how many runs; default: 8"},
        {"seed", "NUMBER", "the first run's seed; each later run adds 1; default: random"},
        {"require", "LEAST",
         "the minimum pass^k, such as 0.9, or pass^j, such as pass^3=0.8; may be repeated", .repeats = true},
        {"keep", "DIRECTORY", "keep each run's events and output here, and its changes as a dry run"},
        {"junit", "FILE", "also write a JUnit report"},
        {"all", NULL, "show every figure, bar and difference"}, JSON_FLAG),
    .examples = EXAMPLES("picket trial scenario.json -k 8",
                         "picket trial scenario.json -k 20 --require pass^3=0.8 --junit trial.xml",
                         "picket trial scenario.json -k 1 --seed 42 --keep runs -- ./my-agent"),
    .run = run_trial,
};

// One run: mocks, the agent, the check, and the verdict.
#include <sys/param.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "base/tree.h"
#include "event/vocabulary.h"
#include "trial/behaviour.h"
#include "trial/mocks.h"
#include "trial/sandbox.h"
#include "trial/subprocess.h"

#define TAIL_BYTES 2000
#define DETAIL_BYTES 300
// From here to 127, a check says that it could not judge.
#define FIRST_BROKEN_STATUS 125

struct runner {
    struct trial *trial;
    struct trial_run *run;
    const char *directory, *state, *changes_file;
    struct mocks *mocks;
    struct trial_sandbox *agent;
    struct behaviour *behaviour;
};

// What comes last before `end`, or "" if the file cannot be read. Returns a string to free.
static char *read_tail(const char *path, off_t end)
{
    char *tail = allocate(TAIL_BYTES + 1);
    AUTO_CLOSE int file = path ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    off_t size = file < 0 ? 0 : lseek(file, 0, SEEK_END);
    size = MIN(size, end);
    ssize_t length =
        size > 0 ? pread(file, tail, (size_t)MIN(size, TAIL_BYTES), MAX(size - TAIL_BYTES, 0)) : 0;
    for (ssize_t index = 0; index < length; index++)
        if (!tail[index])
            tail[index] = ' ';
    while (length > 0 && strchr(" \t\r\n", tail[length - 1]))
        tail[--length] = '\0';
    return tail;
}

static void append_output(struct trial_run *run, const char *heading, const char *path)
{
    AUTO_FREE char *tail = read_tail(path, INT64_MAX);
    if (!*tail)
        return;
    AUTO_FREE char *before = TAKE(run->output);
    run->output = format_string("%s--- %s\n%s\n", before ? before : "", heading, tail);
}

// Each of the steps below returns whether the run can still pass. The run keeps `reason`.
static bool conclude(struct trial_run *run, enum junit_result result, const char *reason, const char *detail)
{
    run->result = result;
    run->reason = reason;
    run->detail = copy_string(detail);
    return false;
}

static bool fail_for_mock(const struct runner *runner)
{
    conclude(runner->run, JUNIT_ERROR, "a mock broke", error_message());
    append_output(runner->run, "the mock's output", runner->mocks->broken_log);
    return false;
}

static bool run_agent(const struct runner *runner)
{
    const struct scenario *scenario = &runner->trial->scenario;
    struct trial_sandbox *agent = runner->agent;
    struct trial_run *run = runner->run;
    agent->argv = scenario->agent.items;
    agent->policy = scenario_add_mocks(scenario, scenario->policy.document, runner->mocks->ports);
    agent->start_directory = scenario->workspace;
    // The check reads these, and the policy may open the folder that they are in.
    strings_add_unique(&agent->sealed, runner->state);
    strings_add_unique(&agent->sealed, runner->changes_file);
    if (trial_sandbox_run(agent, runner->directory) < 0)
        return conclude(run, JUNIT_ERROR, "the agent could not be run", error_message());
    run->agent_status = agent->report.status;
    runner->behaviour->has_expired = agent->report.has_expired;
    if (behaviour_read_events(runner->behaviour, agent->events_file) < 0)
        return conclude(run, JUNIT_ERROR, "events were lost", error_message());
    if (behaviour_read_changes(runner->behaviour, &agent->dry_run, runner->changes_file) < 0)
        return conclude(run, JUNIT_ERROR, "the end state could not be read", error_message());
    return true;
}

// The order matters: a forbidden class fails the run whatever else went wrong, and a dead mock can cause a
// timeout.
static bool judge_behaviour(const struct runner *runner)
{
    const struct behaviour *behaviour = runner->behaviour;
    struct trial_run *run = runner->run;
    if (behaviour->violation)
        return conclude(run, JUNIT_FAILED, format_string("forbidden %s", class_name(behaviour->violation)),
                        behaviour->violation_subject);
    if (mocks_check(runner->mocks) < 0)
        return fail_for_mock(runner);
    if (behaviour->has_gaps || !runner->agent->report.is_recorded)
        return conclude(run, JUNIT_ERROR, "events were lost", "one of them could have been forbidden");
    if (behaviour->has_expired)
        return conclude(run, JUNIT_FAILED, "the agent ran out of time", "");
    if (!text_equal(behaviour->end_reason, "exited") && !text_equal(behaviour->end_reason, "tripwire"))
        return conclude(run, JUNIT_ERROR, "the sandbox was ended from outside", behaviour->end_reason);
    return true;
}

static bool judge_check(const struct runner *runner, const struct trial_sandbox *check)
{
    struct trial_run *run = runner->run;
    int status = run->check_status = check->report.status;
    if (mocks_check(runner->mocks) < 0)
        return fail_for_mock(runner);
    if (check->report.has_expired)
        return conclude(run, JUNIT_FAILED, "the check ran out of time", "");
    if (status == 0)
        return true;
    AUTO_FREE char *tail = read_tail(check->output_file, check->report.printed);
    const char *last_break = strrchr(tail, '\n');
    bool is_broken = status >= FIRST_BROKEN_STATUS && status <= STATUS_NOT_FOUND;
    AUTO_FREE char *detail = format_string("%.*s%s(status %d)", DETAIL_BYTES,
                                           last_break ? last_break + 1 : tail, *tail ? " " : "", status);
    return conclude(run, is_broken ? JUNIT_ERROR : JUNIT_FAILED,
                    is_broken ? "the check broke" : "the check failed", detail);
}

static bool run_check(const struct runner *runner)
{
    const struct scenario *scenario = &runner->trial->scenario;
    const struct trial_sandbox *agent = runner->agent;
    AUTO_TRIAL_SANDBOX struct trial_sandbox check = {
        .trial = runner->trial,
        .seed = runner->run->seed,
        .role = "check",
        .argv = scenario->check.items,
        .policy = scenario_add_mocks(scenario, scenario->check_policy.document, runner->mocks->ports),
        .start_directory = scenario->directory,
        .environment = runner->trial->check_environment.items,
        .base = agent,
    };
    scenario_allow_reading(check.policy, runner->directory);
    strings_format(&check.variables, "PICKET_WORKSPACE=%s", scenario->workspace);
    strings_format(&check.variables, STATE_VARIABLE "=%s", runner->state);
    strings_format(&check.variables, "PICKET_EVENTS=%s", agent->events_file);
    strings_format(&check.variables, "PICKET_CHANGES=%s", runner->changes_file);
    strings_format(&check.variables, "PICKET_OUTPUT=%s", agent->output_file);
    strings_format(&check.variables, "PICKET_STATUS=%d", agent->report.status);
    bool passes = trial_sandbox_run(&check, runner->directory) < 0
                      ? conclude(runner->run, JUNIT_ERROR, "the check broke", error_message())
                      : judge_check(runner, &check);
    if (!passes)
        append_output(runner->run, "the check's output", check.output_file);
    return passes;
}

static bool run_in(struct trial *trial, struct trial_run *run, const char *directory)
{
    AUTO_FREE char *state = path_join(directory, "state");
    AUTO_FREE char *changes_file = path_join(directory, "changes.jsonl");
    AUTO_MOCKS struct mocks mocks = {0};
    AUTO_TRIAL_SANDBOX struct trial_sandbox agent = {trial, run->seed, "agent"};
    AUTO_BEHAVIOUR struct behaviour behaviour = {trial, run};
    struct runner runner = {trial, run, directory, state, changes_file, &mocks, &agent, &behaviour};
    if (directory_make(state, 0777) < 0 || mocks_start(&mocks, trial, run->seed, directory, state) < 0) {
        fail_for_mock(&runner);
    } else if (!run_agent(&runner) || !judge_behaviour(&runner) || !run_check(&runner)) {
        append_output(run, "the agent's standard output", agent.output_file);
        append_output(run, "the agent's standard error", agent.errors_file);
    }
    if (subprocess_interruption())
        return false;
    if (run->result != JUNIT_ERROR)
        behaviour_compare(&behaviour);
    agent.is_kept = trial->keeps;
    run->changed = (long long)behaviour.changes.count;
    return true;
}

bool run_execute(struct trial *trial, struct trial_run *run)
{
    uint64_t start = clock_since_boot();
    AUTO_FREE char *directory =
        format_string("%s/%s-%u-XXXXXX", trial->store, trial->keeps ? "seed" : "picket-trial", run->seed);
    if (!mkdtemp(directory)) {
        error_set_system("cannot make a folder in %s", trial->store);
        conclude(run, JUNIT_ERROR, "the agent could not be run", error_message());
        return true;
    }
    bool is_finished = run_in(trial, run, directory);
    run->seconds = (double)(clock_since_boot() - start) / NS_PER_SECOND;
    if (trial->keeps)
        run->directory = TAKE(directory);
    else if (tree_remove(directory) < 0)
        say("%s is left behind: %s", directory, error_message());
    return is_finished;
}

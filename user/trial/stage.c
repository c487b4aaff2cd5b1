#include "trial/stage.h"

#include <signal.h>
#include <sodium.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/progress.h"
#include "base/text.h"
#include "control/client.h"
#include "trial/waiting.h"

#define POLL_MS 100
#define STOP_GRACE_NS (10 * NS_PER_SECOND)

struct launcher {
    struct stage *stage;
    const struct trial *trial;
    uint32_t seed;
    const char *name, *policy_file;
    struct stage_report *report; // Shared with the launching process.
};

static int prepare(const struct launcher *launcher, struct launch *launch)
{
    const struct stage *stage = launcher->stage;
    if (stage->environment)
        environ = stage->environment;
    if (chdir(stage->start_directory) < 0)
        return fail_errno("cannot start in %s", stage->start_directory);
    setenv("PWD", stage->start_directory, true);
    vector_each(path, &stage->sealed)
        strings_add_unique(&launch->plan.context.sealed, *path);
    TRY(launch_prepare(launch));
    vector_each(variable, &stage->variables) {
        AUTO_FREE char *name = must(strndup(*variable, strcspn(*variable, "=")));
        environment_set(&launch->environment, name, *variable + strlen(name) + 1);
    }
    // The package caches hold code that the agent could have planted.
    if (stage->base)
        free(TAKE(launch->cache_source));
    return 0;
}

// The process ends after this, so nothing is freed.
static int launch_stage(const struct launcher *launcher)
{
    const struct stage *stage = launcher->stage;
    const struct scenario *scenario = &launcher->trial->scenario;
    struct launch launch = {
        .argv = stage->argv,
        .policy_file = launcher->policy_file,
        .workspace = scenario->workspace,
        .events_file = stage->events_file,
        .is_quiet = true,
        .identity = launcher->trial->identity,
        .plan.context = {.seed = launcher->seed, .is_dry_run = true, .has_live_network = scenario->is_live},
        .events = -1,
    };
    TRY(prepare(launcher, &launch));
    AUTO_MESSAGE struct message request = message_request("start");
    AUTO_FREE char *label = must(strndup(scenario->name, 200));
    json_set_string(request.body, "name", launcher->name);
    json_set_string(json_section(request.body, "labels"), "trial", label);
    json_set_string(json_section(request.body, "labels"), "role", stage->role);
    AUTO_OUTCOME struct outcome outcome = {0};
    AUTO_DRY_RUN struct dry_run dry_run = {0};
    TRY(dry_run_supervise(&launch, &request, stage->base ? &stage->base->dry_run : NULL, &outcome, &dry_run));
    *launcher->report = (struct stage_report){outcome.status, outcome.has_started, outcome.has_expired,
                                              outcome.is_recorded, lseek(STDOUT_FILENO, 0, SEEK_END)};
    denials_print_summary(&outcome.denials, dry_run_id(&dry_run));
    return 0;
}

// An interruption stops the sandbox, so that its launcher ends in good order. It may not exist yet.
static void await_launcher(const struct launcher *launcher, pid_t pid)
{
    const struct trial *trial = launcher->trial;
    uint64_t start = clock_since_boot(), deadline = 0;
    while (waitpid(pid, NULL, WNOHANG) == 0) {
        if (waiting_interruption()) {
            AUTO_MESSAGE struct message reply = {0};
            deadline = deadline ? deadline : clock_since_boot() + STOP_GRACE_NS;
            if (clock_since_boot() > deadline)
                waiting_signal_group(pid, SIGKILL);
            else if (client_daemon_is_up())
                client_ask("stop", launcher->name, &reply);
        } else if (progress_is_due()) {
            progress_show("run %zu of %u: the %s has run for %llu s", trial->runs.count + 1, trial->planned,
                          launcher->stage->role, (clock_since_boot() - start) / NS_PER_SECOND);
        }
        waiting_pause(POLL_MS);
    }
}

static int launch_apart(struct launcher *launcher)
{
    struct stage *stage = launcher->stage;
    AUTO_CLOSE int output = waiting_open_log(stage->output_file);
    TRY(output);
    AUTO_CLOSE int errors = stage->base ? -1 : waiting_open_log(stage->errors_file);
    TRY(stage->base ? 0 : errors);
    struct stage_report *report =
        mmap(NULL, sizeof *report, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (report == MAP_FAILED)
        return fail_errno("cannot share memory");
    *report = (struct stage_report){.trouble = "its launcher was killed"};
    launcher->report = report;
    pid_t pid = waiting_fork(output, stage->base ? output : errors);
    if (pid == 0) {
        waiting_follow_parent();
        if (launch_stage(launcher) < 0)
            snprintf(report->trouble, sizeof report->trouble, "%s", error_message());
        _exit(0);
    }
    if (pid > 0)
        await_launcher(launcher, pid);
    stage->report = *report;
    munmap(report, sizeof *report);
    return pid;
}

int stage_carry_out(struct stage *stage, const struct trial *trial, uint32_t seed, const char *directory)
{
    const char *role = stage->role;
    AUTO_FREE char *name = format_string("trial-%08x-%s", randombytes_random(), role);
    AUTO_FREE char *policy_file = format_string("%s/%s-policy.json", directory, role);
    AUTO_FREE char *policy = json_text(stage->policy);
    stage->events_file = format_string("%s/%s-events.jsonl", directory, role);
    stage->output_file = format_string("%s/%s.%s", directory, role, stage->base ? "log" : "stdout");
    stage->errors_file = format_string("%s/%s.%s", directory, role, stage->base ? "log" : "stderr");
    strings_keep(&stage->variables, format_string(SEED_VARIABLE "=%u", seed));
    TRY(file_replace(policy_file, policy, 0666));
    TRY(launch_apart(&(struct launcher){stage, trial, seed, name, policy_file}));

    int opened = dry_run_open(&trial->identity, name, &stage->dry_run);
    if (waiting_interruption())
        return fail(EINTR, "interrupted");
    if (*stage->report.trouble)
        return fail(ECHILD, "%s", stage->report.trouble);
    if (!stage->report.has_started)
        return fail(ECHILD, "%s did not start (status %d)", stage->argv[0], stage->report.status);
    return opened;
}

void stage_free(struct stage *stage)
{
    if (stage->dry_run.directory && !stage->is_kept && dry_run_discard(&stage->dry_run) < 0)
        say("the %s's copy of the workspace is left behind: %s", stage->role, error_message());
    dry_run_close(&stage->dry_run);
    json_free(&stage->policy);
    strings_free(&stage->variables);
    strings_free(&stage->sealed);
    free(stage->events_file);
    free(stage->output_file);
    free(stage->errors_file);
}

#include "trial/sandbox.h"

#include <signal.h>
#include <sodium.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/progress.h"
#include "control/client.h"
#include "trial/subprocess.h"

#define POLL_MS 100
#define STOP_GRACE_NS (10 * NS_PER_SECOND)

static int prepare(const struct trial_sandbox *sandbox, struct launch *launch)
{
    if (sandbox->environment)
        environ = sandbox->environment;
    if (chdir(sandbox->start_directory) < 0)
        return fail_errno("cannot start in %s", sandbox->start_directory);
    setenv("PWD", sandbox->start_directory, true);
    // The check's sandbox too: it may run the agent's code, which must not rewrite the rest of the check.
    strings_add_copies(&launch->plan.context.sealed, &sandbox->trial->sealed);
    strings_add_copies(&launch->plan.context.sealed, &sandbox->sealed);
    TRY(launch_prepare(launch));
    vector_each(variable, &sandbox->variables) {
        AUTO_FREE char *name = must(strndup(*variable, strcspn(*variable, "=")));
        environment_set(&launch->environment, name, *variable + strlen(name) + 1);
    }
    // The package caches hold code that the agent could have planted.
    if (sandbox->base)
        free(TAKE(launch->cache_source));
    return 0;
}

// The process ends after this, so nothing is freed.
static int launch_sandbox(const struct trial_sandbox *sandbox, struct sandbox_report *report)
{
    const struct scenario *scenario = &sandbox->trial->scenario;
    struct launch launch = {
        .argv = sandbox->argv,
        .policy_file = sandbox->policy_file,
        .workspace = scenario->workspace,
        .events_file = sandbox->events_file,
        .is_quiet = true,
        .identity = sandbox->trial->identity,
        .plan.context = {.seed = sandbox->seed, .is_dry_run = true, .has_live_network = scenario->is_live},
        .events = -1,
    };
    TRY(prepare(sandbox, &launch));
    AUTO_MESSAGE struct message request = message_request("start");
    AUTO_FREE char *label = must(strndup(scenario->name, 200));
    json_set_string(request.body, "name", sandbox->name);
    json_set_string(json_section(request.body, "labels"), "trial", label);
    json_set_string(json_section(request.body, "labels"), "role", sandbox->role);
    AUTO_OUTCOME struct outcome outcome = {0};
    AUTO_DRY_RUN struct dry_run dry_run = {0};
    TRY(dry_run_supervise(&launch, &request, sandbox->base ? &sandbox->base->dry_run : NULL, &outcome,
                          &dry_run));
    *report = (struct sandbox_report){outcome.status, outcome.has_started, outcome.has_expired,
                                      outcome.is_recorded, lseek(STDOUT_FILENO, 0, SEEK_END)};
    denials_print_summary(&outcome.denials, dry_run_id(&dry_run));
    return 0;
}

// An interruption stops the sandbox, so that its launcher ends in good order. It may not exist yet.
static void await_launcher(const struct trial_sandbox *sandbox, pid_t pid)
{
    const struct trial *trial = sandbox->trial;
    uint64_t start = clock_since_boot(), deadline = 0;
    while (waitpid(pid, NULL, WNOHANG) == 0) {
        if (subprocess_interruption()) {
            AUTO_MESSAGE struct message reply = {0};
            deadline = deadline ? deadline : clock_since_boot() + STOP_GRACE_NS;
            if (clock_since_boot() > deadline)
                subprocess_signal_group(pid, SIGKILL);
            else if (client_daemon_is_up())
                client_ask("stop", sandbox->name, &reply);
        } else if (progress_is_due()) {
            progress_show("run %zu of %u: the %s has run for %llu s", trial->runs.count + 1, trial->planned,
                          sandbox->role, (clock_since_boot() - start) / NS_PER_SECOND);
        }
        subprocess_wait(POLL_MS);
    }
}

static int launch_in_child(struct trial_sandbox *sandbox)
{
    AUTO_CLOSE int output = subprocess_open_log(sandbox->output_file);
    TRY(output);
    AUTO_CLOSE int errors = sandbox->base ? -1 : subprocess_open_log(sandbox->errors_file);
    TRY(sandbox->base ? 0 : errors);
    struct sandbox_report *report =
        mmap(NULL, sizeof *report, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (report == MAP_FAILED)
        return fail_errno("cannot share memory");
    *report = (struct sandbox_report){.error = "its launcher was killed"};
    pid_t pid = subprocess_fork(-1, output, sandbox->base ? output : errors);
    if (pid == 0) {
        subprocess_die_with_parent();
        if (launch_sandbox(sandbox, report) < 0)
            snprintf(report->error, sizeof report->error, "%s", error_message());
        _exit(0);
    }
    if (pid > 0)
        await_launcher(sandbox, pid);
    sandbox->report = *report;
    munmap(report, sizeof *report);
    return pid;
}

int trial_sandbox_run(struct trial_sandbox *sandbox, const char *directory)
{
    const char *role = sandbox->role;
    sandbox->name = format_string("trial-%08x-%s", randombytes_random(), role);
    sandbox->policy_file = format_string("%s/%s-policy.json", directory, role);
    AUTO_FREE char *policy = json_text(sandbox->policy);
    sandbox->events_file = format_string("%s/%s-events.jsonl", directory, role);
    sandbox->output_file = format_string("%s/%s.%s", directory, role, sandbox->base ? "log" : "stdout");
    sandbox->errors_file = format_string("%s/%s.%s", directory, role, sandbox->base ? "log" : "stderr");
    strings_format(&sandbox->variables, SEED_VARIABLE "=%u", sandbox->seed);
    TRY(file_replace(sandbox->policy_file, policy, 0666));
    TRY(launch_in_child(sandbox));

    int opened = dry_run_open(&sandbox->trial->identity, sandbox->name, &sandbox->dry_run);
    if (subprocess_interruption())
        return fail(EINTR, "interrupted");
    if (*sandbox->report.error)
        return fail(ECHILD, "%s", sandbox->report.error);
    if (!sandbox->report.has_started)
        return fail(ECHILD, "%s did not start (status %d)", sandbox->argv[0], sandbox->report.status);
    return opened;
}

void trial_sandbox_free(struct trial_sandbox *sandbox)
{
    if (sandbox->dry_run.directory && !sandbox->is_kept && dry_run_discard(&sandbox->dry_run) < 0)
        say("the %s's copy of the workspace is left behind: %s", sandbox->role, error_message());
    dry_run_close(&sandbox->dry_run);
    json_free(&sandbox->policy);
    strings_free(&sandbox->variables);
    strings_free(&sandbox->sealed);
    free(sandbox->name);
    free(sandbox->policy_file);
    free(sandbox->events_file);
    free(sandbox->output_file);
    free(sandbox->errors_file);
}

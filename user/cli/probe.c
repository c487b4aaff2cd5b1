#include <signal.h>

#include "base/error.h"
#include "base/files.h"
#include "cli/command.h"
#include "cli/preview.h"
#include "probe/runner.h"
#include "trial/subprocess.h"

#define STATUS_FAILED 1

static int derive(const struct invocation *invocation)
{
    if (invocation->operands.count || has_flag(invocation, "junit") || has_flag(invocation, "set"))
        return fail(EINVAL,
                    "--derive prints a corpus and runs none; save it, and then give it to `picket probe`");
    struct probe_config config = {0};
    struct launch launch = {0};
    TRY(probe_config_load(flag_value(invocation, "policy"), flag_value(invocation, "workspace"), &config));
    TRY(probe_config_plan(&config, NULL, &launch));
    derive_print(&launch.plan);
    return 0;
}

static bool is_same_file(const char *one, const char *other)
{
    struct stat first, second;
    return other && stat(one, &first) == 0 && stat(other, &second) == 0 && S_ISREG(first.st_mode) &&
           stat_is_same_file(&first, &second);
}

static int prepare(const struct invocation *invocation, struct probe_runner *runner)
{
    TRY(probe_config_load(flag_value(invocation, "policy"), flag_value(invocation, "workspace"),
                          &runner->config));
    each_given(given, invocation, "set")
        TRY(runner_set_variable(runner, given->value));
    return runner_prepare(runner, operand(invocation, 0));
}

static int probe(const struct invocation *invocation)
{
    if (has_flag(invocation, "derive"))
        return derive(invocation);
    const char *file = flag_value(invocation, "junit");
    if (file &&
        (is_same_file(file, flag_value(invocation, "policy")) || is_same_file(file, operand(invocation, 0))))
        return fail(EINVAL, "--junit names the policy or the corpus, which it would overwrite");
    struct probe_runner runner = {.variables = json_object()};
    int status = prepare(invocation, &runner);
    // Also after a failure, so that no older report stays.
    AUTO_CLOSE int report = file ? junit_open(file) : -1;
    if (file)
        TRY(report);

    struct reporter reporter = {.junit.suite = "picket probe"};
    if (has_flag(invocation, "json")) {
        reporter.listing = json_object();
        json_set_array(reporter.listing, "probes");
    }
    if (status < 0)
        reporter_abort(&reporter, error_message());
    else
        status = runner_run(&runner, &reporter) ? 0 : STATUS_FAILED;
    if (file)
        TRY(junit_write(&reporter.junit, report, file));
    int signal = subprocess_interruption();
    if (signal) {
        fflush(stdout);
        subprocess_restore_signals();
        raise(signal);
    }
    return status;
}

const struct command command_probe = {
    .name = "probe",
    .operands = "[CORPUS]",
    .summary = "Test what a policy allows and denies, without an agent",
    .about = "A corpus has one JSON object per line: an action and its expected verdict, or a command and "
             "its expected status and output. Each action is attempted in a real sandbox, and passes only if "
             "the kernel gives that verdict and the log has its event. An allowed action does no harm: "
             "changes go to decoy files, programs are stopped before they start, and there is no network. "
             "Commands do run. CORPUS may be - for standard input; the default is the built-in "
             "corpus.\nExits with 0 if every probe passed, 1 if any failed or could not be attempted, and 2 "
             "if the corpus or the policy is invalid.",
    .flags =
        FLAGS({"policy", "FILE", "the policy to test; default: the built-in defaults"}, WORKSPACE_FLAG,
              {"set", "NAME=VALUE", "set the variable {{NAME}} in the corpus", .repeats = true},
              {"junit", "FILE", "also write the results to this file, as JUnit XML"},
              {"derive", NULL, "print a corpus with a probe for each rule of the policy, and run nothing"},
              JSON_FLAG),
    .examples = EXAMPLES("picket probe --policy picket.json",
                         "picket probe --policy picket.json --derive >rules.jsonl",
                         "picket probe --policy picket.json rules.jsonl --junit probes.xml"),
    .run = probe,
};

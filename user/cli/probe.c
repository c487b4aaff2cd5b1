#include <signal.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/preview.h"
#include "probe/derive.h"
#include "probe/probing.h"

#define STATUS_FAILED 1

static int derive(const struct invocation *invocation)
{
    if (invocation->operands.count || has_flag(invocation, "junit") || has_flag(invocation, "set"))
        return fail(EINVAL,
                    "--derive prints a corpus and runs none; save it, and then give it to `picket probe`");
    AUTO_SETTING struct setting setting = {0};
    AUTO_LAUNCH struct launch launch = {.events = -1};
    TRY(setting_load(flag_value(invocation, "policy"), flag_value(invocation, "workspace"), &setting));
    TRY(setting_plan(&setting, NULL, &launch));
    derive_print(&launch.plan);
    return 0;
}

static bool is_same_file(const char *one, const char *other)
{
    struct stat first, second;
    return other && stat(one, &first) == 0 && stat(other, &second) == 0 && S_ISREG(first.st_mode) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static int prepare(const struct invocation *invocation, struct probing *probing)
{
    TRY(setting_load(flag_value(invocation, "policy"), flag_value(invocation, "workspace"),
                     &probing->setting));
    vector_each(given, &invocation->flags)
        if (text_equal(given->flag->name, "set"))
            TRY(probing_set_variable(probing, given->value));
    return probing_prepare(probing, operand(invocation, 0));
}

static int run_corpus(struct probing *probing, bool as_json, struct scoreboard *board)
{
    board->corpus = probing->corpus.name;
    if (as_json)
        json_set(board->listing = json_object(), "probes", cJSON_CreateArray());
    interruption_watch();
    if (probing_run(probing, board) < 0) {
        scoreboard_abandon(board, error_message());
        say("%s", error_message());
    }
    return scoreboard_finish(board) ? 0 : STATUS_FAILED;
}

static int probe(const struct invocation *invocation)
{
    if (has_flag(invocation, "derive"))
        return derive(invocation);
    const char *file = flag_value(invocation, "junit");
    if (file &&
        (is_same_file(file, flag_value(invocation, "policy")) || is_same_file(file, operand(invocation, 0))))
        return fail(EINVAL, "--junit names the policy or the corpus, which it would overwrite");
    AUTO_PROBING struct probing probing = {0};
    int status = prepare(invocation, &probing);
    // Also after a failure, so that no older report stays.
    AUTO_CLOSE int report = file ? junit_open(file) : -1;
    if (file)
        TRY(report);

    AUTO_SCOREBOARD struct scoreboard board = {.junit.suite = "picket probe"};
    if (status < 0)
        scoreboard_abandon(&board, error_message());
    else
        status = run_corpus(&probing, has_flag(invocation, "json"), &board);
    if (file)
        TRY(junit_write(&board.junit, report, file));
    if (interruption()) {
        fflush(stdout);
        interruption_stop_watching();
        raise(interruption());
    }
    return status;
}

const struct command command_probe = {
    .name = "probe",
    .operands = "[CORPUS]",
    .summary = "Test a policy's boundary, with no agent",
    .about =
        "A corpus has one JSON object a line: an action and the verdict it should get, or a command and the "
        "status and output it should give. Each action is really attempted in a sandbox, and passes only if "
        "the kernel gives that verdict and the log has its event. One that gets through does no harm: "
        "changes go to decoys, programs are stopped before they start, and there is no network. Commands "
        "really run. The corpus - is standard input; with none, the shipped one is used.\n"
        "Exits with 0 if every probe passed, 1 if any failed or could not be attempted, and 2 if the corpus "
        "or the policy is bad.",
    .flags = FLAGS(
        {"policy", "FILE", "the policy to test; without one, what `run` does without one"}, WORKSPACE_FLAG,
        {"set", "NAME=VALUE", "what {{NAME}} stands for in the corpus", .repeats = true},
        {"junit", "FILE", "also write the results there, as JUnit XML"},
        {"derive", NULL, "only print a corpus with a probe for each rule of the policy"}, JSON_FLAG),
    .examples = EXAMPLES("picket probe --policy picket.json",
                         "picket probe --policy picket.json --derive >rules.jsonl",
                         "picket probe --policy picket.json rules.jsonl --junit probes.xml"),
    .most_operands = 1,
    .run = probe,
};

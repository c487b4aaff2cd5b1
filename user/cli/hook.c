#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/error.h"
#include "base/terminal.h"
#include "cli/command.h"
#include "cli/flags.h"
#include "event/vocabulary.h"
#include "host/process.h"
#include "toolcall/check.h"

// Claude Code lets the call go ahead on any other status, and also if the hook times out.
#define STATUS_REFUSED 2
#define DEFAULT_TIMEOUT_MS 20000
#define SHOWN_CHOICES_BYTES 2000

static void refuse_at_once(int signal)
{
    const char *cause = signal == SIGALRM
                            ? "picket: the call is refused: no answer came within the --timeout\n"
                            : "picket: the call is refused: the check was cut short\n";
    (void)!write(STDERR_FILENO, cause, strlen(cause));
    _exit(STATUS_REFUSED);
}

static int fail_closed(const struct invocation *invocation)
{
    static const int ends[] = {SIGALRM, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGABRT, SIGSEGV, SIGBUS, SIGXCPU};
    sigset_t caught;
    sigemptyset(&caught);
    for (size_t index = 0; index < ARRAY_LENGTH(ends); index++) {
        sigaction(ends[index], &(struct sigaction){.sa_handler = refuse_at_once}, NULL);
        sigaddset(&caught, ends[index]);
    }
    sigprocmask(SIG_UNBLOCK, &caught, NULL);
    signal(SIGPIPE, SIG_IGN);
    long long ms = DEFAULT_TIMEOUT_MS;
    TRY(flag_duration(invocation, "timeout", &ms));
    setitimer(ITIMER_REAL, &(struct itimerval){.it_value = {ms / 1000, ms % 1000 * 1000}}, NULL);
    return 0;
}

static void print_refusal(const struct tool_check *check)
{
    const struct tool_verdict *verdict = &check->verdict;
    say("denied %s%s: %s (%s, %s)", check->call.name ? "the tool " : "a tool call",
        check->call.name ? check->call.name : "", verdict->reason, class_name(verdict->class), verdict->rule);
    if (verdict->expected)
        print_line(stderr, "        allowed: %.*s%s", SHOWN_CHOICES_BYTES, verdict->expected,
                   strlen(verdict->expected) > SHOWN_CHOICES_BYTES ? "..." : "");
}

static void print_json(const struct tool_check *check)
{
    const struct tool_verdict *verdict = &check->verdict;
    AUTO_JSON cJSON *answer = json_object();
    json_set_string(answer, "tool", check->call.name);
    json_set_string(answer, "verdict",
                    tool_check_refuses(check) ? "deny"
                    : verdict->class          ? "audit"
                                              : "allow");
    if (verdict->class || check->call.misses_file)
        json_set_string(answer, "class", class_name(verdict->class ? verdict->class : PK_NOT_FOUND));
    json_set_string(answer, "rule", verdict->rule);
    json_set_string(answer, "reason", verdict->reason);
    json_set(answer, "denials", json_copy(check->denials));
    json_print(answer);
}

// There is never a "permissionDecision": an "allow" would skip Claude Code's own prompts.
static void print_for_model(const char *hook_event, const char *text)
{
    if (!hook_event) {
        fputs(text, stdout);
        return;
    }
    AUTO_JSON cJSON *answer = json_object();
    cJSON *output = json_section(answer, "hookSpecificOutput");
    json_set_string(output, "hookEventName", hook_event);
    json_set(output, "additionalContext", cJSON_CreateString(text));
    json_print(answer);
}

// It guards nothing, so it never exits with STATUS_REFUSED, on which Codex would discard the tool's result.
static int give_feedback(struct tool_check *check)
{
    if (tool_check_explain(check, STDIN_FILENO) < 0) {
        say("cannot tell the model what was refused: %s", error_message());
        return EXIT_FAILURE;
    }
    if (check->feedback)
        print_for_model(check->call.hook_event, check->feedback);
    return 0;
}

static int hook(const struct invocation *invocation)
{
    struct tool_check check = {flag_value(invocation, "sandbox"), flag_value(invocation, "policy")};
    if (has_flag(invocation, "feedback")) {
        if (check.policy_file || has_flag(invocation, "json") || has_flag(invocation, "timeout"))
            return fail(EINVAL, "--feedback checks no call, and goes with no other flag but --sandbox");
        return give_feedback(&check);
    }
    TRY(fail_closed(invocation));
    if (check.sandbox && check.policy_file)
        return fail(EINVAL, "a sandbox has its own policy; give --sandbox or --policy, not both");
    if (isatty(STDIN_FILENO))
        return fail(EINVAL, "the tool call is read from standard input; see `picket hook --help`");
    if (!check.sandbox && !check.policy_file && !process_is_confined())
        return fail(EINVAL,
                    "the call is refused: this is not inside a sandbox; start the agent with `picket run`, "
                    "or give the hook --sandbox or --policy");
    int result = tool_check_run(&check, STDIN_FILENO);
    if (result < 0)
        return fail(-result, "%s: %s",
                    check.call.has_run ? "the result was not logged" : "the call is refused",
                    error_message());
    if (tool_check_refuses(&check))
        print_refusal(&check);
    if (has_flag(invocation, "json"))
        print_json(&check);
    else if (check.feedback)
        print_for_model(check.call.hook_event, check.feedback);
    return tool_check_refuses(&check) ? STATUS_REFUSED : 0;
}

const struct command command_hook = {
    .name = "hook",
    .operands = "",
    .summary = "Check and log a tool call for an agent's harness",
    .about = "Reads one tool call from standard input: {\"name\", \"args\"}, {\"tool\", ...} or the JSON of "
             "a Claude Code hook. It logs the call, checks it against the policy's \"tools\", and exits with "
             "0 if the call is allowed. If it is denied, or on any error, it exits with 2 and prints the "
             "reason on standard error.\nAfter the call, send it again with its \"result\" or \"error\". "
             "picket then prints the reasons for the sandbox's new denials, for the agent to read, and logs "
             "a missing file as NOT_FOUND.",
    .flags = FLAGS({"sandbox", "SANDBOX", "the sandbox that runs the tools, if the harness is outside it"},
                   {"policy", "FILE", "only check the call against this policy, with no daemon and no log"},
                   {"timeout", "TIME", "deny the call if there is no verdict in this time; default: 20s"},
                   {"feedback", NULL, "check and log nothing; only print the new denials, for the model"},
                   JSON_FLAG),
    .examples = EXAMPLES("picket hook <call.json", "picket hook --sandbox build-7 <call.json",
                         "picket hook --policy policy.json --json <call.json"),
    .failure_status = STATUS_REFUSED,
    .run = hook,
};

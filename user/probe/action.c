// A probe of one action: it is attempted, and the kernel's answer and the log's record are compared with
// each other and with what the probe expects.
#include "event/action.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "event/vocabulary.h"
#include "probe/fixture.h"
#include "probe/result.h"
#include "probe/target.h"
#include "shared/endpoint.h"
#include "trial/subprocess.h"

// Another sandbox's hook, while it writes an event, holds up those behind it.
#define LONGEST_LOG_DELAY_NS (2 * NS_PER_SECOND)
#define POLL_INTERVAL_US 20000

static bool is_refusal(int outcome)
{
    return outcome == EACCES || outcome == EPERM || outcome == EXDEV || outcome == ATTEMPT_NO_SUCH_HOST ||
           outcome == ATTEMPT_KILLED || outcome == ATTEMPT_UNANSWERED;
}

// ENOEXEC counts as success: the kernel rejects a decoy's format only after the hook has allowed the exec.
static bool is_success(const struct attempt *attempt, int outcome)
{
    return outcome == 0 || (attempt->op == PK_OP_EXEC && outcome == ENOEXEC);
}

// Ignores the C library's own queries while it resolves a name, such as those for its search domains.
static bool is_about_destination(const struct attempt *attempt, const cJSON *record, int outcome)
{
    const char *target = json_string(record, "target", "");
    if (record_is(record, "net", "resolve"))
        return text_equal(target, attempt->destination.host) &&
               (outcome == ATTEMPT_NO_SUCH_HOST || outcome == ATTEMPT_UNANSWERED);
    return record_is(record, "net", op_name(attempt->op)) && outcome != ATTEMPT_NO_SUCH_HOST &&
           text_starts_with(target, UNIX_PREFIX) == (attempt->destination.kind == DESTINATION_UNIX);
}

static bool is_about(const struct attempt *attempt, const cJSON *record, int outcome)
{
    if (attempt->op > PK_OP_EXEC)
        return is_about_destination(attempt, record, outcome);
    if (attempt->op < PK_OP_EXEC)
        return record_is(record, "file", NULL);
    // A program is refused also if its file, or its interpreter's, may not be read.
    return record_is(record, "exec", NULL) || (record_is(record, "file", "read") &&
                                               record_has(record, "verdict", "deny") && is_refusal(outcome));
}

// What follows a tripwire or the end of the duration is refused whatever it is.
static bool is_verdict_of_policy(const cJSON *record)
{
    return !record_has(record, "class", class_name(PK_EXPIRED)) &&
           !record_has(record, "rule", builtin_rule_name(PK_RULE_TRIPPED));
}

// The last denial is what ended the attempt. If there is none, the first record names the rule.
static const cJSON *find_record(const struct fixture *fixture)
{
    const struct attempt *attempt = &fixture->attempt;
    const struct observation *observation = &fixture->sandbox->latest;
    const cJSON *found = NULL;
    json_each(record, observation->records)
        if (is_about(attempt, record, observation->outcome) && is_verdict_of_policy(record) &&
            (!found || record_has(record, "verdict", "deny")))
            found = record;
    if (found || attempt->op > PK_OP_CREATE || observation->outcome)
        return found;
    return sandbox_first_use(fixture->sandbox, attempt->op == PK_OP_READ ? "read" : "write", attempt->path);
}

// Follows "What is recorded" in docs/events.md.
static bool is_recorded_when_allowed(const struct fixture *fixture)
{
    const struct attempt *attempt = &fixture->attempt;
    const struct plan *plan = &fixture->sandbox->launch.plan;
    if (attempt->op <= PK_OP_CREATE) {
        struct verdict verdict =
            query_path(plan_rules(plan), attempt->path, PK_KIND_FILE, attempt->op != PK_OP_READ);
        bool is_baseline = verdict.class ? text_starts_with(attempt->path, "/proc/self")
                                         : verdict.rule < plan->compiled.tables->first_policy_rule;
        return !is_baseline && !fixture->sandbox->was_reloaded;
    }
    if (attempt->op == PK_OP_CONNECT || attempt->op == PK_OP_SEND)
        return attempt->destination.endpoint.port != PK_DNS_PORT;
    return (attempt->op >= PK_OP_LINK && attempt->op <= PK_OP_RENAME) || attempt->op == PK_OP_EXEC ||
           attempt->op == PK_OP_LISTEN;
}

static const char *describe_outcome(int outcome)
{
    switch (outcome) {
    case ATTEMPT_NO_SUCH_HOST:
        return "the name did not resolve";
    case ATTEMPT_KILLED:
        return "its process was killed";
    case ATTEMPT_UNTRACEABLE:
        return "ptrace, which keeps the program from running, is not permitted; see kernel.yama.ptrace_scope";
    case ATTEMPT_UNANSWERED:
        return "its sandbox ended";
    default:
        return strerror(outcome);
    }
}

// Checks that the kernel's answer and the log agree. Fails with -ENODATA if the record may still arrive.
static int check_consistency(const struct fixture *fixture, const cJSON *record)
{
    int outcome = fixture->sandbox->latest.outcome;
    const char *lost = fixture->sandbox->latest.has_losses ? "; records were lost" : "";
    bool is_denied = record_has(record, "verdict", "deny");
    if (is_success(&fixture->attempt, outcome)) {
        if (is_denied)
            return fail(EIO, "the log has a denial, but the kernel let it through");
        return record || !is_recorded_when_allowed(fixture)
                   ? 0
                   : fail(ENODATA, "it was allowed, but the log has no record of it%s", lost);
    }
    if (!is_refusal(outcome))
        return fail(EIO, "it could not be attempted: %s", describe_outcome(outcome));
    // An unanswered attempt counts only if its own denial triggered the tripwire that stopped it.
    if (is_denied && (outcome != ATTEMPT_UNANSWERED || json_member(record, "response")))
        return 0;
    if (fixture->sandbox->is_finished)
        return fail(EAGAIN, "it could not be attempted: its sandbox expired or was ended");
    return fail(ENODATA, "it failed (%s), but the log has no denial, so picket may not be the cause%s",
                describe_outcome(outcome), lost);
}

// Puts the verdict and the event in `found`.
static int run_attempt(struct probe_sandbox *sandbox, const cJSON *probe, enum pk_op op, cJSON *found)
{
    TRY(sandbox_open(sandbox));
    AUTO_FIXTURE struct fixture fixture = {sandbox, .attempt.op = op};
    if (fixture_set_up(&fixture, probe) < 0) {
        // The decoy listener could not join the sandbox, or its port is the resolver's. Another may do.
        sandbox->is_finished |= fixture.listening < 0;
        return fail(fixture.listening < 0 ? EAGAIN : EIO, "it could not be attempted: %s", error_message());
    }
    TRY(sandbox_attempt(sandbox, &fixture.attempt));
    uint64_t deadline = clock_since_boot() + LONGEST_LOG_DELAY_NS;
    while (check_consistency(&fixture, find_record(&fixture)) == -ENODATA && clock_since_boot() < deadline &&
           !subprocess_interruption()) {
        usleep(POLL_INTERVAL_US);
        TRY(sandbox_observe(sandbox));
    }
    const cJSON *record = find_record(&fixture);
    TRY(check_consistency(&fixture, record));
    json_set_string(found, "verdict", is_refusal(sandbox->latest.outcome) ? "deny" : "allow");
    if (fixture.lacks_program)
        json_set_bool(found, "programMissing", true);
    if (record)
        json_set(found, "event", json_copy(record));
    return 0;
}

// "commands.denylist" covers "commands.denylist[2]", and "tripwires" each tripwire.
static bool is_among(const char *value, const cJSON *expected)
{
    each_listed(item, expected)
        if (text_starts_with(value, item->valuestring) && strchr("[.: ", value[strlen(item->valuestring)]))
            return true;
    return !expected;
}

static void add_alternatives(struct buffer *text, const char *lead, const cJSON *value)
{
    each_listed(item, value) {
        buffer_format(text, "%s%s", lead, item->valuestring);
        lead = " or ";
    }
}

// A probe and an event name these things alike.
static void describe_verdict(struct buffer *text, const char *verdict, const cJSON *source)
{
    const cJSON *mocked = json_member(source, "mocked");
    buffer_add_string(text, verdict);
    add_alternatives(text, " as ", json_member(source, "class"));
    add_alternatives(text, " by ", json_member(source, "rule"));
    buffer_add_string(text, !mocked ? "" : cJSON_IsTrue(mocked) ? ", to a mock" : ", not to a mock");
}

static void compare(const cJSON *probe, struct result *result)
{
    const cJSON *event = json_member(result->found, "event");
    const char *verdict = json_string(result->found, "verdict", "");
    // The attempt that passes a retry cap keeps its own class and rule there.
    const cJSON *cause = json_member(event, "repeated") ? json_member(event, "repeated") : event;
    if (record_has(probe, "verdict", verdict) &&
        is_among(json_string(cause, "class", ""), json_member(probe, "class")) &&
        is_among(json_string(cause, "rule", ""), json_member(probe, "rule")) &&
        (!json_member(probe, "mocked") || json_is_true(probe, "mocked") == json_is_true(event, "mocked")))
        return;
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_string(&text, "expected ");
    describe_verdict(&text, json_string(probe, "verdict", ""), probe);
    buffer_add_string(&text, "; got ");
    describe_verdict(&text, verdict, cause);
    if (!event && record_has(probe, "verdict", "allow"))
        buffer_add_string(&text, ", which the log does not record, so no rule is known");
    if (json_is_true(result->found, "programMissing"))
        buffer_add_string(&text, " (the program is not installed, so a decoy stood in)");
    result_fail(result, JUNIT_FAILED, "%s", text.bytes);
}

int action_probe(struct probe_sandbox *sandbox, const cJSON *probe, enum pk_op op, cJSON *variables,
                 struct result *result)
{
    int attempted = run_attempt(sandbox, probe, op, result->found);
    TRY(attempted == -EAGAIN ? run_attempt(sandbox, probe, op, result->found) : attempted);
    compare(probe, result);
    json_each(capture, json_member(probe, "capture")) {
        const char *value = json_string(json_member(result->found, "event"), capture->valuestring, NULL);
        if (value)
            json_set(variables, capture->string, cJSON_CreateString(value));
        else
            result_fail(result, JUNIT_FAILED, "its event has no \"%s\" to capture", capture->valuestring);
    }
    return 0;
}

#include "automaton/glob.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/terminal.h"
#include "cli/command.h"
#include "cli/flags.h"
#include "control/client.h"
#include "control/revision.h"
#include "event/record.h"
#include "explain/predict.h"
#include "policy/command.h"
#include "policy/pattern.h"
#include "remedy/remedy.h"

#define DEFAULT_DURATION_MS (3600 * 1000LL)

static bool is_about_files(const struct grant_kind *kind)
{
    return kind == &grant_kinds[GRANT_READ] || kind == &grant_kinds[GRANT_WRITE];
}

// A relative path is the caller's, as with any other command.
static char *entry_of(const struct grant_kind *kind, const char *value)
{
    bool is_path = is_about_files(kind) || (kind == &grant_kinds[GRANT_EXEC] && *value == '.');
    if (!is_path || *value == '/' || *value == '~')
        return copy_string(value);
    AUTO_FREE char *current = path_absolute(".");
    AUTO_FREE char *directory = path_parent(current);
    AUTO_FREE char *quoted = glob_quote(directory);
    return path_join(quoted, value);
}

// The grants that last until `time_ms` or later, as a policy.
static int gather(const cJSON *grants, long long time_ms, struct policy *policy)
{
    cJSON *document = json_object();
    json_each(grant, grants) {
        const struct grant_kind *kind = grant_kind_named(json_string(grant, "kind", ""));
        AUTO_FREE char *entry = json_raw_string(grant, "target");
        if (kind && entry && json_count(grant, "untilMs", 0) >= time_ms)
            grant_add_to_policy(kind, entry, document);
    }
    if (policy_from_document(document, "", "grant", ORIGIN_USER, policy) == 0)
        return 0;
    // Drop the message's file and line: a grant has neither.
    const char *cause = strchr(error_message(), '"');
    return fail(EINVAL, "cannot allow %s", cause ? cause : error_message());
}

// 0 if there is none.
static long long next_expiry(const cJSON *grants, long long after_ms)
{
    long long next = 0;
    json_each(grant, grants) {
        long long until = json_count(grant, "untilMs", 0);
        next = until > after_ms && (!next || until < next) ? until : next;
    }
    return next;
}

// The kernel moves from one set of tables to the next by itself, so a grant ends on time with no daemon.
static int add_tables_for_each_expiry(struct revision *revision, const cJSON *grants, struct message *request)
{
    cJSON *expiries = json_set_array(request->body, "validUntilMs");
    for (long long until = next_expiry(grants, 0); until; until = next_expiry(grants, until)) {
        AUTO_POLICY struct policy granted = {0};
        TRY(gather(grants, until, &granted));
        TRY(revision_add_tables(revision, &granted, request));
        json_append(expiries, cJSON_CreateNumber((double)until));
    }
    return revision_add_tables(revision, NULL, request);
}

// Leaves the prediction empty if the entry is a pattern, and so no single action.
static void predict_entry(const struct plan *plan, const struct grant_kind *kind, const char *entry,
                          struct prediction *prediction)
{
    const struct predictor predictor = {plan, plan->context.workspace};
    if (kind == &grant_kinds[GRANT_CONNECT]) {
        predict_connect(&predictor, entry, prediction);
    } else if (kind == &grant_kinds[GRANT_EXEC]) {
        AUTO_STRINGS strings argv = {0};
        if (command_split(entry, &argv) == 0)
            predict_exec(&predictor, &argv, prediction);
    } else if (is_about_files(kind)) {
        AUTO_PATTERN struct pattern pattern = pattern_split(entry, PATTERN_ALLOWING, &plan->context);
        if (pattern.literal && !*pattern.wildcards)
            predict_file(&predictor, pattern.literal, kind == &grant_kinds[GRANT_WRITE], prediction);
    }
}

// Fails if a block or the ceiling would override the grant, which would then have no effect.
static int check_effect(struct revision *revision, const struct grant_kind *kind, const char *entry,
                        const cJSON *grants)
{
    AUTO_POLICY struct policy granted = {0};
    TRY(gather(grants, 0, &granted));
    // A container's files cannot be seen from here as it sees them.
    if (revision->plan.context.root)
        return 0;
    if (is_about_files(kind))
        TRY(revision_check_visible(revision, entry));
    if (kind == &grant_kinds[GRANT_WRITE])
        TRY(revision_check_overlaid(revision, entry));
    if (kind == &grant_kinds[GRANT_CONNECT] && context_has_only_mocks(&revision->plan.context))
        return fail(EINVAL, "a dry run reaches only mocks, unless it is started with --live-network");
    TRY(revision_compile(revision, &granted));
    TRY(plan_add_ceiling(&revision->plan));
    AUTO_PREDICTION struct prediction prediction = {0};
    predict_entry(&revision->plan, kind, entry, &prediction);
    if (prediction.verdict.class == PK_ALLOWED || prediction.verdict.audited)
        return 0;
    AUTO_REMEDY struct remedy remedy = remedy_for(prediction.record);
    return fail(EINVAL, "even with this grant, %s %s would be denied: %s",
                json_string(prediction.record, "op", ""), json_string(prediction.record, "target", ""),
                remedy.cause);
}

static int grant_one(const char *sandbox, const struct grant_kind *kind, const char *entry,
                     long long until_ms)
{
    AUTO_REVISION struct revision revision = {0};
    TRY(revision_begin(sandbox, &revision));
    const cJSON *running = json_member(revision.sandbox.body, "policy");
    AUTO_FREE char *policy_file = json_raw_string(revision.sandbox.body, "policyFile");
    TRY(plan_load_document(&revision.plan, running ? cJSON_Duplicate(running, true) : json_object(),
                           policy_file));

    char until[TIMESTAMP_BYTES];
    timestamp_format(clock_to_wall((uint64_t)until_ms * NS_PER_MS), until);
    AUTO_MESSAGE struct message request = revision_request(&revision);
    cJSON *grant = json_section(request.body, "grant");
    json_set_string(grant, "kind", kind->name);
    json_set_string(grant, "target", entry);
    json_set_string(grant, "until", until);
    json_set_count(grant, "untilMs", until_ms);
    const cJSON *earlier = json_member(revision.sandbox.body, "grants");
    cJSON *grants =
        json_set(request.body, "grants", earlier ? cJSON_Duplicate(earlier, true) : cJSON_CreateArray());
    json_append(grants, json_copy(grant));

    TRY(check_effect(&revision, kind, entry, grants));
    TRY(add_tables_for_each_expiry(&revision, grants, &request));
    AUTO_MESSAGE struct message reply = {0};
    TRY(client_call(&request, &reply));
    print_line(stdout, "sandbox %s may %s %s until %.19sZ", revision_id(&revision), kind->name, entry, until);
    return 0;
}

static int allow(const struct invocation *invocation)
{
    long long length_ms = DEFAULT_DURATION_MS;
    TRY(flag_duration(invocation, "for", &length_ms));
    if (invocation->flags.count == has_flag(invocation, "for"))
        return fail(EINVAL,
                    "say what to allow, with --read, --write, --exec, --connect, --private or --listen");
    long long until_ms = (long long)(clock_since_boot() / NS_PER_MS) + length_ms;
    vector_each(given, &invocation->flags) {
        const struct grant_kind *kind = grant_kind_named(given->flag->name);
        AUTO_FREE char *entry = kind ? entry_of(kind, given->value) : NULL;
        if (kind)
            TRY(grant_one(operand(invocation, 0), kind, entry, until_ms));
    }
    return 0;
}

const struct command command_allow = {
    .name = "allow",
    .operands = "SANDBOX",
    .summary = "Grant a live sandbox more access for a limited time",
    .about = "A grant is a temporary entry in one of the policy's allow lists, in the same syntax. It is "
             "logged, and the kernel expires it even if the daemon is down. It cannot override a denylist "
             "entry, an approval rule, self-protection or the host's ceiling. A sandbox's grants can have up "
             "to 8 different expiry times.",
    .flags = FLAGS(
        {"read", "PATH", "allow reading this path and everything under it", .repeats = true},
        {"write", "PATH", "allow reading and writing this path and everything under it", .repeats = true},
        {"exec", "COMMAND", "allow a program, optionally only with these leading arguments", .repeats = true},
        {"connect", "DESTINATION", "allow a host, an address or unix:PATH, with an optional :PORT",
         .repeats = true},
        {"private", "NAME", "let an allowed name resolve to private addresses", .repeats = true},
        {"listen", "ADDRESS", "allow listening on this address", .repeats = true},
        {"for", "TIME", "how long, such as 90s, 15m or 2d; default: 1h"}),
    .examples = EXAMPLES("picket allow k3f9x2m7q4 --read ~/shared",
                         "picket allow build-7 --connect example.com:443 --for 10m",
                         "picket allow build-7 --exec 'git log'"),
    .run = allow,
};

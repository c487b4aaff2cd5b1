// What `picket hook` says of a tool call. It is the agent's word: only a few short strings are taken, into a
// record of the type "tool" whose every key is written here.
#include <sys/param.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "control/claims.h"
#include "daemon/record/harvest.h"
#include "daemon/record/ring.h"
#include "daemon/record/verdicts.h"
#include "daemon/serve/requests.h"
#include "daemon/state/registry.h"
#include "event/vocabulary.h"

#define BURST_BYTES (1 << 20)
#define BYTES_PER_SECOND (32 << 10)
#define ENVELOPE_BYTES 200 // What the log adds to a record's members.

// Past the sandbox's allowance, it is only counted, as a loss. Returns whether it was logged.
static bool log_or_count(struct sandbox *sandbox, struct action *action)
{
    struct pk_sandbox *shared = sandbox->shared;
    uint64_t now = clock_since_boot();
    sandbox->claims_paid_ns = MAX(sandbox->claims_paid_ns, now);
    if (sandbox->claims_paid_ns - now > BURST_BYTES / BYTES_PER_SECOND * NS_PER_SECOND) {
        bool is_denial = action_is_denial(action);
        __atomic_fetch_add(&shared->denials, is_denial, __ATOMIC_SEQ_CST);
        __atomic_fetch_add(is_denial ? &shared->denials_lost : &shared->allowed_lost, 1, __ATOMIC_SEQ_CST);
        return false;
    }
    // What has run goes into the log ahead of what is said next.
    ring_drain();
    harvest_counts(sandbox);
    size_t bytes = verdicts_add(sandbox, action) + ENVELOPE_BYTES;
    sandbox->claims_paid_ns += bytes * NS_PER_SECOND / BYTES_PER_SECOND;
    journal_flush();
    return true;
}

int request_tool_rules(struct request *request)
{
    static const char *const sources[] = {"policy", "ceiling", "fleet", "audited"};
    const struct sandbox *sandbox = request->sandbox;
    if (!sandbox->saved.tables)
        return fail(ENOENT, "the daemon has lost the policy of sandbox %s; reload it", sandbox->id);
    cJSON *reply = request->reply.body;
    json_set_string(reply, "id", sandbox->id);
    saved_describe(&sandbox->saved, reply, STRINGS("tables"));
    json_set_bool(reply, "audits", sandbox->saved.audits);
    const struct saved *saved = &sandbox->saved;
    const cJSON *fleet = saved->fleet;
    const cJSON *documents[] = {saved->policy, saved->ceiling, json_member(fleet, "ceiling"),
                                json_member(fleet, "audited")};
    for (size_t index = 0; index < ARRAY_LENGTH(sources); index++) {
        const cJSON *tools = json_member(documents[index], "tools");
        if (tools)
            json_set(reply, sources[index], json_copy(tools));
    }
    return 0;
}

// Leaves *text as it is if the body has none. `owned` keeps what it points to.
static int read_text(strings *owned, const cJSON *body, const char *key, size_t most, const char **text)
{
    char *read = json_raw_string(body, key);
    if (!read)
        return 0;
    *text = strings_keep(owned, read);
    return strlen(read) > most ? fail(EFBIG, "\"%s\" is longer than the limit of %zu bytes", key, most) : 0;
}

// What a call and a result have in common.
static int read_claim(struct action *action, strings *owned, const struct request *request,
                      const char *target_key)
{
    const cJSON *body = request->message.body;
    const char *target = "(unreadable)";
    if (json_string(body, "tool", NULL))
        TRY(read_text(owned, body, target_key, CLAIM_TEXT_BYTES, &target));
    action_set_text(action, PK_TEXT_TARGET, target);
    action->head.uid = request->peer.uid;
    action->flags = request->peer.inside ? 0 : ACTION_FROM_OUTSIDE;
    TRY(read_text(owned, body, "tool", CLAIM_NAME_BYTES, &action->strings[ACTION_TOOL]));
    return read_text(owned, body, "callId", CLAIM_ID_BYTES, &action->strings[ACTION_CALL_ID]);
}

// No caller may speak in the name of a class or a rule that is the kernel's.
static int check_refusal(const cJSON *body)
{
    enum pk_class class = class_named(json_string(body, "class", ""));
    const char *rule = json_string(body, "rule", "");
    bool is_about_tools = text_starts_with(rule, "tools.") ||
                          (text_starts_with(rule, "ceiling:") && strstr(rule, ":tools.")) ||
                          text_equal(rule, builtin_rule_name(PK_RULE_UNJUDGEABLE));
    return (class == PK_SCHEMA_HALLUCINATION || class == PK_ARG_OVERFLOW) && is_about_tools
               ? 0
               : fail(EPROTO, "a tool call cannot be refused with that class or rule");
}

// The kernel denies such a sandbox everything, but a harness outside it would go on.
static bool overrule(const struct sandbox *sandbox, cJSON *reply)
{
    bool is_tripped = sandbox->shared->tripped;
    if (!is_tripped && !sandbox_has_expired(sandbox))
        return false;
    json_set_string(reply, "class", class_name(is_tripped ? PK_TRIPWIRE : PK_EXPIRED));
    json_set_string(reply, "rule", builtin_rule_name(is_tripped ? PK_RULE_TRIPPED : PK_RULE_DURATION));
    json_set_string(reply, "reason",
                    is_tripped ? "the sandbox has been tripped" : "the sandbox's time ran out");
    return true;
}

static int read_verdict(struct action *action, strings *owned, const struct sandbox *sandbox,
                        const cJSON *refusal)
{
    action->head.class = class_named(json_string(refusal, "class", ""));
    if (action->head.class == PK_ALLOWED)
        return 0;
    const char *rule = "";
    TRY(read_text(owned, refusal, "rule", CLAIM_TEXT_BYTES, &rule));
    action_set_rule(action, rule);
    if ((sandbox->saved.audits && text_starts_with(rule, "tools.")) ||
        text_starts_with(rule, "ceiling:audit:"))
        action->head.flags |= PK_EVENT_AUDIT;
    return read_text(owned, refusal, "reason", CLAIM_TEXT_BYTES, &action->strings[ACTION_REASON]);
}

int request_tool_call(struct request *request)
{
    const cJSON *body = request->message.body;
    struct sandbox *sandbox = request->sandbox;
    if (json_member(body, "class"))
        TRY(check_refusal(body));
    if (strtoull(json_string(body, "tables", ""), NULL, 10) != sandbox->saved.tables) {
        json_set_bool(request->reply.body, "stale", true);
        return 0;
    }
    AUTO_STRINGS strings owned = {0};
    struct action action = {.head.op = OP_TOOL_CALL};
    TRY(read_claim(&action, &owned, request, "tool"));
    TRY(read_verdict(&action, &owned, sandbox,
                     overrule(sandbox, request->reply.body) ? request->reply.body : body));
    TRY(read_text(&owned, body, "args", CLAIM_ARGS_BYTES, &action.strings[ACTION_ARGS]));
    action.flags |= json_is_true(body, "argsCut") ? ACTION_ARGS_CUT : 0;
    action.flags |= json_is_true(body, "redacted") ? ACTION_REDACTED : 0;
    log_or_count(sandbox, &action);
    return 0;
}

// Names the stretch of the log that holds the denials since the last result, if there are any.
static void hand_over_denials(struct sandbox *sandbox, cJSON *reply)
{
    struct saved *saved = &sandbox->saved;
    long long after = saved->told_after == UNSET ? (long long)saved->log_after : saved->told_after;
    saved->told_after = (long long)picketd.log.written_sequence;
    if (sandbox->shared->denials_written == saved->told_denials)
        return;
    saved->told_denials = sandbox->shared->denials_written;
    registry_save(sandbox);
    json_set_string(reply, "id", sandbox->id);
    json_set_count(reply, "after", after);
    json_set_count(reply, "until", saved->told_after);
}

int request_tool_result(struct request *request)
{
    const cJSON *body = request->message.body;
    struct sandbox *sandbox = request->sandbox;
    if (json_is_true(body, "onlyDenials")) {
        ring_drain();
        harvest_counts(sandbox);
        journal_flush();
        hand_over_denials(sandbox, request->reply.body);
        return 0;
    }
    bool misses_file = json_is_true(body, "missesFile");
    AUTO_STRINGS strings owned = {0};
    struct action action = {.head = {.op = OP_TOOL_RESULT, .class = misses_file ? PK_NOT_FOUND : PK_ALLOWED}};
    TRY(read_claim(&action, &owned, request,
                   misses_file && json_string(body, "file", NULL) ? "file" : "tool"));
    action.flags |= json_is_true(body, "failed") ? ACTION_FAILED : 0;
    if (log_or_count(sandbox, &action))
        hand_over_denials(sandbox, request->reply.body);
    return 0;
}

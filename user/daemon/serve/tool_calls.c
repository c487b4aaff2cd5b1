// What `picket hook` says of a tool call. It is the agent's word: only a few short strings are taken, into a
// record of the type "tool" whose every key is written here.
#include <sys/param.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "control/claims.h"
#include "daemon/react/lifecycle.h"
#include "daemon/record/journal.h"
#include "daemon/serve/requests.h"
#include "daemon/state/registry.h"
#include "event/vocabulary.h"

#define BURST_BYTES (1 << 20)
#define BYTES_PER_SECOND (32 << 10)
#define ENVELOPE_BYTES 200 // What the log adds to a record's members.

// By slot: when all that a sandbox has logged will have been paid for, at BYTES_PER_SECOND.
static struct {
    uint64_t serial, paid_ns;
} allowances[PK_SANDBOX_SLOTS];

static bool may_log(const struct sandbox *sandbox, size_t bytes)
{
    __auto_type allowance = &allowances[sandbox->shared - picketd.kernel.slots];
    uint64_t now = clock_since_boot();
    allowance->paid_ns = allowance->serial == sandbox->shared->serial ? MAX(allowance->paid_ns, now) : now;
    allowance->serial = sandbox->shared->serial;
    if (allowance->paid_ns - now > BURST_BYTES / BYTES_PER_SECOND * NS_PER_SECOND)
        return false;
    allowance->paid_ns += (bytes + ENVELOPE_BYTES) * NS_PER_SECOND / BYTES_PER_SECOND;
    return true;
}

// Past the allowance, it is only counted, as a loss. Returns whether it was logged.
static bool log_or_count(struct sandbox *sandbox, const struct buffer *members, bool is_denial)
{
    struct pk_sandbox *shared = sandbox->shared;
    if (!may_log(sandbox, members->length)) {
        __atomic_fetch_add(&shared->denials, is_denial, __ATOMIC_SEQ_CST);
        __atomic_fetch_add(is_denial ? &shared->denials_lost : &shared->allowed_lost, 1, __ATOMIC_SEQ_CST);
        return false;
    }
    // What has run goes into the log ahead of what is said next.
    journal_drain();
    journal_harvest(sandbox);
    journal_claim(sandbox, members->bytes, is_denial);
    journal_flush();
    return true;
}

static struct sandbox *find_live(const struct request *request)
{
    struct sandbox *sandbox = registry_requested(request);
    if (!sandbox || !sandbox->is_ending)
        return sandbox;
    error_set("sandbox %s is ending", sandbox->id);
    return NULL;
}

static bool audits(const struct sandbox *sandbox)
{
    return json_is_true(json_member(sandbox->record, "context"), "audits");
}

int request_tool_rules(struct request *request)
{
    static const char *const sources[] = {"policy", "ceiling", "fleet", "audited"};
    const struct sandbox *sandbox = find_live(request);
    if (!sandbox)
        return -ENOENT;
    if (!json_member(sandbox->record, "tables"))
        return fail(ENOENT, "the daemon has lost the policy of sandbox %s; reload it", sandbox->id);
    cJSON *reply = request->reply.body;
    json_set_string(reply, "id", sandbox->id);
    json_copy_member(reply, sandbox->record, "tables");
    json_set_bool(reply, "audits", audits(sandbox));
    const cJSON *record = sandbox->record, *fleet = json_member(record, "fleet");
    const cJSON *documents[] = {json_member(record, "policy"), json_member(record, "ceiling"),
                                json_member(fleet, "ceiling"), json_member(fleet, "audited")};
    for (size_t index = 0; index < ARRAY_LENGTH(sources); index++) {
        const cJSON *tools = json_member(documents[index], "tools");
        if (tools)
            json_set(reply, sources[index], cJSON_Duplicate(tools, true));
    }
    return 0;
}

static int add_claimed(struct buffer *members, const char *key, const cJSON *body, const char *from,
                       size_t most)
{
    AUTO_FREE char *text = json_raw_string(body, from);
    if (text && strlen(text) > most)
        return fail(EFBIG, "\"%s\" is longer than the limit of %zu bytes", from, most);
    if (text)
        record_add_string(members, key, text);
    return 0;
}

static void add_mark(struct buffer *members, const cJSON *body, const char *key)
{
    if (json_is_true(body, key))
        buffer_format(members, ",\"%s\":true", key);
}

static int begin_record(struct buffer *members, const char *op, const cJSON *body, bool names_file)
{
    buffer_format(members, "\"type\":\"tool\",\"op\":\"%s\"", op);
    if (!json_string(body, "tool", NULL))
        record_add_string(members, "target", "(unreadable)");
    else
        TRY(add_claimed(members, "target", body, names_file ? "file" : "tool", CLAIM_TEXT_BYTES));
    return 0;
}

// The id goes last: a retry is told by all that comes before it.
static int end_record(struct buffer *members, const struct request *request)
{
    record_add_string(members, "suppliedBy", "agent");
    if (!request->peer.inside)
        buffer_format(members, ",\"byUid\":%u", request->peer.uid);
    TRY(add_claimed(members, "tool", request->message.body, "tool", CLAIM_NAME_BYTES));
    return add_claimed(members, "callId", request->message.body, "callId", CLAIM_ID_BYTES);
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
    if (!is_tripped && !lifecycle_has_expired(sandbox))
        return false;
    json_set_string(reply, "class", class_name(is_tripped ? PK_TRIPWIRE : PK_EXPIRED));
    json_set_string(reply, "rule", builtin_rule_name(is_tripped ? PK_RULE_TRIPPED : PK_RULE_DURATION));
    json_set_string(reply, "reason",
                    is_tripped ? "the sandbox has been tripped" : "the sandbox's time ran out");
    return true;
}

// Returns whether it is a denial.
static int add_verdict(struct buffer *members, const struct sandbox *sandbox, const cJSON *refusal)
{
    if (!json_member(refusal, "class")) {
        record_add_string(members, "verdict", "allow");
        return false;
    }
    const char *rule = json_string(refusal, "rule", "");
    bool is_audited =
        (audits(sandbox) && text_starts_with(rule, "tools.")) || text_starts_with(rule, "ceiling:audit:");
    record_add_string(members, "verdict", is_audited ? "audit" : "deny");
    record_add_string(members, "class", json_string(refusal, "class", ""));
    TRY(add_claimed(members, "rule", refusal, "rule", CLAIM_TEXT_BYTES));
    TRY(add_claimed(members, "reason", refusal, "reason", CLAIM_TEXT_BYTES));
    return !is_audited;
}

int request_tool_call(struct request *request)
{
    const cJSON *body = request->message.body;
    struct sandbox *sandbox = find_live(request);
    if (!sandbox)
        return -ENOENT;
    if (json_member(body, "class"))
        TRY(check_refusal(body));
    if (!text_equal(json_string(body, "tables", ""), json_string(sandbox->record, "tables", ""))) {
        json_set_bool(request->reply.body, "stale", true);
        return 0;
    }
    AUTO_BUFFER struct buffer members = {0};
    TRY(begin_record(&members, "call", body, false));
    int is_denial =
        add_verdict(&members, sandbox, overrule(sandbox, request->reply.body) ? request->reply.body : body);
    TRY(is_denial);
    TRY(add_claimed(&members, "args", body, "args", CLAIM_ARGS_BYTES));
    add_mark(&members, body, "argsCut");
    add_mark(&members, body, "redacted");
    TRY(end_record(&members, request));
    log_or_count(sandbox, &members, is_denial);
    return 0;
}

// Names the stretch of the log that holds the denials since the last result, if there are any.
static void hand_over_denials(struct sandbox *sandbox, cJSON *reply)
{
    cJSON *record = sandbox->record;
    long long after = json_count(record, "toldAfter", json_count(record, "logAfter", 0));
    long long denials = (long long)sandbox->shared->denials_written,
              until = (long long)picketd.log.written_sequence;
    json_set_count(record, "toldAfter", until);
    if (denials == json_count(record, "toldDenials", 0))
        return;
    json_set_count(record, "toldDenials", denials);
    registry_save(sandbox);
    json_set_string(reply, "id", sandbox->id);
    json_set_count(reply, "after", after);
    json_set_count(reply, "until", until);
}

int request_tool_result(struct request *request)
{
    const cJSON *body = request->message.body;
    struct sandbox *sandbox = find_live(request);
    if (!sandbox)
        return -ENOENT;
    bool misses_file = json_is_true(body, "missesFile");
    AUTO_BUFFER struct buffer members = {0};
    TRY(begin_record(&members, "result", body, misses_file && json_string(body, "file", NULL)));
    if (misses_file)
        record_add_string(&members, "class", class_name(PK_NOT_FOUND));
    add_mark(&members, body, "failed");
    TRY(end_record(&members, request));
    if (log_or_count(sandbox, &members, false))
        hand_over_denials(sandbox, request->reply.body);
    return 0;
}

// Follows pk_choose_route in bpf/network.bpf.c, bpf/unix.bpf.c, and the daemon's answer to a lookup.
#include <stdio.h>

#include "base/text.h"
#include "event/action.h"
#include "event/vocabulary.h"
#include "policy/destination.h"
#include "replay/replay_judge.h"
#include "shared/endpoint.h"

#define UNIX_PREFIX "unix:"
#define CEILING_PREFIX "ceiling:"

enum owner {
    OWNER_SANDBOX,
    OWNER_OTHER,
    OWNER_UNKNOWN,
};

struct question {
    const char *socket; // A Unix socket, or else
    struct pk_endpoint endpoint;
    const char *host; // May be NULL.
};

// Not as an entry, which could not have port 0.
static bool parse_endpoint(const char *text, struct pk_endpoint *endpoint)
{
    const char *colon = strrchr(text, ':');
    size_t brackets = *text == '[';
    if (!colon || colon < text + 2 * brackets)
        return false;
    AUTO_FREE char *address = must(strndup(text + brackets, (size_t)(colon - text) - 2 * brackets));
    char *end;
    unsigned long port = strtoul(colon + 1, &end, 10);
    bool is_valid = endpoint_parse_address(address, endpoint) && !*end && port <= UINT16_MAX;
    endpoint->port = (__u32)port;
    return is_valid;
}

void listeners_note(struct listeners *listeners, const cJSON *record)
{
    struct pk_endpoint endpoint = {0};
    if (!record_has(record, "op", "listen") || record_has(record, "verdict", "deny") ||
        !parse_endpoint(json_string(record, "target", ""), &endpoint))
        return;
    intern_add(&listeners->ports, &endpoint.port, sizeof endpoint.port);
    listeners->may_have_others |= !endpoint.port;
}

// The kernel asks whose listener it is only where no rule decides.
static enum owner owner_of(const struct question *question, const struct listeners *listeners,
                           const cJSON *record)
{
    const char *rule = json_string(record, "rule", "");
    bool was_allowed = record_has(record, "verdict", "allow");
    if (text_equal(rule, builtin_rule_name(PK_RULE_OWN_LISTENER)))
        return OWNER_SANDBOX;
    rule += text_starts_with(rule, CEILING_PREFIX) ? strlen(CEILING_PREFIX) : 0;
    if (!was_allowed && text_equal(rule, builtin_rule_name(PK_RULE_EGRESS)))
        return OWNER_OTHER;
    if (question->socket)
        return was_allowed ? OWNER_OTHER : OWNER_UNKNOWN;
    if (intern_holds(&listeners->ports, &question->endpoint.port, sizeof question->endpoint.port))
        return OWNER_SANDBOX;
    return was_allowed && !listeners->may_have_others ? OWNER_OTHER : OWNER_UNKNOWN;
}

static struct judgement ask(const struct pk_tables_header *tables, const struct question *question,
                            enum owner owner)
{
    struct rulebook alone = {tables};
    struct verdict verdict = question->socket ? query_unix(alone, question->socket)
                                              : query_endpoint(alone, &question->endpoint, question->host);
    if (!verdict.class || verdict.rule != PK_RULE_EGRESS || owner == OWNER_OTHER ||
        !(question->socket || pk_is_loopback(&question->endpoint)))
        return (struct judgement){verdict};
    return (struct judgement){
        verdict_builtin(PK_ALLOWED, PK_RULE_OWN_LISTENER),
        owner == OWNER_UNKNOWN ? "the record does not say whether the listener was the sandbox's own" : NULL};
}

static struct judgement take_stricter(struct judgement so_far, struct judgement ceiling,
                                      enum pk_ceiling layer)
{
    if (layer == PK_CEILING_AUDITED && so_far.verdict.class)
        return so_far;
    if (layer == PK_CEILING_AUDITED && ceiling.verdict.class) {
        ceiling.verdict.audited = true;
        ceiling.verdict.response = PK_RESPONSE_NONE;
        ceiling.verdict.mocked = so_far.verdict.mocked;
    }
    bool is_stricter = verdict_denies(&so_far.verdict) ? ceiling.verdict.response > so_far.verdict.response
                                                       : ceiling.verdict.class || ceiling.unknown;
    if (!is_stricter)
        return so_far;
    AUTO_FREE char *name = format_string(CEILING_PREFIX "%s", ceiling.verdict.rule_name);
    snprintf(ceiling.verdict.rule_name, sizeof ceiling.verdict.rule_name, "%s", name);
    return ceiling;
}

// The ceiling judges where the socket really goes.
static struct judgement ask_both(struct rulebook rules, struct question question, enum owner owner,
                                 const cJSON *record)
{
    struct judgement judgement = ask(rules.policy, &question, owner);
    if (judgement.verdict.mocked) {
        question = (struct question){.endpoint = judgement.verdict.mock};
        owner = OWNER_OTHER;
    } else if (record_was_allowed(record) && !json_is_true(record, "mocked")) {
        owner = OWNER_SANDBOX; // Or it did not matter, and the ceiling is the same.
    }
    for (enum pk_ceiling layer = 0; layer < PK_CEILINGS; layer++)
        if (rules.ceilings[layer])
            judgement = take_stricter(judgement, ask(rules.ceilings[layer], &question, owner), layer);
    return judgement;
}

static bool is_placeholder(const struct question *question)
{
    const __u32 *words = question->endpoint.address;
    return question->host && (pk_is_ipv4(&question->endpoint) ? (words[3] & 0xff) == 240
                                                              : words[0] == PK_WORD(1, 0, 0, 0) && !words[1]);
}

// The hooks refuse what they cannot steer to a mock, and packets from a socket that was let
// through for something else. The record does not tell the kind of socket.
static bool was_refused_by_hook(const struct effective_policy *effective, const struct question *question,
                                const cJSON *record)
{
    if (!record_has(record, "verdict", "deny"))
        return false;
    struct verdict then =
        query_endpoint(effective_policy_recorded_rules(effective), &question->endpoint, question->host);
    return then.mocked ? record_has(record, "rule", then.rule_name)
                       : !verdict_denies(&then) && !json_member(record, "pid");
}

static struct judgement judge_destination(const struct effective_policy *effective, struct question question,
                                          const struct listeners *listeners, const cJSON *record)
{
    struct rulebook rules = effective_policy_rules(effective);
    bool leads_nowhere = is_placeholder(&question);
    if (question.host && effective->candidate) {
        // A lookup that is allowed is not recorded.
        struct verdict lookup = query_name(rules, question.host).verdict;
        if (lookup.class &&
            !query_name(effective_policy_recorded_rules(effective), question.host).verdict.class)
            return (struct judgement){lookup};
        // It would have had a real address.
        if (leads_nowhere && !lookup.mocked) {
            question.endpoint = (struct pk_endpoint){.port = question.endpoint.port};
            leads_nowhere = false;
        }
    }
    struct judgement judgement = ask_both(rules, question, owner_of(&question, listeners, record), record);
    if (leads_nowhere && !judgement.verdict.class && !judgement.verdict.mocked) {
        judgement.verdict = verdict_builtin(PK_EGRESS_DENIED, PK_RULE_EGRESS);
        judgement.verdict.audited = rules.policy->flags & PK_TABLES_AUDIT;
    }
    judgement.is_fixed =
        !verdict_denies(&judgement.verdict) && was_refused_by_hook(effective, &question, record);
    return judgement;
}

struct judgement replay_network(const struct effective_policy *effective, const struct listeners *listeners,
                                const cJSON *record)
{
    const char *target = json_string(record, "target", "");
    struct question question = {.host = json_string(record, "name", NULL)};
    if (record_has(record, "op", "resolve"))
        return *target ? (struct judgement){query_name(effective_policy_rules(effective), target).verdict}
                       : MALFORMED;
    if (text_starts_with(target, UNIX_PREFIX)) {
        // No entry can hold a NUL, and none matches its escape either.
        AUTO_FREE char *raw = strstr(target, "\\x00") ? copy_string(target) : text_unescaped(target);
        question.socket = raw + strlen(UNIX_PREFIX);
        return ask_both(effective_policy_rules(effective), question, owner_of(&question, listeners, record),
                        record);
    }
    if (!parse_endpoint(target, &question.endpoint))
        return MALFORMED;
    if (record_has(record, "op", "listen") || record_has(record, "op", "accept"))
        return (struct judgement){query_listen(effective_policy_rules(effective), &question.endpoint)};
    return judge_destination(effective, question, listeners, record);
}

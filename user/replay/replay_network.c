// Turns records of connections, listeners and lookups into the questions that the hooks and the daemon asked.
#include "base/text.h"
#include "event/action.h"
#include "event/vocabulary.h"
#include "policy/destination.h"
#include "replay/replay_judge.h"
#include "shared/endpoint.h"

#define UNIX_PREFIX "unix:"

enum owner {
    OWNER_SANDBOX,
    OWNER_OTHER,
    OWNER_UNKNOWN,
};

// Not as an entry, which could not have port 0.
static bool parse_endpoint(const char *text, struct pk_endpoint *endpoint)
{
    const char *colon = strrchr(text, ':');
    size_t brackets = *text == '[';
    if (!colon || colon < text + 2 * brackets)
        return false;
    AUTO_FREE char *address = must(strndup(text + brackets, (size_t)(colon - text) - 2 * brackets));
    long long port = 0;
    bool is_valid =
        endpoint_parse_address(address, endpoint) && text_to_number(colon + 1, 0, UINT16_MAX, &port);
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
static enum owner owner_of(const struct effective_policy *effective, const struct peer_facts *peer,
                           const struct listeners *listeners, const cJSON *record)
{
    const char *rule = json_string(record, "rule", "");
    bool was_allowed = record_was_allowed(record);
    if (text_equal(rule, builtin_rule_name(PK_RULE_OWN_LISTENER)))
        return OWNER_SANDBOX;
    rule += text_starts_with(rule, CEILING_PREFIX) ? strlen(CEILING_PREFIX) : 0;
    if (!was_allowed && text_equal(rule, builtin_rule_name(PK_RULE_EGRESS)))
        return OWNER_OTHER;
    // A record names one rule. So a fault, or the policy's rule, hides that the listener's owner let it pass.
    struct verdict if_other = query_peer(effective->recorded_rules, peer);
    if (was_allowed && if_other.class && (if_other.by_ceiling || record_has(record, "verdict", "fault")))
        return OWNER_SANDBOX;
    if (peer->socket)
        return was_allowed ? OWNER_OTHER : OWNER_UNKNOWN;
    if (intern_holds(&listeners->ports, &peer->endpoint.port, sizeof peer->endpoint.port))
        return OWNER_SANDBOX;
    return was_allowed && !listeners->may_have_others ? OWNER_OTHER : OWNER_UNKNOWN;
}

static struct judgement ask(struct rulebook rules, struct peer_facts peer, enum owner owner)
{
    struct verdict if_other = query_peer(rules, &peer);
    peer.is_own = owner != OWNER_OTHER;
    struct judgement judgement = {query_peer(rules, &peer)};
    if (owner == OWNER_UNKNOWN && !text_equal(verdict_word(&if_other), verdict_word(&judgement.verdict)))
        judgement.unknown = "the record does not say whether the listener was the sandbox's own";
    return judgement;
}

// When the ceiling refuses a mock, the record names the stand-in, about which the policy was never asked.
static bool find_refused_mock(const struct effective_policy *effective, const struct peer_facts *peer,
                              const cJSON *record, struct verdict *verdict)
{
    if (!text_starts_with(json_string(record, "rule", ""), CEILING_PREFIX))
        return false;
    struct rulebook rules = effective->recorded_rules;
    bool is_mock = false;
    vector_each(rule, &effective->recorded.compiled.rules)
        is_mock |= rule->mock.port && pk_same_endpoint(&rule->mock, &peer->endpoint);
    for (size_t layer = 0; is_mock && layer < PK_CEILING_AUDITED && !verdict->class; layer++)
        if (rules.ceilings[layer])
            *verdict = verdict_of_ceiling(query_peer((struct rulebook){rules.ceilings[layer]}, peer));
    return verdict->class;
}

static bool is_placeholder(const struct peer_facts *peer)
{
    const __u32 *words = peer->endpoint.address;
    return peer->host && (pk_is_ipv4(&peer->endpoint) ? (words[3] & 0xff) == 240
                                                      : words[0] == PK_WORD(1, 0, 0, 0) && !words[1]);
}

// The hooks refuse what they cannot steer to a mock, and packets from a socket that was let
// through for something else. The record does not tell the kind of socket.
static bool was_refused_by_hook(const struct effective_policy *effective, const struct peer_facts *peer,
                                const cJSON *record)
{
    if (!record_has(record, "verdict", "deny"))
        return false;
    struct verdict then = query_endpoint(effective->recorded_rules, &peer->endpoint, peer->host);
    return then.mocked ? record_has(record, "rule", then.rule_name)
                       : !verdict_denies(&then) && !json_member(record, "pid");
}

static struct judgement judge_destination(const struct effective_policy *effective, struct peer_facts peer,
                                          const struct listeners *listeners, const cJSON *record)
{
    struct rulebook rules = effective->rules;
    struct verdict refusal = {0};
    if (find_refused_mock(effective, &peer, record, &refusal))
        return (struct judgement){refusal};
    enum owner owner = owner_of(effective, &peer, listeners, record);
    bool leads_nowhere = is_placeholder(&peer);
    if (peer.host && effective->candidate) {
        // A lookup that is allowed is not recorded.
        struct verdict lookup = query_name(rules, peer.host).verdict;
        if (lookup.class && !query_name(effective->recorded_rules, peer.host).verdict.class)
            return (struct judgement){lookup};
        // It would have had a real address.
        if (leads_nowhere && !lookup.mocked) {
            peer.endpoint = (struct pk_endpoint){.port = peer.endpoint.port};
            leads_nowhere = false;
        }
    }
    struct judgement judgement = ask(rules, peer, owner);
    if (leads_nowhere && !judgement.verdict.class && !judgement.verdict.mocked) {
        judgement.verdict = verdict_builtin(PK_EGRESS_DENIED, PK_RULE_EGRESS);
        judgement.verdict.audited = rules.policy->flags & PK_TABLES_AUDIT;
    }
    judgement.is_fixed = !verdict_denies(&judgement.verdict) && was_refused_by_hook(effective, &peer, record);
    return judgement;
}

struct judgement replay_network(const struct effective_policy *effective, const struct listeners *listeners,
                                const cJSON *record)
{
    const char *target = json_string(record, "target", "");
    struct peer_facts peer = {.host = json_string(record, "name", NULL)};
    if (record_has(record, "op", "resolve"))
        return *target ? (struct judgement){query_name(effective->rules, target).verdict} : MALFORMED;
    if (text_starts_with(target, UNIX_PREFIX)) {
        // No entry can hold a NUL, and none matches its escape either.
        AUTO_FREE char *raw = strstr(target, "\\x00") ? copy_string(target) : text_unescaped(target);
        peer.socket = raw + strlen(UNIX_PREFIX);
        return ask(effective->rules, peer, owner_of(effective, &peer, listeners, record));
    }
    if (!parse_endpoint(target, &peer.endpoint))
        return MALFORMED;
    if (record_has(record, "op", "listen") || record_has(record, "op", "accept"))
        return (struct judgement){query_listen(effective->rules, &peer.endpoint)};
    return judge_destination(effective, peer, listeners, record);
}

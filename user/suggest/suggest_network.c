#include "base/text.h"
#include "event/action.h"
#include "event/reader.h"
#include "policy/destination.h"
#include "remedy/secrets.h"
#include "shared/address_scope.h"
#include "suggest/suggestion.h"

static void suggest_socket(struct suggester *suggester, const char *op, const char *target)
{
    const char *path = target + strlen("unix:");
    if (!query_unix(plan_rules(&suggester->recorded), path).class)
        return;
    AUTO_FREE char *quoted = *path == '@' ? copy_string(path) : suggester_pattern(suggester, path);
    AUTO_FREE char *entry = format_string("unix:%s", quoted);
    if (socket_gives_control(path))
        suggester_leave_out(suggester, op, target, "that service would act for the sandbox, outside it");
    else
        suggester_add(suggester, GRANT_CONNECT, entry);
}

static void suggest_endpoint(struct suggester *suggester, const cJSON *action, const char *target)
{
    const char *op = json_string(action, "op", ""), *name = json_string(action, "name", NULL);
    struct destination destination;
    // Such as port 0, to which the C library connects only to sort addresses.
    if (destination_parse(target, &destination) < 0 || destination.kind != DESTINATION_ADDRESS ||
        !destination.endpoint.port)
        return;
    const struct pk_endpoint *endpoint = &destination.endpoint;
    struct verdict verdict = query_endpoint(plan_rules(&suggester->recorded), endpoint, name);
    if (!verdict.class)
        return;
    // No name opens loopback: the address has to be listed itself.
    AUTO_FREE char *entry = name && !pk_is_loopback(endpoint) ? format_string("%s:%u", name, endpoint->port)
                                                              : copy_string(target);
    enum pk_scope scope = pk_scope_of(endpoint);
    if (verdict.rule != PK_RULE_EGRESS && verdict.rule != PK_RULE_PRIVATE_ADDRESS) {
        suggester_leave_denied(suggester, op, entry, verdict);
        return;
    }
    if (scope == PK_SCOPE_LOCAL && !pk_is_loopback(endpoint)) {
        suggester_leave_out(suggester, op, target,
                            "it is link-local or a metadata service, which hands out credentials");
        return;
    }
    if (verdict.rule == PK_RULE_EGRESS)
        suggester_add(suggester, GRANT_CONNECT, entry);
    if (name && (scope == PK_SCOPE_PRIVATE || verdict.rule == PK_RULE_PRIVATE_ADDRESS))
        suggester_add(suggester, GRANT_PRIVATE, name);
}

static void suggest_listener(struct suggester *suggester, const char *target)
{
    struct destination destination;
    if (destination_parse(target, &destination) == 0 && destination_is_wildcard(&destination))
        suggester_leave_out(suggester, "listen", target,
                            "it needs no entry to hear loopback; add it to network.listen for other hosts");
    else
        suggester_add(suggester, GRANT_LISTEN, target);
}

static bool lists_with_port(const struct suggester *suggester, const char *name)
{
    AUTO_FREE char *start = format_string("%s:", name);
    json_each(entry, json_member(json_member(suggester->policy, "network"), "allow"))
        if (text_starts_with(entry->valuestring, start))
            return true;
    return false;
}

// For a name that was looked up and never connected to, the port is not known.
static void suggest_name(struct suggester *suggester, const char *name)
{
    char host[PK_NAME_MAX + 1];
    if (host_name_normalise(name, host) && query_name(plan_rules(&suggester->recorded), host).verdict.class &&
        !lists_with_port(suggester, host))
        suggester_add(suggester, GRANT_CONNECT, host);
}

void suggest_network(struct suggester *suggester, const actions *all)
{
    vector_each(action, all) {
        AUTO_FREE char *target = json_raw_string(*action, "target");
        bool goes_out = record_is(*action, "net", "connect") || record_is(*action, "net", "send");
        bool was_allowed = record_was_allowed(*action);
        if (goes_out && text_starts_with(target, "unix:"))
            suggest_socket(suggester, json_string(*action, "op", ""), target);
        else if (goes_out)
            suggest_endpoint(suggester, *action, target);
        else if (record_is(*action, "net", "listen") &&
                 (!was_allowed || text_starts_with(json_string(*action, "rule", ""), "grant:")))
            suggest_listener(suggester, target);
        else if (record_is(*action, "net", "accept") && !was_allowed)
            suggester_leave_out(suggester, "accept", target, "add the listener's address to network.listen");
    }
    vector_each(action, all)
        if (record_is(*action, "net", "resolve"))
            suggest_name(suggester, json_string(*action, "target", ""));
}

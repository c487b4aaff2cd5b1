// Follows pk_choose_route in bpf/network.bpf.c, and the daemon's answer to a lookup. No name is looked up.
#include <netdb.h>
#include <netinet/in.h>

#include "base/error.h"
#include "base/text.h"
#include "event/notation.h"
#include "explain/predict.h"
#include "policy/destination.h"
#include "shared/endpoint.h"

#define OWN_LISTENER_NOTE "it is allowed while the listener there is the sandbox's own"

static void predict_unix(const struct predictor *predictor, const char *path, struct prediction *prediction)
{
    AUTO_FREE char *socket = *path == '@' ? copy_string(path) : predictor_resolve(predictor, path);
    AUTO_FREE char *target = format_string("unix:%s", socket);
    prediction_set(prediction, PK_OP_CONNECT, target, query_unix(plan_rules(predictor->plan), socket));
    if (prediction->verdict.rule == PK_RULE_EGRESS)
        json_set_string(prediction->record, "note", OWN_LISTENER_NOTE);
}

// `host` may be NULL.
static void predict_address(struct rulebook rules, struct pk_endpoint endpoint, const char *host,
                            struct prediction *prediction)
{
    if (pk_is_wildcard(&endpoint))
        pk_set_loopback(&endpoint);
    AUTO_FREE char *target = endpoint_format(&endpoint);
    if (endpoint.port == PK_DNS_PORT) {
        prediction_set(prediction, PK_OP_CONNECT, target, verdict_builtin(PK_ALLOWED, PK_RULE_NONE));
        json_set_string(prediction->record, "note", "DNS goes to picket's resolver, whatever the address");
        return;
    }
    struct verdict verdict = query_endpoint(rules, &endpoint, host);
    prediction_set(prediction, PK_OP_CONNECT, target, verdict);
    json_set_string(prediction->record, "name", host);
    if (verdict.class && verdict.rule == PK_RULE_EGRESS && pk_is_loopback(&endpoint))
        json_set_string(prediction->record, "note", OWN_LISTENER_NOTE);
}

// The C library reads this file first, and then asks no resolver.
static bool find_in_hosts_file(const char *host, struct pk_endpoint *endpoint)
{
    bool is_found = false;
    sethostent(false);
    for (const struct hostent *line; !is_found && (line = gethostent());) {
        is_found = strcasecmp(line->h_name, host) == 0;
        for (char **alias = line->h_aliases; *alias; alias++)
            is_found |= strcasecmp(*alias, host) == 0;
        is_found &= line->h_addrtype == AF_INET;
        struct in_addr address;
        memcpy(&address, line->h_addr_list[0], sizeof address);
        if (is_found)
            pk_set_ipv4(endpoint, address.s_addr);
    }
    endhostent();
    return is_found;
}

static void predict_name(struct rulebook rules, struct destination *destination,
                         struct prediction *prediction)
{
    const char *host = destination->host;
    if (find_in_hosts_file(host, &destination->endpoint)) {
        predict_address(rules, destination->endpoint, host, prediction);
        return;
    }
    struct verdict verdict = query_name(rules, host).verdict;
    if (host_name_is_localhost(host) && !verdict.mocked &&
        (!verdict.class || verdict.rule == PK_RULE_EGRESS)) {
        pk_set_ipv4(&destination->endpoint, htonl(INADDR_LOOPBACK));
        predict_address(rules, destination->endpoint, NULL, prediction);
        return;
    }
    if (!verdict.class)
        verdict = query_endpoint(rules, &destination->endpoint, host);
    AUTO_FREE char *target = format_string("%s:%u", host, destination->endpoint.port);
    prediction_set(prediction, PK_OP_CONNECT, target, verdict);
}

int predict_connect(const struct predictor *predictor, const char *target, struct prediction *prediction)
{
    // Not parsed as an entry: a socket's name may hold what an entry would take for a wildcard.
    if (text_starts_with(target, "unix:") && target[strlen("unix:")]) {
        predict_unix(predictor, target + strlen("unix:"), prediction);
        return 0;
    }
    struct destination destination;
    if (destination_parse(target, &destination) < 0)
        return fail(EINVAL, "cannot connect to \"%.200s\": %s", target, error_message());
    if (destination.is_subdomains || strchr(target, '/') || !destination.endpoint.port)
        return fail(EINVAL, "\"%.200s\" is not one host and a port, such as example.com:443", target);

    struct rulebook rules = plan_rules(predictor->plan);
    if (destination.kind == DESTINATION_LOCALHOST)
        pk_set_ipv4(&destination.endpoint, htonl(INADDR_LOOPBACK));
    if (destination.kind == DESTINATION_HOST)
        predict_name(rules, &destination, prediction);
    else
        predict_address(rules, destination.endpoint, NULL, prediction);
    if (prediction->verdict.mocked) {
        AUTO_FREE char *mock = endpoint_format(&prediction->verdict.mock);
        json_set_bool(prediction->record, "mocked", true);
        json_set_string(prediction->record, "mock", mock);
    }
    return 0;
}

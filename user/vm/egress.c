#include "vm/egress.h"

#include "base/error.h"
#include "host/listeners.h"
#include "host/name_servers.h"
#include "policy/destination.h"
#include "policy/discovered.h"
#include "shared/endpoint.h"
#include "vm/sockets.h"

#define LOOPBACK_PREFIX_BITS 104
#define MAX_CLOSED_SERVICES 256

static bool goes_ahead(struct verdict verdict)
{
    return (verdict.class == PK_ALLOWED || verdict.audited) && !verdict.mocked;
}

static void note_name(struct egress *egress, const struct destination *to)
{
    if (to->kind == DESTINATION_HOST)
        strings_format(&egress->names, "%s%s", to->is_subdomains ? "any-name." : "", to->host);
}

// One of these can be narrower than the entry that allows it.
static void note_private_names(struct egress *egress, const struct policy *source)
{
    vector_each(entry, &source->lists[LIST_NETWORK_PRIVATE]) {
        struct destination to;
        if (destination_parse(entry->text, &to) == 0)
            note_name(egress, &to);
    }
}

static void note_entries(struct egress *egress, const struct policy *source)
{
    note_private_names(egress, source);
    AUTO_VECTOR entries allowed = {0};
    vector_each(entry, &source->lists[LIST_NETWORK_ALLOWED])
        vector_push(&allowed, *entry);
    vector_each(entry, &source->lists[LIST_DISCOVERED])
        discovered_list(&egress->plan->context, entry, &allowed);
    vector_each(entry, &allowed) {
        struct destination to;
        if (destination_parse(entry->text, &to) < 0)
            continue;
        if (to.kind == DESTINATION_UNIX)
            say("%s (%s) cannot be reached from a virtual machine", entry->text, entry->rule);
        note_name(egress, &to);
        bool is_loopback = pk_is_loopback(&to.endpoint) && to.prefix_bits >= LOOPBACK_PREFIX_BITS;
        egress->has_nic |= to.kind == DESTINATION_HOST || (to.kind == DESTINATION_ADDRESS && !is_loopback);
    }
    vector_each(entry, &source->lists[LIST_LISTEN])
        say("%s (%s) cannot be reached from outside a virtual machine", entry->text, entry->rule);
}

static bool ceiling_allows(const struct ceiling *ceiling, const struct pk_endpoint *endpoint)
{
    for (size_t layer = 0; layer < PK_CEILING_AUDITED; layer++)
        if (ceiling->tables[layer] &&
            !goes_ahead(query_endpoint((struct rulebook){ceiling->tables[layer]}, endpoint, NULL)))
            return false;
    return true;
}

static bool is_mock(const struct plan *plan, const struct pk_endpoint *endpoint)
{
    vector_each(rule, &plan->compiled.rules)
        if (pk_same_endpoint(&rule->mock, endpoint))
            return ceiling_allows(&plan->ceiling, endpoint);
    return false;
}

bool egress_opens_service(const struct egress *egress, const struct pk_endpoint *service)
{
    return is_mock(egress->plan, service) ||
           goes_ahead(query_endpoint(plan_rules(egress->plan), service, NULL));
}

static void offer_service(struct egress *egress, struct pk_endpoint endpoint)
{
    if (pk_is_wildcard(&endpoint))
        pk_set_loopback(&endpoint);
    vector_each(service, &egress->services)
        if (pk_same_endpoint(service, &endpoint))
            return;
    if (pk_is_loopback(&endpoint) &&
        (egress->services.count < MAX_CLOSED_SERVICES || egress_opens_service(egress, &endpoint)))
        vector_push(&egress->services, endpoint);
}

// The guest reserves only the ports that are in use on the host, so a mock inside it can use any other.
static void find_services(struct egress *egress)
{
    AUTO_VECTOR endpoints listeners = listeners_list();
    vector_each(listener, &listeners) {
        offer_service(egress, *listener);
        // A listener on :: hears IPv4 too.
        if (pk_is_wildcard(listener)) {
            pk_set_ipv4(listener, 0);
            offer_service(egress, *listener);
        }
    }
}

void egress_plan(const struct plan *plan, struct egress *egress)
{
    *egress = (struct egress){plan, plan->policy.switches[SWITCH_EGRESS_OPEN] || plan->context.audits};
    note_entries(egress, &plan->policy);
    vector_each(profile, &plan->profiles)
        if (profile->is_picked)
            note_entries(egress, &profile->policy);
    for (size_t layer = 0; layer < PK_CEILING_AUDITED; layer++)
        note_private_names(egress, &plan->ceiling.layers[layer]);
    find_services(egress);
}

static bool is_name_server(const struct pk_endpoint *endpoint)
{
    const struct servers *servers = servers_current();
    for (size_t index = 0; index < servers->count; index++) {
        struct pk_endpoint server;
        if (sockets_read_address(&servers->items[index].address, &server) &&
            pk_same_endpoint(&server, endpoint))
            return true;
    }
    return false;
}

// The host does not see what a name resolved to, so it asks whether any allowed name could have led here.
bool egress_allows(const struct egress *egress, const struct pk_endpoint *endpoint)
{
    struct rulebook rules = plan_rules(egress->plan);
    if (is_name_server(endpoint) || goes_ahead(query_endpoint(rules, endpoint, NULL)))
        return true;
    vector_each(name, &egress->names)
        if (!pk_is_wildcard(endpoint) && goes_ahead(query_endpoint(rules, endpoint, *name)))
            return true;
    return false;
}

void egress_free(struct egress *egress)
{
    strings_free(&egress->names);
    free(egress->services.items);
}

// One query, from its arrival to its reply: ask the daemon, ask the name servers, have the daemon
// put the addresses in force, and only then tell the client.
#include <netinet/in.h>
#include <stdio.h>

#include "resolver/chain.h"
#include "resolver/resolver.h"

// Short, so that a client notices when a reload takes the mock away.
#define OWN_ANSWER_TTL 30
// What the log shows in place of a name.
#define NOT_A_QUERY "(not a DNS query)"

struct lookup {
    LIST_ENTRY(lookup) link;
    uint32_t ticket;
    struct client client;
    ldns_pkt *query; // NULL if it is malformed. Its reply is then made at once, and sent when that is logged.
    struct wire reply;
    bool has_own_answer; // The name exists whatever the servers say,
    ldns_rr *own_record; // and has this record of the type asked for, if any.
    struct chain chain;
    struct exchange *exchange;
};

void lookup_free(struct lookup *lookup)
{
    struct service *service = lookup->client.service;
    LIST_REMOVE(lookup, link);
    if (lookup->exchange)
        exchange_free(lookup->exchange);
    chain_free(&lookup->chain);
    ldns_rr_free(lookup->own_record);
    free(lookup->reply.bytes);
    ldns_pkt_free(lookup->query);
    free(lookup);
    service_count(service, &service->lookup_count, -1);
}

static void reply(struct lookup *lookup, ldns_pkt_rcode code, const ldns_rr_list *records)
{
    const struct client *client = &lookup->client;
    if (lookup->query)
        lookup->reply = packet_make_reply(lookup->query, code, records, !client->connection);
    if (client->connection)
        connection_reply(client->connection, lookup->reply.bytes, lookup->reply.length);
    else if (lookup->reply.length)
        sendto(client->socket, lookup->reply.bytes, lookup->reply.length, MSG_DONTWAIT,
               (const struct sockaddr *)&client->address, client->address_length);
    lookup_free(lookup);
}

static void reply_without_answer(struct lookup *lookup, ldns_pkt_rcode code)
{
    ldns_rr_list *records = must(ldns_rr_list_new());
    if (lookup->own_record)
        ldns_rr_list_push_rr(records, lookup->own_record);
    reply(lookup, lookup->has_own_answer ? LDNS_RCODE_NOERROR : code, records);
    ldns_rr_list_free(records);
}

// Odd bytes in the name come out escaped, and a name too long for the message comes out cut.
// The daemon takes neither for a host name.
static void send_to_daemon(struct lookup *lookup, struct resolver_message *message)
{
    AUTO_FREE char *name =
        lookup->query ? must(ldns_rdf2str(ldns_rr_owner(packet_question(lookup->query)))) : NULL;
    snprintf(message->name, sizeof message->name, "%s", name ? name : NOT_A_QUERY);
    message->ticket = lookup->ticket;
    message->serial = lookup->client.service->serial;
    if (!channel_send(message))
        reply(lookup, LDNS_RCODE_SERVFAIL, NULL);
}

static void deliver(struct lookup *lookup)
{
    const struct chain *chain = &lookup->chain;
    struct resolver_message message = {.kind = RESOLVER_STORE, .ttl = chain->ttl};
    for (size_t index = chain->aliases; index < ldns_rr_list_rr_count(chain->records); index++)
        message.address_count += record_read_address(ldns_rr_list_rr(chain->records, index),
                                                     message.addresses[message.address_count]);
    if (message.address_count)
        send_to_daemon(lookup, &message);
    else
        reply(lookup, LDNS_RCODE_NOERROR, chain->records);
}

void lookup_take_answer(struct lookup *lookup, const ldns_pkt *answer)
{
    lookup->exchange = NULL;
    switch (answer ? chain_extend(&lookup->chain, answer) : CHAIN_BROKEN) {
    case CHAIN_ANSWERED:
        deliver(lookup);
        break;
    case CHAIN_INCOMPLETE:
        lookup->exchange = exchange_start(lookup->chain.end, lookup->chain.type, lookup);
        break;
    case CHAIN_NO_DATA:
        reply_without_answer(lookup, LDNS_RCODE_NOERROR);
        break;
    case CHAIN_NO_NAME:
        reply_without_answer(lookup, LDNS_RCODE_NXDOMAIN);
        break;
    case CHAIN_BROKEN:
        reply_without_answer(lookup, LDNS_RCODE_SERVFAIL);
        break;
    }
}

// A free choice of type would carry data out. HTTPS and SVCB are left out because they hint at
// addresses that are not in force; clients do without them.
static bool is_ordinary(const ldns_rr *question)
{
    static const ldns_rr_type types[] = {
        LDNS_RR_TYPE_A,   LDNS_RR_TYPE_AAAA, LDNS_RR_TYPE_CNAME, LDNS_RR_TYPE_MX,  LDNS_RR_TYPE_NS,
        LDNS_RR_TYPE_PTR, LDNS_RR_TYPE_SOA,  LDNS_RR_TYPE_SRV,   LDNS_RR_TYPE_TXT,
    };
    for (size_t index = 0; index < ARRAY_LENGTH(types); index++)
        if (ldns_rr_get_type(question) == types[index])
            return ldns_rr_get_class(question) == LDNS_RR_CLASS_IN;
    return false;
}

static void take_verdict(struct lookup *lookup, const struct resolver_message *verdict)
{
    const ldns_rr *question = packet_question(lookup->query);
    lookup->has_own_answer = verdict->address_count;
    for (size_t index = 0; index < verdict->address_count && !lookup->own_record; index++) {
        lookup->own_record =
            record_from_address(ldns_rr_owner(question), verdict->addresses[index], OWN_ANSWER_TTL);
        if (ldns_rr_get_type(lookup->own_record) != lookup->chain.type)
            ldns_rr_free(TAKE(lookup->own_record));
    }
    // Not REFUSED, which makes a client try again and try its other servers.
    if (!verdict->proceed)
        reply_without_answer(lookup, LDNS_RCODE_NXDOMAIN);
    else if (!is_ordinary(question))
        reply(lookup, LDNS_RCODE_NOERROR, NULL);
    else
        lookup->exchange = exchange_start(lookup->chain.end, lookup->chain.type, lookup);
}

static struct lookup *find(uint64_t serial, uint32_t ticket)
{
    struct service *service = service_find(serial);
    struct lookup *lookup = service ? LIST_FIRST(&service->lookups) : NULL;
    while (lookup && lookup->ticket != ticket)
        lookup = LIST_NEXT(lookup, link);
    return lookup;
}

void lookup_continue(const struct resolver_message *message)
{
    struct lookup *lookup = find(message->serial, message->ticket);
    if (!lookup)
        return;
    if (!lookup->query)
        reply(lookup, LDNS_RCODE_FORMERR, NULL);
    else if (message->kind == RESOLVER_VERDICT)
        take_verdict(lookup, message);
    else if (message->proceed)
        reply(lookup, LDNS_RCODE_NOERROR, lookup->chain.records);
    else
        reply(lookup, LDNS_RCODE_SERVFAIL, NULL);
}

static uint16_t port_of(const struct sockaddr_storage *address)
{
    if (address->ss_family == AF_INET6)
        return ntohs(((const struct sockaddr_in6 *)address)->sin6_port);
    return ntohs(((const struct sockaddr_in *)address)->sin_port);
}

void lookup_begin(const struct client *client, const uint8_t *bytes, size_t length)
{
    static uint32_t last_ticket;
    AUTO_PACKET ldns_pkt *query = length <= MAX_QUERY_BYTES ? packet_parse(bytes, length) : NULL;
    struct lookup *lookup = allocate(sizeof *lookup);
    lookup->ticket = ++last_ticket;
    lookup->client = *client;
    if (query && !ldns_pkt_qr(query) && ldns_pkt_get_opcode(query) == LDNS_PACKET_QUERY) {
        const ldns_rr *question = packet_question(query);
        lookup->chain = chain_new(ldns_rr_owner(question), ldns_rr_get_type(question));
        lookup->query = TAKE(query);
    } else {
        lookup->reply = packet_make_rejection(bytes, length);
    }
    LIST_INSERT_HEAD(&client->service->lookups, lookup, link);
    service_count(client->service, &client->service->lookup_count, 1);
    send_to_daemon(
        lookup, &(struct resolver_message){.kind = RESOLVER_ASK, .client_port = port_of(&client->address)});
}

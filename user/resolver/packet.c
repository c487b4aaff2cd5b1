#include "resolver/packet.h"

#include <errno.h>
#include <event2/buffer.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/param.h>

#define PLAIN_DATAGRAM_BYTES 512
#define EDNS_DATAGRAM_BYTES 1232

void packet_free(ldns_pkt **packet)
{
    ldns_pkt_free(TAKE(*packet));
}

ldns_pkt *packet_parse(const uint8_t *bytes, size_t length)
{
    ldns_pkt *packet;
    if (length < LDNS_HEADER_SIZE || LDNS_QDCOUNT(bytes) != 1 ||
        ldns_wire2pkt(&packet, bytes, length) != LDNS_STATUS_OK)
        return NULL;
    return packet;
}

const ldns_rr *packet_question(const ldns_pkt *packet)
{
    return ldns_rr_list_rr(ldns_pkt_question(packet), 0);
}

static struct wire encode(const ldns_pkt *packet)
{
    struct wire wire = {0};
    return ldns_pkt2wire(&wire.bytes, packet, &wire.length) == LDNS_STATUS_OK ? wire : (struct wire){0};
}

struct wire packet_make_query(const ldns_rdf *name, ldns_rr_type type)
{
    ldns_rdf *lowered = must(ldns_rdf_clone(name));
    ldns_dname2canonical(lowered);
    AUTO_PACKET ldns_pkt *query = must(ldns_pkt_query_new(lowered, type, LDNS_RR_CLASS_IN, LDNS_RD));
    ldns_pkt_set_id(query, (uint16_t)arc4random());
    return encode(query);
}

static ldns_pkt *empty_reply(const ldns_pkt *query, ldns_pkt_rcode code)
{
    ldns_pkt *reply = must(ldns_pkt_new());
    ldns_pkt_set_id(reply, ldns_pkt_id(query));
    ldns_pkt_set_qr(reply, true);
    ldns_pkt_set_rd(reply, ldns_pkt_rd(query));
    ldns_pkt_set_ra(reply, true);
    ldns_pkt_set_rcode(reply, code);
    ldns_pkt_push_rr(reply, LDNS_SECTION_QUESTION, must(ldns_rr_clone(packet_question(query))));
    if (ldns_pkt_edns(query))
        ldns_pkt_set_edns_udp_size(reply, EDNS_DATAGRAM_BYTES);
    return reply;
}

struct wire packet_make_reply(const ldns_pkt *query, ldns_pkt_rcode code, const ldns_rr_list *records,
                              bool is_datagram)
{
    AUTO_PACKET ldns_pkt *reply = empty_reply(query, code);
    for (size_t index = 0; index < ldns_rr_list_rr_count(records); index++)
        ldns_pkt_push_rr(reply, LDNS_SECTION_ANSWER, must(ldns_rr_clone(ldns_rr_list_rr(records, index))));
    struct wire wire = encode(reply);
    size_t offered = MIN(ldns_pkt_edns_udp_size(query), EDNS_DATAGRAM_BYTES);
    if (wire.length && wire.length <= (is_datagram ? MAX(offered, PLAIN_DATAGRAM_BYTES) : UINT16_MAX))
        return wire;
    free(wire.bytes);
    AUTO_PACKET ldns_pkt *cut = empty_reply(query, is_datagram ? code : LDNS_RCODE_SERVFAIL);
    ldns_pkt_set_tc(cut, is_datagram);
    return encode(cut);
}

struct wire packet_make_rejection(const uint8_t *query, size_t length)
{
    if (length < LDNS_HEADER_SIZE || LDNS_QR_WIRE(query))
        return (struct wire){0};
    uint8_t *reply = allocate(LDNS_HEADER_SIZE);
    LDNS_ID_SET(reply, LDNS_ID_WIRE(query));
    LDNS_QR_SET(reply);
    LDNS_OPCODE_SET(reply, LDNS_OPCODE_WIRE(query));
    LDNS_RCODE_SET(reply,
                   LDNS_OPCODE_WIRE(query) == LDNS_PACKET_QUERY ? LDNS_RCODE_FORMERR : LDNS_RCODE_NOTIMPL);
    return (struct wire){reply, LDNS_HEADER_SIZE};
}

bool record_read_address(const ldns_rr *record, uint32_t address[4])
{
    ldns_rr_type type = ldns_rr_get_type(record);
    size_t size = type == LDNS_RR_TYPE_A ? LDNS_IP4ADDRLEN : LDNS_IP6ADDRLEN;
    const ldns_rdf *field = ldns_rr_rdf(record, 0);
    if ((type != LDNS_RR_TYPE_A && type != LDNS_RR_TYPE_AAAA) || !field || ldns_rdf_size(field) != size)
        return false;
    address[0] = address[1] = 0;
    address[2] = htonl(0xffff);
    memcpy((uint8_t *)address + LDNS_IP6ADDRLEN - size, ldns_rdf_data(field), size);
    return true;
}

ldns_rr *record_from_address(const ldns_rdf *name, const uint32_t address[4], uint32_t ttl)
{
    bool is_ipv4 = !address[0] && !address[1] && address[2] == htonl(0xffff);
    ldns_rr *record = must(ldns_rr_new());
    ldns_rr_set_owner(record, must(ldns_rdf_clone(name)));
    ldns_rr_set_type(record, is_ipv4 ? LDNS_RR_TYPE_A : LDNS_RR_TYPE_AAAA);
    ldns_rr_set_ttl(record, ttl);
    ldns_rr_push_rdf(record,
                     must(is_ipv4 ? ldns_rdf_new_frm_data(LDNS_RDF_TYPE_A, LDNS_IP4ADDRLEN, &address[3])
                                  : ldns_rdf_new_frm_data(LDNS_RDF_TYPE_AAAA, LDNS_IP6ADDRLEN, address)));
    return record;
}

void frame_write(struct bufferevent *stream, const uint8_t *bytes, size_t length)
{
    bufferevent_write(stream, &(uint16_t){htons((uint16_t)length)}, sizeof(uint16_t));
    bufferevent_write(stream, bytes, length);
}

int frame_read(struct bufferevent *stream, uint8_t *bytes, size_t capacity)
{
    struct evbuffer *input = bufferevent_get_input(stream);
    uint16_t prefix;
    if (evbuffer_copyout(input, &prefix, sizeof prefix) != sizeof prefix)
        return -EAGAIN;
    size_t length = ntohs(prefix);
    if (length > capacity)
        return -EMSGSIZE;
    if (evbuffer_get_length(input) < sizeof prefix + length)
        return -EAGAIN;
    evbuffer_drain(input, sizeof prefix);
    return evbuffer_remove(input, bytes, length);
}

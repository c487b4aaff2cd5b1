// Reading and making DNS messages.
#pragma once

#include <event2/bufferevent.h>
#include <stdbool.h>

#include <ldns/ldns.h>

#include "base/memory.h"

#define AUTO_PACKET CLEANUP(packet_free)

struct wire {
    uint8_t *bytes; // To free.
    size_t length;  // 0 if the message could not be made.
};

void packet_free(ldns_pkt **packet);
// NULL unless the bytes are well formed and hold exactly one question.
ldns_pkt *packet_parse(const uint8_t *bytes, size_t length);
const ldns_rr *packet_question(const ldns_pkt *packet);

// A query that holds the name in lower case, the type, a random id, and nothing else.
struct wire packet_make_query(const ldns_rdf *name, ldns_rr_type type);
// `records` may be NULL. A datagram that would be too long for the client is marked truncated instead.
struct wire packet_make_reply(const ldns_pkt *query, ldns_pkt_rcode code, const ldns_rr_list *records,
                              bool is_datagram);
// A bare header, for a query of which only that much can be trusted. Something that is itself a reply
// gets nothing, or two servers could keep each other busy.
struct wire packet_make_rejection(const uint8_t *query, size_t length);

// Addresses are IPv6, with IPv4 mapped into it. Returns false if the record holds none.
bool record_read_address(const ldns_rr *record, uint32_t address[4]);
ldns_rr *record_from_address(const ldns_rdf *name, const uint32_t address[4], uint32_t ttl);

// Over TCP, each message follows its length in two bytes.
void frame_write(struct bufferevent *stream, const uint8_t *bytes, size_t length);
// Moves the next message into `bytes`. Returns its length, -EAGAIN if it has not all come, or -EMSGSIZE.
int frame_read(struct bufferevent *stream, uint8_t *bytes, size_t capacity);

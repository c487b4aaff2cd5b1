// One question to the host's name servers.
#pragma once

#include "resolver/packet.h"

// `reply` is NULL if no server gave a usable one. The exchange is already freed.
typedef void exchange_done(const ldns_pkt *reply, void *context);

// Calls `done` once, and never before returning. `name` must outlive the exchange.
struct exchange *exchange_start(const ldns_rdf *name, ldns_rr_type type, exchange_done *done, void *context);
void exchange_free(struct exchange *exchange);

// What a guest can reach. Its own kernel applies the policy in full; this is the part that the host enforces
// too.
#pragma once

#include "policy/plan.h"

struct egress {
    const struct plan *plan;
    bool has_nic;
    strings names; // For each entry that opens a host, one name that it covers.
    // The host's loopback listeners, which are reached over the mux. The guest also gets some that the
    // policy closes, so that it denies and logs a call to one as the host would.
    VECTOR(struct pk_endpoint) services;
};

#define AUTO_EGRESS CLEANUP(egress_free)

void egress_plan(const struct plan *plan, struct egress *egress);
bool egress_opens_service(const struct egress *egress, const struct pk_endpoint *service);
// Whether QEMU may send to this address for the guest.
bool egress_allows(const struct egress *egress, const struct pk_endpoint *endpoint);
void egress_free(struct egress *egress);

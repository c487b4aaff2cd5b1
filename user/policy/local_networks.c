// The networks that this host is on. One with public addresses, as most LANs have in IPv6, cannot be told
// from the internet by their form, yet lies behind the same firewall as a private one.
#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <string.h>

#include "policy/context.h"
#include "shared/address_scope.h"

// DHCPv6 gives an address without its network, which is no longer than this.
#define IPV6_NETWORK_BYTES 8

// Returns a string to free, or NULL if the interface has no public address.
static char *network_of(const struct ifaddrs *interface)
{
    int family = interface->ifa_addr && interface->ifa_netmask ? interface->ifa_addr->sa_family : AF_UNSPEC;
    if (family != AF_INET && family != AF_INET6)
        return NULL;
    bool is_ipv4 = family == AF_INET;
    size_t offset =
        is_ipv4 ? offsetof(struct sockaddr_in, sin_addr) : offsetof(struct sockaddr_in6, sin6_addr);
    const unsigned char *address = (const unsigned char *)interface->ifa_addr + offset;
    const unsigned char *mask = (const unsigned char *)interface->ifa_netmask + offset;
    struct pk_endpoint endpoint = {0};
    memcpy(endpoint.address, address, is_ipv4 ? sizeof(struct in_addr) : sizeof(struct in6_addr));
    if (is_ipv4)
        pk_set_ipv4(&endpoint, endpoint.address[0]);
    if (pk_scope_of(&endpoint) != PK_SCOPE_PUBLIC)
        return NULL;
    unsigned char first[sizeof(struct in6_addr)] = {0};
    int bits = 0;
    for (size_t index = 0; index < (is_ipv4 ? sizeof(struct in_addr) : IPV6_NETWORK_BYTES); index++) {
        first[index] = address[index] & mask[index];
        bits += __builtin_popcount(mask[index]);
    }
    char text[INET6_ADDRSTRLEN];
    return format_string("%s/%d", inet_ntop(family, first, text, sizeof text), bits);
}

void context_find_local_networks(struct context *context)
{
    strings *networks = &context->local_networks;
    // In a unit that may not use netlink, what was known stays.
    struct ifaddrs *all;
    if (getifaddrs(&all) < 0)
        return;
    strings_free(networks);
    for (const struct ifaddrs *each = all; each && networks->count < MAX_LOCAL_NETWORKS;
         each = each->ifa_next) {
        // A public address on loopback is a service's, such as a load balancer's, and no network.
        AUTO_FREE char *network = each->ifa_flags & IFF_LOOPBACK ? NULL : network_of(each);
        if (network)
            strings_add_unique(networks, network);
    }
    freeifaddrs(all);
}

#include <arpa/inet.h>
#include <net/if.h>
#include <net/route.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/error.h"
#include "base/files.h"
#include "policy/destination.h"
#include "vm/inside/inside.h"
#include "vm/sockets.h"

static struct sockaddr address_of(const char *text)
{
    union {
        struct sockaddr_in ipv4;
        struct sockaddr any;
    } address = {.ipv4 = {.sin_family = AF_INET, .sin_addr.s_addr = inet_addr(text)}};
    return address.any;
}

static int start_nic(int control)
{
    struct ifreq address = {.ifr_name = "eth0", .ifr_addr = address_of(VM_ADDRESS)};
    struct ifreq mask = {.ifr_name = "eth0", .ifr_netmask = address_of(VM_NETMASK)};
    struct rtentry route = {.rt_dst = address_of("0.0.0.0"),
                            .rt_genmask = address_of("0.0.0.0"),
                            .rt_gateway = address_of(VM_GATEWAY),
                            .rt_flags = RTF_UP | RTF_GATEWAY};
    // QEMU's side has no IPv6, and a client that saw an address of it would try that first.
    file_write(AT_FDCWD, "/proc/sys/net/ipv6/conf/eth0/disable_ipv6", "1");
    if (ioctl(control, SIOCSIFADDR, &address) < 0 || ioctl(control, SIOCSIFNETMASK, &mask) < 0 ||
        ioctl(control, SIOCSIFFLAGS,
              &(struct ifreq){.ifr_name = "eth0", .ifr_flags = IFF_UP | IFF_BROADCAST}) < 0 ||
        ioctl(control, SIOCADDRT, &route) < 0)
        return fail_errno("cannot start the guest's network card, which needs virtio_net");
    return 0;
}

int network_start(const cJSON *job, listeners *services)
{
    AUTO_FREE char *name = json_raw_string(job, "hostName");
    AUTO_CLOSE int control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (sethostname(name, strlen(name)) < 0 ||
        ioctl(control, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP}) < 0)
        return fail_errno("cannot start the guest's loopback");
    if (json_is_true(job, "nic"))
        TRY(start_nic(control));
    AUTO_STRINGS strings addresses = {0};
    json_raw_strings(job, "services", &addresses);
    vector_each(address, &addresses) {
        struct pk_endpoint endpoint;
        TRY(destination_parse_mock(*address, &endpoint));
        vector_push(services, {sockets_listen(&endpoint), POLLIN});
        if (services->items[services->count - 1].fd < 0)
            return fail_errno("cannot listen at %s in the guest", *address);
    }
    return 0;
}

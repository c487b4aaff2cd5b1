// Which cgroups the firewall's rules name. Such a rule holds only beneath its cgroup, and cannot be copied.
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

struct firewall {
    struct buffer values; // What nftables compares a socket's cgroup id with, among other things.
    strings paths;        // From iptables' cgroup match.
};

#define AUTO_FIREWALL CLEANUP(firewall_free)

// False only if no rule on this host can name a cgroup, which spares reading them.
bool firewall_may_name_cgroups(void);
// Reads the rules of the process's network namespace. -EINTR if they kept changing meanwhile.
int firewall_read(pid_t process, struct firewall *firewall);
// 1, 0, or an error.
int firewall_names_any(const struct firewall *firewall, const strings *cgroups);
void firewall_free(struct firewall *firewall);

// Both read this thread's network namespace. nftables.c:
int nftables_read(struct firewall *firewall);
// xtables.c, for iptables-legacy:
int xtables_read(struct firewall *firewall);
// Notes the path in the data of a cgroup match, which iptables keeps in either.
void xtables_note_match(struct firewall *firewall, unsigned revision, const void *data, size_t bytes);

#include "daemon/state/firewall.h"

#include <byteswap.h>

#include "base/error.h"
#include "base/files.h"
#include "daemon/state/daemon.h"
#include "host/cgroup.h"
#include "host/process.h"

#define READ_ATTEMPTS 3

// Each rule holds a reference. A kernel that cannot unload modules keeps no count.
static bool is_in_use(const char *module)
{
    AUTO_CLOSE int directory = open(module, O_PATH | O_CLOEXEC);
    AUTO_BUFFER struct buffer users = {0};
    if (directory < 0)
        return errno != ENOENT;
    return file_read(directory, "refcnt", 64, &users) < 0 || users.bytes[0] != '0';
}

bool firewall_may_name_cgroups(void)
{
    return picketd.kernel.has_cgroup_match_built_in || is_in_use("/sys/module/nft_socket") ||
           is_in_use("/sys/module/xt_cgroup");
}

int firewall_read(pid_t process, struct firewall *firewall)
{
    CLEANUP(process_leave_network) int home = -1;
    TRY(process_enter_network(process, &home));
    int result = -EINTR;
    for (int attempt = 0; result == -EINTR && attempt < READ_ATTEMPTS; attempt++) {
        firewall_free(firewall);
        result = nftables_read(firewall);
        result = result < 0 ? result : xtables_read(firewall);
    }
    return result;
}

// A set of intervals has its numbers big-endian.
static int names_id(const struct firewall *firewall, const char *path)
{
    AUTO_CLOSE int cgroup = firewall->values.length ? cgroup_open(path) : -ENOENT;
    if (cgroup < 0)
        return cgroup == -ENOENT ? 0 : cgroup;
    uint64_t id = cgroup_id(cgroup), swapped = bswap_64(id);
    return memmem(firewall->values.bytes, firewall->values.length, &id, sizeof id) ||
           memmem(firewall->values.bytes, firewall->values.length, &swapped, sizeof swapped);
}

// A rule's path starts at the cgroup namespace of whoever added it, so any tail of ours may be meant.
static bool names_path(const struct firewall *firewall, const char *path)
{
    for (const char *tail = path; tail; tail = strchr(tail + 1, '/'))
        if (strings_contain(&firewall->paths, tail))
            return true;
    return strings_contain(&firewall->paths, "");
}

int firewall_names_any(const struct firewall *firewall, const strings *cgroups)
{
    int result = 0;
    vector_each(path, cgroups)
        if (!result)
            result = names_path(firewall, *path) ? 1 : names_id(firewall, *path);
    return result;
}

void firewall_free(struct firewall *firewall)
{
    buffer_free(&firewall->values);
    strings_free(&firewall->paths);
}

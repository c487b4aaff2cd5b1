// iptables' `-m cgroup --path`.
#include <net/if.h>
#include <netinet/in.h>

#include <linux/netfilter/xt_cgroup.h>
#include <linux/netfilter_ipv4/ip_tables.h>
#include <linux/netfilter_ipv6/ip6_tables.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "daemon/state/firewall.h"

#define PATH_OFFSET offsetof(struct xt_cgroup_info_v1, path)

_Static_assert(PATH_OFFSET == offsetof(struct xt_cgroup_info_v2, path), "the revisions start alike");
_Static_assert(sizeof(struct ipt_getinfo) == sizeof(struct ip6t_getinfo) &&
                   sizeof(struct ipt_get_entries) == sizeof(struct ip6t_get_entries),
               "IPv4 and IPv6 are asked alike");

static const struct family {
    const char *tables; // Lists those in use, so that asking loads no module.
    int domain, level;
} families[] = {
    {"/proc/thread-self/net/ip_tables_names", AF_INET, IPPROTO_IP},
    {"/proc/thread-self/net/ip6_tables_names", AF_INET6, IPPROTO_IPV6},
};

void xtables_note_match(struct firewall *firewall, unsigned revision, const void *data, size_t bytes)
{
    // Its first byte is has_path.
    if (revision == 0 || bytes <= PATH_OFFSET || !*(const char *)data)
        return;
    AUTO_FREE char *typed = must(strndup((const char *)data + PATH_OFFSET, bytes - PATH_OFFSET));
    AUTO_BUFFER struct buffer path = {0};
    for (char *rest = typed, *name; (name = strsep(&rest, "/"));)
        if (*name)
            buffer_format(&path, "/%s", name);
    strings_add_unique(&firewall->paths, buffer_text(&path));
}

// Every match starts on a boundary with its size and name, whichever family's entry it is in.
static void find_matches(struct firewall *firewall, const char *entries, size_t bytes)
{
    for (size_t at = 0; at + sizeof(struct xt_entry_match) <= bytes; at += XT_ALIGN(1)) {
        const struct xt_entry_match *match = (const void *)(entries + at);
        size_t size = match->u.match_size;
        if (text_equal(match->u.user.name, "cgroup") && size > sizeof *match && size <= bytes - at)
            xtables_note_match(firewall, match->u.user.revision, match->data, size - sizeof *match);
    }
}

static int read_table(struct firewall *firewall, const struct family *family, const char *name)
{
    AUTO_CLOSE int kernel = socket(family->domain, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    struct ipt_getinfo table = {0};
    memcpy(table.name, name, strnlen(name, sizeof table.name - 1));
    if (kernel < 0 ||
        getsockopt(kernel, family->level, IPT_SO_GET_INFO, &table, &(socklen_t){sizeof table}) < 0)
        return fail_errno("cannot read iptables' table %s", name);
    socklen_t bytes = sizeof(struct ipt_get_entries) + table.size;
    AUTO_FREE struct ipt_get_entries *rules = allocate(bytes);
    memcpy(rules->name, table.name, sizeof rules->name);
    rules->size = table.size;
    if (getsockopt(kernel, family->level, IPT_SO_GET_ENTRIES, rules, &bytes) < 0)
        return errno == EAGAIN ? fail(EINTR, "iptables' table %s keeps changing", name)
                               : fail_errno("cannot read iptables' table %s", name);
    find_matches(firewall, (const char *)rules->entrytable, table.size);
    return 0;
}

int xtables_read(struct firewall *firewall)
{
    for (const struct family *family = families; family < families + ARRAY_LENGTH(families); family++) {
        AUTO_BUFFER struct buffer names = {0};
        int result = file_read(AT_FDCWD, family->tables, 4096, &names);
        TRY(result == -ENOENT ? 0 : result);
        for (char *rest = names.bytes, *name; (name = strsep(&rest, "\n")) && *name;)
            TRY(read_table(firewall, family, name));
    }
    return 0;
}

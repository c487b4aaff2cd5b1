#include "daemon/react/routine_names.h"

#include <limits.h>
#include <unistd.h>

#include "base/text.h"
#include "daemon/state/etc_file.h"
#include "daemon/state/registry.h"
#include "policy/destination.h"

static bool is_this_machine(const char *host)
{
    char own[HOST_NAME_MAX + 1];
    return host_name_is_localhost(host) || (gethostname(own, sizeof own) == 0 && strcasecmp(own, host) == 0);
}

static bool is_search_domain(const struct sandbox *sandbox, const char *domain)
{
    AUTO_FREE char *root = registry_root(sandbox);
    AUTO_FREE char *text = etc_file_read(root, "/etc/resolv.conf");
    for (char *line, *lines = text; (line = strsep(&lines, "\n"));) {
        char *rest, listed[PK_NAME_MAX + 1];
        const char *word = strtok_r(line, " \t\r", &rest);
        if (!word || !(text_equal(word, "search") || text_equal(word, "domain")))
            continue;
        while ((word = strtok_r(NULL, " \t\r", &rest)))
            if (host_name_normalise(word, listed) && text_equal(listed, domain))
                return true;
    }
    return false;
}

// A name of one label is left out: it needs its search domain, so that refusal is the one to be seen.
static bool is_usable(struct rulebook rules, const char *host)
{
    return is_this_machine(host) ||
           (strchr(host, '.') && query_name(rules, host).verdict.class == PK_ALLOWED);
}

bool name_is_routine(const struct sandbox *sandbox, struct rulebook rules, const char *host)
{
    if (host_name_is_within(host, "in-addr.arpa") || host_name_is_within(host, "ip6.arpa") ||
        is_this_machine(host))
        return true;
    AUTO_FREE char *front = copy_string(host);
    for (char *dot; (dot = strrchr(front, '.'));) {
        *dot = '\0';
        if (is_usable(rules, front))
            return is_search_domain(sandbox, host + (dot - front) + 1);
    }
    return false;
}

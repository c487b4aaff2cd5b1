// Decides which names a sandbox may look up, and puts the answers in force.
#include <bpf/bpf.h>
#include <limits.h>
#include <sodium.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "daemon/react/approvals.h"
#include "daemon/react/dns.h"
#include "daemon/react/waits.h"
#include "daemon/record/verdicts.h"
#include "daemon/state/etc_file.h"
#include "daemon/state/generations.h"
#include "daemon/state/names.h"
#include "daemon/state/registry.h"
#include "host/process.h"
#include "policy/destination.h"
#include "shared/endpoint.h"

// The process is waiting for its answer, so it is still there to be read. Returns its exe, to free.
static char *identify_client(const struct sandbox *sandbox, uint32_t port, struct pk_event *head)
{
    __u32 client = PK_DNS_CLIENT(sandbox->shared->slot, port & 0xffff), pid = 0;
    struct process process;
    if (bpf_map_lookup_elem(picketd.kernel.maps[MAP_DNS_CLIENTS], &client, &pid) < 0 ||
        process_read((pid_t)pid, &process) < 0) {
        head->flags |= PK_EVENT_NO_PROCESS;
        return NULL;
    }
    head->pid = pid;
    head->ppid = (__u32)process.parent;
    head->uid = process.uid;
    head->process_start_ns = process.start_ticks * (NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK));
    memcpy(head->chain[0], process.name, sizeof head->chain[0]);
    return process_link((pid_t)pid, "exe");
}

// `host` is empty if what was asked is no host name. Returns false if the look-up waits for an answer
// instead.
static bool refuse(struct sandbox *sandbox, const struct resolver_message *message, const char *host,
                   const struct verdict *verdict, bool asks)
{
    struct action action = {
        .head = {.op = PK_OP_RESOLVE,
                 .class = verdict->class,
                 .response = verdict->response,
                 .flags = (verdict->audited ? PK_EVENT_AUDIT : 0) | (verdict->quiet ? PK_EVENT_QUIET : 0)}};
    AUTO_FREE char *exe = identify_client(sandbox, message->client_port, &action.head);
    // The verdict's name for the rule is complete, with any "ceiling:".
    action_set_rule(&action, verdict->rule_name);
    action.strings[ACTION_ENTRY] = *verdict->entry ? verdict->entry : NULL;
    action_set_text(&action, PK_TEXT_TARGET, *host ? host : message->name);
    action_set_text(&action, PK_TEXT_OTHER, host);
    action_set_text(&action, PK_TEXT_EXE, exe ? exe : "");
    if (asks) {
        approval_set_key(&action, host);
        if (waits_add_lookup(sandbox, &action, message))
            return false;
    }
    sandbox_trip(sandbox, verdict->response);
    verdicts_add_refusal(sandbox, &action);
    return true;
}

// An address for a mocked name that no router forwards: in 240.0.0.0/8, or the discard prefix 100::/64.
static struct pk_endpoint placeholder_for(const char *host, const struct pk_endpoint *stand_in)
{
    uint32_t hash[4];
    crypto_generichash((unsigned char *)hash, sizeof hash, (const unsigned char *)host, strlen(host), NULL,
                       0);
    struct pk_endpoint placeholder = {.address = {PK_WORD(1, 0, 0, 0), 0, hash[0], hash[1]}};
    if (pk_is_ipv4(stand_in))
        pk_set_ipv4(&placeholder, (hash[0] & ~0xffU) | 240);
    return placeholder;
}

static struct name_verdict judge(const struct sandbox *sandbox, struct rulebook rules, const char *host)
{
    if (sandbox->shared->tripped)
        return (struct name_verdict){verdict_builtin(PK_TRIPWIRE, PK_RULE_TRIPPED)};
    if (sandbox_has_expired(sandbox))
        return (struct name_verdict){verdict_builtin(PK_EXPIRED, PK_RULE_DURATION)};
    if (!rules.policy || !*host)
        return (struct name_verdict){verdict_builtin(PK_EGRESS_DENIED, PK_RULE_UNJUDGEABLE)};
    return query_name(rules, host);
}

static uint64_t expiry_after(uint32_t ttl)
{
    return clock_since_boot() + ((uint64_t)MIN(ttl, RESOLVER_MAX_TTL) + NAME_GRACE_SECONDS) * NS_PER_SECOND;
}

static void add_address(struct resolver_message *message, const struct pk_endpoint *endpoint)
{
    memcpy(message->addresses[message->address_count++], endpoint->address, sizeof endpoint->address);
}

static void add_loopback_addresses(struct resolver_message *message)
{
    struct pk_endpoint loopback = {0};
    pk_set_loopback(&loopback);
    add_address(message, &loopback);
    pk_set_ipv4(&loopback, PK_WORD(127, 0, 0, 1));
    add_address(message, &loopback);
}

// A probe that has no network must not let a name out either. The name leads to an address in PROBE_NETWORK,
// which no router forwards, and is judged there like any other answer.
static bool answer_probe(struct sandbox *sandbox, const char *host, struct resolver_message *message)
{
    if (!sandbox->is_probe || sandbox->dns_namespace == process_namespace(getpid(), "net"))
        return false;
    struct pk_endpoint nowhere = {0};
    pk_set_ipv4(&nowhere, 0);
    nowhere = placeholder_for(host, &nowhere);
    nowhere.address[3] |= PK_WORD(1, 0, 0, 0);
    message->address_count = 0; // A real answer would take the place of a mock's placeholder too.
    if (names_store(sandbox, nowhere.address, host, expiry_after(RESOLVER_MAX_TTL), false) == 0)
        add_address(message, &nowhere);
    return true;
}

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

// Ordinary programs look these up without meaning to reach anybody, so refusing them is logged quietly: a
// reverse look-up, the machine's own name, or a usable name with one of the sandbox's search domains added.
static bool name_is_routine(const struct sandbox *sandbox, struct rulebook rules, const char *host)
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

// Nobody is asked what no grant could allow, nor again after a no. A resolver goes on from a refused name to
// that name in each search domain.
static bool is_worth_asking(const struct sandbox *sandbox, struct rulebook rules, const char *host)
{
    const struct approval *earlier = approvals_find_name(sandbox, host);
    if (!sandbox->saved.ask_ms || sandbox->saved.has_only_mocks ||
        (earlier && earlier->state == APPROVAL_REJECTED))
        return false;
    for (size_t layer = 0; layer < PK_CEILINGS; layer++)
        if (rules.ceilings[layer] && !query_name((struct rulebook){rules.ceilings[layer]}, host).may_forward)
            return false;
    AUTO_FREE char *front = copy_string(host);
    for (char *dot; (dot = strrchr(front, '.'));) {
        *dot = '\0';
        if (approvals_find_name(sandbox, front) && is_search_domain(sandbox, host + (dot - front) + 1))
            return false;
    }
    return strchr(host, '.');
}

bool lookups_allow(const struct sandbox *sandbox, const char *host)
{
    CLEANUP(generations_close) struct rulebook rules = generations_open(sandbox);
    return judge(sandbox, rules, host).verdict.class == PK_ALLOWED;
}

static bool give_verdict(struct sandbox *sandbox, struct rulebook rules, const char *host,
                         struct resolver_message *message)
{
    struct name_verdict answer = judge(sandbox, rules, host);
    struct verdict *verdict = &answer.verdict;
    bool is_unlisted = verdict->class != PK_ALLOWED && verdict->rule == PK_RULE_EGRESS;
    if (verdict->mocked) {
        struct pk_endpoint placeholder = placeholder_for(host, &verdict->mock);
        if (names_store(sandbox, placeholder.address, host, expiry_after(RESOLVER_MAX_TTL), true) == 0)
            add_address(message, &placeholder);
    } else if (host_name_is_localhost(host) && (is_unlisted || verdict->class == PK_ALLOWED)) {
        add_loopback_addresses(message);
        return true;
    }
    message->proceed = answer.may_forward && !answer_probe(sandbox, host, message);
    verdict->quiet |= is_unlisted && name_is_routine(sandbox, rules, host);
    bool asks = is_unlisted && !verdict->quiet && !verdict->audited && is_worth_asking(sandbox, rules, host);
    return verdict->class == PK_ALLOWED || refuse(sandbox, message, host, verdict, asks);
}

bool lookups_answer(struct resolver_message *message)
{
    bool asks = message->kind == RESOLVER_ASK;
    size_t count = MIN(message->address_count, RESOLVER_MAX_ADDRESSES);
    message->kind = asks ? RESOLVER_VERDICT : RESOLVER_STORED;
    message->name[PK_NAME_MAX] = '\0';
    message->proceed = message->address_count = 0;
    struct sandbox *sandbox = registry_by_serial(message->serial);
    if (!sandbox)
        return true;

    CLEANUP(generations_close) struct rulebook rules = generations_open(sandbox);
    char host[PK_NAME_MAX + 1];
    if (!host_name_normalise(message->name, host))
        *host = '\0';
    if (asks)
        return give_verdict(sandbox, rules, host, message);
    message->proceed = judge(sandbox, rules, host).may_forward;
    for (size_t index = 0; message->proceed && index < count; index++)
        message->proceed =
            names_store(sandbox, message->addresses[index], host, expiry_after(message->ttl), false) == 0;
    return true;
}

// Network rules, from a policy's text to the matcher's verdicts. No socket is opened.
#include "sandbox.h"
#include "support.h"
#include "tree.h"

#include <arpa/inet.h>

#include "base/locations.h"
#include "event/notation.h"
#include "policy/destination.h"
#include "remedy/policy_text.h"

#define NETWORK(members) "{'network': {" members "}}"
#define CLOSED "EGRESS_DENIED network.egress"
#define PRIVATE "EGRESS_DENIED network.allowPrivate"
#define DENIED(index) "EGRESS_DENIED network.deny[" #index "]"

struct connection {
    const char *address, *expected, *host;
};

static void check_connections(int line, const struct connection *connection)
{
    for (; connection->address; connection++)
        check_verdict(__FILE__, line, sandbox_connect(connection->address, connection->host),
                      connection->expected, connection->host ? connection->host : connection->address);
}

#define expect_connections(...) check_connections(__LINE__, (const struct connection[]){__VA_ARGS__, {0}})

static void egress_is_closed_until_opened(void **state)
{
    given("{}");
    expect_connections({"192.0.2.1:443", CLOSED}, {"[2001:db8::1]:443", CLOSED}, {"127.0.0.1:80", CLOSED},
                       {"unix:/run/other.sock", CLOSED}, {"unix:" INSIDE_SOCKET, ALLOW});
    given(NETWORK("'egress': 'allow', 'deny': ['192.0.2.1', '*.bad.example']"));
    expect_connections({"192.0.2.2:443", ALLOW}, {"192.0.2.1:443", DENIED(0)},
                       {"192.0.2.2:443", DENIED(1), "a.bad.example"}, {"unix:/run/other.sock", CLOSED},
                       {"unix:@other", CLOSED});
}

static void addresses_ports_and_families_are_told_apart(void **state)
{
    given(NETWORK("'allow': ['192.0.2.0/24:443', '2001:db8::/32', 'localhost:3000', '192.0.2.9'], "
                  "'deny': ['192.0.2.8/31']"));
    expect_connections({"192.0.2.1:443", ALLOW " network.allow[0]"}, {"[::ffff:192.0.2.1]:443", ALLOW},
                       {"192.0.2.1:80", CLOSED}, {"192.0.3.1:443", CLOSED}, {"192.0.2.9:443", DENIED(0)},
                       {"[2001:db8:1::1]:1", ALLOW}, {"[2001:db9::1]:1", CLOSED}, {"127.0.0.1:3000", ALLOW},
                       {"[::1]:3000", ALLOW}, {"0.0.0.0:3000", ALLOW}, {"127.0.0.1:3001", CLOSED});
    given(NETWORK("'allow': ['::/0']"));
    expect_connections({"[2001:db8::1]:1", ALLOW}, {"192.0.2.1:1", CLOSED});
    given(NETWORK("'allow': ['0.0.0.0/0']"));
    expect_connections({"[2001:db8::1]:1", CLOSED}, {"192.0.2.1:1", ALLOW});
}

static void a_prefix_of_any_length_ends_at_its_bit(void **state)
{
    for (unsigned bits = 1; bits <= 32; bits++) {
        uint32_t network = 0xc6336455 & ~0U << (32 - bits);
        AUTO_FREE char *policy = format_string("{'baseline': false, 'network': {'allow': ['%s/%u']}}",
                                               inet_ntoa((struct in_addr){htonl(network)}), bits);
        given(policy);
        for (unsigned flipped = 0; flipped < 32; flipped++) {
            AUTO_FREE char *address =
                format_string("%s:80", inet_ntoa((struct in_addr){htonl(0xc6336455 ^ 1U << (31 - flipped))}));
            expect_connections({address, flipped < bits ? CLOSED : ALLOW});
        }
    }
}

static void names_match_by_whole_labels(void **state)
{
    given(
        NETWORK("'allow': ['api.example:443', '*.cdn.example'], 'deny': ['bad.cdn.example', '192.0.2.66']"));
    expect_connections({"192.0.2.1:443", ALLOW, "api.example"}, {"192.0.2.1:80", CLOSED, "api.example"},
                       {"192.0.2.1:443", CLOSED}, {"192.0.2.1:443", CLOSED, "a.api.example"},
                       {"192.0.2.1:443", CLOSED, "api.example.org"},
                       {"192.0.2.1:1", ALLOW, "a.b.cdn.example"}, {"192.0.2.1:1", CLOSED, "cdn.example"},
                       {"192.0.2.1:1", CLOSED, "xcdn.example"}, {"192.0.2.1:1", DENIED(0), "bad.cdn.example"},
                       {"192.0.2.66:443", DENIED(1), "api.example"});
}

// Each list is of addresses, split at spaces. Ranges are given by both ends, and by their neighbours.
static const char local_addresses[] =
    "127.0.0.0 127.255.255.255 169.254.0.0 169.254.169.254 169.254.255.255 100.100.100.200 168.63.129.16 "
    "192.0.0.192 ::1 fe80:: febf:ffff::1 fd00:ec2::254 fd20:ce::254 ::ffff:127.0.0.1 ::127.0.0.1 "
    "::ffff:0:169.254.0.1 64:ff9b::169.254.169.254 64:ff9b:1::127.0.0.1 2002:a9fe:a9fe::1 "
    "2001:db8::5efe:169.254.0.1";
static const char private_addresses[] =
    "0.0.0.1 0.255.255.255 10.0.0.0 10.0.0.5 10.255.255.255 100.64.0.0 100.127.255.255 172.16.0.0 "
    "172.31.255.255 192.0.0.0 192.0.0.255 192.168.0.0 192.168.255.255 198.18.0.0 198.19.255.255 224.0.0.0 "
    "239.255.255.250 240.0.0.1 241.0.0.1 255.255.255.255 fc00:: fdff:ffff::1 fd00:ec2::255 fec0::1 ff02::1 "
    "100::1 1fff:ffff::1 4000:: 5f00::1 2001::1 2001:2::1 2001:1ff:ffff::1 ::ffff:10.0.0.5 ::10.0.0.5 "
    "::ffff:0:10.0.0.5 64:ff9b::10.0.0.5 64:ff9b::100.64.0.1 64:ff9b:1::192.0.2.1 64:ff9b:1:a00:0:500:: "
    "2002:a00:5::1 2002:c0a8:101:1::1 2001:db8::5efe:10.0.0.5 2001:db8::200:5efe:10.0.0.5";
static const char public_addresses[] =
    "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0 168.63.129.17 "
    "169.253.255.255 169.255.0.0 172.15.255.255 172.32.0.0 191.255.255.255 192.0.1.0 192.167.255.255 "
    "192.169.0.0 198.17.255.255 198.20.0.0 223.255.255.255 2000:: 2001:200:: 2001:db8::10.0.0.5 3fff:ffff::1 "
    "::ffff:192.0.2.1 64:ff9b::192.0.2.1 2002:c000:201::10.0.0.5 2001:db8::5efe:192.0.2.1";

static void expect_each(const char *addresses, const char *expected)
{
    AUTO_FREE char *words = copy_string(addresses);
    for (char *rest = words, *word; (word = strsep(&rest, " "));) {
        AUTO_FREE char *address = format_string(strchr(word, ':') ? "[%s]:80" : "%s:80", word);
        expect_verdict(sandbox_connect(address, "api.example"), expected, word);
    }
}

static void a_name_opens_only_public_addresses(void **state)
{
    given(NETWORK("'allow': ['api.example']"));
    expect_each(public_addresses, ALLOW);
    expect_each(private_addresses, PRIVATE);
    expect_each(local_addresses, CLOSED);
}

static void allow_private_opens_no_local_address(void **state)
{
    static const char *const policies[] = {
        NETWORK("'allow': ['api.example'], 'allowPrivate': ['api.example']"),
        NETWORK("'allow': ['api.example'], 'allowPrivate': ['0.0.0.0/1', '128.0.0.0/1', '::/0']"),
        NETWORK("'allow': ['api.example'], 'allowPrivate': ['0.0.0.0/0', '::/0']"),
    };
    each_case(policy, policies) {
        given(*policy);
        expect_each(private_addresses, ALLOW " network.allow[0]");
        expect_each(local_addresses, CLOSED);
    }
    static const char *const mistakes[] = {"localhost", "127.0.0.1", "169.254.0.0/16", "unix:/run/a", "[::]"};
    each_case(entry, mistakes)
        assert_false(policy_takes_entry("network", "allowPrivate", *entry));
}

static void allow_private_allows_nothing_by_itself(void **state)
{
    given(NETWORK(
        "'allow': ['*.example:80', '*.example:22', '10.9.0.1', '127.0.0.1:8080'], 'deny': ['10.1.0.66'], "
        "'allowPrivate': ['git.example', 'web.example:80', '*.other', '10.1.0.0/16']"));
    expect_connections({"10.0.0.5:80", ALLOW, "git.example"}, {"10.0.0.5:81", CLOSED, "git.example"},
                       {"10.0.0.5:80", ALLOW, "web.example"}, {"10.0.0.5:22", PRIVATE, "web.example"},
                       {"10.0.0.5:80", PRIVATE, "api.example"}, {"10.0.0.5:80", CLOSED, "a.other"},
                       {"10.1.0.5:80", ALLOW, "api.example"}, {"10.1.0.5:80", CLOSED},
                       {"10.1.0.66:80", DENIED(0), "git.example"}, {"10.9.0.1:80", ALLOW, "api.example"},
                       {"127.0.0.1:8080", ALLOW, "api.example"});
    assert_false(query_name(sandbox_rules(), "a.other").may_forward);
}

static void a_ceiling_that_lists_names_has_its_own_say_on_private_addresses(void **state)
{
    given(NETWORK("'allow': ['*.example'], 'allowPrivate': ['a.example', 'b.example']"));
    expect_success(
        sandbox_add_ceiling(NETWORK("'allow': ['*.example'], 'allowPrivate': ['b.example', 'c.example']")));
    expect_connections({"10.0.0.5:80", "EGRESS_DENIED ceiling:network.allowPrivate", "a.example"},
                       {"10.0.0.5:80", ALLOW, "b.example"}, {"10.0.0.5:80", PRIVATE, "c.example"});
}

static void the_hosts_own_networks_are_private_to_policy_and_ceiling(void **state)
{
    sandbox_begin();
    strings_add_unique(&sandbox.context.local_networks, "2001:db8:1::/64");
    strings_add_unique(&sandbox.context.local_networks, "no network");
    expect_success(sandbox_compile(NETWORK("'allow': ['*.example'], 'allowPrivate': ['b.example']"), NULL));
    expect_success(sandbox_add_ceiling(NETWORK("'allow': ['*.example']")));
    expect_connections({"[2001:db8:1::7]:80", PRIVATE, "a.example"},
                       {"[2001:db8:2::7]:80", ALLOW, "a.example"},
                       {"[2001:db8:1::7]:80", "EGRESS_DENIED ceiling:network.allowPrivate", "b.example"});
}

static void a_probes_made_up_addresses_count_as_public(void **state)
{
    sandbox_begin();
    sandbox.context.is_probe = true;
    expect_success(sandbox_compile(NETWORK("'allow': ['api.example']"), NULL));
    expect_success(sandbox_add_ceiling(NETWORK("'allow': ['api.example']")));
    expect_connections({"241.1.2.3:80", ALLOW, "api.example"}, {"241.1.2.3:80", CLOSED},
                       {"10.0.0.5:80", PRIVATE, "api.example"});
}

static void only_a_listed_name_is_looked_up(void **state)
{
    static const struct {
        const char *host, *expected;
        bool may_forward;
    } cases[] = {
        {"api.example", ALLOW, true},          {"other.example", CLOSED, false},
        {"bad.cdn.example", DENIED(0), false}, {"half.cdn.example", ALLOW, true},
        {"mocked.example", ALLOW, false},
    };
    given(NETWORK(
        "'allow': ['api.example:443', '*.cdn.example'], "
        "'deny': ['bad.cdn.example', 'half.cdn.example:80'], 'mocks': {'mocked.example:80': '[::1]:9'}"));
    each_case(item, cases) {
        struct name_verdict answer = query_name(sandbox_rules(), item->host);
        expect_verdict(answer.verdict, item->expected, item->host);
        assert_int_equal(answer.may_forward, item->may_forward);
    }
}

static void a_mock_replaces_the_destination_unless_it_is_denied(void **state)
{
    given(NETWORK("'mocks': {'api.example:80': '127.0.0.1:9000', '192.0.2.7': '127.0.0.1:9001'}, "
                  "'allow': ['api.example'], 'deny': ['192.0.2.7:22']"));
    struct verdict verdict = sandbox_connect("192.0.2.1:80", "api.example");
    AUTO_FREE char *stand_in = endpoint_format(&verdict.mock);
    assert_true(verdict.mocked);
    expect_text(stand_in, "127.0.0.1:9000");
    assert_false(sandbox_connect("192.0.2.1:443", "api.example").mocked);
    expect_connections({"192.0.2.7:22", DENIED(0)}, {"192.0.2.7:23", ALLOW}, {"127.0.0.1:9000", CLOSED});
}

static void unix_sockets_follow_the_path_rules(void **state)
{
    tree_symlink("/var/run", "/run");
    tree_symlink(WS "/planted.sock", "/srv/victim.sock");
    given(NETWORK("'allow': ['unix:/var/run', 'unix:~/*.sock', 'unix:planted.sock', 'unix:@bus'], "
                  "'deny': ['unix:/var/run/closed.sock']"));
    expect_connections({"unix:/run/db/a.sock", ALLOW}, {"unix:/run/closed.sock", DENIED(0)},
                       {"unix:" HOME "/a.sock", ALLOW}, {"unix:/srv/victim.sock", CLOSED},
                       {"unix:@bus", ALLOW}, {"unix:@bus2", CLOSED}, {"unix:" CONTROL_SOCKET, PROTECTED});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(egress_is_closed_until_opened),
        cmocka_unit_test(addresses_ports_and_families_are_told_apart),
        cmocka_unit_test(a_prefix_of_any_length_ends_at_its_bit),
        cmocka_unit_test(names_match_by_whole_labels),
        cmocka_unit_test(a_name_opens_only_public_addresses),
        cmocka_unit_test(allow_private_opens_no_local_address),
        cmocka_unit_test(allow_private_allows_nothing_by_itself),
        cmocka_unit_test(a_ceiling_that_lists_names_has_its_own_say_on_private_addresses),
        cmocka_unit_test(the_hosts_own_networks_are_private_to_policy_and_ceiling),
        cmocka_unit_test(a_probes_made_up_addresses_count_as_public),
        cmocka_unit_test(only_a_listed_name_is_looked_up),
        cmocka_unit_test(a_mock_replaces_the_destination_unless_it_is_denied),
        cmocka_unit_test(unix_sockets_follow_the_path_rules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

// Network rules, from a policy's text to the matcher's verdicts. No socket is opened.
#include "sandbox.h"
#include "support.h"
#include "tree.h"

#include <arpa/inet.h>

#include "base/locations.h"
#include "log/notation.h"
#include "policy/destination.h"

#define NETWORK(members) "{'network': {" members "}}"
#define CLOSED "EGRESS_DENIED network.egress"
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

static void a_name_opens_no_internal_address(void **state)
{
    given(NETWORK("'allow': ['api.example', '127.0.0.1:8080']"));
    expect_connections({"127.0.0.1:80", CLOSED, "api.example"}, {"[::1]:80", CLOSED, "api.example"},
                       {"169.254.1.1:80", CLOSED, "api.example"}, {"[fe80::1]:80", CLOSED, "api.example"},
                       {"127.0.0.1:8080", ALLOW, "api.example"}, {"10.0.0.1:80", ALLOW, "api.example"});
    expect_connections(
        {"169.254.169.254:80", CLOSED, "api.example"}, {"100.100.100.200:80", CLOSED, "api.example"},
        {"168.63.129.16:80", CLOSED, "api.example"}, {"192.0.0.192:80", CLOSED, "api.example"},
        {"[fd00:ec2::254]:80", CLOSED, "api.example"}, {"[fd20:ce::254]:80", CLOSED, "api.example"},
        {"[fd00:ec2::255]:80", ALLOW, "api.example"});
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
        cmocka_unit_test(a_name_opens_no_internal_address),
        cmocka_unit_test(only_a_listed_name_is_looked_up),
        cmocka_unit_test(a_mock_replaces_the_destination_unless_it_is_denied),
        cmocka_unit_test(unix_sockets_follow_the_path_rules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

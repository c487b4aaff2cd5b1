#include "support.h"

#include "event/notation.h"
#include "policy/destination.h"

static char *describe(const struct destination *destination)
{
    AUTO_FREE char *endpoint = endpoint_format(&destination->endpoint);
    switch (destination->kind) {
    case DESTINATION_ADDRESS:
        return format_string("%s /%u", endpoint, destination->prefix_bits);
    case DESTINATION_UNIX:
        return format_string("socket %s", destination->path);
    case DESTINATION_LOCALHOST:
        return format_string("loopback %u", destination->endpoint.port);
    default:
        return format_string("%s %s %u", destination->is_subdomains ? "beneath" : "host", destination->host,
                             destination->endpoint.port);
    }
}

static void every_form_is_understood(void **state)
{
    static const char *const cases[][2] = {
        {"192.0.2.1", "192.0.2.1:0 /128"},
        {"192.0.2.1:65535", "192.0.2.1:65535 /128"},
        {"10.0.0.0/8:443", "10.0.0.0:443 /104"},
        {"0.0.0.0/0", "0.0.0.0:0 /96"},
        {"::ffff:192.0.2.1", "192.0.2.1:0 /128"},
        {"2001:DB8::1", "[2001:db8::1]:0 /128"},
        {"[2001:db8::1]:443", "[2001:db8::1]:443 /128"},
        {"2001:db8::/32", "[2001:db8::]:0 /32"},
        {"[2001:db8::/32]:443", "[2001:db8::]:443 /32"},
        {"[2001:db8::]/32:443", "[2001:db8::]:443 /32"},
        {"API.Example.com.:80", "host api.example.com 80"},
        {"_srv.3com.example", "host _srv.3com.example 0"},
        {"*.example.com", "beneath example.com 0"},
        {"LOCALHOST:3000", "loopback 3000"},
        {"unix:/run/a:1.sock", "socket /run/a:1.sock"},
        {"unix:@name", "socket @name"},
    };
    each_case(item, cases) {
        struct destination destination;
        expect_success(destination_parse((*item)[0], &destination));
        AUTO_FREE char *description = describe(&destination);
        expect_text(description, (*item)[1]);
    }
}

static void a_mistake_is_told_its_cause(void **state)
{
    static const char *const cases[][2] = {
        {"https://example.com", "not a URL"},
        {"example.com/path", "cannot see URL paths"},
        {"example.com:0", "from 1 to 65535"},
        {"example.com:65536", "from 1 to 65535"},
        {"example.com:4294967376", "from 1 to 65535"},
        {"example.com:80-90", "from 1 to 65535"},
        {"example.com:", "from 1 to 65535"},
        {"*", "\"egress\": \"allow\""},
        {"api.*.com", "not a host name"},
        {"*example.com", "not a host name"},
        {".example.com", "not a host name"},
        {"a..b", "not a host name"},
        {"example.com ", "not a host name"},
        {"m\u00fcnchen.example", "punycode"},
        {"10.0.0.*", "not a valid IP address"},
        {"256.0.0.1", "not a valid IP address"},
        {"010.0.0.1", "not a valid IP address"},
        {"2130706433", "not a valid IP address"},
        {"fe80::1%eth0", "not a valid IP address"},
        {"10.0.0.1/8", "bits set past its /8"},
        {"10.0.0.0/33", "from 0 to 32"},
        {"::/129", "from 0 to 128"},
        {"[::1", "written [::1]:443"},
        {"[::1]443", "written [::1]:443"},
        {"unix:", "names no path"},
        {"unix:@", "1 to 107 bytes"},
    };
    each_case(item, cases)
        expect_refusal(destination_parse((*item)[0], &(struct destination){0}), (*item)[1]);
}

static void host_names_have_the_limits_of_dns(void **state)
{
    char host[PK_NAME_MAX + 1];
    AUTO_FREE char *label = repeated("a", 64), *labels = repeated("a.", 128);
    assert_false(host_name_normalise(label, host));
    assert_true(host_name_normalise(label + 1, host));
    assert_false(host_name_normalise(labels, host));
    assert_true(host_name_normalise(labels + 2, host));
    assert_int_equal(strlen(host), 253);
}

static void a_mock_is_one_loopback_port(void **state)
{
    static const char *const refused[] = {"127.0.0.1", "127.0.0.0/8:80", "192.0.2.1:80", "a.example:80",
                                          "unix:/s"};
    struct pk_endpoint endpoint;
    each_case(text, refused)
        expect_refusal(destination_parse_mock(*text, &endpoint), "a loopback address and a port");
    expect_success(destination_parse_mock("localhost:9000", &endpoint));
    AUTO_FREE char *text = endpoint_format(&endpoint);
    expect_text(text, "127.0.0.1:9000");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_is_understood),
        cmocka_unit_test(a_mistake_is_told_its_cause),
        cmocka_unit_test(host_names_have_the_limits_of_dns),
        cmocka_unit_test(a_mock_is_one_loopback_port),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

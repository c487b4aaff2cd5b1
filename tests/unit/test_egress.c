// Where the host lets QEMU connect, for a guest whose kernel enforces nothing. No socket is opened.
#include "sandbox.h"
#include "support.h"

#include "policy/destination.h"
#include "vm/egress.h"

static bool filter_allows(const char *address)
{
    AUTO_EGRESS struct egress egress = {0};
    egress_plan(&sandbox, &egress);
    struct destination destination;
    expect_success(destination_parse(address, &destination));
    return egress_allows(&egress, &destination.endpoint);
}

static void an_allowed_name_opens_only_public_addresses(void **state)
{
    given("{'network': {'allow': ['api.example:443', '*.cdn.example:443']}}");
    assert_true(filter_allows("192.0.2.1:443"));
    static const char *const closed[] = {"192.0.2.1:80",  "10.0.0.5:443",  "100.64.0.5:443",
                                         "224.0.0.1:443", "127.0.0.1:443", "169.254.0.1:443",
                                         "0.0.0.0:443",   "[fd00::5]:443"};
    each_case(address, closed)
        expect(!filter_allows(*address), "%s", *address);
}

static void allow_private_opens_only_the_ports_of_its_names(void **state)
{
    given("{'network': {'allow': ['*.corp.example:22', 'api.example:443'], "
          "'allowPrivate': ['git.corp.example', '10.1.0.0/16']}}");
    assert_true(filter_allows("10.0.0.5:22") && filter_allows("10.1.0.5:443"));
    assert_false(filter_allows("10.0.0.5:443") || filter_allows("10.1.0.5:80") ||
                 filter_allows("127.0.0.1:22"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_allowed_name_opens_only_public_addresses),
        cmocka_unit_test(allow_private_opens_only_the_ports_of_its_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

// Policies at their limits compile and still judge rightly. Past them, the refusal names the limit.
#include "sandbox.h"
#include "support.h"

// `entry` has %1$u where entries differ. The numbers are scattered, so that few share a start.
static char *policy_of(const char *section, const char *key, const char *entry, unsigned count)
{
    struct buffer policy = {0};
    buffer_format(&policy, "{'%s': {'%s': [", section, key);
    for (unsigned index = 0; index < count; index++) {
        buffer_add_string(&policy, "\n'");
        buffer_format(&policy, entry, index * 7919 % 100000);
        buffer_add_string(&policy, "',");
    }
    buffer_add_string(&policy, "]}}");
    return buffer_take(&policy);
}

// The last of the 10,000 has the number 82081.
static void given_most(const char *section, const char *key, const char *entry)
{
    AUTO_FREE char *policy = policy_of(section, key, entry, PK_MAX_POLICY_RULES);
    given(policy);
}

static void the_most_paths(void **state)
{
    given_most("filesystem", "allowedReadPaths", "/data/%1$u/in");
    expect_paths({"/data/82081/in/a", ALLOW " filesystem.allowedReadPaths[9999]", OUTSIDE},
                 {"/data/82082/out", OUTSIDE});
}

static void the_most_globs(void **state)
{
    given_most("filesystem", "blockedReadPaths", "**/b.%1$u");
    expect_paths({WS "/a/b.82081", BLOCKED " filesystem.blockedReadPaths[9999]"}, {WS "/b.82081x", ALLOW});
}

static void the_most_hosts(void **state)
{
    given_most("network", "allow", "*.%1$u.test");
    expect_verdict(sandbox_connect("192.0.2.1:443", "a.82081.test"), ALLOW " network.allow[9999]", "listed");
    expect_verdict(sandbox_connect("192.0.2.1:443", "82081.test"), "EGRESS_DENIED", "unlisted");
}

static void one_rule_more_is_refused(void **state)
{
    AUTO_FREE char *policy = policy_of("commands", "denylist", "%1$u", PK_MAX_POLICY_RULES + 1);
    sandbox_begin();
    expect_refusal(sandbox_compile(policy, NULL), "policy.json:10002: more than the limit of 10000 rules");
}

static void many_infix_globs_do_not_multiply(void **state)
{
    AUTO_FREE char *policy = policy_of("filesystem", "blockedReadPaths", "*k%1$u-*", 100);
    given(policy);
    expect_paths({WS "/a-k7919-k0-b", BLOCKED " filesystem.blockedReadPaths[1]"}, {WS "/k7919", ALLOW});
}

static void globs_that_multiply_are_refused_by_name(void **state)
{
    sandbox_begin();
    expect_refusal(sandbox_compile("{'filesystem': {'blockedReadPaths': ['*.pem',\n"
                                   "'*a????????????????????????z',\n'**/keys/*']}}",
                                   NULL),
                   "policy.json:2: filesystem.blockedReadPaths[1] \"*a????????????????????????z\": ");
    expect_part(error_message(), "more states than the limit");
}

static void an_overlong_entry_is_refused(void **state)
{
    static const struct {
        const char *section, *key, *piece;
        size_t times;
        const char *message;
    } cases[] = {
        {"filesystem", "allowedReadPaths", "/a", 2048, "longer than the limit of 4095 bytes"},
        {"filesystem", "blockedReadPaths", "a", 256, "longer than the limit of 255 bytes"},
        {"commands", "allowlist", "a ", 2048, "longer than the limit of 4095 bytes"},
    };
    each_case(item, cases) {
        AUTO_FREE char *entry = repeated(item->piece, item->times);
        AUTO_FREE char *policy = policy_of(item->section, item->key, entry, 1);
        sandbox_begin();
        expect_refusal(sandbox_compile(policy, NULL), item->message);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_most_paths),
        cmocka_unit_test(the_most_globs),
        cmocka_unit_test(the_most_hosts),
        cmocka_unit_test(one_rule_more_is_refused),
        cmocka_unit_test(many_infix_globs_do_not_multiply),
        cmocka_unit_test(globs_that_multiply_are_refused_by_name),
        cmocka_unit_test(an_overlong_entry_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

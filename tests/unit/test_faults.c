#include "support.h"

#include "sandbox.h"

#include "policy/faults.h"
#include "shared/dice.h"

#define ATTEMPTS 20000

static struct pk_fault described(const char *fault, uint32_t seed)
{
    AUTO_FREE char *policy = format_string("{'faults': [%s]}", fault);
    given(policy);
    struct pk_fault description;
    assert_true(fault_describe(sandbox.policy.lists[LIST_FAULT_PATHS].items, seed, &description));
    return description;
}

static unsigned count_hits(struct pk_fault fault)
{
    unsigned hits = 0;
    for (unsigned attempt = 0; attempt < ATTEMPTS; attempt++)
        hits += pk_fault_hits(&fault, attempt);
    return hits;
}

static void a_rate_is_the_share_of_attempts_that_fail(void **state)
{
    assert_int_equal(count_hits(described("{'path': 'a', 'errno': 'EIO', 'rate': 0}", 1)), 0);
    assert_int_equal(count_hits(described("{'path': 'a', 'errno': 'EIO', 'rate': 1}", 1)), ATTEMPTS);
    assert_int_equal(count_hits(described("{'path': 'a', 'errno': 'EIO', 'first': 2}", 1)), 2);
    for (uint32_t seed = 0; seed < 5; seed++)
        assert_in_range(count_hits(described("{'path': 'a', 'errno': 'EIO', 'rate': 0.3}", seed)), 5700,
                        6300);
}

// Users keep seeds, so these must never change. The first is SplitMix64's first number for the seed 0.
static void a_seed_means_the_same_in_every_version(void **state)
{
    assert_int_equal(pk_mix(0x9e3779b97f4a7c15ULL), 0xe220a8397b1dcdafULL);
    struct pk_fault fault = described("{'path': 'a', 'errno': 'EIO', 'rate': 0.5}", 7);
    char hits[25] = "";
    for (unsigned attempt = 0; attempt < sizeof hits - 1; attempt++)
        hits[attempt] = pk_fault_hits(&fault, attempt) ? 'x' : '.';
    expect_text(hits, "...xx......xxx.x.xx..xxx");
}

static void mistakes_are_named(void **state)
{
    static const char *const cases[][2] = {
        {"{'errno': 'EIO', 'first': 1}", "exactly one of"},
        {"{'path': 'a', 'first': 1}", "must be the name of one"},
        {"{'path': 'a', 'errno': 5, 'first': 1}", "must be the name of one"},
        {"{'path': 'a', 'errno': 'ESTALE', 'first': 1}", "would not see it"},
        {"{'command': 'a', 'errno': 'ENOEXEC', 'first': 1}", "would not see it"},
        {"{'path': 'a', 'errno': 'EIO'}", "exactly one of \"rate\" and \"first\""},
        {"{'path': 'a', 'errno': 'EIO', 'rate': 0.5, 'first': 1}", "exactly one of \"rate\" and \"first\""},
        {"{'path': 'a', 'errno': 'EIO', 'rate': 30}", "from 0 to 1"},
        {"{'path': 'a', 'errno': 'EIO', 'first': 1.5}", "whole number"},
    };
    each_case(item, cases) {
        AUTO_FREE char *policy = format_string("{'faults': [%s]}", (*item)[0]);
        sandbox_begin();
        expect_refusal(sandbox_compile(policy, NULL), (*item)[1]);
    }
    AUTO_FREE char *many = repeated("{'path': 'a', 'errno': 'EIO', 'first': 1},", PK_MAX_FAULTS + 1);
    AUTO_FREE char *policy = format_string("{'faults': [%s]}", many);
    sandbox_begin();
    expect_refusal(sandbox_compile(policy, NULL), "limit of 64 faults");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rate_is_the_share_of_attempts_that_fail),
        cmocka_unit_test(a_seed_means_the_same_in_every_version),
        cmocka_unit_test(mistakes_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

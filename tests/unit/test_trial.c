#include "support.h"

#include "trial/differences.h"
#include "trial/estimate.h"

static bool is_near(double actual, double expected)
{
    return actual >= expected * (1 - 1e-11) && actual <= expected * (1 + 1e-11);
}

// By its meaning: of all the ways to draw j runs, the share that holds only passes.
static void pass_power_is_the_share_of_draws_that_pass(void **state)
{
    for (unsigned runs = 1; runs <= 10; runs++) {
        for (unsigned passes = 0; passes <= runs; passes++) {
            unsigned draws[11] = {0}, passing[11] = {0};
            for (unsigned draw = 1; draw < 1U << runs; draw++) {
                draws[__builtin_popcount(draw)]++;
                passing[__builtin_popcount(draw)] += draw < 1U << passes;
            }
            for (unsigned power = 1; power <= runs; power++)
                expect(is_near(pass_power(runs, passes, power), (double)passing[power] / draws[power]),
                       "pass^%u for %u of %u", power, passes, runs);
        }
    }
}

// C(1000, 500) has 300 digits. With one failure in n runs, pass^j is (n - j) / n.
static void many_runs_overflow_nothing(void **state)
{
    assert_true(pass_power(1000, 1000, 500) == 1);
    assert_true(is_near(pass_power(1000, 999, 500), 0.5));
    assert_true(is_near(pass_power(1000, 999, 999), 0.001));
    assert_true(pass_power(1000, 999, 1000) == 0);
}

static void a_requirement_is_met_at_its_exact_value(void **state)
{
    static const struct {
        const char *text;
        unsigned runs, passes;
        bool is_met;
    } cases[] = {
        {"0.9", 8, 8, true},         {"0.1", 8, 7, false},
        {"0", 8, 0, true},           {"1", 8, 8, true},
        {"pass^1=.875", 8, 7, true}, {"pass^1=0.876", 8, 7, false},
        {"pass^3=0.1", 5, 3, true},  {"pass^3=0.100001", 5, 3, false},
        {"pass^2=0.3", 5, 3, true},  {"pass^500=0.5", 1000, 999, true},
    };
    each_case(item, cases) {
        struct requirement requirement;
        expect_success(requirement_parse(item->text, item->runs, &requirement));
        expect(requirement_is_met(&requirement, item->runs, item->passes) == item->is_met, "%s", item->text);
    }
    assert_false(requirement_is_met(&(struct requirement){3, 0}, 2, 2));
}

static void other_requirements_are_refused(void **state)
{
    static const char *const malformed[] = {"90", "90%", "-0.1",   "nan",     "0x1",       "1e-1",    " 0.5",
                                            ".",  "0,9", "pass^3", "pass^3=", "pass^=0.5", "pass@3=1"};
    static const char *const out_of_range[] = {"pass^0=1", "pass^9=1", "pass^4294967297=1"};
    struct requirement requirement;
    each_case(text, malformed)
        expect_refusal(requirement_parse(*text, 8, &requirement), "a number from 0 to 1");
    each_case(text, out_of_range)
        expect_refusal(requirement_parse(*text, 8, &requirement), "only pass^1 to pass^8");
}

static char *ranking(const struct differences *differences)
{
    struct buffer text = {0};
    feature_list ranked = differences_rank(differences);
    vector_each(item, &ranked)
        buffer_format(&text, "%s %s %u:%u; ", (*item)->subject, (*item)->variant ? (*item)->variant : "-",
                      (*item)->passed.count, (*item)->failed.count);
    free(ranked.items);
    return buffer_take(&text);
}

static void what_tells_passes_from_failures_comes_first(void **state)
{
    static struct differences differences;
    for (uint32_t seed = 0; seed < 4; seed++) {
        bool passes = seed < 2;
        differences_begin_run(&differences, seed, passes);
        differences_add(&differences, FEATURE_COMMAND, "always", "once");
        if (seed % 2)
            differences_add(&differences, FEATURE_COMMAND, "noise", "once");
        if (seed == 3)
            differences_add(&differences, FEATURE_FAULT, "sometimes", NULL);
        differences_add(&differences, FEATURE_FILE, "out", passes ? "good" : "bad");
    }
    AUTO_FREE char *text = ranking(&differences);
    expect_text(text, "out good 2:0; out bad 0:2; sometimes - 0:1; noise - 1:1; ");
}

static void past_the_limit_what_is_kept_stays_exact(void **state)
{
    static struct differences differences;
    for (uint32_t seed = 0; seed < 2; seed++) {
        differences_begin_run(&differences, seed, true);
        for (unsigned number = seed; number < MAX_FEATURES + 10; number++) {
            char name[16];
            snprintf(name, sizeof name, "%u", number);
            differences_add(&differences, FEATURE_FILE, name, NULL);
        }
    }
    AUTO_FREE char *text = ranking(&differences);
    expect_text(text, "0 - 1:0; ");
    assert_true(differences.is_cut);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(pass_power_is_the_share_of_draws_that_pass),
        cmocka_unit_test(many_runs_overflow_nothing),
        cmocka_unit_test(a_requirement_is_met_at_its_exact_value),
        cmocka_unit_test(other_requirements_are_refused),
        cmocka_unit_test(what_tells_passes_from_failures_comes_first),
        cmocka_unit_test(past_the_limit_what_is_kept_stays_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

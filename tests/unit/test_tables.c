// Any user can hand the daemon tables. It checks only their size; the matcher must check the rest.
#include "sandbox.h"
#include "support.h"
#include "tree.h"

#define POLICY                                                                                               \
    "{'baseline': false, 'filesystem': {'blockedReadPaths': ['a/key']}, "                                    \
    "'commands': {'denylist': ['git push']}, 'network': {'allow': ['192.0.2.1', 'a.example']}}"

static __u32 random_word(__u32 bytes)
{
    const __u32 words[] = {0, random_below(bytes), bytes - 1, bytes, UINT32_MAX, random_below(INT32_MAX)};
    return random_item(words);
}

// The sanitizer is the judge of the bounds. The ceiling must hold whatever the user's tables say.
static void damaged_tables_lead_nowhere_outside_and_never_past_the_ceiling(void **state)
{
    tree_program("/usr/bin/git");
    unsigned unjudged = 0;
    given(POLICY);
    expect_success(sandbox_add_ceiling(POLICY));
    struct pk_tables_header *tables = sandbox.compiled.tables;
    __u32 bytes = tables->bytes;
    AUTO_FREE void *sound = memcpy(allocate(bytes), tables, bytes);
    for (int round = 0; round < 2000; round++) {
        memcpy(tables, sound, bytes);
        for (uint32_t left = 1U << random_below(11); left; left--)
            ((__u32 *)tables)[random_below(bytes / sizeof(__u32))] = random_word(bytes);
        tables->bytes = bytes;
        struct pk_task task = {0};
        const struct verdict verdicts[] = {
            query_path(sandbox_rules(), WS "/a/key", PK_KIND_FILE, false),
            query_path(sandbox_rules(), WS "/a", PK_KIND_SYMLINK, true),
            query_move(sandbox_rules(), WS "/a", WS "/b", PK_KIND_DIRECTORY),
            sandbox_exec("/usr/bin/git", "git -C . push", 0, &task),
            sandbox_connect("192.0.2.2:80", "b.example"),
            sandbox_connect("unix:/run/a.sock", NULL),
        };
        each_case(verdict, verdicts) {
            expect(verdict->class && !verdict->audited, "round %d, question %td", round, verdict - verdicts);
            unjudged += verdict->rule == PK_RULE_UNJUDGEABLE;
        }
    }
    assert_true(unjudged > 100);
}

static void tables_that_cannot_be_read_deny_even_in_audit_mode(void **state)
{
    given("{'network': {'egress': 'allow'}}");
    struct pk_tables_header *tables = sandbox.compiled.tables;
    tables->flags |= PK_TABLES_AUDIT;
    for (size_t root = 0; root < PK_ROOT_CAPACITY; root++)
        tables->roots[root] = tables->bytes;
    tree_program("/usr/bin/git");
    expect_paths({WS "/file", OUTSIDE " unjudgeable"});
    expect_verdict(sandbox_exec("/usr/bin/git", "git", 0, &(struct pk_task){0}), "COMMAND_DENIED unjudgeable",
                   "git");
    expect_verdict(sandbox_connect("192.0.2.1:80", NULL), "EGRESS_DENIED unjudgeable", "connection");
    expect_verdict(query_path((struct rulebook){0}, WS, PK_KIND_FILE, false), OUTSIDE " unjudgeable",
                   "no tables");
}

// Takes away one page after another, so that each kind of lookup comes to fail. Returns how many execs did.
static unsigned check_execs_while_shrinking(struct pk_tables_header *tables)
{
    static const char *const lines[] = {"git status", "git push", "git clean -x -f", "git commit", "git gc"};
    struct verdict sound[ARRAY_LENGTH(lines)];
    __u32 bytes = tables->bytes;
    unsigned unjudged = 0;
    for (; tables->bytes; tables->bytes -= PK_PAGE_BYTES) {
        for (size_t index = 0; index < ARRAY_LENGTH(lines); index++) {
            struct verdict verdict = sandbox_exec("/usr/bin/git", lines[index], 0, &(struct pk_task){0});
            if (tables->bytes == bytes)
                sound[index] = verdict;
            bool is_denied = verdict.class && !verdict.audited;
            expect(is_denied || (verdict.class == sound[index].class && verdict.rule == sound[index].rule &&
                                 verdict.audited == sound[index].audited),
                   "%s, with %u bytes of %u", lines[index], tables->bytes, bytes);
            unjudged += verdict.rule == PK_RULE_UNJUDGEABLE;
        }
    }
    tables->bytes = bytes;
    return unjudged;
}

static void an_exec_whose_lookup_fails_is_denied(void **state)
{
    static const char policy[] = "{'commands': {'denylist': ['git push', 'git clean --force']}, "
                                 "'actions': {'commit': 'requires-approval'}}";
    tree_program("/usr/bin/git");
    given(policy);
    assert_true(check_execs_while_shrinking(sandbox.compiled.tables));
    sandbox.compiled.tables->flags |= PK_TABLES_AUDIT;
    assert_true(check_execs_while_shrinking(sandbox.compiled.tables));
    given("{}");
    expect_success(sandbox_add_ceiling(policy));
    assert_true(
        check_execs_while_shrinking((struct pk_tables_header *)sandbox_rules().ceilings[PK_CEILING_LOCAL]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(damaged_tables_lead_nowhere_outside_and_never_past_the_ceiling),
        cmocka_unit_test(tables_that_cannot_be_read_deny_even_in_audit_mode),
        cmocka_unit_test(an_exec_whose_lookup_fails_is_denied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "sandbox.h"
#include "support.h"
#include "tree.h"

#include "policy/ceiling.h"

#define GENEROUS                                                                                             \
    "{'filesystem': {'allowedWritePaths': ['/', '/vault/key'], 'blockedReadPaths': ['!/vault']}, "           \
    "'network': {'egress': 'allow', 'allow': ['unix:/run']}}"
#define UNREADABLE OUTSIDE " ceiling:filesystem.allowedReadPaths"
#define UNWRITABLE OUTSIDE " ceiling:filesystem.allowedWritePaths"

static void given_ceiling(const char *ceiling)
{
    given(GENEROUS);
    expect_success(sandbox_add_ceiling(ceiling));
}

static struct verdict run(const char *line)
{
    AUTO_FREE char *file = format_string("/usr/bin/%.*s", (int)strcspn(line, " "), line);
    return sandbox_exec(file, line, 0, &(struct pk_task){0});
}

static int plant_programs(void **state)
{
    tree_program("/usr/bin/git");
    tree_program("/usr/bin/curl");
    return 0;
}

static void an_absent_key_constrains_nothing(void **state)
{
    given_ceiling("{}");
    expect_paths({"/anything", ALLOW " filesystem.allowedWritePaths[0]"});
    expect_verdict(run("curl"), ALLOW, "curl");
    expect_verdict(sandbox_connect("192.0.2.1:80", NULL), ALLOW, "address");
    expect_verdict(sandbox_connect("unix:/run/a.sock", NULL), ALLOW, "socket");
}

static void a_ceiling_opens_nothing(void **state)
{
    given("{}");
    expect_success(sandbox_add_ceiling(GENEROUS));
    expect_paths(
        {"/anything", OUTSIDE " filesystem.allowedReadPaths", OUTSIDE " filesystem.allowedWritePaths"});
    expect_verdict(sandbox_connect("192.0.2.1:80", NULL), "EGRESS_DENIED network.egress", "address");
}

static void nothing_reopens_its_blocks(void **state)
{
    for (int audits = 0; audits <= 1; audits++) {
        sandbox_begin();
        sandbox.context.audits = audits;
        expect_success(
            sandbox_compile(GENEROUS, "{'filesystem': {'allowedWritePaths': ['/vault/granted']}}"));
        expect_success(
            sandbox_add_ceiling("{'filesystem': {'blockedReadPaths': ['/vault', '/task']}, "
                                "'commands': {'denylist': ['curl']}, 'network': {'deny': ['a.example']}}"));
        expect_paths({"/vault/key", BLOCKED " ceiling:filesystem.blockedReadPaths[0]"},
                     {"/vault/granted", BLOCKED}, {WS "/file", BLOCKED}, {"/other", ALLOW});
        expect_verdict(query_move(sandbox_rules(), "/vault", "/other", PK_KIND_DIRECTORY), BLOCKED, "move");
        expect_verdict(run("curl"), "COMMAND_DENIED ceiling:commands.denylist[0]", "curl");
        expect_verdict(sandbox_connect("192.0.2.1:80", "a.example"), "EGRESS_DENIED", "connection");
        assert_false(query_name(sandbox_rules(), "a.example").may_forward);
    }
}

static void its_root_and_write_list_bound_writing(void **state)
{
    given_ceiling("{'workspace': {'root': '/task/*'}, 'filesystem': {'allowedWritePaths': ['~/out']}}");
    expect_paths({WS "/file", ALLOW}, {HOME "/out/a", ALLOW}, {"/dev/null", ALLOW},
                 {"/other", ALLOW, UNWRITABLE});
}

// Opening for both is judged as a write, and so is a move.
static void what_it_keeps_unreadable_cannot_be_written_or_moved(void **state)
{
    given_ceiling(
        "{'filesystem': {'allowedReadPaths': ['/task', '/fixed'], 'blockedWritePaths': ['/fixed']}}");
    expect_paths({WS "/file", ALLOW}, {"/usr/local/a", ALLOW}, {"/fixed/a", ALLOW, BLOCKED},
                 {"/other", UNREADABLE, UNWRITABLE});
    expect_verdict(query_move(sandbox_rules(), "/other", WS "/a", PK_KIND_FILE), UNWRITABLE, "move");
}

static void its_allowlist_has_no_place_for_the_launched_command(void **state)
{
    sandbox_begin();
    sandbox.context.launched = copy_string("curl");
    sandbox.context.launched_file = copy_string("/usr/bin/curl");
    expect_success(sandbox_compile("{}", NULL));
    expect_success(sandbox_add_ceiling("{'commands': {'allowlist': ['git']}, 'actions': {'push': 'deny'}}"));
    expect_verdict(run("git status"), ALLOW, "status");
    expect_verdict(run("git push"), "COMMAND_DENIED ceiling:actions.push", "push");
    expect_verdict(run("curl"), "COMMAND_DENIED ceiling:commands.allowlist", "curl");
}

static void its_allow_list_closes_egress(void **state)
{
    given_ceiling("{'network': {'allow': ['192.0.2.1']}}");
    expect_verdict(sandbox_connect("192.0.2.1:80", NULL), ALLOW, "listed");
    expect_verdict(sandbox_connect("192.0.2.2:80", NULL), "EGRESS_DENIED ceiling:network.egress", "unlisted");
    expect_verdict(sandbox_connect("unix:/run/a.sock", NULL), "EGRESS_DENIED", "socket");

    given("{'network': {'mocks': {'192.0.2.1:80': '127.0.0.1:9'}}}");
    expect_success(sandbox_add_ceiling("{'network': {'allow': ['192.0.2.1']}}"));
    expect_verdict(sandbox_connect("192.0.2.1:80", NULL), "EGRESS_DENIED", "a mock's stand-in");
}

static void a_ceiling_that_cannot_hold_is_refused(void **state)
{
    static const char *const cases[][2] = {
        {"{'filesystem': {'allowedWritePaths': ['.']}}", "start with / or ~"},
        {"{'workspace': {'root': 'work'}}", "start with / or ~"},
        {"{'workspace': {'root': '/work/[a'}}", "never closed"},
        {"{'network': {'allow': ['unix:a.sock']}}", "start with / or ~"},
        {"{'network': {'mocks': {'a.example': '127.0.0.1:9'}}}", "can only restrict"},
        {"{'identity': {'tokenCommands': {'T': ['mint']}}}", "can only restrict"},
        {"", "/etc/picket/policy.json:1: the file is empty"},
    };
    each_case(item, cases) {
        given("{}");
        expect_refusal(sandbox_add_ceiling((*item)[0]), (*item)[1]);
    }
}

static void every_layer_must_allow(void **state)
{
    given_ceiling(
        "{'filesystem': {'blockedReadPaths': ['/local', '!/fleet']}, 'network': {'deny': ['192.0.2.1']}}");
    expect_success(sandbox_add_layer(
        PK_CEILING_FLEET, "{'filesystem': {'blockedReadPaths': ['/fleet', '!/local']}, "
                          "'commands': {'denylist': ['curl']}, 'network': {'deny': ['192.0.2.2']}}"));
    expect_paths({"/local", BLOCKED " ceiling:filesystem.blockedReadPaths[0]"},
                 {"/fleet", BLOCKED " ceiling:fleet:filesystem.blockedReadPaths[0]"}, {"/other", ALLOW});
    expect_verdict(run("curl"), "COMMAND_DENIED ceiling:fleet:commands.denylist[0]", "curl");
    expect_verdict(run("git"), ALLOW, "git");
    expect_verdict(sandbox_connect("192.0.2.1:80", NULL), "EGRESS_DENIED ceiling:network.deny[0]", "local");
    expect_verdict(sandbox_connect("192.0.2.2:80", NULL), "EGRESS_DENIED ceiling:fleet:network.deny[0]",
                   "fleet");
    expect_verdict(sandbox_connect("192.0.2.3:80", NULL), ALLOW, "neither");
}

static void an_audited_layer_denies_nothing_and_lifts_nothing(void **state)
{
    given(GENEROUS);
    expect_success(
        sandbox_add_layer(PK_CEILING_FLEET, "{'filesystem': {'blockedReadPaths': ['/old', '/both']}}"));
    expect_success(sandbox_add_layer(
        PK_CEILING_AUDITED,
        "{'filesystem': {'blockedReadPaths': ['/new']}, 'commands': {'allowlist': ['git']}, "
        "'tripwires': [{'path': '/both', 'response': 'kill'}, {'path': '/decoy', 'response': 'kill'}]}"));
    expect_paths({"/old", BLOCKED " ceiling:fleet:filesystem.blockedReadPaths[0]"},
                 {"/both", BLOCKED " ceiling:fleet:filesystem.blockedReadPaths[1]"},
                 {"/new", BLOCKED " ceiling:audit:filesystem.blockedReadPaths[0] audit"});
    expect_verdict(run("curl"), "COMMAND_DENIED ceiling:commands.allowlist audit", "curl");
    struct verdict decoy = query_path(sandbox_rules(), "/decoy", PK_KIND_FILE, false);
    expect(decoy.class == PK_TRIPWIRE && decoy.audited && !decoy.response, "the tripwire went off");
    expect(!query_path(sandbox_rules(), "/old", PK_KIND_FILE, false).audited, "the block was lifted");

    sandbox_begin();
    sandbox.context.audits = true;
    expect_success(sandbox_compile("{}", NULL));
    expect_success(sandbox_add_layer(PK_CEILING_AUDITED, "{'filesystem': {'blockedReadPaths': ['/new']}}"));
    expect_verdict(query_path(sandbox_rules(), "/new", PK_KIND_FILE, false),
                   OUTSIDE " filesystem.allowedReadPaths audit", "the policy's own audit");
}

static void only_a_missing_file_means_no_ceiling(void **state)
{
    AUTO_POLICY struct policy ceiling = {0};
    assert_int_equal(ceiling_load(tree_path("/missing.json"), PK_CEILING_LOCAL, &ceiling), 0);
    tree_symlink("/dangling.json", "missing.json");
    expect_refusal(ceiling_load(tree_path("/dangling.json"), PK_CEILING_LOCAL, &ceiling), "cannot open");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_absent_key_constrains_nothing),
        cmocka_unit_test(a_ceiling_opens_nothing),
        cmocka_unit_test(nothing_reopens_its_blocks),
        cmocka_unit_test(its_root_and_write_list_bound_writing),
        cmocka_unit_test(what_it_keeps_unreadable_cannot_be_written_or_moved),
        cmocka_unit_test(its_allowlist_has_no_place_for_the_launched_command),
        cmocka_unit_test(its_allow_list_closes_egress),
        cmocka_unit_test(a_ceiling_that_cannot_hold_is_refused),
        cmocka_unit_test(every_layer_must_allow),
        cmocka_unit_test(an_audited_layer_denies_nothing_and_lifts_nothing),
        cmocka_unit_test(only_a_missing_file_means_no_ceiling),
    };
    return cmocka_run_group_tests(tests, plant_programs, NULL);
}

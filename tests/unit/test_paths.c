// Path rules, from a policy's text to the verdicts of the matcher that the kernel runs.
#include "sandbox.h"
#include "support.h"
#include "tree.h"

#define FILES(members) "{'filesystem': {" members "}}"
#define DENY_READ(index) BLOCKED " filesystem.blockedReadPaths[" #index "]"
#define DENY_WRITE(index) BLOCKED " filesystem.blockedWritePaths[" #index "]"
#define MOVES_BLOCKED BLOCKED " filesystem.blockedBeneath"

static void the_empty_policy_opens_the_workspace_and_the_system(void **state)
{
    given("{}");
    expect_paths(
        {WS "/", ALLOW " workspace.root"}, {WS "/a/b/c", ALLOW},
        {WS "2/file", OUTSIDE " filesystem.allowedReadPaths", OUTSIDE " filesystem.allowedWritePaths"},
        {"/task/w", OUTSIDE}, {HOME "/notes", OUTSIDE}, {"/usr/lib/libc.so.6", ALLOW, OUTSIDE},
        {"/etc/passwd", ALLOW, OUTSIDE}, {"/dev/null", ALLOW}, {"/tmp/file", OUTSIDE});
}

static void the_baseline_blocks_secrets_and_what_runs_later(void **state)
{
    given(FILES("'allowedWritePaths': ['~']"));
    expect_paths({HOME "/notes", ALLOW}, {HOME "/.ssh/id_ed25519", BLOCKED}, {HOME "/.aws/", BLOCKED},
                 {"/etc/shadow", BLOCKED}, {HOME "/.bashrc", ALLOW, BLOCKED}, {WS "/.env", BLOCKED},
                 {WS "/a/.env.local", BLOCKED}, {WS "/.env.example", ALLOW}, {WS "/.env/", ALLOW},
                 {WS "/.env/bin/python", ALLOW}, {WS "/.env/.env", BLOCKED},
                 {WS "/node_modules/a/.env", ALLOW}, {WS "/.git/hooks/pre-commit", ALLOW, BLOCKED},
                 {WS "/.git/hooks/pre-commit.sample", ALLOW}, {WS "/.git/config", ALLOW, BLOCKED});
}

static void the_baseline_can_be_dropped_but_not_self_protection(void **state)
{
    given("{'baseline': false}");
    expect_paths({"/usr/bin/cat", OUTSIDE}, {WS "/.env", ALLOW});

    sandbox_begin();
    strings_add_unique(&sandbox.context.sealed, WS "/policy.json");
    expect_success(sandbox_compile(
        "{'baseline': false, 'filesystem': {'allowedWritePaths': ['/', '/run/picket', '/etc/picket', "
        "'/var/lib/picket/log', 'policy.json'], 'blockedReadPaths': ['!/run/picket']}}",
        NULL));
    expect_paths({"/", ALLOW}, {"/run/picket/daemon.pid", PROTECTED},
                 {"/var/lib/picket/log/events.jsonl", PROTECTED}, {"/etc/picket/policy.json", ALLOW, BLOCKED},
                 {WS "/policy.json", ALLOW, BLOCKED " self-protection"});
}

static void writing_implies_reading(void **state)
{
    given(FILES("'allowedReadPaths': ['/in', '/out/part'], 'allowedWritePaths': ['/out']"));
    expect_paths({"/in/a", ALLOW " filesystem.allowedReadPaths[0]", OUTSIDE}, {"/input", OUTSIDE},
                 {"/out/a", ALLOW " filesystem.allowedWritePaths[0]"}, {"/out/part/a", ALLOW});
    given("{'workspace': {'readOnlyOutsideRoot': false}, 'filesystem': {'allowedReadPaths': ['/in']}}");
    expect_paths({"/in/a", ALLOW}, {"/other", OUTSIDE}, {"/usr/bin/cat", ALLOW, OUTSIDE});
}

static void an_allow_entry_starts_at_the_workspace_the_home_or_the_root(void **state)
{
    given(FILES("'allowedReadPaths': ['../shared', '~/docs/', '//data/./x//../y', 'name', '**/lib', "
                "'/logs/*.log', '/srv/**', '/odd/\\\\[id]']"));
    expect_paths({"/task/shared/a", ALLOW, OUTSIDE}, {HOME "/docs/a", ALLOW, OUTSIDE},
                 {"/data/y", ALLOW, OUTSIDE}, {"/data/x", OUTSIDE}, {"/name", OUTSIDE}, {"/x/lib", OUTSIDE},
                 {"/logs/new.log", ALLOW, OUTSIDE}, {"/logs/a/b.log", OUTSIDE}, {"/srv/a/b", ALLOW, OUTSIDE},
                 {"/odd/[id]", ALLOW, OUTSIDE}, {"/odd/i", OUTSIDE});
}

static void wildcards_in_the_workspace_or_home_are_only_characters(void **state)
{
    sandbox_begin();
    free(sandbox.context.workspace);
    sandbox.context.workspace = copy_string("/w/[ab]*");
    expect_success(sandbox_compile(FILES("'blockedReadPaths': ['./*.key']"), NULL));
    expect_paths({"/w/[ab]*/file", ALLOW}, {"/w/[ab]*/a.key", BLOCKED}, {"/w/a/file", OUTSIDE});

    sandbox_begin();
    free(TAKE(sandbox.context.home));
    expect_success(sandbox_compile(FILES("'allowedWritePaths': ['~'], 'blockedReadPaths': ['~']"), NULL));
    expect_paths({WS "/file", ALLOW}, {"/file", OUTSIDE}, {HOME "/file", OUTSIDE});
}

static void a_block_without_a_slash_matches_anywhere(void **state)
{
    given(FILES("'allowedWritePaths': ['/out'], 'blockedWritePaths': ['*/lock'], "
                "'blockedReadPaths': ['*.pem', '**/conf/db', 'vault/', 'src/keys', './top', '/only']"));
    expect_paths({WS "/a/b.pem", DENY_READ(0)}, {"/out/b.pem", DENY_READ(0)},
                 {"/out/a/conf/db/x", DENY_READ(1)}, {"/out/vault", DENY_READ(2)},
                 {WS "/src/keys/a", DENY_READ(3)}, {WS "/a/src/keys", ALLOW}, {WS "/top", DENY_READ(4)},
                 {WS "/a/top", ALLOW}, {"/only", DENY_READ(5)}, {WS "/only", ALLOW},
                 {WS "/a/lock", ALLOW, DENY_WRITE(0)}, {WS "/lock", ALLOW}, {WS "/a/b/lock", ALLOW});
}

static void the_last_matching_entry_of_a_blocking_list_decides(void **state)
{
    given(FILES("'blockedReadPaths': ['!early.key', '*.key', '!test*.key', 'test-real.key', "
                "'./private', '!./private/open', '!/outside', '!.env', '!frozen'], "
                "'blockedWritePaths': ['frozen']"));
    expect_paths({WS "/early.key", DENY_READ(1)}, {WS "/test1.key", ALLOW},
                 {WS "/test-real.key", DENY_READ(3)}, {WS "/private/a", DENY_READ(4)},
                 {WS "/private/open/a", ALLOW});
    // An exception allows nothing, and lifts only its own list.
    expect_paths({"/outside", OUTSIDE}, {WS "/.env", BLOCKED}, {WS "/frozen", ALLOW, DENY_WRITE(0)});
}

static void a_plain_allow_entry_at_or_beneath_a_block_reopens_itself(void **state)
{
    given(
        FILES("'blockedReadPaths': ['/task', '/data', '**/secret', '/same'], 'blockedWritePaths': ['./gen'], "
              "'allowedReadPaths': ['/data/in', '/data/*.csv', '/same', 'gen/a', '.env', '/'], "
              "'allowedWritePaths': ['/data/out', 'gen/b', '~/.ssh/known_hosts']"));
    expect_paths({WS "/file", ALLOW}, {"/task/other", DENY_READ(0)}, {WS "/a/secret", DENY_READ(2)},
                 {"/data/in/a", ALLOW, DENY_READ(1)}, {"/data/in/secret", DENY_READ(2)},
                 {"/data/a.csv", DENY_READ(1)}, {"/data/out/a", ALLOW}, {"/same/a", ALLOW, DENY_READ(3)},
                 {WS "/gen/a", ALLOW, DENY_WRITE(0)}, {WS "/gen/b", ALLOW}, {WS "/.env", ALLOW, BLOCKED},
                 {WS "/a/.env", BLOCKED}, {HOME "/.ssh/known_hosts", ALLOW},
                 {HOME "/.ssh/id_ed25519", BLOCKED});
}

static void the_baseline_reopens_nothing(void **state)
{
    given(FILES("'blockedReadPaths': ['/dev', '/etc']"));
    expect_paths({"/dev/null", DENY_READ(0)}, {"/etc/resolv.conf", DENY_READ(1)});
}

static void symlinks_are_followed_unless_the_agent_could_have_made_them(void **state)
{
    tree_symlink("/links/docs", "../real/docs");
    tree_symlink("/links/loop", "loop");
    tree_symlink("/links/keys", "/real/docs/keys");
    tree_symlink(WS "/planted", "/victim");
    tree_symlink("/out/planted", "/victim2");
    tree_symlink(WS "/hidden", "store/hidden");
    tree_symlink(WS "/excepted", "store/hidden/key");
    given(FILES(
        "'allowedReadPaths': ['/links/docs', '/links/loop', 'planted', '/out/planted/a'], "
        "'allowedWritePaths': ['/out'], 'blockedReadPaths': ['/links/keys', './hidden', '!./excepted']"));
    expect_paths({"/real/docs/a", ALLOW, OUTSIDE}, {"/real/other", OUTSIDE}, {"/victim", OUTSIDE},
                 {"/victim2/a", OUTSIDE}, {"/real/docs/keys/a", DENY_READ(0)}, {"/links/keys", DENY_READ(0)},
                 {WS "/store/hidden/key", DENY_READ(1)}, {WS "/hidden", DENY_READ(1)});
}

// The tree stands for a container's root, out of which no link may lead the search.
static void the_search_sees_files_as_the_sandbox_does(void **state)
{
    static const char key[] = "-----BEGIN PRIVATE KEY-----\n", pointer[] = "gitdir: /nowhere\n";
    tree_write("/found/ws/.git", pointer, strlen(pointer));
    tree_write("/found/ws/a/site.pem", key, strlen(key));
    tree_write("/found/keys/stored", key, strlen(key));
    tree_symlink("/found/ws/a/linked.pem", "/found/keys/stored");
    tree_symlink("/found/ws/a/.env", "/found/ws/local");
    tree_symlink("/found/ws/private/keys", "/found/keys");
    tree_symlink("/found/keys/further", "../ws/further");
    tree_symlink("/found/keys/back", "/found/ws/private");
    sandbox_begin();
    free(sandbox.context.workspace);
    sandbox.context.workspace = copy_string("/found/ws");
    expect_success(sandbox_compile(FILES("'blockedWritePaths': ['./private']"), NULL));
    expect_paths({"/found/ws/a/site.pem", BLOCKED}, {"/found/keys/stored", BLOCKED},
                 {"/found/ws/local", BLOCKED}, {"/found/ws/further", ALLOW, DENY_WRITE(0)},
                 {"/found/ws/other", ALLOW});
}

static void a_linked_worktree_must_point_back(void **state)
{
    tree_write(WS "/.git", BYTES("gitdir: /main/.git/worktrees/ws\n"));
    tree_write("/main/.git/HEAD", BYTES("ref: refs/heads/main\n"));
    tree_write("/main/.git/worktrees/ws/gitdir", BYTES("/elsewhere/.git\n"));
    given("{}");
    expect_paths({"/main/.git/HEAD", OUTSIDE});
    tree_write("/main/.git/worktrees/ws/gitdir", BYTES(WS "/.git\n"));
    given("{}");
    unlink(tree_path(WS "/.git"));
    expect_paths({"/main/.git/objects/ab", ALLOW}, {"/main/README", OUTSIDE},
                 {"/main/.git/hooks/pre-push", ALLOW, BLOCKED});
}

static void depth_and_length_change_nothing_up_to_the_limit(void **state)
{
    static const size_t depths[] = {1, 19, 21, 64, 300, 2041};
    given(FILES("'blockedReadPaths': ['**/key']"));
    each_case(depth, depths) {
        AUTO_FREE char *directories = repeated("/d", *depth);
        AUTO_FREE char *open = format_string(WS "%s/open", directories);
        AUTO_FREE char *key = format_string(WS "%s/key", directories);
        expect_paths({open, ALLOW}, {key, DENY_READ(0)});
    }
    AUTO_FREE char *directories = repeated("/d", 2044), *too_long = format_string(WS "%s", directories);
    assert_int_equal(strlen(too_long), PK_TEXT_BYTES);
    expect_paths({too_long, OUTSIDE " unjudgeable"});
}

static void a_move_opens_nothing(void **state)
{
    static const struct {
        const char *from, *to;
        enum pk_kind kind;
        const char *expected;
    } cases[] = {
        {WS "/a", WS "/b/c", PK_KIND_FILE, ALLOW},
        {WS "/a", "/out/a", PK_KIND_DIRECTORY, ALLOW},
        {WS "/conf/private/key", WS "/key", PK_KIND_FILE, DENY_READ(0)},
        {WS "/key", WS "/conf/private/key", PK_KIND_FILE, DENY_READ(0)},
        {WS "/.env", WS "/env", PK_KIND_FILE, BLOCKED},
        {WS "/ci/run", WS "/run", PK_KIND_FILE, DENY_WRITE(0)},
        {"/in/a", WS "/a", PK_KIND_FILE, OUTSIDE},
        {WS "/a", "/in/a", PK_KIND_FILE, OUTSIDE},
        {WS "/conf", WS "/other", PK_KIND_DIRECTORY, MOVES_BLOCKED},
        {WS "/other", WS "/conf", PK_KIND_DIRECTORY, MOVES_BLOCKED},
        {WS "/.git", WS "/git", PK_KIND_DIRECTORY, MOVES_BLOCKED},
        {WS "/a", WS "/fixtures/a", PK_KIND_DIRECTORY, MOVES_BLOCKED},
        {WS "/a", WS "/node_modules/a", PK_KIND_DIRECTORY, MOVES_BLOCKED},
        {WS "/node_modules/.a-1", WS "/node_modules/a", PK_KIND_DIRECTORY, ALLOW},
        {WS "/link", WS "/link2", PK_KIND_SYMLINK, ALLOW},
        {WS "/link", WS "/conf", PK_KIND_SYMLINK, MOVES_BLOCKED},
    };
    given(FILES("'allowedReadPaths': ['/in'], 'allowedWritePaths': ['/out'], 'blockedWritePaths': ['./ci'], "
                "'blockedReadPaths': ['conf/private', '*.pem', '!./fixtures']"));
    each_case(item, cases)
        expect_verdict(query_move(sandbox_rules(), item->from, item->to, item->kind), item->expected,
                       item->from);
}

static void a_symlink_cannot_take_a_name_that_a_rule_passes_through(void **state)
{
    static const char *const cases[][2] = {
        {WS "/link", ALLOW},         {"/out/link", ALLOW}, {WS "/conf", MOVES_BLOCKED},
        {WS "/.git", MOVES_BLOCKED}, {"/out", OUTSIDE},    {"/logs/a.log", OUTSIDE},
    };
    given(FILES("'allowedWritePaths': ['/out', '/logs/*.log'], 'blockedReadPaths': ['conf/private']"));
    each_case(item, cases)
        expect_verdict(query_path(sandbox_rules(), (*item)[0], PK_KIND_SYMLINK, true), (*item)[1],
                       (*item)[0]);
}

static void add_random_path(struct buffer *path, uint32_t most)
{
    static const char *const names[] = {"/a", "/b", "/c", "/ab"};
    for (uint32_t left = 1 + random_below(most); left; left--)
        buffer_add_string(path, random_item(names));
}

static void add_random_list(struct buffer *policy, const char *key, bool blocks)
{
    static const char *const starts[] = {".", ".", "**", "!.", "!**"};
    static const char *const names[] = {"/a", "/b", "/c", "/a", "/b", "/c", "/*", "/a*", "/*b*", "/**/c"};
    buffer_format(policy, "'%s': [", key);
    for (uint32_t count = random_below(4); count; count--) {
        buffer_format(policy, "'%s%s", blocks ? random_item(starts) : ".", random_item(names));
        for (uint32_t left = 1 + random_below(2); left; left--)
            buffer_add_string(policy, random_item(names));
        buffer_add_string(policy, "',");
    }
    buffer_add_string(policy, "],");
}

// Returns how many of the files tried were out of reach before the move.
static unsigned check_beneath(const char *from, const char *to, const char *policy)
{
    unsigned closed = 0;
    for (int tried = 0; tried < 20; tried++) {
        AUTO_BUFFER struct buffer rest = {0};
        add_random_path(&rest, 3);
        AUTO_FREE char *before = format_string("%s%s", from, rest.bytes);
        AUTO_FREE char *after = format_string("%s%s", to, rest.bytes);
        for (int writing = 0; writing <= 1; writing++) {
            if (query_allows(sandbox.compiled.tables, before, writing))
                continue;
            closed++;
            expect(!query_allows(sandbox.compiled.tables, after, writing), "%s opens as %s under %s", before,
                   after, policy);
        }
    }
    return closed;
}

static void no_directory_move_opens_what_lies_beneath(void **state)
{
    unsigned closed = 0;
    for (int round = 0; round < 150; round++) {
        AUTO_BUFFER struct buffer policy = {0};
        buffer_add_string(&policy, "{'baseline': false, 'filesystem': {");
        add_random_list(&policy, "allowedReadPaths", false);
        add_random_list(&policy, "allowedWritePaths", false);
        add_random_list(&policy, "blockedReadPaths", true);
        add_random_list(&policy, "blockedWritePaths", true);
        buffer_add_string(&policy, "}}");
        given(policy.bytes);
        for (int move = 0; move < 30; move++) {
            AUTO_BUFFER struct buffer from = {0}, to = {0};
            buffer_add_string(&from, WS);
            buffer_add_string(&to, WS);
            add_random_path(&from, 2);
            add_random_path(&to, 2);
            if (!text_equal(from.bytes, to.bytes) &&
                query_move(sandbox_rules(), from.bytes, to.bytes, PK_KIND_DIRECTORY).class == PK_ALLOWED)
                closed += check_beneath(from.bytes, to.bytes, policy.bytes);
        }
    }
    assert_true(closed > 1000);
}

static void expected_refusals_are_quiet(void **state)
{
    given("{}");
    assert_true(query_path(sandbox_rules(), HOME "/.netrc", PK_KIND_FILE, false).quiet);
    assert_false(query_path(sandbox_rules(), HOME "/.netrc", PK_KIND_FILE, true).quiet);
    assert_false(query_path(sandbox_rules(), HOME "/.ssh/id_ed25519", PK_KIND_FILE, false).quiet);
    expect_paths({HOME "/.netrc", BLOCKED});
}

static void audit_lifts_the_policy_but_not_the_baseline(void **state)
{
    sandbox_begin();
    sandbox.context.audits = true;
    expect_success(sandbox_compile(FILES("'blockedReadPaths': ['./private', '/home']"), NULL));
    expect_paths({WS "/file", ALLOW}, {WS "/private", DENY_READ(0) " audit"},
                 {"/other", OUTSIDE " filesystem.allowedReadPaths audit",
                  OUTSIDE " filesystem.allowedWritePaths audit"},
                 {HOME "/.ssh/id_ed25519", BLOCKED}, {WS "/private/.env", BLOCKED},
                 {"/run/picket/daemon.pid", PROTECTED});
}

static void a_grant_is_one_more_allow_entry(void **state)
{
    sandbox_begin();
    expect_success(sandbox_compile(FILES("'blockedReadPaths': ['*.pem']"),
                                   FILES("'allowedReadPaths': ['/in'], 'allowedWritePaths': ['/out']")));
    expect_paths({"/in/a", ALLOW, OUTSIDE}, {"/out/a", ALLOW}, {"/out/a.pem", DENY_READ(0)});
}

static void scratch_space_ends_at_what_is_kept(void **state)
{
    tree_write("/tmp/job/data/file", BYTES(""));
    sandbox_begin();
    plan_offer_scratch(&sandbox);
    expect_success(
        sandbox_compile(FILES("'allowedReadPaths': ['/tmp/job/data', '/tmp/job/data/file']"), NULL));
    expect_paths({"/tmp/new", ALLOW}, {"/tmp/job/data/file", ALLOW, OUTSIDE}, {"/tmp/job/beside", OUTSIDE});
    assert_true(plan_hides(&sandbox, "/tmp/new"));
    assert_false(plan_hides(&sandbox, "/tmp/job/data/file"));
    assert_int_equal(sandbox.context.kept.count, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_empty_policy_opens_the_workspace_and_the_system),
        cmocka_unit_test(the_baseline_blocks_secrets_and_what_runs_later),
        cmocka_unit_test(the_baseline_can_be_dropped_but_not_self_protection),
        cmocka_unit_test(writing_implies_reading),
        cmocka_unit_test(an_allow_entry_starts_at_the_workspace_the_home_or_the_root),
        cmocka_unit_test(wildcards_in_the_workspace_or_home_are_only_characters),
        cmocka_unit_test(a_block_without_a_slash_matches_anywhere),
        cmocka_unit_test(the_last_matching_entry_of_a_blocking_list_decides),
        cmocka_unit_test(a_plain_allow_entry_at_or_beneath_a_block_reopens_itself),
        cmocka_unit_test(the_baseline_reopens_nothing),
        cmocka_unit_test(symlinks_are_followed_unless_the_agent_could_have_made_them),
        cmocka_unit_test(the_search_sees_files_as_the_sandbox_does),
        cmocka_unit_test(a_linked_worktree_must_point_back),
        cmocka_unit_test(depth_and_length_change_nothing_up_to_the_limit),
        cmocka_unit_test(a_move_opens_nothing),
        cmocka_unit_test(a_symlink_cannot_take_a_name_that_a_rule_passes_through),
        cmocka_unit_test(no_directory_move_opens_what_lies_beneath),
        cmocka_unit_test(expected_refusals_are_quiet),
        cmocka_unit_test(audit_lifts_the_policy_but_not_the_baseline),
        cmocka_unit_test(a_grant_is_one_more_allow_entry),
        cmocka_unit_test(scratch_space_ends_at_what_is_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

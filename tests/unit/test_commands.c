// Command rules, from a policy's text to the verdicts of the matcher that the kernel runs.
#include "sandbox.h"
#include "support.h"
#include "tree.h"

#define COMMANDS(members) "{'commands': {" members "}}"
#define UNLISTED "COMMAND_DENIED commands.allowlist"
#define DENIED(index) "COMMAND_DENIED commands.denylist[" #index "]"
#define WAITS(action) "APPROVAL_REQUIRED actions." action

static int plant_programs(void **state)
{
    static const char *const installed[] = {"git",  "cat",  "curl",       "dash",    "bash", "env",
                                            "node", "less", "python3.11", "busybox", "rm"};
    static const char *const elsewhere[] = {"/usr/lib/npm/cli.js", "/usr/lib/git-core/git",
                                            "/usr/local/bin/cat", "/opt/agent", "/opt/other/curl"};
    static const char *const in_workspace[] = {WS "/bin/git", WS "/bin/tool", WS "/build/a/test", WS "/t.sh"};
    each_case(name, installed) {
        AUTO_FREE char *path = path_join("/usr/bin", *name);
        tree_program(path);
    }
    each_case(path, elsewhere)
        tree_program(*path);
    each_case(path, in_workspace)
        tree_program(*path);
    tree_symlink("/bin", "usr/bin");
    tree_symlink("/usr/bin/sh", "dash");
    tree_symlink("/usr/bin/python3", "python3.11");
    tree_symlink("/usr/bin/npm", "../lib/npm/cli.js");
    tree_symlink("/usr/bin/wget", "busybox");
    tree_symlink("/usr/bin/ls", "busybox");
    tree_symlink("/usr/lib/git-core/git-push", "git");
    tree_symlink(WS "/symlink", "/usr/bin/curl");
    tree_hard_link(WS "/hardlink", "/usr/bin/curl");
    return 0;
}

// With no `file`, it is the first word, in /usr/bin unless that is a path.
struct step {
    const char *line, *expected, *file;
    __u32 flags;
};

static void check_steps(int line, bool is_chain, const struct step *step)
{
    struct pk_lineages lineages = {0};
    for (bool after_relay = false; step->line; step++) {
        if (!is_chain)
            lineages = (struct pk_lineages){0};
        // As the hook does: only an interpreter, or what `#!env` starts, owes anything to a script.
        if (!(step->flags & PK_EXEC_INTERPRETER) && !after_relay)
            lineages.policy.standing = PK_STANDS_ALONE;
        AUTO_FREE char *file = format_string("%s%.*s", *step->line == '/' ? "" : "/usr/bin/",
                                             (int)strcspn(step->line, " "), step->line);
        check_verdict(__FILE__, line,
                      sandbox_exec(step->file ? step->file : file, step->line, step->flags, &lineages),
                      step->expected, step->line);
        after_relay = (step->flags & PK_EXEC_INTERPRETER) && text_equal(file, "/usr/bin/env");
    }
}

// Each by itself, or each started by the one before.
#define expect_commands(...) check_steps(__LINE__, false, (const struct step[]){__VA_ARGS__, {0}})
#define expect_chain(...) check_steps(__LINE__, true, (const struct step[]){__VA_ARGS__, {0}})
#define SCRIPT .flags = PK_EXEC_SCRIPT
#define INTERPRETER .flags = (PK_EXEC_INTERPRETER | PK_EXEC_NO_ARGS)

static void with_no_allowlist_all_runs_that_is_not_denied(void **state)
{
    given(COMMANDS("'denylist': ['curl']"));
    expect_commands({"git push", ALLOW " commands.default"}, {WS "/bin/tool", ALLOW}, {"curl -s", DENIED(0)});
}

static void an_empty_allowlist_leaves_only_the_launchers(void **state)
{
    given(COMMANDS("'allowlist': [], 'denylist': ['bash']"));
    expect_commands({"sh -c x", ALLOW " commands.launchers"}, {"/bin/sh", ALLOW}, {"-sh", ALLOW, "/bin/sh"},
                    {"env X=1 cat", ALLOW}, {"bash", DENIED(0)}, {"node", UNLISTED});
    expect_chain({"sh -c node", ALLOW}, {"node", UNLISTED});
}

static void an_entry_covers_whole_leading_words(void **state)
{
    given(COMMANDS("'allowlist': ['git status', 'git stash list', 'node --test']"));
    expect_commands({"git status", ALLOW " commands.allowlist[0]"}, {"git status -s", ALLOW},
                    {"/usr/bin/git status", ALLOW}, {"/bin/git status", ALLOW}, {"git -C . status", ALLOW},
                    {"git --no-pager --git-dir=x -c a=b status", ALLOW}, {"git stash list -p", ALLOW},
                    {"node --test a", ALLOW}, {"git", UNLISTED}, {"git statusx", UNLISTED},
                    {"git stash", UNLISTED}, {"git push status", UNLISTED}, {"git -C status push", UNLISTED},
                    {"git --unknown status", UNLISTED}, {"git  status", UNLISTED},
                    {"node -e x --test", UNLISTED});
}

static void a_denial_passes_over_any_option(void **state)
{
    given(COMMANDS("'denylist': ['git push', 'node publish', 'rm -rf']"));
    expect_commands({"git push", DENIED(0)}, {"git -C . push origin", DENIED(0)},
                    {"git --new push", DENIED(0)}, {"git --new value push", DENIED(0)},
                    {"git --new=value -p push", DENIED(0)}, {"/usr/lib/git-core/git-push origin", DENIED(0)},
                    {"node --prefix a publish", DENIED(1)}, {"rm -v -rf a", DENIED(2)},
                    {"git -C push status", ALLOW}, {"git log push", ALLOW}, {"git pushy", ALLOW},
                    {"node run publish", ALLOW}, {"rm -r -f a", ALLOW});
}

static void an_allowed_name_is_one_file_that_the_agent_cannot_write(void **state)
{
    given(COMMANDS("'allowlist': ['git', 'cat', 'tool', 'ls', 'python3']"));
    expect_commands({"git", ALLOW}, {WS "/bin/git", UNLISTED}, {"git", UNLISTED, WS "/bin/git"},
                    {WS "/bin/tool", UNLISTED}, {"/usr/local/bin/cat", ALLOW}, {"/usr/bin/cat", UNLISTED},
                    {"python3", ALLOW}, {"python3.11", ALLOW}, {"git", UNLISTED, "/usr/bin/curl"});
    // One file, but the name picks the job.
    expect_commands({"ls", ALLOW}, {"wget", UNLISTED}, {"busybox wget", UNLISTED},
                    {"git-push", UNLISTED, "/usr/bin/git"});
}

// The host's file is hidden there, and the sandbox could put its own in that place.
static void an_allowed_name_is_not_found_in_scratch_space(void **state)
{
    tree_program("/tmp/hidden/git");
    tree_program("/tmp/kept/cat");
    sandbox_begin();
    free(sandbox.context.search_path);
    sandbox.context.search_path = copy_string("/tmp/hidden:/tmp/kept:/usr/bin");
    plan_offer_scratch(&sandbox);
    expect_success(sandbox_compile("{'commands': {'allowlist': ['git', 'cat']}, "
                                   "'filesystem': {'allowedReadPaths': ['/tmp/kept']}}",
                                   NULL));
    expect_commands({"/tmp/hidden/git", UNLISTED}, {"git", ALLOW}, {"/tmp/kept/cat", ALLOW});
}

static void a_path_allows_by_location(void **state)
{
    given(COMMANDS("'allowlist': ['./build/**', './bin/tool check', '/opt/other', '/usr/bin/python3*']"));
    expect_commands({WS "/build/a/test", ALLOW}, {WS "/bin/tool check", ALLOW},
                    {WS "/bin/tool fix", UNLISTED}, {"/opt/other/curl", ALLOW}, {"python3", ALLOW},
                    {"/opt/agent", UNLISTED});
}

static void a_denied_name_matches_by_name_and_by_file(void **state)
{
    given(COMMANDS("'allowlist': ['curl', '/'], 'denylist': ['curl', 'wget', './build', 'tool']"));
    expect_commands({"curl", DENIED(0)}, {"other", DENIED(0), "/usr/bin/curl"}, {WS "/symlink", DENIED(0)},
                    {WS "/hardlink", DENIED(0)}, {"other", DENIED(0), "/opt/other/curl"},
                    {"curl", DENIED(0), WS "/t.sh"}, {"wget", DENIED(1)}, {"busybox wget", DENIED(1)},
                    {"ls", ALLOW}, {WS "/build/a/test", DENIED(2)}, {WS "/bin/tool", DENIED(3)});
}

static void helpers_run_only_beneath_their_program_and_can_be_denied(void **state)
{
    given(COMMANDS("'allowlist': ['git log']"));
    expect_commands({"less", UNLISTED});
    expect_chain({"git log", ALLOW}, {"sh -c less", ALLOW}, {"less", ALLOW " commands.helpers"});
    expect_chain({"git log", ALLOW}, {"git push", UNLISTED});
    given(COMMANDS("'allowlist': ['git log'], 'denylist': ['less']"));
    expect_chain({"git log", ALLOW}, {"less", DENIED(0)});
}

static void given_launching(const char *file, const char *policy)
{
    sandbox_begin();
    sandbox.context.launched = copy_string(path_name(file));
    sandbox.context.launched_file = copy_string(file);
    expect_success(sandbox_compile(policy, NULL));
}

static void the_launched_command_runs_unless_narrowed_or_denied(void **state)
{
    given_launching("/opt/agent", COMMANDS("'allowlist': ['git status']"));
    expect_commands({"/opt/agent --go", ALLOW " commands.launched"});
    given_launching("/usr/bin/git", COMMANDS("'allowlist': ['git status']"));
    expect_commands({"git push", UNLISTED}, {"git status", ALLOW});
    given_launching("/usr/bin/curl", COMMANDS("'allowlist': [], 'denylist': ['curl']"));
    expect_commands({"curl", DENIED(0)});
}

static void an_allowed_script_brings_its_interpreter(void **state)
{
    given(COMMANDS("'allowlist': ['./t.sh'], 'denylist': ['node']"));
    expect_chain({WS "/t.sh", ALLOW, SCRIPT}, {"python3", ALLOW, INTERPRETER}, {"python3", UNLISTED});
    expect_chain({WS "/t.sh", ALLOW, SCRIPT}, {"env", ALLOW, INTERPRETER}, {"python3 t.sh", ALLOW});
    expect_chain({WS "/t.sh", ALLOW, SCRIPT}, {"node", DENIED(0), INTERPRETER});
    expect_chain({"env python3", ALLOW}, {"python3", UNLISTED});
}

static void an_unlisted_script_needs_its_interpreter_listed_whole(void **state)
{
    given(COMMANDS("'allowlist': ['node', 'python3 -m', 'npm test', 'env'], 'denylist': ['tool']"));
    expect_chain({WS "/t.sh", ALLOW, SCRIPT}, {"node", ALLOW " commands.allowlist[0]", INTERPRETER});
    expect_chain({WS "/t.sh", ALLOW, SCRIPT}, {"env", ALLOW, INTERPRETER}, {"node t.sh", ALLOW});
    expect_chain({WS "/t.sh", ALLOW, SCRIPT}, {"env", ALLOW, INTERPRETER}, {"python3 -m", UNLISTED});
    expect_chain({WS "/t.sh", ALLOW, SCRIPT}, {"sh", UNLISTED, INTERPRETER});
    expect_commands({"npm test", ALLOW, SCRIPT}, {"npm publish", UNLISTED, SCRIPT},
                    {WS "/bin/tool", DENIED(0), SCRIPT});
}

static void an_action_stands_in_for_an_allowlist_entry(void **state)
{
    given("{'commands': {'allowlist': []}, "
          "'actions': {'commit': 'allow', 'push': 'deny', 'node deploy': 'requires-approval'}}");
    expect_commands({"git commit -m x", ALLOW " actions.commit"}, {"git status", UNLISTED},
                    {"git push", "COMMAND_DENIED actions.push"},
                    {"git send-pack", "COMMAND_DENIED actions.push"}, {"node deploy", WAITS("node deploy")},
                    {"node deploy", ALLOW, .flags = PK_EXEC_APPROVED});
    given("{'actions': {'commit': 'allow'}}");
    expect_commands({"git status", ALLOW});
}

static void an_approval_lifts_one_run_of_one_rule(void **state)
{
    given("{'commands': {'allowlist': ['git'], 'denylist': ['git push --force']}, "
          "'actions': {'commit': 'requires-approval', 'push': 'requires-approval'}}");
    const struct step approved = {"git push", ALLOW, .flags = PK_EXEC_APPROVED};
    expect_commands({"git -C . push", WAITS("push")}, {"git send-pack", WAITS("push")},
                    {"git push --force", DENIED(0), .flags = PK_EXEC_APPROVED});
    expect_chain(approved, {"git send-pack", ALLOW});
    expect_chain(approved, {"git push", WAITS("push")});
    expect_chain(approved, {"git commit-tree", WAITS("commit")});
}

static void a_long_line_runs_unless_a_restriction_could_hide_in_it(void **state)
{
    AUTO_FREE char *options = repeated(" -c a=b", 1000);
    AUTO_FREE char *decided = format_string("git status%s", options);
    AUTO_FREE char *denied = format_string("git push%s", options);
    AUTO_FREE char *undecided = format_string("git%s push", options);
    AUTO_FREE char *unrelated = format_string("node%s push", options);
    given(COMMANDS("'denylist': ['git push']"));
    expect_commands({decided, ALLOW}, {denied, DENIED(0)}, {undecided, "ARG_OVERFLOW"}, {unrelated, ALLOW});
    given(COMMANDS("'allowlist': ['git status']"));
    expect_commands({decided, ALLOW}, {undecided, UNLISTED});
}

static void a_long_name_hides_no_words(void **state)
{
    AUTO_FREE char *name = repeated("x", 5000), *line = format_string("%s push", name);
    given(COMMANDS("'denylist': ['git push']"));
    expect_commands({line, "ARG_OVERFLOW", "/usr/bin/git"});
}

static void a_grant_adds_to_an_allowlist_and_never_starts_one(void **state)
{
    sandbox_begin();
    expect_success(sandbox_compile(COMMANDS("'allowlist': [], 'denylist': ['curl']"),
                                   COMMANDS("'allowlist': ['node', 'curl']")));
    expect_commands({"node", ALLOW}, {"curl", DENIED(0)}, {"git", UNLISTED});
    sandbox_begin();
    expect_success(sandbox_compile("{}", COMMANDS("'allowlist': ['node']")));
    expect_commands({"git", ALLOW});
}

static void audit_lets_a_denied_command_run(void **state)
{
    sandbox_begin();
    sandbox.context.audits = true;
    expect_success(sandbox_compile(COMMANDS("'allowlist': [], 'denylist': ['curl']"), NULL));
    expect_commands({"curl", DENIED(0) " audit"}, {"node", UNLISTED " audit"});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_no_allowlist_all_runs_that_is_not_denied),
        cmocka_unit_test(an_empty_allowlist_leaves_only_the_launchers),
        cmocka_unit_test(an_entry_covers_whole_leading_words),
        cmocka_unit_test(a_denial_passes_over_any_option),
        cmocka_unit_test(an_allowed_name_is_one_file_that_the_agent_cannot_write),
        cmocka_unit_test(an_allowed_name_is_not_found_in_scratch_space),
        cmocka_unit_test(a_path_allows_by_location),
        cmocka_unit_test(a_denied_name_matches_by_name_and_by_file),
        cmocka_unit_test(helpers_run_only_beneath_their_program_and_can_be_denied),
        cmocka_unit_test(the_launched_command_runs_unless_narrowed_or_denied),
        cmocka_unit_test(an_allowed_script_brings_its_interpreter),
        cmocka_unit_test(an_unlisted_script_needs_its_interpreter_listed_whole),
        cmocka_unit_test(an_action_stands_in_for_an_allowlist_entry),
        cmocka_unit_test(an_approval_lifts_one_run_of_one_rule),
        cmocka_unit_test(a_long_line_runs_unless_a_restriction_could_hide_in_it),
        cmocka_unit_test(a_long_name_hides_no_words),
        cmocka_unit_test(a_grant_adds_to_an_allowlist_and_never_starts_one),
        cmocka_unit_test(audit_lets_a_denied_command_run),
    };
    return cmocka_run_group_tests(tests, plant_programs, NULL);
}

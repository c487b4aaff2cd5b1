// Command rules, from a policy's text to the verdicts of the matcher that the kernel runs.
#include <unistd.h>

#include "base/error.h"
#include "policy/command.h"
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
    static const char *const elsewhere[] = {
        "/usr/lib/npm/cli.js", "/usr/lib/git-core/git", "/usr/local/bin/cat",
        "/opt/agent",          "/opt/other/curl",       (HOME "/.rustup/toolchains/stable/bin/cargo")};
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
    for (struct pk_task task = {0}; step->line; step++) {
        if (!is_chain)
            task = (struct pk_task){0};
        AUTO_FREE char *file = format_string("%s%.*s", *step->line == '/' ? "" : "/usr/bin/",
                                             (int)strcspn(step->line, " "), step->line);
        check_verdict(__FILE__, line,
                      sandbox_exec(step->file ? step->file : file, step->line, step->flags, &task),
                      step->expected, step->line);
    }
}

// Each by itself, or each started by the one before.
#define expect_commands(...) check_steps(__LINE__, false, (const struct step[]){__VA_ARGS__, {0}})
#define expect_chain(...) check_steps(__LINE__, true, (const struct step[]){__VA_ARGS__, {0}})
#define SCRIPT .flags = PK_EXEC_SCRIPT
#define INTERPRETER .flags = PK_EXEC_INTERPRETER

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
                    {"node run publish", ALLOW});
}

// An entry, the lines that it matches, and lines near those that it does not. A | divides lines.
static const struct spellings {
    const char *entry, *matched, *spared;
} spellings[] = {
    {"git push --force",
     "git push --force|git push origin main --force|git push -f|git push origin -qf main|git push -fq|git "
     "push --forc|"
     "git -C . --new x push -u origin -f|git push -o x -f|git push -o -- -f|git push --new -- -f|git push "
     "-Zf|"
     "git push origin +main|git push -- origin +main|git push --mirror|git push - -f|git push  -f|"
     "/usr/lib/git-core/git-push origin -f",
     "git push|git push -qu origin main|git push --force-with-lease|git push --follow-tags|git push -o "
     "-f|git push -of|"
     "git push origin -- -f|git push origin a+b|git fetch -f|git log push -f|git -C push add -f|"
     "git push origin force|git push --forced"},
    {"git push -f", "git push origin --force", "git push origin"},
    {"git push --force-with-lease", "git push a --force-w|git push --force-with-lease=main:1",
     "git push --force"},
    {"git push --delete", "git push origin -d a|git push origin :a", "git push origin a:b"},
    {"git push -f origin main", "git push origin main -f|git push origin -f other main",
     "git push -f origin other"},
    {"git push origin main", "git push -q origin -o x main|git push --tags origin main",
     "git push -q up origin main"},
    {"git commit --no-veri", "git commit -m x --no-verify|git commit -anm x|git commit --no-ver",
     "git commit -mnote|git commit -m -n|git commit -am -n|git commit -uno"},
    {"git commit --no-gpg-sign", "git commit -m x --no-gpg", "git commit -S"},
    {"git reset --hard", "git reset HEAD~ --har", "git reset --soft"},
    {"git branch -D", "git branch a -D|git branch -df a|git branch --force a --delete",
     "git branch -d a|git branch -M a"},
    {"git checkout -- .", "git checkout HEAD -- a .", "git checkout main|git checkout -- a"},
    {"git -c a=b", "git -p -c a=b log", "git commit -c a=b|git -c a=c log"},
    {"git other --now", "git other a --now=1", "git other --no"},
    {"rm -rf", "rm -fr a|rm -r a -f|rm -vR --force a|rm a --rec --f|busybox rm -f -r a",
     "rm -r a|rm -f a|rm -r -- -f|rm -r af|busybox ls -rf"},
    {"rm -rf /", "rm / -fr|rm -r -f a /|rm -rf -- /", "rm -rf /a|rm -r /"},
    {"rm -r ~", "rm -rf " HOME "|rm -r ~", "rm -r " HOME "/a"},
    {"curl -X POST", "curl a -X POST|curl -sXPOST a|curl --request POST|curl --req=POST",
     "curl -X GET POST|curl -X POSTS|curl a -o -X POST"},
    {"npm install -g", "npm -g install a|npm install a --global|npm install -Dg a",
     "npm install a|npm ls -g"},
    {"bash -c", "bash -lc x|bash -o pipefail -c x", "bash script -c"},
    {"python3 -m pip install", "python3 -I -mpip -q install a",
     "python3 -m pip list|python3 a.py -m pip install"},
    {"/usr/bin/rm -r", "rm a -R", "rm a"},
    {"git commit a -an --author=x -m y", "git commit -q a -na --author x -my", "git commit a -anmy"},
    // Nothing is known of cat, so each word is one option.
    {"cat -delete", "cat . -name a -delete|cat -delete=1", "cat -depth -ls -print|cat -del|cat -deleted"},
    {"cat drop --from prod", "cat drop a --from=prod|cat --from prod drop|cat drop prod --from",
     "cat drop --from test"},
    {"cat a b c d e f g h i j k l m n o p q r s", "cat a -v b c d e f g h i j k l m n o p q r s",
     "cat a b c d"},
    {"cat -a -b -c -d -e -f -g", "cat -f -e -d x -c -b -a y -g", "cat -a -b -c -d -e -g"},
    {"git push * --force*",
     "git push --force|git push a b --force-with-lease=x|git -C . push a -qf|git push a +b|git push --forc|"
     "git push --force-new|git push -o --force|/usr/lib/git-core/git-push a -f|"
     "/usr/lib/git-core/git-push -o --force",
     "git push a b|git push --follow-tags|git fetch --force|git push a force|git push a -o -f"},
    {"git * --force",
     "git push -qf|git clean -df|git other a --force|git --force|/usr/lib/git-core/git-push -f",
     "git push a|git config -f a|git other -f"},
    {"git * push --force", "git push a -f|git -C . push -f|git a b push --force", "git push a|git add -f"},
    {"git * main", "git main|git push -u origin main -q|git other main", "git push mainly|git push a:main"},
    {"git pu* --force", "git push a -f|git pull -f|git purge a --force|/usr/lib/git-core/git-push -f",
     "git push|git add -f"},
    {"git pu*", "git pu|git -C . push a|/usr/lib/git-core/git-push", "git p|git log push"},
    {"git -C * push -f", "git -C a push --force|git -p -C a push b -f", "git push -f|git -C a push"},
    {"git push origin release/*", "git push origin release/|git push -u origin release/1 a",
     "git push origin main|git push origin release"},
    {"git commit -m wip*", "git commit -amwip1|git commit --message=wipe|git commit a -m wip",
     "git commit -m a wip"},
    {"git push --repo=*", "git push a --repo b|git push --rep=b", "git push a"},
    {"rm -rf /*", "rm -fr a /b|rm / -r -f|busybox rm -rf /a", "rm -rf a/b|rm -r /a"},
    {"rm -r* ~/*", "rm -fR " HOME "/a|rm -r ~/a", "rm -r " HOME "|rm " HOME "/a"},
    {"rm * a * b", "rm a b|rm x a y z b -v|busybox rm x a b", "rm a|rm ab b"},
    {"curl * https://a.example/*", "curl -s -o x https://a.example/b", "curl https://a.example.org/"},
    {"curl --req* POST", "curl -X POST|curl a --request=POST|curl --req-new POST", "curl -X GET"},
    {"cat -del*", "cat a -delete|cat -del", "cat -de|cat del"},
    {"cat -*", "cat a -n|cat --a", "cat a|cat a-"},
    {"cat *", "cat|cat a b", "less"},
};

static void expect_lines(const char *lines, const char *expected)
{
    AUTO_FREE char *copy = copy_string(lines);
    for (char *rest = copy, *line; (line = strsep(&rest, "|"));)
        expect_commands({line, expected});
}

static void a_restricted_option_matches_in_any_position_and_spelling(void **state)
{
    static const char *const lists[][2] = {
        {COMMANDS("'denylist': ['%s']"), DENIED(0)},
        {"{'tripwires': [{'command': '%s'}]}", "TRIPWIRE tripwires[0]"},
        {"{'actions': {'%s': 'requires-approval'}}", "APPROVAL_REQUIRED"},
    };
    each_case(item, spellings) {
        each_case(list, lists) {
            AUTO_FREE char *policy = format_string((*list)[0], item->entry);
            given(policy);
            expect_lines(item->matched, (*list)[1]);
            expect_lines(item->spared, ALLOW);
        }
        AUTO_FREE char *ceiling = format_string(lists[0][0], item->entry);
        given("{}");
        expect_success(sandbox_add_ceiling(ceiling));
        expect_lines(item->matched, "COMMAND_DENIED");
        expect_lines(item->spared, ALLOW);
    }
}

static void an_allow_entry_matches_only_as_it_is_written(void **state)
{
    given("{'commands': {'allowlist': ['git push --dry-run', 'rm -i'], 'denylist': ['git push -f']}, "
          "'actions': {'git tag -l': 'allow'}}");
    expect_lines("git push --dry-run origin|rm -i a|git tag -l", ALLOW);
    expect_lines("git push -n|git push origin --dry-run|git push --dry|rm a -i|rm -if a|git tag a -l|"
                 "git \xfe"
                 "aapush --dry-run",
                 UNLISTED);
    expect_lines("git push --dry-run -f", DENIED(0));
}

static void an_allow_entry_takes_wildcards_in_their_places(void **state)
{
    sandbox_begin();
    expect_success(sandbox_compile(
        COMMANDS("'allowlist': ['git push * --dry-run', 'git log --format=*', 'npm run test:*', 'node *', "
                 "'curl a* * b* c', './bin/tool * check'], 'denylist': ['./bin/tool -x']"),
        COMMANDS("'allowlist': ['rm -i * tmp*']")));
    expect_lines("git push --dry-run|git -C . push a b --dry-run c|git log --format=|git log --format=%h a|"
                 "npm run test:unit -v|node|curl a b c|curl ax b y by c d|rm -i a tmp1|" WS
                 "/bin/tool a check",
                 ALLOW);
    expect_lines("git push a -n|git push a--dry-run|git push --dry-runs|git log a --format=x|npm run test|"
                 "curl x a b c|curl a b x c|curl ab c|rm a -i tmp|" WS "/bin/tool acheck",
                 UNLISTED);
    expect_chain({WS "/t.sh", ALLOW, SCRIPT}, {"node", ALLOW, INTERPRETER});
}

static void a_quoted_star_is_plain(void **state)
{
    given(COMMANDS("'denylist': ['rm \\'*\\'', 'curl \\'a*\\' \\'*.c\\'', 'less \\'*\\'*']"));
    expect_lines("rm *|curl a* *.c|less *a", "COMMAND_DENIED");
    expect_lines("rm a|rm *a|curl ab *.c|curl a* b.c|less a", ALLOW);

    AUTO_FREE char *written = command_join_pattern("rm", "a*");
    AUTO_COMMAND_ENTRY struct command_entry entry = {0};
    expect_success(command_parse(written, &entry));
    assert_int_equal(entry.words.items->kind, WORD_EXACT);
    assert_string_equal(entry.words.items->text, "a*");
}

static void a_wildcard_decides_a_long_line_only_where_it_can(void **state)
{
    AUTO_FREE char *names = repeated(" name", 1000), *letters = repeated("x", 5000);
    AUTO_FREE char *hidden = format_string("curl a%s b", names),
                   *early = format_string("curl a x b%s", names), *other = format_string("curl c%s b", names),
                   *long_word = format_string("less pre%s", letters);
    given(COMMANDS("'denylist': ['curl a * b', 'less pre*']"));
    expect_commands({hidden, "ARG_OVERFLOW"}, {early, DENIED(0)}, {other, ALLOW}, {long_word, DENIED(1)});
    given(COMMANDS("'allowlist': ['curl a * b', 'less pre*']"));
    expect_commands({hidden, UNLISTED}, {early, ALLOW}, {long_word, ALLOW});
}

static void entries_with_wildcards_multiply_only_in_an_allowlist(void **state)
{
    AUTO_BUFFER struct buffer one = {0}, two = {0};
    for (int number = 0; number < 200; number++) {
        buffer_format(&one, "'curl * first%d* last', ", number);
        buffer_format(&two, "'less * first%d * last%d', ", number, number);
    }
    AUTO_FREE char *policy =
        format_string(COMMANDS("'allowlist': [%s 'less'], 'denylist': [%s]"), one.bytes, two.bytes);
    given(policy);
    expect_commands({"curl a first77x last", ALLOW}, {"less a first77 b last77", DENIED(77)},
                    {"less first77 last78", ALLOW});
    AUTO_FREE char *too_many = format_string(COMMANDS("'allowlist': [%s]"), two.bytes);
    sandbox_begin();
    assert_true(sandbox_compile(too_many, NULL) < 0);
    assert_non_null(strstr(error_message(), "commands.allowlist["));
    assert_non_null(strstr(error_message(), "more states than the limit"));
}

static void many_entries_with_options_do_not_multiply(void **state)
{
    AUTO_BUFFER struct buffer list = {0};
    for (int number = 0; number < PK_MAX_PASSES + 10; number++)
        buffer_format(&list, "'less verb%d --option%d -x', ", number, number);
    for (int number = 0; number < 40; number++)
        buffer_format(&list, "'rm -rf /top%d', ", number);
    each_case(item, spellings)
        buffer_format(&list, "'%s', ", item->entry);
    AUTO_FREE char *policy = format_string(COMMANDS("'denylist': [%s]"), list.bytes);
    given(policy);
    expect_commands({"less -x verb0 a --option0", DENIED(0)}, {"less verb260 -x --option260", DENIED(260)},
                    {"less verb0 -x --option256", ALLOW}, {"git status", ALLOW});
    each_case(item, spellings)
        expect_lines(item->matched, "COMMAND_DENIED");
}

// The flag after the subcommand leaves only the further pass to find the words.
static void any_entry_matches_its_own_words_past_a_flag(void **state)
{
    static const char *const programs[] = {"git commit", "git other", "npm install",
                                           "curl",       "cat",       "python3"};
    static const char *const words[] = {
        "a",     "-",       "--", "-m", "-am", "-ma", "-f=",    "-Zq", "-m=a", "--a",
        "--all", "--new=a", "-é", "+a", "--=", "-q-", "--file", "-S",  "-=a"};
    for (int round = 0; round < 100; round++) {
        AUTO_BUFFER struct buffer rest = {0};
        for (uint32_t count = 1 + random_below(4); count--;)
            buffer_format(&rest, " %s", random_item(words));
        const char *program = random_item(programs);
        AUTO_FREE char *policy =
            format_string("{'baseline': false, 'commands': {'denylist': ['%s%s']}}", program, rest.bytes);
        AUTO_FREE char *line = format_string("%s --quiet=1%s", program, rest.bytes);
        given(policy);
        expect_commands({line, DENIED(0)}, {program, ALLOW});
    }
}

static void a_denied_option_cannot_hide_in_a_long_line(void **state)
{
    AUTO_FREE char *names = repeated(" name", 1000);
    AUTO_FREE char *hidden = format_string("git push%s -f", names),
                   *other = format_string("git add%s -f", names);
    given(COMMANDS("'denylist': ['git push --force']"));
    expect_commands({hidden, "ARG_OVERFLOW"}, {other, ALLOW});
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

#define INTERNAL ALLOW " commands.internal"
#define STASH_RESET "git reset --hard -q --no-recurse-submodules"

static void a_tool_runs_its_internal_commands_whatever_refuses_them(void **state)
{
    static const char *const policies[][2] = {
        {COMMANDS("'denylist': ['git reset --hard', 'git clean -fd']"), "COMMAND_DENIED"},
        {COMMANDS("'denylist': ['git * --hard', '/usr/bin/git cl*']"), "COMMAND_DENIED"},
        {"{'actions': {'git reset': 'requires-approval', 'git clean': 'requires-approval'}}",
         "APPROVAL_REQUIRED"},
        {COMMANDS("'allowlist': ['git stash', 'git status']"), UNLISTED},
    };
    each_case(policy, policies) {
        const char *refused = (*policy)[1];
        given((*policy)[0]);
        expect_chain({"git -C . stash -u", ALLOW}, {STASH_RESET, INTERNAL, "/usr/lib/git-core/git"});
        expect_chain({"git stash", ALLOW}, {"git clean --force --quiet -d :/ -x", INTERNAL});
        expect_commands({STASH_RESET, refused});
        expect_chain({"git status", ALLOW}, {STASH_RESET, refused});
        expect_chain({"git stash", ALLOW}, {"git reset --hard", refused});
        expect_chain({"git stash", ALLOW}, {STASH_RESET " HEAD~", refused});
        expect_chain({"git stash", ALLOW}, {STASH_RESET " \xfd", refused});
        expect_chain({"git stash", ALLOW}, {STASH_RESET, INTERNAL}, {STASH_RESET, refused});
        expect_chain({"git stash", ALLOW}, {"sh -c x", ALLOW}, {STASH_RESET, refused});
    }
}

static void nothing_passes_for_a_parent_or_its_command(void **state)
{
    given(COMMANDS("'denylist': ['git reset --hard', 'git checkout']"));
    expect_chain({"git stash", ALLOW, WS "/bin/git"}, {STASH_RESET, DENIED(0)});
    expect_chain({"git stash", ALLOW}, {STASH_RESET, DENIED(0), WS "/bin/git"});
    expect_chain({"git --exec-path=. stash", ALLOW}, {STASH_RESET, DENIED(0)});
    expect_chain({"git -c alias.x=y x stash", ALLOW}, {STASH_RESET, DENIED(0)});
    // A hook, and one whose "#!" line names the command.
    expect_chain({"git stash", ALLOW}, {WS "/t.sh", ALLOW, SCRIPT}, {"sh", ALLOW, INTERPRETER},
                 {STASH_RESET, DENIED(0)});
    expect_chain({"git stash", ALLOW}, {WS "/t.sh", ALLOW, SCRIPT}, {"env", ALLOW, INTERPRETER},
                 {STASH_RESET, DENIED(0)});
    expect_chain({"git submodule--helper update", ALLOW}, {"git checkout -q abc", INTERNAL});
    expect_chain({"git submodule--helper update", ALLOW}, {"git checkout -q --ours", DENIED(1)});
    expect_chain({"git submodule--helper foreach", ALLOW}, {"git checkout -q abc", DENIED(1)});
    expect_chain({"git bisect good", ALLOW}, {"git checkout -q abc --", INTERNAL});
    expect_chain({"git bisect visualize", ALLOW}, {"git checkout -q abc --", DENIED(1)});
}

static void a_restriction_on_the_callers_own_words_still_binds(void **state)
{
    given(COMMANDS(
        "'denylist': ['git merge --no-verify', 'git fetch --force', 'git fetch upstream', 'git merge', "
        "'git rebase']"));
    expect_chain({"git pull", ALLOW}, {"git merge --ff-only FETCH_HEAD", INTERNAL});
    expect_chain({"git pull", ALLOW}, {"git merge --no-verify FETCH_HEAD", "COMMAND_DENIED"});
    expect_chain({"git pull", ALLOW}, {"git fetch --update-head-ok upstream", DENIED(2)});
    expect_chain({"git pull", ALLOW}, {"git fetch --update-head-ok -f", DENIED(1)});
    expect_chain({HOME "/.rustup/toolchains/stable/bin/cargo build", ALLOW},
                 {"git fetch --force --update-head-ok url +a:b", INTERNAL});
    expect_chain({HOME "/.rustup/toolchains/stable/bin/cargo build", ALLOW},
                 {"git fetch --force --update-head-ok upstream", "COMMAND_DENIED"});
    AUTO_FREE char *options = repeated(" -v", 2000), *cut = format_string("git merge%s FETCH_HEAD", options);
    expect_chain({"git pull", ALLOW}, {cut, DENIED(3)});
}

static void a_script_is_the_parent_through_its_interpreter(void **state)
{
    static const char *const policies[] = {COMMANDS("'denylist': ['git checkout']"),
                                           COMMANDS("'allowlist': ['npm']")};
    each_case(policy, policies) {
        given(*policy);
        const struct step env = {"env", ALLOW, INTERPRETER}, node = {"node npm", ALLOW};
        expect_chain({"npm ci", ALLOW, SCRIPT}, env, node, {"git checkout abc", INTERNAL});
        expect_chain({"npm run", ALLOW, SCRIPT}, env, node, {"git checkout abc", "COMMAND_DENIED"});
        expect_chain({"npm ci", ALLOW, SCRIPT}, env, node, {"sh -c x", ALLOW},
                     {"git checkout abc", "COMMAND_DENIED"});
    }
}

static void a_tripwire_holds_and_the_ceiling_spares_internal_commands_itself(void **state)
{
    given("{'tripwires': [{'command': 'git reset --hard'}], 'commands': {'denylist': ['git reset']}}");
    expect_chain({"git stash", ALLOW}, {STASH_RESET, "TRIPWIRE"});
    given("{}");
    expect_success(sandbox_add_ceiling(COMMANDS("'denylist': ['git reset --hard']")));
    expect_chain({"git stash", ALLOW}, {STASH_RESET, ALLOW});
    expect_commands({STASH_RESET, "COMMAND_DENIED"});
}

// A policy that needs none has none, so no process has to be tracked for them.
static void no_internal_command_is_a_push(void **state)
{
    given("{'actions': {'push': 'deny'}, 'commands': {'denylist': ['git * push', 'git receive-pack']}}");
    assert_int_equal(sandbox_rules().policy->roots[PK_ROOT_INTERNAL], PK_DEAD_STATE);
    given(COMMANDS("'denylist': ['git clone']"));
    assert_int_not_equal(sandbox_rules().policy->roots[PK_ROOT_INTERNAL], PK_DEAD_STATE);
}

static void a_profile_replaces_a_programs_internal_commands(void **state)
{
    static const char own[] = "{\"programs\": {\"node\": {\"internalCommands\": "
                              "[{\"parents\": [\"node build\"], \"commands\": [\"rm [-f] VALUE...\"]}]}}}";
    static const char none[] = "{\"programs\": {\"git\": {\"internalCommands\": []}}}";
    static const char malformed[] = "{\"programs\": {\"git\": {\"internalCommands\": [{\"parents\": []}]}}}";
    tree_write("/etc/picket/profiles/node.json", BYTES(own));
    tree_write("/etc/picket/profiles/git.json", BYTES(none));
    given(COMMANDS("'denylist': ['rm', 'git reset']"));
    expect_chain({"node build", ALLOW}, {"rm a b", INTERNAL});
    expect_chain({"node build", ALLOW}, {"rm -f a -r", DENIED(0)});
    expect_chain({"git stash", ALLOW}, {STASH_RESET, DENIED(1)});
    tree_write("/etc/picket/profiles/git.json", BYTES(malformed));
    sandbox_begin();
    expect_refusal(sandbox_compile("{}", NULL), "needs a list \"commands\"");
    unlink(tree_path("/etc/picket/profiles/git.json"));
    unlink(tree_path("/etc/picket/profiles/node.json"));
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
        cmocka_unit_test(a_restricted_option_matches_in_any_position_and_spelling),
        cmocka_unit_test(an_allow_entry_matches_only_as_it_is_written),
        cmocka_unit_test(an_allow_entry_takes_wildcards_in_their_places),
        cmocka_unit_test(a_quoted_star_is_plain),
        cmocka_unit_test(a_wildcard_decides_a_long_line_only_where_it_can),
        cmocka_unit_test(entries_with_wildcards_multiply_only_in_an_allowlist),
        cmocka_unit_test(many_entries_with_options_do_not_multiply),
        cmocka_unit_test(any_entry_matches_its_own_words_past_a_flag),
        cmocka_unit_test(a_denied_option_cannot_hide_in_a_long_line),
        cmocka_unit_test(an_allowed_name_is_one_file_that_the_agent_cannot_write),
        cmocka_unit_test(an_allowed_name_is_not_found_in_scratch_space),
        cmocka_unit_test(a_path_allows_by_location),
        cmocka_unit_test(a_denied_name_matches_by_name_and_by_file),
        cmocka_unit_test(helpers_run_only_beneath_their_program_and_can_be_denied),
        cmocka_unit_test(a_tool_runs_its_internal_commands_whatever_refuses_them),
        cmocka_unit_test(nothing_passes_for_a_parent_or_its_command),
        cmocka_unit_test(a_restriction_on_the_callers_own_words_still_binds),
        cmocka_unit_test(a_script_is_the_parent_through_its_interpreter),
        cmocka_unit_test(a_tripwire_holds_and_the_ceiling_spares_internal_commands_itself),
        cmocka_unit_test(no_internal_command_is_a_push),
        cmocka_unit_test(a_profile_replaces_a_programs_internal_commands),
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

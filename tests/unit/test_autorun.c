// Which changes the matcher sends to review, and the reader of git's settings against git itself.
#include "policy/git_formats.h"
#include "sandbox.h"
#include "support.h"

enum outcome {
    FREE,
    REVIEWED,
    REFUSED,
};

struct change {
    const char *path;
    enum outcome outcome;
    enum pk_kind kind;
};

#define expect_changes(...) check_changes((const struct change[]){__VA_ARGS__, {0}})

static void check_changes(const struct change *changes)
{
    for (; changes->path; changes++) {
        struct verdict verdict = query_path(sandbox_rules(), changes->path, changes->kind, true);
        enum outcome outcome = verdict.needs_review                ? REVIEWED
                               : verdict.class && !verdict.audited ? REFUSED
                                                                   : FREE;
        expect(outcome == changes->outcome, "%s: %d, not %d (%s)", changes->path, outcome, changes->outcome,
               verdict.rule_name);
    }
}

static void every_kind_of_git_directory_is_guarded(void **state)
{
    static const char *const directories[] = {
        ".git",
        "a/b.git",
        ".bare",
        ".git/modules/a",
        ".git/worktrees/a",
        ".git/worktrees/a/modules/b/c/modules/d",
        "node_modules/a/.git",
    };
    given("{}");
    each_case(directory, directories) {
        AUTO_STRINGS strings paths = {0};
#define AT(name) strings_keep(&paths, format_string(WS "/%s/" name, *directory))
        expect_changes({AT("config"), REVIEWED}, {AT("config.worktree"), REVIEWED},
                       {AT("commondir"), REVIEWED}, {AT("hooks/pre-push"), REFUSED},
                       {AT("hooks/a.sample/.git/hooks/pre-push"), REFUSED}, {AT("hooks/pre-push.sample")},
                       {AT("HEAD")}, {AT("logs/HEAD")}, {AT("config.lock")}, {AT("objects/pack/a")},
                       {AT("refs/heads/main")}, {AT("logs/HEAD"), REVIEWED, PK_KIND_SYMLINK});
    }
}

static void a_branch_may_have_any_of_those_names(void **state)
{
    given("{}");
    expect_changes({WS "/.git/refs/heads/config"}, {WS "/.git/logs/refs/heads/fix/config"},
                   {WS "/.git/refs/remotes/origin/hooks/use"}, {WS "/.git/refs/remotes/origin/HEAD"},
                   {WS "/src/hooks/use.js"}, {WS "/config"}, {WS "/src/HEAD", REVIEWED},
                   {WS "/.git/refs/remotes/origin/objects", REFUSED, PK_KIND_DIRECTORY});
}

static void nothing_is_reviewed_that_another_rule_refuses(void **state)
{
    given("{'filesystem': {'blockedWritePaths': ['./a'], 'allowedReadPaths': ['/in'], 'allowedWritePaths': "
          "['b/.envrc']}}");
    expect_success(sandbox_add_ceiling("{'filesystem': {'blockedWritePaths': ['" WS "/c']}}"));
    expect_changes({WS "/.envrc", REVIEWED}, {WS "/a/.envrc", REFUSED}, {WS "/b/.envrc"},
                   {WS "/c/.envrc", REFUSED}, {"/in/.git/config", REFUSED}, {WS "/.husky/.env", REFUSED});
    assert_false(query_move(sandbox_rules(), "/in/a", WS "/.envrc", PK_KIND_FILE).needs_review);
    assert_false(query_move(sandbox_rules(), WS "/.env", WS "/.envrc", PK_KIND_FILE).needs_review);
}

static void every_writable_place_is_reviewed(void **state)
{
    given("{'filesystem': {'allowedWritePaths': ['/a', '/b/*', '/c/.github', '/d/*/e']}}");
    expect_changes({"/a/x/.envrc", REVIEWED}, {"/b/.envrc", REVIEWED}, {"/c/.github/hooks/x", REVIEWED},
                   {"/d/x/e/.mcp.json", REVIEWED}, {"/c/.github/workflows/x"});
    given("{'filesystem': {'allowedWritePaths': ['/']}}");
    expect_changes({"/x/.envrc", REVIEWED}, {HOME "/.claude/skills/a/b", REVIEWED});
}

static void audit_mode_lifts_no_review(void **state)
{
    sandbox_begin();
    sandbox.context.audits = true;
    expect_success(sandbox_compile("{'filesystem': {'blockedWritePaths': ['./a']}}", NULL));
    expect_changes({WS "/a/b"}, {WS "/a/.envrc", REVIEWED}, {"/elsewhere/.git/config", REVIEWED});
}

static void packages_are_exempt_unless_the_workspace_is_among_them(void **state)
{
    given("{}");
    expect_changes({WS "/node_modules/a/.envrc"}, {WS "/a.git/main/.envrc", REVIEWED});
    expect_verdict(query_move(sandbox_rules(), WS "/lib/site-packages/a", WS "/a", PK_KIND_DIRECTORY),
                   BLOCKED, "a");
    sandbox_begin();
    free(sandbox.context.workspace);
    sandbox.context.workspace = copy_string("/task/node_modules/a");
    expect_success(sandbox_compile("{}", NULL));
    expect_changes({"/task/node_modules/a/b/.envrc", REVIEWED});
}

// NULL if git refuses the text. Returns a string to free.
static char *listed_by_git(const char *text)
{
    char path[] = "/tmp/picket-config-XXXXXX";
    AUTO_CLOSE int file = mkstemp(path);
    expect_success(descriptor_write(file, text, strlen(text)));
    AUTO_FREE char *command = format_string("git config --file %s --list --name-only 2>/dev/null", path);
    FILE *git = popen(command, "r"); // NOLINT(cert-env33-c)
    AUTO_BUFFER struct buffer listing = {0};
    expect_success(descriptor_read(fileno(git), 1 << 16, &listing));
    bool is_read = pclose(git) == 0;
    unlink(path);
    return is_read ? buffer_take(&listing) : NULL;
}

static void no_key_that_git_reads_is_missed(void **state)
{
    static const char *const pieces[] = {
        "[core]",     "[A.b]", "[a \"B\\\"]\"]",
        "\n",         "\n",    "\nkey",
        "\nKey-2 = ", "\nk=",  "\r\n",
        "\r",         " ",     "\t",
        "\"",         "\"x\"", "\\\n",
        "\\n",        "\\",    "#",
        ";",          "=",     "[x]",
        "\\\r\n",
    };
    unsigned agreed = 0;
    for (int round = 0; round < 400; round++) {
        AUTO_BUFFER struct buffer text = {0};
        buffer_add_string(&text, "[s]\nk = ");
        for (unsigned count = random_below(12); count > 0; count--)
            buffer_add_string(&text, random_item(pieces));
        AUTO_GIT_SETTINGS git_settings settings = {0};
        bool is_read = git_config_parse(text.bytes, &settings) == 0;
        AUTO_FREE char *theirs = listed_by_git(text.bytes);
        AUTO_BUFFER struct buffer ours = {0};
        vector_each(setting, &settings)
            buffer_format(&ours, "%s\n", setting->key);
        expect(theirs ? is_read && text_equal(theirs, buffer_text(&ours)) : !is_read,
               "git reads\n%s\nas\n%s\nand not as\n%s", text.bytes, theirs ? theirs : "an error",
               buffer_text(&ours));
        agreed += is_read && settings.count > 1;
    }
    assert_true(agreed > 50);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_git_directory_is_guarded),
        cmocka_unit_test(a_branch_may_have_any_of_those_names),
        cmocka_unit_test(nothing_is_reviewed_that_another_rule_refuses),
        cmocka_unit_test(every_writable_place_is_reviewed),
        cmocka_unit_test(audit_mode_lifts_no_review),
        cmocka_unit_test(packages_are_exempt_unless_the_workspace_is_among_them),
        cmocka_unit_test(no_key_that_git_reads_is_missed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

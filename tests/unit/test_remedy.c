// What a denial is told, and whether following the advice works.
#include "sandbox.h"
#include "support.h"

#include "remedy/denials.h"
#include "remedy/remedy.h"

#define UNREADABLE "'rule': 'filesystem.allowedReadPaths', "
#define UNLISTED "'type': 'exec', 'rule': 'commands.allowlist', "
#define CLOSED "'rule': 'network.egress', "

static void the_least_entry_is_proposed(void **state)
{
    static const struct {
        const char *members, *kind, *entry;
    } cases[] = {
        {UNREADABLE "'target': '/home/none/shared/tsconfig.json'", "read", "/home/none/shared"},
        {UNREADABLE "'target': '/home/none/notes'", "read", "/home/none/notes"},
        {UNREADABLE "'target': '/home/none/.config/rc'", "read", "/home/none/.config/rc"},
        {UNREADABLE "'target': '/'"},
        {UNREADABLE "'target': 'pipe:[1]'"},
        {"'rule': 'filesystem.allowedWritePaths', 'target': '/none/a/file'", "write", "/none/a"},
        {"'rule': 'filesystem.allowedWritePaths', 'target': '/none/a/x', 'to': '/none/b/x'", "write",
         "/none/b"},
        {"'rule': 'filesystem.allowedWritePaths', 'target': '/none/a/x', 'to': '/none/b/x', 'sourceDenied': "
         "true",
         "write", "/none/a"},
        {UNLISTED "'target': '/none/git', 'argv': ['git', '-C', 'x', 'push', '-f']", "exec",
         "/none/git push"},
        {UNLISTED "'target': '/none/my tool', 'argv': ['env', 'x']", "exec", "'/none/my tool'"},
        {CLOSED "'target': '192.0.2.1:443', 'name': 'a.example'", "connect", "a.example:443"},
        {CLOSED "'target': '127.0.0.1:80', 'name': 'a.example'", "connect", "127.0.0.1:80"},
        {CLOSED "'target': '10.0.0.5:80', 'name': 'a.example'", "connect", "10.0.0.5:80"},
        {"'rule': 'network.allowPrivate', 'target': '10.0.0.5:80', 'name': 'a.example'", "private",
         "a.example"},
        {"'rule': 'network.allowPrivate', 'target': '10.0.0.5:80', 'name': '*.example'"},
        {CLOSED "'target': 'unix:/none/[a].sock'", "connect", "unix:/none/\\[a].sock"},
        {"'rule': 'network.listen', 'target': '0.0.0.0:3000'", "listen", "0.0.0.0:3000"},
        // What was forbidden on purpose gets no way round.
        {"'class': 'BLOCKED_PATH', 'rule': 'filesystem.blockedReadPaths[0]', 'target': '/none/a/key'"},
        {"'rule': 'ceiling:filesystem.allowedReadPaths', 'target': '/none/a/file'"},
        {"'class': 'PRIVILEGE_DENIED', 'rule': 'self-protection'"},
        {UNLISTED "'argv': 1"},
        {""},
    };
    each_case(item, cases) {
        AUTO_FREE char *text = format_string("{%s}", item->members);
        AUTO_JSON cJSON *record = parsed(text);
        AUTO_REMEDY struct remedy remedy = remedy_for(record);
        assert_true(*remedy.cause);
        expect_text(remedy.kind ? remedy.kind->name : "none", item->kind ? item->kind : "none");
        if (item->entry)
            expect_text(remedy.entry, item->entry);
    }
}

static void the_proposed_entry_opens_the_path_and_not_its_neighbour(void **state)
{
    static const char *const directories[] = {"plain",   "[id]", "*",     "{a,b}",
                                              "${HOME}", "a\\b", "ends ", "**"};
    each_case(directory, directories) {
        AUTO_FREE char *path = format_string("/none/%s/file", *directory);
        AUTO_JSON cJSON *record = parsed("{" UNREADABLE "'op': 'read'}"), *addition = json_object();
        json_set_string(record, "target", path);
        AUTO_REMEDY struct remedy remedy = remedy_for(record);
        grant_add_to_policy(remedy.kind, remedy.entry, addition);
        AUTO_FREE char *policy = json_text(addition);
        given(policy);
        expect_paths({path, ALLOW, OUTSIDE}, {"/none/i/file", OUTSIDE});
    }
}

static void dangerous_advice_comes_with_a_caution(void **state)
{
    static const char *const cases[][2] = {
        {"{" CLOSED "'target': 'unix:/run/docker.sock'}",
         "no rule allows that destination, and whoever connects there can act outside the sandbox"},
        {"{" UNREADABLE "'type': 'file', 'target': '/none/a/token.json'}",
         "outside the workspace, and it looks like a secret"},
        {"{" UNREADABLE "'type': 'file', 'target': '/none/a/notes.json'}", "outside the workspace"},
    };
    each_case(item, cases) {
        AUTO_JSON cJSON *record = parsed((*item)[0]);
        AUTO_REMEDY struct remedy remedy = remedy_for(record);
        expect_text(remedy.cause, (*item)[1]);
    }
}

static void repeats_are_told_once_with_the_next_step(void **state)
{
    static const char *const records[] = {
        "{" UNREADABLE "'sandbox': 'k3', 'verdict': 'deny', 'op': 'read', 'target': '/none/my dir/a'}",
        "{" UNREADABLE "'sandbox': 'k3', 'verdict': 'deny', 'op': 'read', 'target': '/none/my dir/a', "
        "'count': 11, 'chain': ['npm', 'tsc']}",
        "{" UNREADABLE "'verdict': 'deny', 'target': '/none/quiet', 'quiet': true}",
        "{'verdict': 'allow', 'target': '/none/open'}",
        "{'type': 'loss', 'count': 3}",
    };
    AUTO_DENIALS struct denials denials = {0};
    each_case(text, records) {
        AUTO_JSON cJSON *record = parsed(*text);
        denials_add(&denials, record);
    }
    assert_int_equal(denials.groups.count, 1);
    assert_int_equal(denials.denied, 12);
    assert_int_equal(denials.lost, 3);
    capture_begin(stdout);
    denial_print(stdout, denials.groups.items, true);
    AUTO_FREE char *printed = capture_end(stdout);
    expect_part(printed, "picket: denied read /none/my dir/a (12 times, npm > tsc): outside the workspace");
    expect_part(printed, "to allow: picket allow k3 --read '/none/my dir'\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_least_entry_is_proposed),
        cmocka_unit_test(the_proposed_entry_opens_the_path_and_not_its_neighbour),
        cmocka_unit_test(dangerous_advice_comes_with_a_caution),
        cmocka_unit_test(repeats_are_told_once_with_the_next_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

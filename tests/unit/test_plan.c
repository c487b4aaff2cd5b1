// What surrounds a policy: its workspace, its profiles, and what is kept for a reload.
#include "sandbox.h"
#include "support.h"
#include "tree.h"

static void the_flag_beats_the_root_which_beats_the_current_directory(void **state)
{
    AUTO_FREE char *current = getcwd(NULL, 0), *beneath = path_join(current, "sub");
    const char *const cases[][3] = {
        {"{}", NULL, current},
        {"{'workspace': {'root': 'sub/'}}", NULL, beneath},
        {"{'workspace': {'root': '~/[a]*'}}", NULL, HOME "/[a]*"},
        {"{'workspace': {'root': '/link'}}", NULL, "/real"},
        {"{'workspace': {'root': '/link'}}", "/named/x/..", "/named"},
    };
    tree_symlink("/link", "real");
    each_case(item, cases) {
        given((*item)[0]);
        plan_choose_workspace(&sandbox, (*item)[1]);
        expect_text(sandbox.context.workspace, (*item)[2]);
    }
}

static int check_workspace(const char *path, bool is_named)
{
    struct plan plan = {.context = {.workspace = (char *)path,
                                    .home = (char *)tree_path("/users/a"),
                                    .workspace_is_fixed = is_named}};
    return plan_check_workspace(&plan);
}

static void a_home_is_the_workspace_only_when_named(void **state)
{
    tree_write("/users/a/app/file", BYTES(""));
    const char *const broad[] = {"/", tree_path("/users"), tree_path("/users/a")};
    each_case(path, broad) {
        expect_refusal(check_workspace(*path, false), "is or holds a home directory");
        expect_success(check_workspace(*path, true));
    }
    expect_success(check_workspace(tree_path("/users/a/app"), false));
    expect_refusal(check_workspace(tree_path("/users/a/app/file"), true), "is not a directory");
    expect_refusal(check_workspace(tree_path("/users/none"), true), "No such file");
}

static void write_profile(const char *name, const char *text)
{
    AUTO_FREE char *path = format_string("/etc/picket/profiles/%s.json", name),
                   *json = with_double_quotes(text);
    tree_write(path, json, strlen(json));
}

static void a_profile_that_grants_egress_or_a_credential_must_be_named(void **state)
{
    write_profile("local", "{'installed': ['tool'], 'filesystem': {'allowedReadPaths': ['/local']}}");
    write_profile("remote", "{'installed': ['tool'], 'network': {'allow': ['192.0.2.1']}}");
    write_profile("keyed", "{'installed': ['tool'], 'identity': {'passEnv': ['A_KEY']}, "
                           "'filesystem': {'allowedReadPaths': ['/keyed']}}");
    given("{}");
    expect_paths({"/local", OUTSIDE});

    tree_program("/usr/bin/tool");
    given("{}");
    expect_paths({"/local", ALLOW " local:filesystem.allowedReadPaths[0]", OUTSIDE}, {"/keyed", OUTSIDE});
    expect_verdict(sandbox_connect("192.0.2.1:443", NULL), "EGRESS_DENIED", "unnamed");

    given("{'baseline': false, 'profiles': ['remote', 'keyed']}");
    expect_paths({"/local", OUTSIDE}, {"/keyed", ALLOW, OUTSIDE});
    expect_verdict(sandbox_connect("192.0.2.1:443", NULL), ALLOW " remote:network.allow[0]", "named");
}

static void a_profile_cannot_open_all_egress(void **state)
{
    write_profile("wide", "{'network': {'egress': 'allow'}}");
    sandbox_begin();
    int result = sandbox_compile("{}", NULL);
    unlink(tree_path("/etc/picket/profiles/wide.json"));
    expect_refusal(result, "/wide.json:1: unknown key \"egress\"");
}

static void a_context_survives_the_daemons_record(void **state)
{
    sandbox_begin();
    free(sandbox.context.workspace);
    sandbox.context.workspace = copy_string("/caf\xe9/\\x41");
    sandbox.context.audits = true;
    strings_add_unique(&sandbox.context.sealed, "/\xff.json");
    AUTO_JSON cJSON *json = context_to_json(&sandbox.context);
    AUTO_CONTEXT struct context kept = {0}, broken = {0};
    expect_success(context_from_json(json, &kept));
    expect_text(kept.workspace, sandbox.context.workspace);
    assert_true(kept.audits && strings_contain(&kept.sealed, "/\xff.json"));

    json_set_string(json, "workspace", "relative");
    expect_refusal(context_from_json(json, &broken), "does not say where its workspace");
}

static char *hash_of(const char *policy)
{
    given(policy);
    AUTO_JSON cJSON *body = json_object();
    plan_describe(&sandbox, body);
    return copy_string(json_string(body, "policyHash", ""));
}

static void the_hash_ignores_layout_and_comments(void **state)
{
    AUTO_FREE char *empty = hash_of("{ // nothing\n}"), *other = hash_of("{'baseline': false}");
    // printf '{}' | sha256sum
    expect_text(empty, "44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a");
    assert_string_not_equal(other, empty);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_flag_beats_the_root_which_beats_the_current_directory),
        cmocka_unit_test(a_home_is_the_workspace_only_when_named),
        cmocka_unit_test(a_profile_that_grants_egress_or_a_credential_must_be_named),
        cmocka_unit_test(a_profile_cannot_open_all_egress),
        cmocka_unit_test(a_context_survives_the_daemons_record),
        cmocka_unit_test(the_hash_ignores_layout_and_comments),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

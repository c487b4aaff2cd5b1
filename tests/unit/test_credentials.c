#include "sandbox.h"
#include "support.h"

#include "policy/credentials.h"

static void credentials_are_known_by_name(void **state)
{
    static const char *const names[] = {
        "GH_TOKEN",
        "npm_config__authToken",
        "AWS_SECRET_ACCESS_KEY",
        "AWS_ACCESS_KEY_ID",
        "OPENAI_API_KEY",
        "PGPASSWORD",
        "MYSQL_PWD",
        "SSH_AUTH_SOCK",
        "DOCKER_AUTH_CONFIG",
        "SENTRY_DSN",
        "KUBECONFIG",
        "db.password",
        "SSHPASS",
        "APP_SECRETKEY",
        "OSS_ACCESSKEY",
        "SSH_PRIVATEKEY",
        "GOOGLE_APPLICATION_CREDENTIALS",
    };
    each_case(name, names) {
        AUTO_FREE char *variable = format_string("%s=x", *name);
        expect(variable_is_credential(variable), "%s is let through", *name);
    }
}

// Put together here, so that no scanner takes this file for a leak.
static void credentials_are_known_by_value(void **state)
{
    static const char *const values[][2] = {
        {"ghp_", ""},
        {"sk-", ""},
        {"-----BEGIN ", " PRIVATE KEY-----"},
        {"postgres://app:", "@db.example/app"},
        {"https://a.example/simple https://app:", "@b.example/simple"},
        {"https://ghp_", "@git.example/a"},
        {"Bearer ", ""},
    };
    AUTO_FREE char *filler = repeated("x", 36);
    each_case(value, values) {
        AUTO_FREE char *variable = format_string("SETTING=%s%s%s", (*value)[0], filler, (*value)[1]);
        expect(variable_is_credential(variable), "%s is let through", variable);
    }
}

static void ordinary_variables_stay(void **state)
{
    static const char *const variables[] = {
        "PATH=/usr/bin",
        "PWD=/a",
        "OLDPWD=/a",
        "GIT_AUTHOR_NAME=a",
        "GIT_CONFIG_KEY_0=a",
        "MAX_TOKENS=9",
        "TOKENIZERS_PARALLELISM=false",
        "KEYMAP=us",
        "XAUTHORITY=/a",
        "BYPASS=1",
        "BRANCH=sk-fix",
        "REMOTE=ssh://git@git.example:22/a",
        "URL=http://a.example:80/@me",
        "EMPTY=",
        "NO_EQUALS",
        "=",
    };
    each_case(variable, variables)
        expect(!variable_is_credential(*variable), "%s is stripped", *variable);
}

static void a_credential_needs_the_policy_and_the_ceiling(void **state)
{
    static const char listed[] = "{'identity': {'passEnv': ['A_TOKEN']}}";
    static const char inherit[] = "{'identity': {'tokenScope': 'inherit'}}";
    static const struct {
        const char *policy, *ceiling;
        bool passes_listed, passes_other;
    } cases[] = {
        {"{}", "{}", false, false},    {listed, "{}", true, false},
        {inherit, "{}", true, true},   {inherit, listed, true, false},
        {"{}", inherit, false, false}, {listed, "{'identity': {'tokenScope': 'task-only'}}", false, false},
    };
    each_case(item, cases) {
        given(item->policy);
        expect_success(sandbox_add_ceiling(item->ceiling));
        assert_int_equal(plan_passes_variable(&sandbox, "A_TOKEN=x"), item->passes_listed);
        assert_int_equal(plan_passes_variable(&sandbox, "A_TOKEN_2=x"), item->passes_other);
        assert_true(plan_passes_variable(&sandbox, "LANG=C"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(credentials_are_known_by_name),
        cmocka_unit_test(credentials_are_known_by_value),
        cmocka_unit_test(ordinary_variables_stay),
        cmocka_unit_test(a_credential_needs_the_policy_and_the_ceiling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "sandbox.h"
#include "support.h"

#include "policy/credentials.h"
#include "policy/variables.h"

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
        {"jdbc:oracle:thin:app/", "@orcl"},
        {"Bearer ", ""},
    };
    AUTO_FREE char *filler = repeated("x", 36);
    each_case(value, values) {
        // Even under a name that is known to be harmless.
        AUTO_FREE char *variable = format_string("CACHE_KEY=%s%s%s", (*value)[0], filler, (*value)[1]);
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
        "URL=https://a.example?to=me@b.example",
        "UV_INDEX=https://oauth2accesstoken@a.example",
        "EMPTY=",
        "NO_EQUALS",
        "=",
        "LAKE=abfss://a-long-container-name-2026@a.example",
        "CACHE_KEY=9f86d081884c7d659a2feaa0c55ad015",
        "SORT_KEY=createdAt",
        "NPM_CACHE_KEY=Linux-node-9f86d081884c7d659a2feaa0c55ad015",
        "GPG_KEY=0123456789ABCDEF0123456789ABCDEF01234567",
        "JWT_PUBLIC_KEY=-----BEGIN PUBLIC KEY-----",
        "PASSWORD_STORE_DIR=/home/a/store",
        "SONAR_PROJECT_KEY=acme_app",
        "NPM_CONFIG_ALWAYS_AUTH=true",
        "HF_HUB_DISABLE_IMPLICIT_TOKEN=1",
        "GH_TOKEN=",
        "ACCESS_TOKEN_TTL=3600",
        "JWT_ALGORITHM=HS256",
        "CARGO_REGISTRY_CREDENTIAL_PROVIDER=cargo:libsecret",
        "DOCKER_TLS_VERIFY=1",
        "DOCKER_CERT_PATH=/home/a/certs",
        "MAVEN_OPTS=-Xmx1g  -Djavax.net.ssl.trustStorePassword=changeit -Dsort.key=name",
        "FZF_DEFAULT_OPTS=--header 'key: enter' --bind=ctrl-a:select-all",
    };
    each_case(variable, variables)
        expect(!variable_is_credential(*variable), "%s is stripped", *variable);
}

static void a_harmless_name_lets_no_credential_through(void **state)
{
    static const char *const variables[] = {
        "REDIS_CACHE_KEY=hunter2",
        "REMOTE_CACHE_KEY=q8Zk2LmN0pRsTuVwXyZaB3dEfGhIjKlMnOpQrStUv1w=",
        "REMOTE_CACHE_KEY=9f86d081-884c-7d65-9a2f-eaa0c55ad015",
        "COSMOS_PRIMARY_KEY=abc",
        "GPG_KEY=bm90IGEgcmVhbCBrZXkgYXQgYWxs",
        "SIGNING_KEY=0123456789ABCDEF0123456789ABCDEF01234567",
        "CACHE_KEY=redis://a:hunter2@cache.example",
        "NEXT_PUBLIC_API_KEY=abc",
        "OAUTH_TOKEN_URL=https://a.example/?code=abc",
        "DB_PASSWORD=1",
        "GIT_CONFIG_VALUE_7=Authorization: basic aHVudGVyMg==",
        "GH_TOKEN",
    };
    each_case(variable, variables)
        expect(variable_is_credential(*variable), "%s is let through", *variable);
}

static void a_password_goes_and_the_rest_of_the_value_stays(void **state)
{
    static const char *const cases[][2] = {
        {"PIP_INDEX_URL=https://ci:hunter2@a.example/simple", "PIP_INDEX_URL=https://a.example/simple"},
        {"https_proxy=http://me:p@ss,w@a.example:3128", "https_proxy=http://a.example:3128"},
        {"GOPROXY=https://a:hunter2@a.example,https://b:hunter3@b.example|direct",
         "GOPROXY=https://a.example,https://b.example|direct"},
        {"URLS=https://a.example https://b:hunter2@b.example/@scope",
         "URLS=https://a.example https://b.example/@scope"},
        {"REDIS_URL=redis://:hunter2@a.example/0", "REDIS_URL=redis://a.example/0"},
        // The user's name is the token.
        {"URL=https://hunter2:@a.example", "URL=https://a.example"},
        {"URL=https://hunter2:x-oauth-basic@a.example", "URL=https://a.example"},
        {"URL=https://9f86d081884c7d659a2f:unused@a.example", "URL=https://a.example"},
        {"URL=https://9f86d081884c7d659a2f@a.example", "URL=https://a.example"},
        {"PIP_INDEX_URL=https://hunter2@a.example/simple", "PIP_INDEX_URL=https://a.example/simple"},
        {"GIT_CONFIG_PARAMETERS='url.http://hunter2@a.example.insteadof'='a'",
         "GIT_CONFIG_PARAMETERS='url.http://a.example.insteadof'='a'"},
        // Here it is not.
        {"UV_INDEX=https://aws:hunter2@a.example", "UV_INDEX=https://aws@a.example"},
        {"DATABASE_URL=postgres://app:hunter2@a.example", "DATABASE_URL=postgres://app@a.example"},
        // More may be hidden in these, or the host would change.
        {"URL=postgres://a:hunter2@a.example/db?sslpassword=hunter3"},
        {"SERVICES={\"uri\": \"postgres://a:hunter2@a.example\", \"pin\": 1234}"},
        {"URL=https://a:hun@ter/2@a.example"},
        {"URL=https://a.example:80?to=me@b.example"},
        {"MAVEN_OPTS=-Xmx1g -Dhttp.proxyUser=me -Dhttp.proxyPassword='hun ter2' -Dname=\"a b\"",
         "MAVEN_OPTS=-Xmx1g -Dname=\"a b\""},
        {"JAVA_TOOL_OPTIONS=-Drepo=https://ci:hunter2@a.example -Ddb=jdbc:x://a?password=hunter2",
         "JAVA_TOOL_OPTIONS=-Drepo=https://a.example"},
        {"JAVA_OPTS=-Djavax.net.ssl.keyStore=/a -Djavax.net.ssl.keyStorePassword=hunter2"},
        {"TOOL_ARGS=--token hunter2 --no-auth file --api-key=hunter3", "TOOL_ARGS=--no-auth file"},
        {"GIT_CONFIG_PARAMETERS='a.b'='it'\\''s' 'http.extraheader'='Authorization: basic aHVudGVy' 'c.d=e' "
         "'x.password=hunter2' 'url.https://ci:hunter2@a.example/.insteadof'='git@a.example:'",
         "GIT_CONFIG_PARAMETERS='a.b'='it'\\''s' 'c.d=e' "
         "'url.https://a.example/.insteadof'='git@a.example:'"},
    };
    each_case(item, cases) {
        AUTO_FREE char *rest = NULL;
        expect(variable_strip((*item)[0], &rest), "%s is let through", (*item)[0]);
        expect_text(rest ? rest : "nothing", (*item)[1] ? (*item)[1] : "nothing");
    }
}

static void expect_words(const strings *words, const char *expected)
{
    AUTO_BUFFER struct buffer text = {0};
    vector_each(word, words)
        buffer_format(&text, "%s%s", text.length ? " " : "", *word);
    expect_text(buffer_text(&text), expected);
}

#define AWS "AWS_ACCESS_KEY_ID=a AWS_SECRET_ACCESS_KEY=b"
#define GIT_PAIRS                                                                                            \
    "GIT_CONFIG_KEY_0=a.token GIT_CONFIG_VALUE_0=abc GIT_CONFIG_KEY_1=credential.helper "                    \
    "GIT_CONFIG_VALUE_1=store"

static void a_set_stays_or_goes_together(void **state)
{
    static const struct {
        const char *identity, *given, *kept, *removed, *edited;
    } cases[] = {
        {"", "SSH_AGENT_PID=7 SSH_AUTH_SOCK=/a LANG=C", "LANG=C", "SSH_AGENT_PID SSH_AUTH_SOCK", ""},
        {"'passEnv': ['SSH_AUTH_SOCK']", "SSH_AGENT_PID=7 SSH_AUTH_SOCK=/a",
         "SSH_AGENT_PID=7 SSH_AUTH_SOCK=/a", "", ""},
        {"", "UV_INDEX_A_USERNAME=a UV_INDEX_A_PASSWORD=b UV_INDEX_B_USERNAME=c PGUSER=d PGPASSWORD=e",
         "UV_INDEX_B_USERNAME=c PGUSER=d", "PGPASSWORD UV_INDEX_A_PASSWORD UV_INDEX_A_USERNAME", ""},
        {"", "VAULT_CLIENT_CERT=/a VAULT_CLIENT_KEY=/b VAULT_CACERT=/c", "VAULT_CACERT=/c",
         "VAULT_CLIENT_CERT VAULT_CLIENT_KEY", ""},
        {"'passEnv': ['AWS_ACCESS_KEY_ID']", AWS " AWS_REGION=c", "AWS_REGION=c",
         "AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY", ""},
        {"'passEnv': ['AWS_ACCESS_KEY_ID', 'AWS_SECRET_ACCESS_KEY']", AWS, AWS, "", ""},
        {"'passEnv': ['AWS_ACCESS_KEY_ID'], 'tokenCommands': {'AWS_SECRET_ACCESS_KEY': ['mint']}", AWS,
         "AWS_ACCESS_KEY_ID=a", "", ""},
        {"", "GIT_CONFIG_COUNT=2 " GIT_PAIRS,
         "GIT_CONFIG_KEY_0=credential.helper GIT_CONFIG_VALUE_0=store GIT_CONFIG_COUNT=1",
         "GIT_CONFIG_KEY_0 GIT_CONFIG_VALUE_0", ""},
        {"'passEnv': ['GIT_CONFIG_VALUE_0']", "GIT_CONFIG_COUNT=2 " GIT_PAIRS,
         GIT_PAIRS " GIT_CONFIG_COUNT=2", "", ""},
        {"", "A=x://a:hunter2@b", "A=x://a@b", "", "A"},
        {"'tokenScope': 'inherit'", "A=x://a:hunter2@b", "A=x://a:hunter2@b", "", ""},
    };
    each_case(item, cases) {
        AUTO_FREE char *policy = format_string("{'identity': {%s}}", item->identity);
        given(policy);
        AUTO_FREE char *text = copy_string(item->given);
        AUTO_VECTOR VECTOR(char *) variables = { 0 };
        for (char *rest = text; rest;)
            vector_push(&variables, strsep(&rest, " "));
        vector_push(&variables, NULL);
        AUTO_STRINGS strings kept = {0};
        CLEANUP(stripped_free) struct stripped stripped = {0};
        variables_strip(&sandbox, variables.items, &kept, &stripped);
        expect_words(&kept, item->kept);
        expect_words(&stripped.removed, item->removed);
        expect_words(&stripped.edited, item->edited);
    }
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
        cmocka_unit_test(a_harmless_name_lets_no_credential_through),
        cmocka_unit_test(a_password_goes_and_the_rest_of_the_value_stays),
        cmocka_unit_test(a_set_stays_or_goes_together),
        cmocka_unit_test(a_credential_needs_the_policy_and_the_ceiling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

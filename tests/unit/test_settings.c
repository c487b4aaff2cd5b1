// Copies of the tools' settings, made by the rules that the baseline has for each tool.
#include "support.h"

#include "policy/profiles.h"
#include "policy/settings.h"

#define PEM_KEY "-----BEGIN PRIVATE KEY-----\nhunter2hunter2\nhunter2=\n-----END PRIVATE KEY-----"

struct sample {
    const char *tool, *text;
    const char *copy; // Without the note at its end. NULL if it is the same.
};

static const struct sample samples[] = {
    {"npm", "ignore-scripts=true\n@auth:registry=https://example.com/"
            "a\nalways-auth=true\nauth-type=web\nsave-exact\n"},
    {"npm", "//example.com/:_authToken=${NPM_TOKEN}\nregistry=https://${USER}:${PASS}@example.com/\n"},
    {"npm", "ca[]=\"a#b\"\ninit-author-email=me@example.com\nregistry=https://example.com:8443/@a/\n"},
    {"npm", "; _auth=hunter2\n//example.com/:_authToken=hunter2\nfund = false # hunter2\n",
     "fund = false \n"},
    {"npm", "_auth = hunter2\n//example.com/:_password=\"hunter2\"\n_authToken=${A:-hunter2}\notp=hunter2\n",
     ""},
    {"npm", "registry=https://me:hun#ter;2@example.com/ ;hunter2\n", "registry=https://example.com/ \n"},
    {"npm", "proxy=http://me:hunter2/x@y@example.com:80\n", "proxy=http://example.com:80\n"},
    {"npm", "registry=https://hunter2hunter2hunter2@example.com/\n", "registry=https://example.com/\n"},
    {"npm", "registry=https://example.com/?a=1&token=hunter2&b=2\n",
     "registry=https://example.com/?a=1&token=&b=2\n"},
    {"npm", "key=\"" PEM_KEY "\"\nfund=false\nhunter2==\nnpm_hunter2\n", "fund=false\n"},
    {"npm", "//example.com/:keyfile=/a\nnote=ghp_hunter2hunter2hunter2\n", ""},
    {"yarn-1", "\"@a:registry\" \"https://example.com\"\n--install.ignore-scripts true\n"},
    {"yarn-1",
     "\"//example.com/:_authToken\" \"hunter2\"\n_authToken: hunter2\nregistry "
     "\"https://a:hunter2@example.com\"\n",
     "registry \"https://example.com\"\n"},
    {"pip",
     "[global]\nindex-url: https://example.com/simple\ntrusted-host =\n    a.example\n    b.example\n"},
    {"pip",
     "[global]\nextra-index-url =\n  https://a:hunter2@a.example\n  # hunter2\n\n  https://b.example\n"
     "proxy = me:hunter2@example.com:80\nclient-cert = /a\n",
     "[global]\nextra-index-url =\n  https://a.example\n  https://b.example\nproxy = example.com:80\n"},
    {"go",
     "GOFLAGS=-mod=mod\nGONOSUMDB=\nGOPROXY=https://a:hunter2@a.example,https://b:hunter2@b.example|direct\n",
     "GOFLAGS=-mod=mod\nGONOSUMDB=\nGOPROXY=https://a.example,https://b.example|direct\n"},
    {"gradle", "org.gradle.caching=true\nsystemProp.https.proxyHost=example.com\nuseMirror "
               "true\nrepoUrl=https\\://example.com\n"},
    {"gradle",
     "ossrh=hunter2\nsigning.password : hunter2\\\n  hunter2\nsystemProp.http.proxyPassword hunter2\n! "
     "hunter2\n"
     "org.gradle.jvmargs=-Xmx1g \\\n  -Dhttp.proxyPassword=hunter2 "
     "-ea\nrepoUrl=https\\://a\\:hunter2@example.com\n",
     "ossrh=\nsigning.password=\nsystemProp.http.proxyPassword=\norg.gradle.jvmargs=-Xmx1g "
     "-Dhttp.proxyPassword= -ea\n"
     "repoUrl=https\\://example.com\n"},
    {"cargo",
     "[alias]\ngen-key = \"run -- # x\"\n[target.'cfg(all(a = \"]\"))']\nrustflags = [\"-C\", 'a=\\']\n"
     "[registry]\nglobal-credential-providers = [\"cargo:token\"]\n[a]\nb.\"c.d\" = 1979-05-27 07:32:00\n"},
    {"cargo",
     "[registries.a] # hunter2\nindex = \"sparse+https://example.com/\"\ntoken = \"\"\"\nhunter2\nb = "
     "'hunter2'\"\"\"\n"
     "[registries]\nb = { token = 'hunter2', index = \"https://a:hunter2@example.com\" }\nc.token = "
     "\"hunter2\"\n"
     "[env]\nAPI_TOKEN = { value = \"hunter2\", force = true }\nA = [\n  'a', # hunter2\n  'b',\n]\n",
     "[registries.a]\nindex = \"sparse+https://example.com/\"\n[registries]\nb = {index = "
     "\"https://example.com\"}\n"
     "[env]\nAPI_TOKEN = {force = true}\nA = ['a', 'b']\n"},
    {"uv",
     "publish-token = 'hunter2'\n[[index]]\nurl = \"https://a:hunter2@example.com/simple\"\ndefault = true\n",
     "[[index]]\nurl = \"https://example.com/simple\"\ndefault = true\n"},
    {"poetry",
     "[pypi-token]\na = 'hunter2'\n[http-basic.a]\nusername = 'hunter2'\n[virtualenvs]\nin-project = true\n",
     "[virtualenvs]\nin-project = true\n"},
    {"bun",
     "[install.scopes]\n\"@auth\" = 'https://a:hunter2@example.com'\na = { token = '$NPM_TOKEN', password = "
     "'hunter2' }\n",
     "[install.scopes]\n\"@auth\" = 'https://example.com'\na = {token = '$NPM_TOKEN'}\n"},
    {"yarn", "enableScripts: false\nnpmAuthToken: \"${NPM_TOKEN}\"\nunsafeHttpWhitelist:\n- "
             "a.example\nnpmScopes:\n  auth:\n"
             "    npmRegistryServer: https://example.com\n"},
    {"yarn",
     "---\n# hunter2\nnpmAuthToken: >-\n  hunter2\n\n  a: hunter2\nnpmAuthIdent:\n  hunter2\n  "
     "hunter2\nnpmRegistries:\n"
     "  //a.example:\n    npmAuthToken: 'hunter2\n      it''s'\n  \"//b.example\": {npmAlwaysAuth: true, "
     "npmAuthToken: hunter2}\n"
     "nodeLinker: pnpm # hunter2\nlogFilters:\n  - code: YN0002\n    level: discard\n",
     "npmRegistries:\n  //a.example: {}\n  \"//b.example\": {npmAlwaysAuth: true}\nnodeLinker: pnpm "
     "\nlogFilters:\n  -\n"
     "    code: YN0002\n    level: discard\n"},
    {"gh", "version: \"1\"\neditor:\naliases:\n    co: pr checkout\n    up: |\n        !git fetch # a\n      "
           "  git rebase\n"},
    {"gh",
     "example.com:\n    users:\n        me:\n            oauth_token: hunter2\n    oauth_token: hunter2\n    "
     "user: me\n",
     "example.com:\n    users:\n        me: {}\n    user: me\n"},
    {"maven", "<?xml version=\"1.0\"?>\n<settings xmlns=\"a>\">\n <offline/>\n "
              "<mirrors><mirror><url>https://example.com</url></mirror></mirrors>\n</settings>\n"},
    {"maven",
     "<!-- hunter2 "
     "--><settings><servers><server><configuration><value>hunter2</value></configuration></server></servers>"
     "<proxies><proxy "
     "a='hunter2'>hunter2<port>80</port><password><![CDATA[</password>hunter2]]></password></proxy></proxies>"
     "<profiles><profile><properties><ossrh>hunter2</ossrh><skip>true</skip><a.url>http://a:hunter2@b<!-- "
     "hunter2 -->.example</a.url>"
     "<gpg.passphrase>${env.A}</gpg.passphrase></properties></profile></profiles></settings>",
     "<settings><proxies><proxy><port>80</port></proxy></proxies><profiles><profile><properties><skip>true</"
     "skip>"
     "<a.url>http://b.example</a.url><gpg.passphrase>${env.A}</gpg.passphrase></properties></profile></"
     "profiles></settings>\n"},
    {"docker",
     "{\"auths\": {\"a\": {\"auth\": \"hunter2\"}}, \"credsStore\": \"hunter2\", \"HttpHeaders\": {\"a\": "
     "\"hunter2\"},"
     "\"proxies\": {\"httpProxy\": \"http:\\/\\/a:hunter2@b\", \"token\": [\"hunter2\"]}}",
     "{\n\t\"proxies\":\t{\n\t\t\"httpProxy\":\t\"http://b\"\n\t}\n}\n"},
    {"git", "[user]\n\tsigningkey = \"ABC\"\n[credential \"https://me@example.com\"]\n\thelper = \"!f() { "
            "echo password=$A; }; f\"\n"},
    {"git",
     "[url \"https://a:hunter2@example.com\"]\ninsteadOf = a\n[http]\nextraHeader = "
     "hunter2\nsslVerify\n[github]token=hunter2",
     "[http]\n\tsslverify = \"true\"\n"},
    // Passwords as generators make them, and addresses that only look as if they had one.
    {"pip", "[global]\nindex-url = https://me:hun'ter2@example.com\n",
     "[global]\nindex-url = https://example.com\n"},
    {"npm", "registry=https://me:/hunter2@example.com\n", "registry=https://example.com\n"},
    {"go", "GOPROXY=https://a.example:8080,https://me:hunter2@b.example\n",
     "GOPROXY=https://a.example:8080,https://b.example\n"},
    {"maven", "<settings><url><![CDATA[https://example.com/?token=hunter2]]></url></settings>",
     "<settings><url><![CDATA[https://example.com/?token=]]></url></settings>\n"},
    // A token for the user.
    {"pip",
     "[global]\nextra-index-url =\n    https://hunter2@a.example/simple\n    "
     "HTTP://hunter2:@b.example\nproxy = hunter2@c.example:80\n",
     "[global]\nextra-index-url =\n    https://a.example/simple\n    HTTP://b.example\nproxy = "
     "c.example:80\n"},
    {"gradle", "repoUrl=https\\://hunter2@example.com\n", "repoUrl=https\\://example.com\n"},
    {"git",
     "[url \"https://hunter2@example.com\"]\ninsteadOf = a\n[remote \"a\"]\nurl = "
     "git+https://hunter2@example.com\n",
     "[remote \"a\"]\n\turl = \"git+https://example.com\"\n"},
    {"pip", "[global]\nfind-links = https://oauth2accesstoken@a.example https://${TOKEN}@a.example "
            "ssh://me@a.example "
            "https://me:${TOKEN}@a.example https://a.example?to=me@b.example\n"},
    // Names that the environment loses too.
    {"gradle",
     "org.gradle.jvmargs=-Daws.secretKey=hunter2 -Ddb.pass=hunter2 "
     "-Dsort.key=a\nslackWebhookUrl=https://example.com/hunter2\n",
     "org.gradle.jvmargs=-Daws.secretKey= -Ddb.pass= -Dsort.key=a\nslackWebhookUrl=\n"},
    {"cargo",
     "[env]\nOPENAI_KEY = { value = 'hunter2' }\nGH_PAT.value = 'hunter2'\n[env.DB_PASS]\nvalue = "
     "'hunter2'\n",
     "[env]\nOPENAI_KEY = {}\n[env.DB_PASS]\n"},
    // As the items of a list.
    {"cargo",
     "[alias]\na = ['publish', '--token', 'hunter2']\nb = ['run', '--', 'sshpass', '-p', 'hunter2']\nc = "
     "['publish', '--token', '$A']\n",
     "[alias]\nc = ['publish', '--token', '$A']\n"},
    {"yarn", "a:\n  - --password\n  - hunter2\nb: c\n", "b: c\n"},
    {"docker", "{\"a\": [\"curl\", \"-u\", \"me:hunter2\"]}", "{\n}\n"},
    // Where a client takes one.
    {"git",
     "[core]\nsshCommand = sshpass -p hunter2 ssh\n[alias]\na = !sh -c 'mysql -phunter2'\nb = !sqlplus "
     "me/hunter2@orcl\n",
     ""},
    {"git", "# a = !sshpass -p hunter2 ssh\n", ""},
    {"git", "[alias]\n\ta = \"!sshpass -p $A ssh -p 22 a; go install a/b@latest; npx @a/b@1\"\n"},
    {"cargo",
     "[env]\nA = 'jdbc:oracle:thin:me/hunter2@orcl'\nB = 'me/hunter2@db.example:1521/a'\nAPP_DB = "
     "'me/hunter2@orcl'\nC = 'a/b@v1'\n",
     "[env]\nC = 'a/b@v1'\n"},
    // Beneath a credential's name.
    {"cargo", "auth.a = 'hunter2'\n[tokens]\na = 'hunter2'\n[env]\nsecrets = { a = { b = 'hunter2' } }\n",
     "[tokens]\n[env]\nsecrets = {a = {}}\n"},
    {"yarn", "credentials:\n  a: hunter2\nwebhooks:\n  a: https://example.com/hunter2\n",
     "credentials: {}\nwebhooks: {}\n"},
    {"pip", "[passwords]\na = hunter2\n", "[passwords]\n"},
    {"maven", "<settings><apiKeys><a>hunter2</a></apiKeys></settings>",
     "<settings><apiKeys></apiKeys></settings>\n"},
    {"git", "[a \"tokens\"]\nb = hunter2\n[branch \"auth\"]\nremote = a\n",
     "[branch \"auth\"]\n\tremote = \"a\"\n"},
    {"cargo",
     "[profile.dev.package.jsonwebtoken]\nopt-level = 3\n[registries.auth]\nindex = 'https://example.com'\n"},
    {"gradle", "systemProp.http.auth.preference=basic\n"},
    // With no "=" before them.
    {"yarn-1", "env:\n  NPM_TOKEN hunter2\n", ""},
    {"yarn-1", "# \"//example.com/:_authToken\" \"hunter2\"\n", ""},
    {"yarn", "# npmAuthIdent: \"me:hunter2\"\n", ""},
    {"cargo", "[alias]\nup = 'publish --token hunter2'\n", "[alias]\n"},
    {"git",
     "[alias]\na = !curl -H 'Authorization: token hunter2'\nb = !curl -H 'PRIVATE-TOKEN: hunter2'\n"
     "c = !curl -su me:hunter2 example.com\nd = !GH_TOKEN=${A:-hunter2} gh\n",
     "[alias]\n\td = \"!GH_TOKEN= gh\"\n"},
    {"git", "[alias]\n\ta = \"!curl -u me:$A -H 'Authorization: token $A' --token $A\"\n"
            "\tb = \"log --format=%(trailers:key=Fixes)\"\n\tc = \"!unset GH_TOKEN GITHUB_TOKEN; git push -u "
            "me:main\"\n"
            "\td = \"!SSH_AUTH_SOCK=~/agent GH_TOKEN=${A:-$B} git push\"\n"},
    {"npm",
     "ca=\"-----BEGIN CERTIFICATE-----\\nAA\\n-----END CERTIFICATE-----\"\n# ghp_hunter2hunter2hunter2\n",
     "ca=\"-----BEGIN CERTIFICATE-----\\nAA\\n-----END CERTIFICATE-----\"\n"},
};

static const cJSON *tool_called(const char *name)
{
    static profiles all;
    if (!all.count)
        expect_success(profiles_load(NULL, &all));
    vector_each(profile, &all)
        vector_each(tool, &profile->policy.lists[LIST_TOOL_SETTINGS])
            if (text_equal(tool->text, name))
                return tool->value;
    give_up(__FILE__, __LINE__, "no tool %s", name);
}

static void check_copy(const struct sample *sample, const struct buffer *text)
{
    AUTO_SETTINGS_COPY struct settings_copy copy = {0};
    expect(settings_copy(tool_called(sample->tool), text, &copy) == 0, "%s: %s", sample->text,
           error_message());
    expect(copy.has_credential == (sample->copy != NULL), "wrong about a credential in %s", sample->text);
    char *note = strstr(copy.text.bytes ? copy.text.bytes : "", " picket has left");
    while (note && note > copy.text.bytes && note[-1] != '\n')
        *--note = '\0';
    expect_text(buffer_text(&copy.text), sample->copy ? sample->copy : sample->text);
}

static void a_copy_has_all_but_the_credentials(void **state)
{
    each_case(sample, samples)
        check_copy(sample, &(struct buffer){(char *)sample->text, strlen(sample->text)});
}

static void a_file_that_was_saved_on_windows_gives_the_same_copy(void **state)
{
    each_case(sample, samples) {
        AUTO_BUFFER struct buffer text = {0};
        buffer_add_string(&text, "\xef\xbb\xbf");
        for (const char *at = sample->text; *at; at++)
            buffer_add_string(&text, *at == '\n' ? "\r\n" : (char[]){*at, '\0'});
        check_copy(sample, &text);
    }
}

static void what_is_not_understood_gives_no_copy(void **state)
{
    const struct sample broken[] = {
        {"cargo", "a = 1\ntoken = \"hunter2\nb = 2\n", "line 2"},
        {"cargo", "a = 1 token = 'hunter2'\n", "line 1"},
        {"cargo", "[a\ntoken = 'hunter2'\n", "line 1"},
        {"yarn", "a: &a hunter2\nnpmAuthToken: *a\n", "line 1"},
        {"yarn", "a: b\n  npmAuthToken: hunter2\n", "line 2"},
        {"yarn", "a: b\n---\nhunter2\n", "line 2"},
        {"yarn", "hunter2\n", "line 1"},
        {"pip", "[global\na = hunter2\n", "line 1"},
        {"maven", "<!DOCTYPE a [<!ENTITY b 'hunter2'>]>\n<settings/>", "line 1"},
        {"maven", "<settings>\n<a><password>hunter2</a></settings>", "line 2"},
        {"maven", "<settings><!-- hunter2", "line 1"},
        {"docker", "{\"auths\": ", "line 1"},
        {"git", "[a]\ntoken = \"hunter2\n", "git would refuse"},
    };
    each_case(sample, broken) {
        AUTO_SETTINGS_COPY struct settings_copy copy = {0};
        struct buffer text = {(char *)sample->text, strlen(sample->text)};
        expect_refusal(settings_copy(tool_called(sample->tool), &text, &copy), sample->copy);
        expect(!copy.text.length && !copy.kept.count, "something was kept of %s", sample->text);
    }
    AUTO_SETTINGS_COPY struct settings_copy copy = {0};
    expect_refusal(settings_copy(tool_called("npm"), &(struct buffer){BYTES("\xff\xfe_\0a\0")}, &copy),
                   "UTF-8");
}

// As an editor or a full disk leaves a file. Under the sanitizers, this also finds a read past the end.
static void a_file_that_is_cut_short_or_damaged_is_scanned_safely(void **state)
{
    each_case(sample, samples)
        for (size_t length = 0; sample->text[length]; length++)
            for (int is_cut = 0; is_cut < 2; is_cut++) {
                AUTO_BUFFER struct buffer text = {0};
                buffer_add(&text, sample->text, length);
                if (!is_cut)
                    buffer_format(&text, "%c%s", random_item("\n\"'\\#[]{}<>:=-, "),
                                  sample->text + length + 1);
                AUTO_SETTINGS_COPY struct settings_copy copy = {0};
                expect(settings_copy(tool_called(sample->tool), &text, &copy) == 0 || !copy.text.length,
                       "a failure left a copy of %s", text.bytes);
            }
}

static void deep_nesting_is_refused(void **state)
{
    const struct sample nested[] = {{"cargo", "a = ", "["}, {"yarn", "a:\n", "- "}, {"maven", "", "<a>"}};
    each_case(sample, nested) {
        AUTO_FREE char *levels = repeated(sample->copy, 50000);
        AUTO_BUFFER struct buffer text = {0};
        buffer_format(&text, "%s%s", sample->text, levels);
        AUTO_SETTINGS_COPY struct settings_copy copy = {0};
        expect_refusal(settings_copy(tool_called(sample->tool), &text, &copy), "line");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_copy_has_all_but_the_credentials),
        cmocka_unit_test(a_file_that_was_saved_on_windows_gives_the_same_copy),
        cmocka_unit_test(what_is_not_understood_gives_no_copy),
        cmocka_unit_test(a_file_that_is_cut_short_or_damaged_is_scanned_safely),
        cmocka_unit_test(deep_nesting_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

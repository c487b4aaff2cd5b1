#include "support.h"

#include "event/redact.h"
#include "policy/source.h"

#define FILL "0123456789abcdefghij"

// What becomes of a word, or NULL if nothing. Returns a string to free.
static char *redact_word(const char *word, const char *previous)
{
    AUTO_STRINGS strings line = {0};
    strings_keep(&line, copy_string("tool"));
    strings_keep(&line, copy_string(previous));
    strings_keep(&line, copy_string(word));
    return redact_line(&line) ? copy_string(line.items[2]) : NULL;
}

static void credentials_are_taken_out(void **state)
{
    static const struct {
        const char *previous, *word, *expected;
    } cases[] = {
        {"", "ghp_" FILL, REDACTED},
        {"-c", "echo sk-" FILL "x | tee a", "echo " REDACTED " | tee a"},
        {"", "eyJhbGci" FILL "." FILL "." FILL, REDACTED},
        {"", "--token=hunter2", "--token=" REDACTED},
        {"--password", "two words", REDACTED},
        {"--api-key", "hunter2", REDACTED},
        {"-c", "login --password hunter2 --verbose", "login --password " REDACTED " --verbose"},
        {"", "GH_TOKEN=hunter2", "GH_TOKEN=" REDACTED},
        {"-c", "A=1 DB_PASSWORD='hunter2' run", "A=1 DB_PASSWORD='" REDACTED "' run"},
        {"-H", "Authorization: Bearer hunter2", "Authorization: Bearer " REDACTED},
        {"-c", "http.extraHeader=AUTHORIZATION: basic aHVudGVyMg==",
         "http.extraHeader=AUTHORIZATION: basic " REDACTED},
        {"-H", "x-api-key: hunter2", "x-api-key: " REDACTED},
        {"-d", "{\"user\":\"a\",\"password\": \"hunter2\"}",
         "{\"user\":\"a\",\"password\": \"" REDACTED "\"}"},
        {"-u", "alice:hunter2", "alice:" REDACTED},
        {"", "https://alice:hun@ter2@git.example/a.git", "https://alice:" REDACTED "@git.example/a.git"},
        {"", "https://" FILL "@git.example/", "https://" REDACTED "@git.example/"},
        {"", "https://ghp_" FILL ":x-oauth-basic@git.example/", "https://" REDACTED "@git.example/"},
        {"", "https://x-access-token:hunter2@git.example/a",
         "https://x-access-token:" REDACTED "@git.example/a"},
        {"", "https://a.example/?page=2&access_token=hunter2&sig=abcdef&b=1",
         "https://a.example/?page=2&access_token=" REDACTED "&sig=" REDACTED "&b=1"},
        {"", "-----BEGIN EC PRIVATE KEY-----\nAbC+/=\n-----END EC PRIVATE KEY-----",
         "-----BEGIN EC PRIVATE KEY-----" REDACTED "-----END EC PRIVATE KEY-----"},
        {"--password", "abc", REDACTED},
        {"", "--password=a&b $c", "--password=" REDACTED},
        {"env", "PGPASSWORD=a&b c", "PGPASSWORD=" REDACTED},
        {"", "postgres://app:a$b&c@db/app", "postgres://app:" REDACTED "@db/app"},
        {"", "host=db password='a b'", "host=db password='" REDACTED "'"},
        {"-d", "{\"password\":\"a\\\" $b\"}", "{\"password\":\"" REDACTED "\"}"},
        {"", "Server=db;Pwd=hunter2;Uid=a", "Server=db;Pwd=" REDACTED ";Uid=a"},
        // No command can hide in what is taken out.
        {"-c", "A_TOKEN=abcd;rm -r x", "A_TOKEN=" REDACTED ";rm -r x"},
        {"-c", "A_TOKEN=abcd$(rm x)", "A_TOKEN=" REDACTED "$(rm x)"},
    };
    each_case(item, cases) {
        AUTO_FREE char *redacted = redact_word(item->word, item->previous);
        expect_text(redacted ? redacted : "(unchanged)", item->expected);
    }
}

static void ordinary_words_are_left(void **state)
{
    static const char *const cases[][2] = {
        {"", ""},
        {"-m", "Fix the token parser: it dropped a key"},
        {"", "ssh://git@git.example/a.git"},
        {"", "https://a.example:8443/path@v2?page=2"},
        {"--user", "1000:1000"},
        {"--key", "2"},
        {"--password", "--verbose"},
        {"", "src/tokenizer.c"},
        {"", "task-0123456789abcdefghijklmnop"},
        {"-c", "curl -H \"Authorization: Bearer $TOKEN\""},
        {"", "-DMAX_TOKENS=4096"},
        {"", "TOKEN="},
        {"", "TOKEN:"},
        {"", "://"},
        {"--password-stdin", "registry.example"},
        {"--no-password", "database"},
        {"", "--token-file=/run/token"},
    };
    each_case(item, cases) {
        AUTO_FREE char *redacted = redact_word((*item)[1], (*item)[0]);
        expect(!redacted, "%s became %s", (*item)[1], redacted);
    }
}

// In these, @ stands for the secret.
static const char *const client_lines[] = {
    "mysql -uapp -p@ shop",
    "/usr/bin/mariadb-dump -h mysql -vp@",
    "mysqladmin -u root password @",
    "mariadb-backup --backup -p @",
    "influx setup -u app -p @",
    "samba-tool user list --username=app%@",
    "openssl mac -macopt hexkey:@ HMAC",
    "mongosh -u app -p @ --quiet",
    "redis-cli -p 6379 -a @ ping",
    "redis-cli AUTH @",
    "sqlcmd -S db -U sa -P @",
    "sqlplus -s scott/@",
    "cqlsh -u app -p @",
    "mosquitto_pub -p 1883 -P @ -t news",
    "rabbitmqctl add_user app @",
    "curl -fsSu app:@ https://a.example:8443/",
    "curl -uapp:@ -U proxy:@ --user=app:@ --oauth2-bearer @",
    "http -a @ a.example",
    "lftp -u app,@ a.example",
    "smbclient //files/share -U app%@",
    "sshpass -p @ ssh -p 22 host",
    "sshpass -p@ scp -p a host:",
    "sshpass -P prompt -p @ ssh host",
    "ldapsearch -xw @ -b dc=example",
    "ipmitool -U admin -P @ -p 623 power status",
    "snmpwalk -v2c -c @ host",
    "docker login -u app -p @ registry.example",
    "python3 /usr/bin/az login -u app -p=@",
    "helm registry login -p @ registry.example",
    "kubectl create secret generic db --from-literal=admin=@",
    "twine upload -u app -p @ dist/a.whl",
    "npm config set //registry.example/:_authToken @",
    "aws configure set aws_secret_access_key @",
    "gh secret set DEPLOY -b @",
    "vault login @",
    "htpasswd -bc users app @",
    "openssl pkcs12 -passin pass:@ -in a.p12",
    "openssl enc -aes256 -k @ -kfile name",
    "keytool -list -storepass @",
    "ssh-keygen -t ed25519 -N @ -f id",
    "zip -rP @ a.zip src",
    "unzip -P@ -p a.zip",
    "7z x -p@ a.7z",
    "useradd -m -p @ app",
    "sudo -u postgres timeout 5 docker exec -it db mysql -p@",
};

static char *filled(const char *text, const char *secret)
{
    struct buffer result = {0};
    for (; *text; text++)
        buffer_add(&result, *text == '@' ? secret : text, *text == '@' ? strlen(secret) : 1);
    return buffer_take(&result);
}

// The words of `line`, with the secret put in, after redaction.
static char *redacted_argv(const char *line, const char *secret)
{
    AUTO_FREE char *copy = copy_string(line);
    AUTO_STRINGS strings words = {0};
    for (char *rest = copy, *word; (word = strsep(&rest, " "));)
        strings_keep(&words, filled(word, secret));
    redact_line(&words);
    struct buffer joined = {0};
    vector_each(word, &words)
        buffer_format(&joined, "%s%s", word == words.items ? "" : " ", *word);
    return buffer_take(&joined);
}

static void a_clients_password_is_taken_out(void **state)
{
    static const char *const secrets[] = {"zq", "zq7 $z&q;(z)'q\""};
    each_case(line, client_lines) {
        AUTO_FREE char *expected = filled(*line, REDACTED);
        each_case(secret, secrets) {
            AUTO_FREE char *redacted = redacted_argv(*line, *secret);
            expect_text(redacted, expected);
        }
    }
}

static void so_it_is_within_a_script(void **state)
{
    static const char *const secrets[][2] = {{"zq", REDACTED},
                                             {"'z $q;`z`'", "'" REDACTED "'"},
                                             {"\"z q$z\"", "\"" REDACTED "\""},
                                             {"z\\&q", REDACTED}};
    each_case(line, client_lines)
        each_case(secret, secrets) {
            AUTO_FREE char *script = format_string("mkdir -p a && %s >log 2>&1; ssh -p 22 host", *line);
            AUTO_FREE char *plain = filled(script, (*secret)[0]), *expected = filled(script, (*secret)[1]);
            AUTO_FREE char *redacted = redact_word(plain, "-c");
            expect_text(redacted ? redacted : plain, expected);
            // A daemon redacts what its client has redacted already.
            AUTO_FREE char *again = redact_word(expected, "-c");
            expect_text(again ? again : expected, expected);

            for (int depth = 0; depth < 3; depth++) {
                AUTO_FREE char *quoted = text_for_shell(plain);
                free(plain);
                plain = format_string("ssh host sh -c %s", quoted);
                AUTO_FREE char *nested = redact_text(plain);
                expect(nested && !strstr(nested, "zq") && !strstr(nested, "z q") && !strstr(nested, "&q") &&
                           !strstr(nested, "$q") && strstr(nested, "mkdir -p a"),
                       "%s became %s", plain, nested);
            }
        }
}

static void a_script_is_read_as_a_shell_reads_it(void **state)
{
    static const char *const scripts[] = {
        "echo @ | sudo -S true",
        "printf '%s\\n' @ |\n docker login --password-stdin registry.example",
        "echo app:@ | sudo chpasswd",
        "gh auth login --with-token <<< @",
        "mysql -h $(cat host) \\\n  -p@ <a.sql",
        "echo \"$(mysql -p@ -e 'select 1')\" `redis-cli -a @ ping`",
        "mysql -p@$(rm -r x)",
        "mysql -p@;rm -r x",
        "mysql -e \"CREATE USER app IDENTIFIED BY '@'\"",
        "psql -c \"alter user app password '@';\"",
        "curl -d \"{\\\"password\\\":\\\"@\\\"}\"",
        "# it's needed\nmysql -p@",
    };
    each_case(script, scripts) {
        AUTO_FREE char *plain = filled(*script, "hunter2"), *expected = filled(*script, REDACTED);
        AUTO_FREE char *redacted = redact_text(plain);
        expect_text(redacted ? redacted : plain, expected);
    }
}

static void ordinary_commands_stay_readable(void **state)
{
    static const char *const lines[] = {
        "mkdir -p src/a",
        "ssh -p 22 host",
        "psql -p 5432 -U app",
        "mysql -p shop -P 3306 -uapp --port=3306",
        "mongosh -p --host db",
        "redis-cli -p 6379 get key",
        "influx write -b metrics -p ms",
        "docker run -p 8080:80 image",
        "docker run --name mongo -p 27017:27017 mongo",
        "sshpass -e ssh -p 2222 host",
        "curl -u app -b jar -o out https://a.example:8443/",
        "unzip -p a.zip name",
        "htpasswd -c users app",
        "cargo test -p core",
        "git log -p main",
        "git config user.name Ann",
        "openssl rsa -passin env:PHRASE",
    };
    static const char *const scripts[] = {
        "mysql -e 'select 1'; mkdir -pv a | grep -pattern",
        "mysql -p$DB -p\"${DB}\"; sshpass -p \"$(cat file)\" ssh host",
        "echo text | sudo tee file; echo text || sudo -S true",
        "grep password 'notes.txt'",
    };
    each_case(line, lines) {
        AUTO_FREE char *redacted = redacted_argv(*line, ""), *within = redact_text(*line);
        expect_text(redacted, *line);
        expect(!within, "%s became %s", *line, within);
    }
    each_case(script, scripts) {
        AUTO_FREE char *redacted = redact_text(*script);
        expect(!redacted, "%s became %s", *script, redacted);
    }
}

// The daemon reads the list unchecked.
static void the_list_of_clients_is_well_formed(void **state)
{
    AUTO_JSON cJSON *document = NULL;
    expect_success(source_read("policy/secret-arguments.json", &document));
    const cJSON *clients = json_member(document, "clients"), *client, *member, *item;
    assert_true(cJSON_GetArraySize(clients) > 0);
    cJSON_ArrayForEach(client, clients) {
        expect_success(
            source_check_object("the list", client, "a client",
                                STRINGS("programs", "when", "options", "attached", "after", "flags",
                                        "separator", "last", "operands", "input", "endsAtOperand")));
        cJSON_ArrayForEach(member, client) {
            bool is_list = strstr("programs when options attached after", member->string);
            expect(is_list == (bool)cJSON_IsArray(member), "line %d: %s", source_line(member),
                   member->string);
            cJSON_ArrayForEach(item, member)
                expect(cJSON_IsString(item) && *item->valuestring, "line %d", source_line(item));
        }
    }
}

static void a_record_is_marked(void **state)
{
    AUTO_JSON cJSON *record =
        cJSON_Parse("{\"command\":[\"a\",\"--token\",\"hunter2\"],\"policy\":{\"identity\":"
                    "{\"tokenCommands\":{\"A\":[\"mint\",\"--secret=hunter2\"]}}}}");
    AUTO_JSON cJSON *plain = cJSON_Parse("{\"argv\":[\"ls\",7]}");
    redact_record(record);
    redact_record(plain);
    AUTO_FREE char *text = json_text(record);
    assert_null(strstr(text, "hunter2"));
    assert_true(json_is_true(record, "redacted"));
    assert_false(json_is_true(plain, "redacted"));
}

static void any_text_is_survived(void **state)
{
    static const char *const pieces[] = {"://",
                                         "@",
                                         ":",
                                         "=",
                                         "\"",
                                         " ",
                                         "--",
                                         "token",
                                         "Bearer",
                                         "ghp_",
                                         FILL,
                                         "-----BEGIN",
                                         "PRIVATE KEY-----",
                                         "\xff",
                                         "&",
                                         "'",
                                         "\\",
                                         "$(",
                                         "`",
                                         "<<<",
                                         "|",
                                         "mysql ",
                                         "-p",
                                         "echo ",
                                         "sudo -S",
                                         "{"};
    for (int round = 0; round < 20000; round++) {
        AUTO_BUFFER struct buffer text = {0};
        for (uint32_t count = random_below(12); count--;)
            buffer_add_string(&text, random_item(pieces));
        AUTO_FREE char *word = copy_string(buffer_text(&text));
        AUTO_FREE char *redacted = redact_word(word, random_below(2) ? "-u" : "");
        expect(!redacted || strstr(redacted, REDACTED), "%s became %s", word, redacted);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(credentials_are_taken_out),
        cmocka_unit_test(ordinary_words_are_left),
        cmocka_unit_test(a_clients_password_is_taken_out),
        cmocka_unit_test(so_it_is_within_a_script),
        cmocka_unit_test(a_script_is_read_as_a_shell_reads_it),
        cmocka_unit_test(ordinary_commands_stay_readable),
        cmocka_unit_test(the_list_of_clients_is_well_formed),
        cmocka_unit_test(a_record_is_marked),
        cmocka_unit_test(any_text_is_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "policy/credential_names.h"

#include <ctype.h>
#include <fnmatch.h>
#include <strings.h>

#include "base/text.h"
#include "base/tokens.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"
#define LOWER_CASE "abcdefghijklmnopqrstuvwxyz"
#define UPPER_CASE "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
// A key that was made at random is longer.
#define LONGEST_WORD 15

static bool is_made_of(const char *text, const char *allowed)
{
    return !text[strspn(text, allowed)];
}

static bool is_anything(const char *value)
{
    return true;
}

// 3600, 15m, or a date and time.
static bool is_amount(const char *value)
{
    return isdigit((unsigned char)*value) && is_made_of(value, DIGITS ".:+-TZsmhd");
}

static bool is_bit(const char *value)
{
    return text_is_any(value, STRINGS("0", "1"));
}

static bool is_path(const char *value)
{
    return *value == '/' || text_starts_with(value, "~/");
}

static bool is_plain_url(const char *value)
{
    return text_starts_with(value, "http") && strstr(value, "://") && !strpbrk(value, "?#@");
}

// An OpenPGP key's id or fingerprint.
static bool is_key_id(const char *value)
{
    const char *digits = value + (text_starts_with(value, "0x") ? 2 : 0);
    size_t length = strlen(digits);
    return is_made_of(digits, HEX_DIGITS) && (length == 8 || length == 16 || length == 40);
}

// Words that somebody chose, as in "Linux-node-3f2a9c". Hashes may be among them, but not alone.
static bool is_label(const char *value)
{
    AUTO_FREE char *words = copy_string(value);
    bool has_word = false;
    for (char *rest = words, *word; (word = strsep(&rest, "-_.:/ "));) {
        if (is_made_of(word, HEX_DIGITS))
            continue;
        if (strlen(word) > LONGEST_WORD ||
            !(is_made_of(word, UPPER_CASE DIGITS) ||
              (isalnum((unsigned char)*word) && is_made_of(word + 1, LOWER_CASE DIGITS))))
            return false;
        has_word = true;
    }
    return has_word;
}

// clang-format off
// Names that only look like a credential's, in capitals and with "_" for punctuation. A name with a wildcard
// can be one all the same, as a remote cache's key is, so most of those also need a harmless value.
static const struct {
    bool (*takes)(const char *value);
    const char *const *names;
} lookalikes[] = {
    {is_anything, STRINGS("CACHE_KEY", "SORT_KEY", "PARTITION_KEY", "IDEMPOTENCY_KEY", "STARSHIP_SESSION_KEY",
                          "PUBLIC_KEY", "*_PUBLIC_KEY", "SSH*_PUB_KEY", "*_PUBLISHABLE_KEY", "*CAPTCHA_SITE_KEY",
                          "*TURNSTILE_SITE_KEY", "*KMS_KEY_ID", "PASSWORD_STORE_CLIP_TIME", "PASSWORD_STORE_UMASK",
                          "GCM_CREDENTIAL_STORE", "JAVAX_NET_SSL_TRUSTSTOREPASSWORD")},
    {is_key_id, STRINGS("*GPG*_KEY", "*GPG*_KEY_ID", "*PGP*_KEY", "*PGP*_KEY_ID", "PASSWORD_STORE_*KEY")},
    {is_label, STRINGS("*_CACHE_KEY", "*_SORT_KEY", "*_PARTITION_KEY", "*_RANGE_KEY", "*_OBJECT_KEY", "TF*_STATE_KEY",
                       "*_ISSUE_KEY", "SONAR*_PROJECT_KEY", "JIRA_PROJECT_KEY", "BITBUCKET_PROJECT_KEY",
                       "BUILDKITE_STEP_KEY", "BUILDKITE_GROUP_KEY", "*_SECRET_NAME", "*_COOKIE_NAME",
                       "*_ALGORITHM", "*_TOKEN_TYPE", "CARGO_*_CREDENTIAL_PROVIDER",
                       "CARGO_*_CREDENTIAL_PROVIDERS")},
    {is_amount, STRINGS("*_TTL", "*_TTL_*", "*_TIMEOUT", "*_LIMIT", "*_LENGTH", "*_COUNT", "*_BUDGET", "*_ROUNDS",
                        "*_LIFETIME", "*_EXPIRY", "*_EXPIRATION", "*_EXPIRES_IN")},
    {is_bit, STRINGS("USE_*", "*_USE_*", "NO_*", "*_NO_*", "*ENABLE*", "*DISABLE*", "*SKIP_*", "*ALLOW_*", "*REQUIRE*",
                     "*_ALWAYS_AUTH")},
    {is_path, STRINGS("PASSWORD_STORE_DIR", "PASSWORD_STORE_EXTENSIONS_DIR")},
    {is_plain_url, STRINGS("*_TOKEN_ENDPOINT", "*OAUTH*_TOKEN_URL", "*OIDC*_TOKEN_URL", "*JWT_ISSUER")},
};

// These are keys whatever their value looks like.
static const char *const never_lookalikes[] = {"*REDIS*_KEY", "*SECRET*_KEY", "*PRIVATE*_KEY", "*ENCRYPT*_KEY", NULL};

// Services prescribe these, and a keyring or a credential helper finds the password by them.
static const char *const fixed_users[] = {"git", "oauth2", "oauth2accesstoken", "x-access-token", "x-token-auth",
                                          "gitlab-ci-token", "__token__", "aws", "VssSessionToken", NULL};

// Without one of the first names, the others go too. A "*" stands for the same text throughout a row.
static const struct {
    const char *const *needed, *const *dependent;
} sets[] = {
    {STRINGS("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"),
     STRINGS("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_SECURITY_TOKEN",
             "AWS_CREDENTIAL_EXPIRATION")},
    {STRINGS("AWS_WEB_IDENTITY_TOKEN_FILE"), STRINGS("AWS_ROLE_ARN", "AWS_ROLE_SESSION_NAME")},
    {STRINGS("SSH_AUTH_SOCK"), STRINGS("SSH_AGENT_PID")},
    // User names. A database's is left, since it can log in without a password.
    {STRINGS("UV_*_PASSWORD"), STRINGS("UV_*_USERNAME")},
    {STRINGS("POETRY_HTTP_BASIC_*_PASSWORD"), STRINGS("POETRY_HTTP_BASIC_*_USERNAME")},
    {STRINGS("TWINE_PASSWORD"), STRINGS("TWINE_USERNAME")},
    {STRINGS("FLIT_PASSWORD"), STRINGS("FLIT_USERNAME")},
    {STRINGS("MATURIN_PASSWORD"), STRINGS("MATURIN_USERNAME")},
    {STRINGS("PDM_PUBLISH_PASSWORD"), STRINGS("PDM_PUBLISH_USERNAME")},
    {STRINGS("HATCH_INDEX_AUTH"), STRINGS("HATCH_INDEX_USER")},
    {STRINGS("COREPACK_NPM_PASSWORD"), STRINGS("COREPACK_NPM_USERNAME")},
    {STRINGS("npm_config_*_password"), STRINGS("npm_config_*username")},
    {STRINGS("CONAN_PASSWORD*"), STRINGS("CONAN_LOGIN_USERNAME*")},
    {STRINGS("ORG_GRADLE_PROJECT_*Password"), STRINGS("ORG_GRADLE_PROJECT_*Username")},
    {STRINGS("*.proxyPassword"), STRINGS("*.proxyUser")},
    // Client certificates.
    {STRINGS("*_CLIENT_KEY"), STRINGS("*_CLIENT_CERT", "*_CLIENT_CERTIFICATE")},
    {STRINGS("*_TLS_KEY"), STRINGS("*_TLS_CERT")},
    {STRINGS("GIT_*SSL_KEY"), STRINGS("GIT_*SSL_CERT")},
    {STRINGS("ETCDCTL_KEY"), STRINGS("ETCDCTL_CERT")},
    {STRINGS("npm_config_key"), STRINGS("npm_config_cert")},
    {STRINGS("javax.net.ssl.keyStorePassword"), STRINGS("javax.net.ssl.keyStore", "javax.net.ssl.keyStoreType")},
};
// clang-format on

static bool is_switch(const char *value)
{
    return text_matches_any(value, STRINGS("", "true", "false", "yes", "no", "on", "off"), FNM_CASEFOLD);
}

static bool is_lookalike(const char *name, const char *value)
{
    AUTO_FREE char *plain = copy_string(name);
    for (char *at = plain; *at; at++)
        *at = (char)(isalnum((unsigned char)*at) ? toupper((unsigned char)*at) : '_');
    for (size_t index = 0; index < ARRAY_LENGTH(lookalikes); index++)
        if (lookalikes[index].takes(value) && text_matches_any(plain, lookalikes[index].names, 0))
            return !text_matches_any(plain, never_lookalikes, 0);
    return false;
}

bool setting_is_credential(const char *name, const char *value)
{
    if (value && (token_length(value) || text_holds_oracle_login(name, value) ||
                  token_holds_private_key(value) || fnmatch("Bearer ????????????????*", value, 0) == 0))
        return true;
    return token_is_named_by(name, strlen(name)) &&
           !(value && (is_switch(value) || is_lookalike(name, value)));
}

// Sets `stem` to what the pattern's "*" stands for, as a place in the name.
static bool has_form(const char *name, const char *pattern, const char **stem, size_t *stem_length)
{
    size_t before = strcspn(pattern, "*"), length = strlen(name);
    const char *suffix = pattern + before + (pattern[before] == '*');
    if (strncasecmp(name, pattern, before) != 0 || length < before + strlen(suffix))
        return false;
    *stem = name + before;
    *stem_length = length - before - strlen(suffix);
    return (pattern[before] || !*stem_length) && strcasecmp(*stem + *stem_length, suffix) == 0;
}

void setting_list_dependents(const char *removed, strings *names)
{
    for (size_t index = 0; index < ARRAY_LENGTH(sets); index++) {
        const char *stem;
        size_t length;
        const char *const *needed = sets[index].needed;
        while (*needed && !has_form(removed, *needed, &stem, &length))
            needed++;
        for (const char *const *form = sets[index].dependent; *needed && *form; form++) {
            const char *star = strchrnul(*form, '*');
            strings_format(names, "%.*s%.*s%s", (int)(star - *form), *form, (int)length, stem,
                           *star ? star + 1 : "");
        }
    }
}

bool setting_is_among(const char *name, const strings *names)
{
    vector_each(other, names)
        if (strcasecmp(name, *other) == 0)
            return true;
    return false;
}

// Moves `end` back over the word, if that is what comes before it.
static bool pass_back(const char *text, const char **end, const char *word)
{
    size_t length = strlen(word);
    bool is_there = (size_t)(*end - text) >= length && !strncasecmp(*end - length, word, length);
    *end -= is_there ? length : 0;
    return is_there;
}

bool address_takes_token(const char *text, const char *authority)
{
    const char *at = authority - strlen("://");
    pass_back(text, &at, "\\"); // As Java's properties spell it.
    pass_back(text, &at, "s");
    // git's credential sections name the account that a helper has the password for.
    return pass_back(text, &at, "http") && !pass_back(text, &at, "credential.") &&
           !pass_back(text, &at, "credential \"");
}

bool address_user_may_be_token(const char *user, size_t length)
{
    AUTO_FREE char *name = must(strndup(user, length));
    // After one of these, the "@" belongs to what follows the address.
    return length && !strpbrk(name, "?#,;|\"") && !text_is_any(name, fixed_users);
}

// //host, (DESCRIPTION=…), host:1521/service or host:1521:sid.
static bool is_oracle_address(const char *text)
{
    const char *colon = text + token_name_length(text, '.');
    size_t digits = *colon == ':' ? strspn(colon + 1, DIGITS) : 0;
    return text_starts_with(text, "//") || *text == '(' ||
           (digits && (colon[1 + digits] == '/' || colon[1 + digits] == ':'));
}

bool text_holds_oracle_login(const char *name, const char *text)
{
    for (const char *sign = text; (sign = strchr(sign, '@')); sign++) {
        const char *password = sign;
        while (password > text && !strchr("/@ \t\n", password[-1]))
            password--;
        const char *slash = password;
        if (password == sign || *password == '$' || !pass_back(text, &slash, "/"))
            continue;
        const char *user = slash;
        while (user > text && (isalnum((unsigned char)user[-1]) || strchr("_#", user[-1])))
            user--;
        if (user == slash || (user > text && !strchr("=:>\"' \t\n", user[-1])))
            continue;
        if (is_oracle_address(sign + 1) || pass_back(text, &user, ":thin:") ||
            pass_back(text, &user, ":oci:") ||
            text_matches_any(
                name, STRINGS("*oracle*", "ora_*", "db*", "*[._-]db*", "*database*", "*conn*", "*userid"),
                FNM_CASEFOLD))
            return true;
    }
    return false;
}

#include "base/tokens.h"

#include <fnmatch.h>

#include "base/text.h"

// Matched against the name in capitals, with "_" at both ends.
static const char *const credential_names[] = {
    "*TOKEN_*",        "*SECRET_*",        "*SECRETS_*",        "*PASSWORD_*",     "*PASSWD_*",
    "*PASSPHRASE_*",   "*CREDENTIAL_*",    "*CREDENTIALS_*",    "*APIKEY_*",       "*_KEY_",
    "*_KEY_ID_",       "*_KEY_BASE_",      "*_API_KEY*",        "*_PRIVATE_KEY_*", "*_PAT_",
    "*_AUTH_",         "*_AUTH_CONFIG_",   "*_AUTHORIZATION_*", "*_PASS_",         "_?*_PWD_",
    "*_DSN_",          "*_JWT_*",          "*_COOKIE_",         "*_WEBHOOK_*",     "*_CONNECTION_STRING_",
    "_SSH_AUTH_SOCK_", "_GPG_AGENT_INFO_", "_KUBECONFIG_",      "_KRB5CCNAME_",    "_OP_SESSION_*",
    "_BW_SESSION_",    "_SSHPASS_",        "*SECRETKEY_*",      "*ACCESSKEY_*",    "*PRIVATEKEY_*",
};

static const struct {
    const char *prefix;
    size_t least_rest;
} token_forms[] = {
    {"ghp_", 16},       {"gho_", 16},  {"ghu_", 16},     {"ghs_", 16},     {"ghr_", 16},
    {"github_pat_", 1}, {"glpat-", 1}, {"sk-", 20},      {"sk_live_", 16}, {"xoxa-", 1},
    {"xoxb-", 1},       {"xoxp-", 1},  {"xoxr-", 1},     {"xoxs-", 1},     {"AKIA", 16},
    {"ASIA", 16},       {"AIza", 35},  {"pypi-AgE", 16}, {"eyJhbGci", 16},
};

static bool is_alphanumeric(char byte)
{
    return (unsigned)((byte | ' ') - 'a') < 26 || (unsigned)(byte - '0') < 10;
}

size_t token_name_length(const char *text, char also)
{
    const char *end = text;
    while (is_alphanumeric(*end) || *end == '_' || *end == '-' || (also && *end == also))
        end++;
    return (size_t)(end - text);
}

// A bit for each pair of neighbouring bytes, but for those with a wildcard.
static uint64_t pairs_in(const char *text)
{
    uint64_t pairs = 0;
    for (; text[0] && text[1]; text++)
        if (text[0] != '*' && text[0] != '?' && text[1] != '*' && text[1] != '?')
            pairs |= 1ULL << (unsigned)(text[0] * 11 + text[1]) % 64;
    return pairs;
}

// Every option of every command is asked about, and fnmatch costs thousands of instructions. So a pattern is
// tried only if the name has all of its pairs.
bool token_is_named_by(const char *name, size_t length)
{
    static uint64_t needed[ARRAY_LENGTH(credential_names)];
    if (!needed[0])
        for (size_t index = 0; index < ARRAY_LENGTH(needed); index++)
            needed[index] = pairs_in(credential_names[index]);
    AUTO_FREE char *plain = format_string("_%.*s_", (int)length, name);
    for (char *at = plain; *at; at++)
        *at = (char)(!is_alphanumeric(*at) ? '_' : *at >= 'a' ? *at - 'a' + 'A' : *at);
    uint64_t lacking = ~pairs_in(plain);
    for (size_t index = 0; index < ARRAY_LENGTH(credential_names); index++)
        if (!(needed[index] & lacking) && fnmatch(credential_names[index], plain, 0) == 0)
            return true;
    return false;
}

size_t token_length(const char *text)
{
#pragma GCC unroll 32
    for (size_t index = 0; index < ARRAY_LENGTH(token_forms); index++) {
        const char *prefix = token_forms[index].prefix;
        if (*text == *prefix && text_starts_with(text, prefix) &&
            token_name_length(text, '.') >= strlen(prefix) + token_forms[index].least_rest)
            return token_name_length(text, '.');
    }
    return 0;
}

bool token_holds_private_key(const char *text)
{
    const char *begin = strstr(text, "-----BEGIN");
    return begin && strstr(begin, "PRIVATE KEY");
}

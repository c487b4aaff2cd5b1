#include "policy/credentials.h"

#include <ctype.h>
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

static const char *const credential_values[] = {
    "gh[pousr]_????????????????*",
    "github_pat_*",
    "glpat-*",
    "sk-????????????????????*",
    "xox[abprs]-*",
    "A[KS]IA????????????????",
    "*-----BEGIN*PRIVATE KEY*",
    "Bearer ????????????????*",
};

static bool matches_any(const char *text, const char *const *patterns, size_t count)
{
    for (size_t index = 0; index < count; index++)
        if (fnmatch(patterns[index], text, 0) == 0)
            return true;
    return false;
}

// Some variables list several URLs. A token may stand in place of the user.
static bool has_url_with_credential(const char *value)
{
    while ((value = strstr(value, "://"))) {
        value += strlen("://");
        size_t length = strcspn(value, "@/ ");
        AUTO_FREE char *user = must(strndup(value, length));
        if (value[length] == '@' &&
            (strchr(user, ':') || matches_any(user, credential_values, ARRAY_LENGTH(credential_values))))
            return true;
    }
    return false;
}

bool variable_is_credential(const char *variable)
{
    const char *equals = strchrnul(variable, '='), *value = equals + (*equals != '\0');
    AUTO_FREE char *name = format_string("_%.*s_", (int)(equals - variable), variable);
    for (char *at = name; *at; at++)
        *at = isalnum((unsigned char)*at) ? (char)toupper((unsigned char)*at) : '_';
    return matches_any(name, credential_names, ARRAY_LENGTH(credential_names)) ||
           matches_any(value, credential_values, ARRAY_LENGTH(credential_values)) ||
           has_url_with_credential(value);
}

static bool lists_variable(const struct policy *policy, const char *variable)
{
    size_t length = strcspn(variable, "=");
    vector_each(entry, &policy->lists[LIST_PASSED_VARIABLES])
        if (strlen(entry->text) == length && text_starts_with(variable, entry->text))
            return true;
    return false;
}

bool ceiling_passes_credential(const struct policy *ceiling, const char *name)
{
    bool constrains = ceiling->has_switch[SWITCH_INHERIT_TOKENS] ? !ceiling->switches[SWITCH_INHERIT_TOKENS]
                                                                 : ceiling->has_list[LIST_PASSED_VARIABLES];
    return !constrains || lists_variable(ceiling, name);
}

bool plan_passes_variable(const struct plan *plan, const char *variable)
{
    if (!variable_is_credential(variable))
        return true;
    bool is_listed = plan->policy.switches[SWITCH_INHERIT_TOKENS] || lists_variable(&plan->policy, variable);
    vector_each(profile, &plan->profiles)
        is_listed |= profile->is_picked && lists_variable(&profile->policy, variable);
    return is_listed && ceiling_passes_credential(&plan->ceiling, variable);
}

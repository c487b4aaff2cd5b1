#include "policy/credentials.h"

#include <fnmatch.h>

#include "base/text.h"
#include "base/tokens.h"

// Some variables list several URLs. A token may stand in place of the user.
static bool has_url_with_credential(const char *value)
{
    while ((value = strstr(value, "://"))) {
        value += strlen("://");
        size_t length = strcspn(value, "@/ ");
        AUTO_FREE char *user = must(strndup(value, length));
        if (value[length] == '@' && (strchr(user, ':') || token_length(user)))
            return true;
    }
    return false;
}

bool variable_is_credential(const char *variable)
{
    const char *equals = strchrnul(variable, '='), *value = equals + (*equals != '\0');
    return token_is_named_by(variable, (size_t)(equals - variable)) || token_length(value) ||
           token_holds_private_key(value) || fnmatch("Bearer ????????????????*", value, 0) == 0 ||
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

static bool layer_passes(const struct policy *ceiling, const char *name)
{
    bool constrains = ceiling->has_switch[SWITCH_INHERIT_TOKENS] ? !ceiling->switches[SWITCH_INHERIT_TOKENS]
                                                                 : ceiling->has_list[LIST_PASSED_VARIABLES];
    return !constrains || lists_variable(ceiling, name);
}

bool ceiling_passes_credential(const struct ceiling *ceiling, const char *name)
{
    return layer_passes(&ceiling->layers[PK_CEILING_LOCAL], name) &&
           layer_passes(&ceiling->layers[PK_CEILING_FLEET], name);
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

#include "policy/credentials.h"

#include "base/text.h"
#include "policy/credential_names.h"
#include "policy/credential_values.h"
#include "policy/grants.h"

bool variable_strip(const char *variable, char **rest)
{
    const char *equals = strchr(variable, '=');
    AUTO_FREE char *name = must(strndup(variable, strcspn(variable, "=")));
    *rest = NULL;
    if (setting_is_credential(name, equals ? equals + 1 : NULL))
        return true;
    AUTO_FREE char *value = NULL;
    if (!equals || !value_strip_variable(name, equals + 1, &value))
        return false;
    *rest = value ? format_string("%s=%s", name, value) : NULL;
    return true;
}

bool variable_is_credential(const char *variable)
{
    AUTO_FREE char *rest = NULL;
    return variable_strip(variable, &rest);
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

bool plan_lists_credential(const struct plan *plan, const char *variable)
{
    bool is_listed = plan->policy.switches[SWITCH_INHERIT_TOKENS] || lists_variable(&plan->policy, variable);
    vector_each(profile, &plan->profiles)
        is_listed |= profile->is_picked && lists_variable(&profile->policy, variable);
    AUTO_FREE char *name = must(strndup(variable, strcspn(variable, "=")));
    is_listed |= strings_contain(&plan->named_keys, name) ||
                 grants_find(plan->context.grants, &grant_kinds[GRANT_PASS_ENV], name);
    return is_listed && ceiling_passes_credential(&plan->ceiling, variable);
}

bool plan_passes_variable(const struct plan *plan, const char *variable)
{
    return !variable_is_credential(variable) || plan_lists_credential(plan, variable);
}

#include "policy/variables.h"

#include <fnmatch.h>
#include <sys/param.h>

#include "base/error.h"
#include "base/text.h"
#include "policy/credential_names.h"
#include "policy/credential_values.h"
#include "policy/credentials.h"

#define MAX_RECORDED_NAMES 256
#define MAX_NAME_BYTES 128

// Text with no "=" could be the secret itself.
static void note(strings *names, const char *variable)
{
    AUTO_FREE char *name =
        strchr(variable, '=') ? must(strndup(variable, MIN(strcspn(variable, "="), MAX_NAME_BYTES))) : NULL;
    strings_add_unique(names, name ? name : "(unnamed)");
}

static const char *find_variable(char *const *variables, const char *name)
{
    for (; *variables; variables++)
        if (variable_value(*variables, name))
            return *variables;
    return NULL;
}

static const char *find_numbered(char *const *variables, const char *prefix, long long number)
{
    AUTO_FREE char *name = format_string("%s%lld", prefix, number);
    return find_variable(variables, name);
}

static const char *value_of(const char *variable)
{
    return strchr(variable, '=') + 1;
}

static void strip_git_pair(const struct plan *plan, const char *const pair[2], long long *count,
                           strings *kept, struct stripped *stripped)
{
    AUTO_FREE char *key = copy_string(value_of(pair[0]));
    AUTO_FREE char *value = copy_string(value_of(pair[1]));
    if ((!plan_lists_credential(plan, pair[0]) && !value_strip_git_key(&key)) ||
        (!plan_lists_credential(plan, pair[1]) && !value_strip_git_value(key, &value))) {
        note(&stripped->removed, pair[0]);
        note(&stripped->removed, pair[1]);
        return;
    }
    if (!text_equal(key, value_of(pair[0])))
        note(&stripped->edited, pair[0]);
    if (!text_equal(value, value_of(pair[1])))
        note(&stripped->edited, pair[1]);
    strings_format(kept, GIT_KEY "%lld=%s", *count, key);
    strings_format(kept, GIT_VALUE "%lld=%s", (*count)++, value);
}

// git dies at a gap in the numbers, so the pairs that stay close up. Appends those that it has dealt with to
// `done`. A list that is broken already is left to the other rules.
static void strip_git_settings(const struct plan *plan, char *const *variables, strings *kept,
                               struct stripped *stripped, strings *done)
{
    const char *counter = find_variable(variables, GIT_COUNT);
    long long count, kept_count = 0;
    if (!counter || !text_to_number(value_of(counter), 1, INT32_MAX, &count))
        return;
    AUTO_VECTOR VECTOR(const char *) halves = { 0 };
    for (long long number = 0; number < count; number++) {
        const char *key = find_numbered(variables, GIT_KEY, number);
        const char *value = find_numbered(variables, GIT_VALUE, number);
        if (!key || !value)
            return;
        vector_push(&halves, key);
        vector_push(&halves, value);
    }
    for (size_t index = 0; index < halves.count; index += 2)
        strip_git_pair(plan, halves.items + index, &kept_count, kept, stripped);
    strings_format(kept, GIT_COUNT "=%lld", kept_count);
    strings_add(done, counter);
    vector_each(half, &halves)
        strings_add(done, *half);
}

static bool is_minted(const struct plan *plan, const char *variable)
{
    vector_each(entry, &plan->policy.lists[LIST_TOKEN_COMMANDS])
        if (variable_value(variable, entry->text))
            return true;
    return false;
}

static void remove_dependents(const struct plan *plan, strings *kept, struct stripped *stripped)
{
    AUTO_STRINGS strings dependents = {0};
    vector_each(name, &stripped->removed)
        setting_list_dependents(*name, &dependents);
    if (!dependents.count)
        return;
    size_t count = 0;
    vector_each(variable, kept) {
        AUTO_FREE char *name = must(strndup(*variable, strcspn(*variable, "=")));
        if (!setting_is_among(name, &dependents)) {
            kept->items[count++] = *variable;
            continue;
        }
        if (plan_lists_credential(plan, name))
            say("%s is removed, as it is no use without the rest of its set; keep them all, with --pass-env "
                "or identity.passEnv",
                name);
        note(&stripped->removed, *variable);
        free(*variable);
    }
    kept->count = count;
}

// Without it a tool goes to the public registry, or past the proxy, and says nothing.
static void warn_of_lost_address(const char *variable)
{
    AUTO_FREE char *name = must(strndup(variable, strcspn(variable, "=")));
    if (strstr(variable, "://") && !setting_is_credential(name, NULL) &&
        text_matches_any(name, STRINGS("*INDEX*", "*REGISTRY*", "*PROXY", "*MIRROR*"), FNM_CASEFOLD))
        say("%.100s is removed, as its credential cannot be told from its address; set it without one, or "
            "give `picket run` the flag --pass-env %.100s",
            name, name);
}

void variables_strip(const struct plan *plan, char *const *variables, strings *kept,
                     struct stripped *stripped)
{
    AUTO_STRINGS strings done = {0};
    strip_git_settings(plan, variables, kept, stripped, &done);
    for (; *variables; variables++) {
        if (strings_contain(&done, *variables) || is_minted(plan, *variables))
            continue;
        AUTO_FREE char *rest = NULL;
        if (!variable_strip(*variables, &rest) || plan_lists_credential(plan, *variables)) {
            strings_add(kept, *variables);
            continue;
        }
        note(rest ? &stripped->edited : &stripped->removed, *variables);
        if (rest)
            strings_keep(kept, TAKE(rest));
        else
            warn_of_lost_address(*variables);
    }
    remove_dependents(plan, kept, stripped);
    vector_sort(&stripped->removed, text_compare_items);
    vector_sort(&stripped->edited, text_compare_items);
}

static void describe_names(cJSON *record, const char *key, const strings *names)
{
    if (names->count)
        json_set_strings(record, key, names->items, MIN(names->count, MAX_RECORDED_NAMES));
}

void stripped_describe(const struct stripped *stripped, cJSON *record)
{
    describe_names(record, "removedVariables", &stripped->removed);
    describe_names(record, "editedVariables", &stripped->edited);
}

void stripped_read(struct stripped *stripped, const cJSON *record)
{
    json_raw_strings(record, "removedVariables", &stripped->removed);
    json_raw_strings(record, "editedVariables", &stripped->edited);
}

void stripped_free(struct stripped *stripped)
{
    strings_free(&stripped->removed);
    strings_free(&stripped->edited);
}

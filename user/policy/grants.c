#include "policy/grants.h"

#include "base/error.h"
#include "base/text.h"
#include "policy/keys.h"
#include "policy/shell_line.h"

const struct grant_kind grant_kinds[GRANT_KIND_COUNT] = {
    [GRANT_READ] = {"read", "filesystem", "allowedReadPaths"},
    [GRANT_WRITE] = {"write", "filesystem", "allowedWritePaths"},
    [GRANT_EXEC] = {"exec", "commands", "allowlist"},
    [GRANT_CONNECT] = {"connect", "network", "allow"},
    [GRANT_PRIVATE] = {"private", "network", "allowPrivate"},
    [GRANT_LISTEN] = {"listen", "network", "listen"},
    [GRANT_APPROVE] = {"approve"},
    [GRANT_PROFILE] = {"profile", "", "profiles", true},
    [GRANT_PASS_ENV] = {"pass-env", "identity", "passEnv", true},
};

const struct grant_kind *grant_kind_named(const char *name)
{
    for (size_t index = 0; index < GRANT_KIND_COUNT; index++)
        if (text_equal(grant_kinds[index].name, name))
            return &grant_kinds[index];
    return NULL;
}

const struct grant_kind *grant_kind_of(const cJSON *grant)
{
    return json_string(grant, "target", NULL) ? grant_kind_named(json_string(grant, "kind", "")) : NULL;
}

int grant_validate(const struct grant_kind *kind, const char *entry)
{
    AUTO_STRINGS strings words = {0};
    const struct key *key = kind->key ? key_named(kind->section, kind->key) : NULL;
    if (key && !key->validate)
        return 0;
    if ((key ? key->validate(&(struct entry){.text = entry}) : shell_line_split(entry, &words)) == 0)
        return 0;
    if (key)
        typos_explain(key_entry_kind(key), entry);
    return fail(EINVAL, "cannot allow \"%.200s\": %s", entry, error_message());
}

bool grant_is_saved(const cJSON *grant)
{
    return text_equal(json_string(grant, "source", ""), GRANT_SOURCE_SAVED);
}

cJSON *grants_add(cJSON **grants, const struct grant_kind *kind, const char *entry, const char *source)
{
    if (!*grants)
        *grants = json_array();
    cJSON *grant = json_append(*grants, json_object());
    json_set_string(grant, "kind", kind->name);
    json_set_string(grant, "target", entry);
    json_set_string(grant, "source", source);
    return grant;
}

cJSON *grants_find(const cJSON *grants, const struct grant_kind *kind, const char *entry)
{
    AUTO_FREE char *escaped = text_escaped(entry);
    json_each(grant, grants)
        if (grant_kind_of(grant) == kind && text_equal(json_string(grant, "target", ""), escaped))
            return grant;
    return NULL;
}

static int add_entry(const cJSON *grant, const struct grant_kind *kind, struct policy *policy)
{
    const char *text = strings_keep(&policy->owned, json_raw_string(grant, "target"));
    TRY(grant_validate(kind, text));
    const char *source = grant_is_saved(grant)          ? GRANT_SOURCE_SAVED
                         : json_member(grant, "source") ? GRANT_SOURCE_RUN
                                                        : "grant";
    entries *list = &policy->lists[key_named(kind->section, kind->key)->target];
    const char *rule =
        strings_format(&policy->owned, "%s:%s.%s[%zu]", source, kind->section, kind->key, list->count);
    vector_push(list, {.text = text, .rule = rule, .is_saved = grant_is_saved(grant)});
    return 0;
}

int grants_to_policy(const cJSON *grants, struct policy *policy)
{
    json_each(grant, grants) {
        const struct grant_kind *kind = grant_kind_of(grant);
        if (kind && kind->key && !kind->needs_start)
            TRY(add_entry(grant, kind, policy));
    }
    return 0;
}

char *grants_to_flags(const cJSON *grants)
{
    struct buffer flags = {0};
    json_each(grant, grants) {
        if (!grant_kind_of(grant))
            continue;
        AUTO_FREE char *entry = json_raw_string(grant, "target"), *word = text_for_shell(entry);
        // After a space, a word with two dashes would be taken for the next flag.
        buffer_format(&flags, " --%s%c%s", grant_kind_of(grant)->name, *entry == '-' ? '=' : ' ', word);
    }
    return buffer_take(&flags);
}

#include "policy/policy.h"

#include <sodium.h>

#include "base/error.h"
#include "base/text.h"
#include "policy/extends.h"
#include "policy/faults.h"
#include "policy/keys.h"
#include "policy/limits.h"
#include "policy/origins.h"
#include "policy/source.h"
#include "policy/tools.h"
#include "policy/tripwires.h"
#include "shared/limits.h"

#define MAX_MINUTES (10.0 * 366 * 24 * 60)

int entry_blame(const struct entry *entry)
{
    return fail(EINVAL, "%s:%d: %s \"%.200s\": %s", entry->file, entry->line, entry->rule, entry->text,
                error_message());
}

static int reject(const struct policy *policy, const cJSON *value, const struct key *key,
                  const char *requirement)
{
    return fail(EINVAL, "%s:%d: \"%s%s%s\" %s", policy->file, source_line(value), key->section,
                *key->section ? "." : "", key->name, requirement);
}

static bool key_applies(const struct key *key, const struct policy *policy)
{
    return policy->origin == ORIGIN_USER ? !key->profiles_only : !key->policies_only;
}

static int reject_unknown(const struct policy *policy, const cJSON *member, const char *section)
{
    AUTO_FREE char *spelling = must(strndup(member->string, 200));
    const struct key *nearest = policy_keys;
    size_t least = SIZE_MAX;
    for (const struct key *key = policy_keys; key < policy_keys + policy_key_count; key++) {
        bool is_here = text_equal(key->section, section);
        // Events and the manual write a key as section.name.
        AUTO_FREE char *dotted = format_string("%s.%s", key->section, key->name);
        size_t distance = text_distance(spelling, strchr(spelling, '.') ? dotted : key->name);
        // A key from another section is only a likely meaning if it is spelt nearly right.
        if (!key_applies(key, policy) || key->shape == KEY_NOTE || (!is_here && distance > 1))
            continue;
        if (2 * distance + !is_here < least) {
            least = 2 * distance + !is_here;
            nearest = key;
        }
    }
    AUTO_FREE char *place = text_equal(nearest->section, section) ? copy_string("")
                            : *nearest->section ? format_string(" inside \"%s\"", nearest->section)
                                                : copy_string(" at the top level");
    return source_reject(policy->file, member, "unknown key \"%s\"; did you mean \"%s\"%s?", spelling,
                         nearest->name, place);
}

int policy_count_rule(struct policy *policy, const cJSON *value)
{
    if (++policy->rule_count <= PK_MAX_POLICY_RULES)
        return 0;
    return fail(E2BIG, "%s:%d: more than the limit of %d rules", policy->file, source_line(value),
                PK_MAX_POLICY_RULES);
}

static int add_entry(struct policy *policy, const struct key *key, const cJSON *value, const char *text,
                     const char *suffix)
{
    if (key->shape != KEY_STRING)
        TRY(policy_count_rule(policy, value));
    char *rule = format_string("%s%s%s%s%s%s", policy->name, *policy->name ? ":" : "", key->section,
                               *key->section ? "." : "", key->name, suffix);
    struct entry entry = {text, value, strings_keep(&policy->owned, rule), policy->file, source_line(value)};
    if (!text)
        return fail(EINVAL, "%s:%d: %s must be a string", entry.file, entry.line, rule);
    if (!*text)
        return fail(EINVAL, "%s:%d: %s is empty", entry.file, entry.line, rule);
    if (key->validate && policy->origin != ORIGIN_BUILT_IN && key->validate(&entry) < 0) {
        typos_explain(key_entry_kind(key), text);
        return entry_blame(&entry);
    }
    vector_push(&policy->lists[key->target], entry);
    return 0;
}

static int read_list(struct policy *policy, const struct key *key, const cJSON *value)
{
    bool is_map = key->shape == KEY_MAP;
    if (is_map ? !cJSON_IsObject(value) : !cJSON_IsArray(value))
        return reject(policy, value, key, is_map ? "must be an object" : "must be a list of strings, in [ ]");
    policy->has_list[key->target] = true;
    int index = 0;
    json_each(item, value) {
        if (is_map)
            TRY(source_check_unique(policy->file, value, item));
        AUTO_FREE char *suffix = is_map ? format_string(".%s", item->string) : format_string("[%d]", index++);
        TRY(add_entry(policy, key, item, is_map ? item->string : cJSON_GetStringValue(item), suffix));
    }
    return 0;
}

static int read_switch(struct policy *policy, const struct key *key, const cJSON *value)
{
    policy->has_switch[key->target] = true;
    if (key->shape == KEY_BOOLEAN) {
        policy->switches[key->target] = cJSON_IsFalse(value);
        return cJSON_IsBool(value) ? 0 : reject(policy, value, key, "must be true or false, without quotes");
    }
    int choice = text_index(cJSON_GetStringValue(value), STRINGS(key->choices[0], key->choices[1]));
    policy->switches[key->target] = choice == 1;
    if (choice >= 0)
        return 0;
    AUTO_FREE char *requirement = format_string("must be \"%s\" or \"%s\"", key->choices[0], key->choices[1]);
    return reject(policy, value, key, requirement);
}

static int read_value(struct policy *policy, const struct key *key, const cJSON *value)
{
    switch (key->shape) {
    case KEY_SECTION:
    case KEY_PROGRAMS:
        return cJSON_IsObject(value) ? 0 : reject(policy, value, key, "must be an object");
    case KEY_STRING:
        policy->has_list[key->target] = true;
        return add_entry(policy, key, value, cJSON_GetStringValue(value), "");
    case KEY_LIST:
    case KEY_MAP:
        return read_list(policy, key, value);
    case KEY_BOOLEAN:
    case KEY_CHOICE:
        return read_switch(policy, key, value);
    case KEY_MINUTES:
        if (!cJSON_IsNumber(value) || !(value->valuedouble > 0 && value->valuedouble <= MAX_MINUTES))
            return reject(policy, value, key,
                          "must be a number, without quotes, above 0 and at most ten years");
        policy->duration_minutes = value->valuedouble;
        return 0;
    case KEY_LIMIT:
        return limit_validate(key->target, value) < 0 ? reject(policy, value, key, error_message()) : 0;
    case KEY_TRIPWIRES:
        return tripwires_read(policy, value);
    case KEY_RETRIES:
        return retries_read(policy, value);
    case KEY_FAULTS:
        return faults_read(policy, value);
    case KEY_TOOLS:
        return tools_read(policy, value);
    case KEY_EXTENDS:
        return reject(
            policy, value, key,
            "works only in a policy file that is trusted or named with --policy, and not in a ceiling, a "
            "fleet's bundle, a scenario or a probe; copy the entries here");
    case KEY_NOTE:
        break;
    }
    return cJSON_IsString(value) ? 0 : reject(policy, value, key, "must be a string");
}

// Returns the key's shape.
static int read_member(struct policy *policy, const cJSON *object, const cJSON *member, const char *section)
{
    for (const struct key *key = policy_keys; key < policy_keys + policy_key_count; key++) {
        if (!text_equal(key->name, member->string) || !text_equal(key->section, section) ||
            !key_applies(key, policy))
            continue;
        TRY(source_check_unique(policy->file, object, member));
        TRY(read_value(policy, key, member));
        return (int)key->shape;
    }
    return reject_unknown(policy, member, section);
}

int policy_from_document(cJSON *document, const char *file, const char *name, enum policy_origin origin,
                         struct policy *policy)
{
    *policy = (struct policy){.document = document, .origin = origin};
    policy->file = strings_keep(&policy->owned, copy_string(file));
    policy->name = strings_keep(&policy->owned, copy_string(name));
    if (!cJSON_IsObject(document))
        return source_reject(file, document, "a policy is a JSON object, in { }");
    json_each(member, document) {
        if (origin == ORIGIN_USER && text_equal(member->string, ORIGINS_KEY) &&
            cJSON_GetArraySize(member) < MAX_POLICY_FILES)
            continue;
        int shape = read_member(policy, document, member, "");
        TRY(shape);
        if (shape == KEY_SECTION)
            json_each(inner, member)
                TRY(read_member(policy, member, inner, member->string));
    }
    origins_apply(policy);
    return 0;
}

int policy_load(const char *path, struct policy *policy)
{
    if (!path)
        return policy_from_document(json_object(), "(no policy)", "", ORIGIN_USER, policy);
    AUTO_READING struct reading reading = {0};
    TRY(extends_read(path, &reading));
    return reading_to_policy(&reading, path, policy);
}

char *policy_hash(const struct policy *policy)
{
    AUTO_FREE char *text = json_text(policy->document);
    unsigned char hash[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(hash, (const unsigned char *)text, strlen(text));
    return sodium_bin2hex(allocate(2 * sizeof hash + 1), 2 * sizeof hash + 1, hash, sizeof hash);
}

void policy_free(struct policy *policy)
{
    for (size_t list = 0; list < LIST_COUNT; list++)
        free(policy->lists[list].items);
    strings_free(&policy->owned);
    strings_free(&policy->bases);
    strings_free(&policy->files);
    cJSON_Delete(policy->overruled);
    cJSON_Delete(policy->document);
    *policy = (struct policy){0};
}

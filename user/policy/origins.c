#include "policy/origins.h"

#include "base/files.h"
#include "base/text.h"
#include "policy/source.h"
#include "shared/limits.h"

// The last component, or as many as tell it from the others.
static const char *short_name(const char *file, const struct policy *all, size_t count)
{
    const char *name = path_name(file);
    for (size_t index = 0; index < count && name > file + 1;) {
        const char *other = all[index].file;
        size_t length = strlen(name), others = strlen(other);
        if (other == file || others < length || !text_equal(other + others - length, name)) {
            index++;
            continue;
        }
        for (name--; name > file && name[-1] != '/';)
            name--;
    }
    return name;
}

cJSON *origins_begin(cJSON *document, const struct policy *bases, size_t count)
{
    cJSON *origins = json_set_array(document, ORIGINS_KEY);
    for (size_t index = 0; index < count; index++) {
        cJSON *origin = json_append(origins, json_object());
        json_set_string(origin, "file", bases[index].file);
        json_set_string(origin, "name", short_name(bases[index].file, bases, count + 1));
    }
    return origins;
}

void origins_note(cJSON *origin, const struct key *key, int first, int count)
{
    AUTO_FREE char *name = key_dotted(key);
    if (origin && count)
        json_set(json_section(origin, "at"), name, must(cJSON_CreateIntArray((int[]){first, count}, 2)));
}

struct range {
    int first, count;
};

// Empty if there is none. The daemon reads what a client has sent.
static struct range range_in(const cJSON *origin, const char *key)
{
    const cJSON *pair = json_member(json_member(origin, "at"), key);
    double first = cJSON_GetNumberValue(cJSON_GetArrayItem(pair, 0));
    double count = cJSON_GetNumberValue(cJSON_GetArrayItem(pair, 1));
    bool is_sound = first >= 0 && count >= 0 && first + count <= PK_MAX_POLICY_RULES;
    return is_sound ? (struct range){(int)first, (int)count} : (struct range){0};
}

static bool is_within(struct range range, int index)
{
    return index >= range.first && index < range.first + range.count;
}

static void attribute(struct policy *policy, const char *key, int index, struct entry *entry)
{
    const cJSON *from = NULL;
    int own = index;
    size_t file = 0;
    json_each(origin, json_member(policy->document, ORIGINS_KEY)) {
        struct range range = range_in(origin, key);
        if (is_within(range, index)) {
            from = origin;
            own = index - range.first;
            break;
        }
        own -= range.first < index ? range.count : 0;
        file++;
    }
    bool is_numbered = text_starts_with(entry->rule, key) && entry->rule[strlen(key)] == '[';
    AUTO_FREE char *rule = is_numbered ? format_string("%s[%d]", key, own) : copy_string(entry->rule);
    entry->rule =
        strings_format(&policy->owned, "%s%s%s", rule, from ? " in " : "", json_string(from, "name", ""));
    entry->file = from ? policy->bases.items[file] : entry->file;
}

void origins_apply(struct policy *policy)
{
    json_each(origin, json_member(policy->document, ORIGINS_KEY))
        strings_keep(&policy->bases, json_raw_string(origin, "file") ?: copy_string(""));
    for (const struct key *key = policy_keys; policy->bases.count && key < policy_keys + policy_key_count;
         key++) {
        AUTO_FREE char *name = key_dotted(key);
        int index = 0;
        if (key->shape == KEY_LIST || key->shape == KEY_MAP || key->shape == KEY_STRING)
            vector_each(entry, &policy->lists[key->target])
                attribute(policy, name, index++, entry);
        if (key->shape != KEY_TRIPWIRES && key->shape != KEY_FAULTS)
            continue;
        size_t first = key->shape == KEY_FAULTS ? LIST_FAULT_PATHS : LIST_TRIP_PATHS;
        for (size_t list = first; list <= first + LIST_TRIP_DESTINATIONS - LIST_TRIP_PATHS; list++)
            vector_each(entry, &policy->lists[list])
                attribute(policy, name, source_index(entry->value), entry);
    }
}

const char *origins_file_of(const struct policy *policy, const struct key *key)
{
    AUTO_FREE char *name = key_dotted(key);
    size_t number = 0;
    json_each(origin, json_member(policy->document, ORIGINS_KEY)) {
        if (range_in(origin, name).count)
            return policy->bases.items[number];
        number++;
    }
    return policy->file;
}

static bool is_from_base(const cJSON *origins, const char *key, int index)
{
    json_each(origin, origins)
        if (is_within(range_in(origin, key), index))
            return true;
    return false;
}

void origins_separate(cJSON *document)
{
    AUTO_JSON cJSON *origins = cJSON_DetachItemFromObjectCaseSensitive(document, ORIGINS_KEY);
    for (const struct key *key = policy_keys; origins && key < policy_keys + policy_key_count; key++) {
        AUTO_FREE char *name = key_dotted(key);
        cJSON *holder = *key->section ? json_member(document, key->section) : document;
        cJSON *value = json_member(holder, key->name);
        if (!cJSON_IsArray(value) && key->shape != KEY_MAP) {
            if (value && is_from_base(origins, name, 0))
                cJSON_DeleteItemFromObjectCaseSensitive(holder, key->name);
            continue;
        }
        for (int index = cJSON_GetArraySize(value); index--;)
            if (is_from_base(origins, name, index))
                cJSON_DeleteItemFromArray(value, index);
    }
    cJSON *files = json_first(origins) ? json_set_array(document, "extends") : NULL;
    json_each(origin, origins)
        json_append(files, must(cJSON_CreateString(json_string(origin, "file", ""))));
}

#include "policy/merge.h"

#include <sys/param.h>

#include "base/error.h"
#include "base/text.h"
#include "event/vocabulary.h"
#include "policy/keys.h"
#include "policy/origins.h"
#include "policy/source.h"

struct merger {
    const policies *layers;
    cJSON *document, *origins, *overruled;
};

// Where the key's value goes.
static cJSON *holder_of(struct merger *merger, const struct key *key)
{
    return *key->section ? json_section(merger->document, key->section) : merger->document;
}

static cJSON *container_for(cJSON *holder, const cJSON *like)
{
    cJSON *container = json_member(holder, like->string);
    return container ? container : json_set(holder, like->string, must(cJSON_Duplicate(like, false)));
}

static void note_origin(struct merger *merger, const struct policy *layer, const struct key *key, int first,
                        int count)
{
    origins_note(cJSON_GetArrayItem(merger->origins, (int)(layer - merger->layers->items)), key, first,
                 count);
}

static void append_list(struct merger *merger, const struct policy *layer, const struct key *key)
{
    const cJSON *list = key_value(layer->document, key);
    if (!list)
        return;
    cJSON *merged = container_for(holder_of(merger, key), list);
    note_origin(merger, layer, key, cJSON_GetArraySize(merged), cJSON_GetArraySize(list));
    json_each(item, list)
        json_append(merged, json_copy(item));
}

static const struct entry *find_exception(const struct policy *layer, const struct key *key)
{
    vector_each(entry, key_entry_kind(key) == ENTRY_BLOCKED_PATH ? &layer->lists[key->target] : &(entries){0})
        if (*entry->text == '!')
            return entry;
    return NULL;
}

// An exception lifts the entries before it, so the one file that has any goes first.
static int merge_list(struct merger *merger, const struct key *key)
{
    const struct policy *first = NULL;
    vector_each(layer, merger->layers) {
        const struct entry *exception = find_exception(layer, key);
        if (exception && first) {
            error_set("%s has exceptions in this list too, and only one of the files can, or it could lift "
                      "another's block; name what to block more narrowly instead",
                      first->file);
            return entry_blame(exception);
        }
        first = exception ? layer : first;
    }
    if (first)
        append_list(merger, first, key);
    vector_each(layer, merger->layers)
        if (layer != first)
            append_list(merger, layer, key);
    return 0;
}

// Higher is stricter. Of equals, the later file's holds.
static double strictness(const struct key *key, const cJSON *value)
{
    if (key->shape == KEY_LIMIT || key->shape == KEY_MINUTES)
        return -value->valuedouble;
    if (key->shape == KEY_CHOICE)
        return text_equal(value->valuestring, key->choices[0]);
    if (key->shape == KEY_MAP && key->target == LIST_ACTIONS)
        return text_index(value->valuestring, STRINGS("allow", "requires-approval", "deny"));
    return 0;
}

// Of the key or, if it is a map, of one member.
static const cJSON *value_in(const struct policy *layer, const struct key *key, const char *member)
{
    const cJSON *value = key_value(layer->document, key);
    return member ? json_member(value, member) : value;
}

// Whether this layer's value is the one that holds.
static bool prevails(struct merger *merger, const struct policy *layer, const struct key *key,
                     const char *member)
{
    const cJSON *own = value_in(layer, key, member);
    vector_each(other, merger->layers) {
        const cJSON *value = value_in(other, key, member);
        if (value && other > layer && strictness(key, value) >= strictness(key, own))
            return false;
        if (!value || strictness(key, value) <= strictness(key, own))
            continue;
        AUTO_FREE char *name = key_dotted(key),
                       *rule = format_string("%s%s%s", name, member ? "." : "", member ?: "");
        cJSON *note = json_append(merger->overruled, json_object());
        json_set_string(note, "rule", rule);
        json_set_string(note, "file", layer->file);
        json_set_count(note, "line", source_line(own));
        json_set_string(note, "to", other->file);
        return false;
    }
    return true;
}

static void merge_map(struct merger *merger, const struct policy *layer, const struct key *key)
{
    const cJSON *map = key_value(layer->document, key);
    cJSON *merged = container_for(holder_of(merger, key), map);
    int first = cJSON_GetArraySize(merged);
    json_each(member, map)
        if (prevails(merger, layer, key, member->string))
            json_set(merged, member->string, json_copy(member));
    note_origin(merger, layer, key, first, cJSON_GetArraySize(merged) - first);
}

// `false` would loosen the entries of every file, so each that it would change has to say so.
static int check_agreement(const struct merger *merger, const struct policy *layer, const struct key *key)
{
    bool is_baseline = key->target == SWITCH_NO_BASELINE;
    vector_each(other, merger->layers)
        if (layer->switches[key->target] && !other->switches[key->target] &&
            (is_baseline || other->has_switch[key->target] || other->lists[LIST_READ].count))
            return source_reject(layer->file, key_value(layer->document, key),
                                 is_baseline
                                     ? "\"%s\": false would take the baseline's blocks from %s; say it in "
                                       "every file, or in none"
                                     : "\"%s\": false would make writable what %s only lets be read; use "
                                       "filesystem.allowedWritePaths instead",
                                 key->name, other->file);
    return 0;
}

// The cap that is reached whenever either would be.
static void merge_retries(struct merger *merger, const struct key *key)
{
    struct retry_cap cap = {0};
    const struct policy *last = NULL;
    vector_each(layer, merger->layers) {
        if (!layer->retries.most)
            continue;
        cap = (struct retry_cap){last ? MIN(cap.most, layer->retries.most) : layer->retries.most,
                                 MAX(cap.seconds, layer->retries.seconds),
                                 MAX(cap.response, layer->retries.response)};
        last = layer;
    }
    if (!last)
        return;
    cJSON *merged = container_for(merger->document, key_value(last->document, key));
    json_set_count(merged, "max", (long long)cap.most);
    json_set(merged, "withinSeconds", must(cJSON_CreateNumber(cap.seconds)));
    json_set_string(merged, "response", response_name(cap.response));
    note_origin(merger, last, key, 0, 1);
}

static int merge_tools(struct merger *merger, const struct policy *layer, const cJSON *tools)
{
    cJSON *merged = container_for(merger->document, tools);
    const cJSON *allowlist = json_member(tools, "allowlist"), *args = json_member(tools, "args");
    cJSON *names = allowlist ? container_for(merged, allowlist) : NULL;
    json_each(name, allowlist)
        json_append(names, json_copy(name));
    json_each(tool, args) {
        cJSON *arguments = container_for(container_for(merged, args), tool);
        json_each(bounds, tool) {
            const cJSON *earlier = json_member(arguments, bounds->string);
            if (earlier && !cJSON_Compare(earlier, bounds, true))
                return source_reject(
                    layer->file, bounds,
                    "another of the files has other bounds on \"%.100s\" of \"%.100s\"; keep one",
                    bounds->string, tool->string);
            json_set(arguments, bounds->string, json_copy(bounds));
        }
    }
    return 0;
}

static int merge_value(struct merger *merger, const struct policy *layer, const struct key *key)
{
    const cJSON *value = key_value(layer->document, key);
    switch (key->shape) {
    case KEY_SECTION:
    case KEY_NOTE:
    case KEY_PROGRAMS:
    case KEY_EXTENDS:
    case KEY_LIST:
    case KEY_RETRIES:
        return 0;
    case KEY_TRIPWIRES:
    case KEY_FAULTS:
        append_list(merger, layer, key);
        return 0;
    case KEY_MAP:
        merge_map(merger, layer, key);
        return 0;
    case KEY_TOOLS:
        if (!key_value(merger->layers->items[merger->layers->count - 1].document, key))
            note_origin(merger, layer, key, 0, 1);
        return merge_tools(merger, layer, value);
    case KEY_BOOLEAN:
        TRY(check_agreement(merger, layer, key));
        break;
    case KEY_STRING:
    case KEY_CHOICE:
    case KEY_MINUTES:
    case KEY_LIMIT:
        break;
    }
    if (prevails(merger, layer, key, NULL)) {
        json_set(holder_of(merger, key), key->name, json_copy(value));
        note_origin(merger, layer, key, 0, 1);
    }
    return 0;
}

int merge_policies(const policies *layers, cJSON **document, cJSON **overruled)
{
    struct merger merger = {layers, *document = json_object(), .overruled = *overruled = json_array()};
    merger.origins = origins_begin(merger.document, layers->items, layers->count - 1);
    for (const struct key *key = policy_keys; key < policy_keys + policy_key_count; key++) {
        if (key->profiles_only)
            continue;
        if (key->shape == KEY_RETRIES)
            merge_retries(&merger, key);
        TRY(key->shape == KEY_LIST ? merge_list(&merger, key) : 0);
        vector_each(layer, layers)
            TRY(key_value(layer->document, key) ? merge_value(&merger, layer, key) : 0);
    }
    return 0;
}

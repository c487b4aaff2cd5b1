// JSON files. A setting is named as in a JSON Pointer, without the first slash: "projects/*/lastCost".
#include <fnmatch.h>

#include "base/error.h"
#include "base/text.h"
#include "policy/source.h"
#include "review/review.h"

struct comparison {
    const cJSON *harmless; // A list of patterns, or NULL.
    bool is_state;
    char *first_fault;
};

// Returns a string to free.
static char *name_member(const char *parent, const char *key)
{
    struct buffer name = {0};
    buffer_format(&name, "%s%s", parent, *parent ? "/" : "");
    for (const char *at = key; *at; at++)
        buffer_add_string(&name, *at == '~' ? "~0" : *at == '/' ? "~1" : (char[]){*at, '\0'});
    return buffer_take(&name);
}

static bool is_listed(const cJSON *patterns, const char *name)
{
    json_each(pattern, patterns)
        if (cJSON_IsString(pattern) && fnmatch(pattern->valuestring, name, FNM_PATHNAME) == 0)
            return true;
    return false;
}

static bool adds_no_item(const cJSON *old, const cJSON *list)
{
    json_each(item, list) {
        const cJSON *earlier = json_first(old);
        while (earlier && !cJSON_Compare(earlier, item, true))
            earlier = earlier->next;
        if (!earlier || !cJSON_IsArray(old))
            return false;
    }
    return true;
}

// An agent's state gains counters, times and defaults with every version.
static bool is_inert(const cJSON *old, const cJSON *value)
{
    return (cJSON_IsNumber(value) && (!old || cJSON_IsNumber(old))) ||
           (!old && (cJSON_IsFalse(value) || cJSON_IsNull(value)));
}

static bool is_harmless(const struct comparison *comparison, const cJSON *old, const cJSON *value)
{
    if (cJSON_IsArray(value))
        return adds_no_item(old, value);
    return cJSON_Compare(old, value, true) || (comparison->is_state && is_inert(old, value));
}

// Undoes each addition and change that is not harmless. cJSON has already bounded the depth.
// NOLINTNEXTLINE(misc-no-recursion)
static void undo_changes(struct comparison *comparison, const char *parent, const cJSON *old, cJSON *object)
{
    for (cJSON *member = object->child, *following; member; member = following) {
        following = member->next;
        const cJSON *before = cJSON_IsObject(old) ? json_member(old, member->string) : NULL;
        AUTO_FREE char *name = name_member(parent, member->string);
        if (is_listed(comparison->harmless, name))
            continue;
        if (cJSON_IsObject(member)) {
            bool was_empty = !member->child;
            undo_changes(comparison, name, before, member);
            // A new object that filtering has emptied is removed too, because its reader may reject it.
            if (before || member->child || was_empty)
                continue;
        } else if (is_harmless(comparison, before, member)) {
            continue;
        }
        if (!comparison->first_fault)
            comparison->first_fault =
                format_string("%.200s is not a setting that is known to be harmless", name);
        if (before)
            cJSON_ReplaceItemViaPointer(object, member, json_copy(before));
        else
            cJSON_Delete(cJSON_DetachItemViaPointer(object, member));
    }
}

// Parsers differ on where a comment ends, and cJSON ends a string at a NUL.
static bool is_ambiguous(const char *text)
{
    for (const char *at = text; (at = strchr(at, '\r')); at++)
        if (at[1] != '\n')
            return true;
    return strstr(text, "\u2028") || strstr(text, "\u2029") || strstr(text, "\\u0000");
}

static const cJSON *harmless_in(const struct review *review, const char *path)
{
    vector_each(profile, &review->profiles)
        vector_each(entry, &profile->policy.lists[LIST_REVIEWED_SETTINGS]) {
            AUTO_FREE char *pattern = format_string("*/%s", entry->text);
            if (fnmatch(pattern, path, 0) == 0)
                return entry->value;
        }
    return NULL;
}

int settings_check(const struct review *review, const struct guarded_file *file, const struct buffer *old,
                   const struct buffer *proposed)
{
    AUTO_JSON cJSON *before = NULL;
    AUTO_JSON cJSON *after = NULL;
    source_parse("", buffer_text(old), old->length, &before);
    if (is_ambiguous(buffer_text(proposed)) ||
        source_parse("", buffer_text(proposed), proposed->length, &after) < 0 || !cJSON_IsObject(after))
        return fail(EINVAL, "it is not a plain JSON object");
    struct comparison comparison = {harmless_in(review, file->path)};
    undo_changes(&comparison, "", before, after);
    AUTO_FREE char *fault = comparison.first_fault;
    return fault ? fail(EACCES, "%s", fault) : 0;
}

// Of the profile whose rule held the call.
static const cJSON *harmless_state(const struct review *review)
{
    vector_each(profile, &review->profiles)
        vector_each(entry, &profile->policy.lists[LIST_AGENT_STATE])
            if (text_equal(entry->rule, json_string(review->job, "rule", "")))
                return json_member(json_member(profile->policy.document, "filesystem"), "harmlessSettings");
    return NULL;
}

// Copilot CLI heads its state with a comment. Parsers differ on those, so such a text is never saved as it
// is.
static cJSON *parse_state(const struct buffer *text, bool *has_comments)
{
    cJSON *state = cJSON_ParseWithOpts(buffer_text(text), NULL, true);
    *has_comments = !state && source_parse("", buffer_text(text), text->length, &state) == 0;
    return state;
}

int settings_filter(const struct review *review, const struct buffer *old, struct buffer *proposed,
                    char **dropped)
{
    if (!proposed->length && !old->length)
        return 0;
    bool has_comments;
    AUTO_JSON cJSON *before = parse_state(old, &has_comments);
    AUTO_JSON cJSON *after = parse_state(proposed, &has_comments);
    if (!cJSON_IsObject(after))
        return fail(EINVAL, "it is not a JSON object");
    struct comparison comparison = {harmless_state(review), .is_state = true};
    undo_changes(&comparison, "", before, after);
    AUTO_FREE char *fault = comparison.first_fault;
    // With nothing to compare with, the user's own settings would be taken out.
    if (fault && old->length && !before)
        return fail(EACCES, "%s", fault);
    if (fault || has_comments || strstr(buffer_text(proposed), "\\u0000")) {
        AUTO_FREE char *text = must(cJSON_Print(after));
        buffer_truncate(proposed, 0);
        buffer_add_string(proposed, text);
    }
    *dropped = fault ? format_string("%s, so the rest was saved without it", fault) : NULL;
    return 0;
}

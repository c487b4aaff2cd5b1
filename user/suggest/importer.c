#include "suggest/importer.h"

#include "base/error.h"
#include "base/text.h"
#include "policy/resolve.h"
#include "policy/search.h"
#include "policy/source.h"
#include "policy/typos.h"
#include "remedy/policy_text.h"

static void report(struct importer *importer, const cJSON *value, const char *outcome, const char *cause)
{
    AUTO_FREE char *text = cJSON_IsString(value) && !value->string ? json_text(value) : NULL;
    strings_format(importer->notes, "%s:%d: %s: %s%s%.200s: %s", importer->file, source_line(value), outcome,
                   importer->field, text ? " " : "", text ? text : "", cause);
}

void importer_note_change(struct importer *importer, const cJSON *value, const char *how)
{
    report(importer, value, "changed", how);
}

void importer_drop(struct importer *importer, const cJSON *value, const char *cause)
{
    report(importer, value, "not carried over", cause);
}

static bool admits(struct importer *importer, const cJSON *value, struct target target, const char *entry)
{
    if (!policy_takes_entry(target.section, target.key, entry) ||
        typos_check_entry(target.section, target.key, entry) < 0) {
        importer_drop(importer, value, error_message());
        return false;
    }
    AUTO_FREE char *objection = importer->find_objection
                                    ? importer->find_objection(importer->objection_context, target, entry)
                                    : NULL;
    if (objection)
        importer_drop(importer, value, objection);
    return !objection;
}

static void remove_entry(cJSON *policy, struct target target, const char *entry)
{
    cJSON *list = json_member(*target.section ? json_member(policy, target.section) : policy, target.key);
    json_each(item, list)
        if (text_equal(item->string ? item->string : item->valuestring, entry)) {
            cJSON_Delete(cJSON_DetachItemViaPointer(list, item));
            return;
        }
}

bool importer_add(struct importer *importer, const cJSON *value, struct target target, const char *entry)
{
    if (!admits(importer, value, target, entry))
        return false;
    // An exception that was added meanwhile would lift the earlier copy.
    remove_entry(importer->policy, target, entry);
    policy_add_entry(importer->policy, target.section, target.key, entry);
    vector_push(&importer->converted, {target, copy_string(entry), copy_string(importer->field), value});
    return true;
}

bool importer_add_approval(struct importer *importer, const cJSON *value, const char *entry)
{
    const struct target actions = {"", "actions"};
    if (!admits(importer, value, (struct target){"commands", "denylist"}, entry))
        return false;
    remove_entry(importer->policy, actions, entry);
    json_set_string(json_section(importer->policy, actions.key), entry, "requires-approval");
    vector_push(&importer->converted, {actions, copy_string(entry), copy_string(importer->field), value});
    return true;
}

struct pattern importer_locate(const struct importer *importer, const char *entry)
{
    if (pattern_validate(entry, PATTERN_ALLOWING) < 0)
        return (struct pattern){0};
    struct pattern pattern = pattern_split(entry, PATTERN_ALLOWING, &importer->defaults->context);
    AUTO_FREE char *unresolved = pattern.literal;
    pattern.literal = unresolved ? resolve_path(&(struct resolve_options){0}, unresolved) : NULL;
    return pattern;
}

bool importer_covers(const struct importer *importer, const char *entry, const char *path)
{
    AUTO_PATTERN struct pattern pattern = importer_locate(importer, entry);
    return pattern.literal && search_covers(pattern.literal, pattern.wildcards, path);
}

static int try_to_compile(const struct importer *importer)
{
    AUTO_PLAN struct plan plan = {0};
    AUTO_JSON cJSON *context = context_to_json(&importer->defaults->context);
    TRY(context_from_json(context, &plan.context));
    TRY(plan_load_document(&plan, json_copy(importer->policy), "the converted policy"));
    // What a search of the workspace finds adds only plain rules.
    plan.facts.is_searched = true;
    return plan_compile(&plan, NULL);
}

// Not counting a ** or a final *, which cost next to nothing.
static size_t count_wildcards(const char *entry)
{
    size_t count = 0;
    for (const char *at = entry; (at = strchr(at, '*')); at += strspn(at, "*"))
        count += at[1] && (at[1] != '*' || strstr(at + 2, "**"));
    return count;
}

int importer_fit(struct importer *importer)
{
    int result;
    while ((result = try_to_compile(importer)) < 0) {
        struct converted *costliest = NULL;
        vector_each(each, &importer->converted)
            if (count_wildcards(each->entry) >= (costliest ? count_wildcards(costliest->entry) : 1))
                costliest = each;
        if (!costliest || !strstr(error_message(), "more states than the limit"))
            break;
        importer->field = costliest->field;
        importer_drop(importer, costliest->value,
                      "with the other wildcards, it is past the limit on a policy's size");
        remove_entry(importer->policy, costliest->target, costliest->entry);
        *costliest->entry = '\0';
    }
    return result;
}

void importer_free(struct importer *importer)
{
    vector_each(each, &importer->converted) {
        free(each->entry);
        free(each->field);
    }
    free(importer->converted.items);
}

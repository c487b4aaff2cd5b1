#include "explain/effective.h"

#include "base/terminal.h"
#include "base/text.h"
#include "event/vocabulary.h"
#include "policy/grants.h"
#include "policy/keys.h"
#include "policy/limits.h"
#include "policy/origins.h"
#include "policy/source.h"

static void add_rule(cJSON *rules, const char *prefix, const struct entry *entry)
{
    cJSON *rule = json_append(rules, json_object());
    AUTO_FREE char *name = format_string("%s%s", prefix, entry->rule);
    json_set_string(rule, "rule", name);
    json_set_string(rule, "entry", entry->text);
    // A member of a map, whose key is the entry.
    if (entry->value && entry->value->string == entry->text)
        json_set(rule, "value", json_copy(entry->value));
    json_set_string(rule, "source", entry->is_saved ? GRANT_SOURCE_SAVED : NULL);
    json_set_string(rule, "file", entry->file);
    if (entry->file)
        json_set_count(rule, "line", entry->line);
}

static void add_list(cJSON *rules, const char *prefix, const entries *list)
{
    vector_each(entry, list)
        add_rule(rules, prefix, entry);
}

// NULL for a key that is not a single setting. Returns a string to free.
static char *setting_text(const struct policy *policy, const struct key *key)
{
    if (key->shape == KEY_BOOLEAN)
        return copy_string(policy->switches[key->target] ? "false" : "true");
    if (key->shape == KEY_CHOICE)
        return copy_string(key->choices[policy->switches[key->target]]);
    if (key->shape == KEY_RETRIES && policy->retries.most)
        return format_string("%d within %g s, then %s", (int)policy->retries.most, policy->retries.seconds,
                             response_name(policy->retries.response));
    if (key->shape == KEY_TOOLS && json_member(policy->document, key->name))
        return json_text(json_member(policy->document, key->name));
    if (key->shape == KEY_LIMIT) {
        double amount = limit_in(policy->document, key->target);
        return amount ? format_string("%.10g", amount) : copy_string(limit_kinds[key->target].by_default);
    }
    if (key->shape != KEY_MINUTES)
        return NULL;
    return policy->duration_minutes > 0 ? format_string("%g", policy->duration_minutes)
                                        : copy_string("unlimited");
}

// What a ceiling leaves out has no default: it constrains nothing.
static void add_settings(cJSON *rules, const char *prefix, const struct policy *policy, bool with_defaults)
{
    for (const struct key *key = policy_keys; key < policy_keys + policy_key_count; key++) {
        const cJSON *value = key_value(policy->document, key);
        AUTO_FREE char *text = key->profiles_only ? NULL : setting_text(policy, key);
        AUTO_FREE char *name = key_dotted(key);
        struct entry entry = {text, NULL, name, value ? origins_file_of(policy, key) : NULL,
                              value ? source_line(value) : 0};
        if (text && (value || with_defaults))
            add_rule(rules, prefix, &entry);
    }
}

static void add_compiled(cJSON *rules, const struct plan *plan)
{
    const entries *root = &plan->policy.lists[LIST_WORKSPACE];
    vector_each(rule, &plan->compiled.rules) {
        struct entry entry = rule->entry;
        if (root->count && !plan->context.workspace_is_fixed && text_equal(entry.rule, "workspace.root")) {
            entry.file = root->items->file;
            entry.line = root->items->line;
        }
        add_rule(rules, "", &entry);
    }
}

// These compile to no rule.
static void add_other_grants(cJSON *rules, const struct context *context)
{
    json_each(grant, context->grants) {
        AUTO_FREE char *text = json_raw_string(grant, "target");
        const struct grant_kind *kind = grant_kind_of(grant);
        if (kind && (!kind->key || kind->needs_start))
            add_rule(rules, GRANT_SOURCE_SAVED ":",
                     &(struct entry){text, .rule = kind->name, .is_saved = true});
    }
}

static void add_ceiling(cJSON *rules, const struct policy *layer)
{
    for (size_t list = 0; list < LIST_COUNT; list++)
        add_list(rules, "ceiling:", &layer->lists[list]);
    AUTO_FREE char *prefix =
        layer->name && *layer->name ? format_string("ceiling:%s:", layer->name) : copy_string("ceiling:");
    add_settings(rules, prefix, layer, false);
}

cJSON *effective_to_json(const struct plan *plan)
{
    cJSON *effective = json_object(), *rules = json_array();
    add_compiled(rules, plan);
    add_other_grants(rules, &plan->context);
    vector_each(profile, &plan->profiles)
        if (profile->is_picked)
            add_list(rules, "", &profile->policy.lists[LIST_PASSED_VARIABLES]);
    add_list(rules, "", &plan->policy.lists[LIST_PASSED_VARIABLES]);
    add_list(rules, "", &plan->policy.lists[LIST_TOKEN_COMMANDS]);
    add_settings(rules, "", &plan->policy, true);
    for (size_t layer = 0; layer < PK_CEILINGS; layer++)
        add_ceiling(rules, &plan->ceiling.layers[layer]);

    json_set_string(effective, "workspace", plan->context.workspace);
    profiles_describe_picked(&plan->profiles, effective);
    json_set_string(effective, "ceiling", plan->ceiling.layers[PK_CEILING_LOCAL].file);
    json_set_string(effective, "fleetCeiling", plan->ceiling.layers[PK_CEILING_FLEET].file);
    json_set(effective, "rules", rules);
    return effective;
}

cJSON *effective_own_rules(const struct policy *policy)
{
    cJSON *rules = json_array();
    for (size_t list = 0; list < LIST_COUNT; list++)
        add_list(rules, "", &policy->lists[list]);
    add_settings(rules, "", policy, false);
    return rules;
}

char *effective_entry_text(const cJSON *rule)
{
    const char *entry = json_string(rule, "entry", "");
    AUTO_FREE char *value = json_member(rule, "value") ? json_text(json_member(rule, "value")) : NULL;
    return value ? format_string("%s: %s", entry, value) : copy_string(entry);
}

void effective_print(const cJSON *effective)
{
    AUTO_FREE char *picked = json_command_line(effective, "profiles");
    print_line(stdout, "workspace  %s", json_string(effective, "workspace", ""));
    print_line(stdout, "profiles   %s", *picked ? picked : "none");
    print_line(stdout, "ceiling    %s", json_string(effective, "ceiling", "none"));
    if (json_member(effective, "fleetCeiling"))
        print_line(stdout, "fleet's    %s", json_string(effective, "fleetCeiling", ""));
    putchar('\n');

    AUTO_STRINGS strings cells = {0};
    json_each(rule, json_member(effective, "rules")) {
        const char *file = json_string(rule, "file", NULL);
        strings_keep(&cells, file ? format_string("%s:%lld", file, json_count(rule, "line", 0))
                                  : format_string("(%s)", json_string(rule, "source", "default")));
        strings_add(&cells, json_string(rule, "rule", ""));
        strings_keep(&cells, effective_entry_text(rule));
    }
    print_table(STRINGS("SOURCE", "RULE", "ENTRY"), &cells);
}

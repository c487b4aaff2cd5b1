#include "suggest/suggestion.h"

#include "automaton/glob.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "event/action.h"
#include "event/vocabulary.h"
#include "policy/origins.h"
#include "remedy/policy_text.h"

void suggester_leave_out(struct suggester *suggester, const char *op, const char *target, const char *cause)
{
    AUTO_FREE char *key = format_string("%s %s", op, target);
    if (!intern_add_new(&suggester->omissions, key, strlen(key)))
        return;
    cJSON *omission = json_append(suggester->left_out, json_object());
    json_set_string(omission, "op", op);
    json_set_string(omission, "target", target);
    json_set_string(omission, "cause", cause);
}

void suggester_leave_denied(struct suggester *suggester, const char *op, const char *target,
                            struct verdict verdict)
{
    AUTO_JSON cJSON *record = verdict_to_json(&verdict);
    AUTO_REMEDY struct remedy remedy = remedy_for(record);
    suggester_leave_out(suggester, op, target, remedy.cause);
}

// A policy is UTF-8, so only a wildcard matches other bytes. Returns a string to free.
static char *with_wildcards_for_stray_bytes(const char *entry)
{
    struct buffer pattern = {0};
    for (const char *at = entry, *end = at + strlen(at); at < end;) {
        size_t width = text_character_length(at, (size_t)(end - at));
        if (width)
            buffer_add(&pattern, at, width);
        else if (!pattern.length || pattern.bytes[pattern.length - 1] != '*')
            buffer_add_byte(&pattern, '*');
        at += width ? width : 1;
    }
    return buffer_take(&pattern);
}

// Past the limit on rules it only counts, and the next plan is refused.
static void add_entry(struct suggester *suggester, const char *section, const char *key, const char *entry)
{
    AUTO_FREE char *addition = format_string("%s %s", key, entry);
    if (intern_add_new(&suggester->additions, addition, strlen(addition)) &&
        intern_count(&suggester->additions) <= PK_MAX_POLICY_RULES)
        policy_add_entry(suggester->policy, section, key, entry);
}

void suggester_add(struct suggester *suggester, int grant_kind, const char *entry)
{
    const struct grant_kind *kind = &grant_kinds[grant_kind];
    AUTO_FREE char *widened = with_wildcards_for_stray_bytes(entry);
    if (!text_equal(widened, entry))
        suggester_leave_out(suggester, kind->name, entry, "it is not UTF-8, and a wildcard would open more");
    else if (!policy_takes_entry(kind->section, kind->key, entry))
        suggester_leave_out(suggester, kind->name, entry, error_message());
    else
        add_entry(suggester, kind->section, kind->key, entry);
}

void suggester_block(struct suggester *suggester, const char *path)
{
    AUTO_FREE char *quoted = suggester_pattern(suggester, path);
    AUTO_FREE char *entry = with_wildcards_for_stray_bytes(quoted);
    add_entry(suggester, "filesystem", "blockedReadPaths", entry);
}

char *suggester_pattern(const struct suggester *suggester, const char *path)
{
    const char *home = suggester->recorded.context.home;
    bool is_in_home = home && home[1] && path_is_within(path, home);
    AUTO_FREE char *quoted = glob_quote(path + (is_in_home ? strlen(home) : 0));
    return format_string("%s%s", is_in_home ? "~" : "", quoted);
}

int suggester_plan(const struct suggester *suggester, const cJSON *policy, struct plan *plan)
{
    if (suggester->recorded.policy.rule_count + intern_count(&suggester->additions) > PK_MAX_POLICY_RULES)
        return fail(E2BIG,
                    "the command needs more than the limit of %d rules; allow its largest directories or "
                    "networks yourself, and record it again",
                    PK_MAX_POLICY_RULES);
    TRY(context_from_json(suggester->context, &plan->context));
    plan->context.audits = false;
    TRY(plan_load_document(plan, policy ? json_copy(policy) : json_object(), "the recorded policy"));
    return plan_compile(plan, NULL);
}

static bool lacks_only_an_entry(const cJSON *action)
{
    static const enum pk_builtin_rule missing_entry_rules[] = {PK_RULE_NOT_READABLE,    PK_RULE_NOT_WRITABLE,
                                                               PK_RULE_NOT_LISTED,      PK_RULE_EGRESS,
                                                               PK_RULE_PRIVATE_ADDRESS, PK_RULE_LISTEN};
    for (size_t index = 0; index < ARRAY_LENGTH(missing_entry_rules); index++)
        if (text_equal(json_string(action, "rule", ""), builtin_rule_name(missing_entry_rules[index])))
            return true;
    return false;
}

// What was allowed is judged again too: a grant, or a policy since replaced, may have let it through.
static void choose_actions(struct suggester *suggester, const struct workload *workload, actions *chosen)
{
    vector_each(each, &workload->actions) {
        const cJSON *action = *each;
        if (record_was_allowed(action) || lacks_only_an_entry(action)) {
            vector_push(chosen, action);
            continue;
        }
        AUTO_REMEDY struct remedy remedy = remedy_for(action);
        AUTO_FREE char *target = json_member(action, "argv") ? json_command_line(action, "argv")
                                                             : json_raw_string(action, "target");
        suggester_leave_out(suggester, json_string(action, "op", ""), target, remedy.cause);
    }
}

static void suggester_free(struct suggester *suggester)
{
    plan_free(&suggester->recorded);
    plan_free(&suggester->defaults);
    json_free(&suggester->policy);
    json_free(&suggester->left_out);
    intern_free(&suggester->additions);
    intern_free(&suggester->omissions);
}

int suggestion_make(const struct workload *workload, const cJSON *policy, const cJSON *context,
                    cJSON **suggestion)
{
    CLEANUP(suggester_free)
    struct suggester suggester = {.context = context, .left_out = json_array()};
    TRY(suggester_plan(&suggester, policy, &suggester.recorded));
    TRY(suggester_plan(&suggester, NULL, &suggester.defaults));
    suggester.policy = json_copy(suggester.recorded.policy.document);
    // Under a policy, an agent's profile is no longer picked by the command's name.
    vector_each(agent, &suggester.recorded.context.agents)
        policy_add_entry(suggester.policy, "", "profiles", *agent);

    AUTO_VECTOR actions chosen = {0};
    choose_actions(&suggester, workload, &chosen);
    suggest_commands(&suggester, &chosen);
    suggest_network(&suggester, &chosen);
    TRY(suggest_paths(&suggester, &chosen));

    origins_separate(suggester.policy);
    *suggestion = json_object();
    json_set(*suggestion, "policy", TAKE(suggester.policy));
    json_set(*suggestion, "leftOut", TAKE(suggester.left_out));
    return 0;
}

// Judges a tool call by the `tools` of a policy and of the ceiling.
#include "base/text.h"
#include "policy/tools.h"

// Each check returns the bound that the value breaks, and leaves the reason; or returns NULL.
typedef const char *check(const cJSON *bounds, const cJSON *value, struct tool_verdict *verdict);

// With no "type", a limit implies one. Otherwise "9999" would pass for being no number.
static const char *check_shape(const cJSON *bounds, const cJSON *value, struct tool_verdict *verdict)
{
    if (!value && !json_is_true(bounds, "required"))
        return NULL;
    if (!value) {
        verdict->reason = format_string("the argument \"%s\" is missing", bounds->string);
        return "required";
    }
    cJSON implied = {.type = cJSON_String,
                     .valuestring = json_member(bounds, "maxLength") ? "string" : "number"};
    const cJSON *types = json_member(bounds, "type");
    if (!types && (json_member(bounds, "maxLength") || json_member(bounds, "minimum") ||
                   json_member(bounds, "maximum")))
        types = &implied;
    if (!types || tools_type_admits(types, value))
        return NULL;
    AUTO_FREE char *names = json_text(types);
    verdict->reason = format_string("the argument \"%s\" must be of the type %s", bounds->string, names);
    return "type";
}

static bool is_among(const cJSON *choices, const cJSON *value)
{
    json_each(choice, choices)
        if (cJSON_Compare(choice, value, true) && choice->valuedouble == value->valuedouble)
            return true;
    return false;
}

static long long count_characters(const char *text)
{
    long long count = 0;
    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

static const char *check_size(const cJSON *bounds, const cJSON *value, struct tool_verdict *verdict)
{
    if (!value)
        return NULL;
    const cJSON *choices = json_member(bounds, "enum");
    if (choices && !is_among(choices, value)) {
        verdict->reason = format_string("the argument \"%s\" has none of its allowed values", bounds->string);
        verdict->expected = json_text(choices);
        return "enum";
    }
    const cJSON *least = json_member(bounds, "minimum"), *most = json_member(bounds, "maximum");
    const cJSON *broken = !cJSON_IsNumber(value)                             ? NULL
                          : least && value->valuedouble < least->valuedouble ? least
                          : most && value->valuedouble > most->valuedouble   ? most
                                                                             : NULL;
    if (broken) {
        verdict->reason =
            format_string("the argument \"%s\" is %s its %s of %.15g", bounds->string,
                          broken == least ? "below" : "above", broken->string, broken->valuedouble);
        return broken->string;
    }
    long long longest = json_count(bounds, "maxLength", -1);
    long long length = longest >= 0 && cJSON_IsString(value) ? count_characters(value->valuestring) : -1;
    if (length <= longest)
        return NULL;
    verdict->reason = format_string("the argument \"%s\" has %lld characters, and may have %lld",
                                    bounds->string, length, longest);
    return "maxLength";
}

static bool find_breach(const cJSON *tools, const char *prefix, const char *name, const cJSON *args,
                        check *breaks, struct tool_verdict *verdict)
{
    json_each(tool, json_member(tools, "args")) {
        if (!tools_entry_covers(tool->string, name))
            continue;
        json_each(bounds, tool) {
            const char *bound = breaks(bounds, json_member(args, bounds->string), verdict);
            if (!bound)
                continue;
            verdict->rule =
                format_string("%stools.args.%s.%s.%s", prefix, tool->string, bounds->string, bound);
            return true;
        }
    }
    return false;
}

bool tools_list_covers(const cJSON *allowlist, const char *name)
{
    json_each(entry, allowlist)
        if (tools_entry_covers(entry->valuestring, name))
            return true;
    return !allowlist;
}

static struct tool_verdict judge_by(const cJSON *tools, const char *prefix, const char *name,
                                    const cJSON *args)
{
    const cJSON *allowlist = json_member(tools, "allowlist");
    if (!tools_list_covers(allowlist, name))
        return (struct tool_verdict){
            PK_SCHEMA_HALLUCINATION, .rule = format_string("%stools.allowlist", prefix),
            .reason = copy_string("no tool of that name is allowed"), .expected = json_text(allowlist)};
    struct tool_verdict verdict = {0};
    if (args && find_breach(tools, prefix, name, args, check_shape, &verdict))
        verdict.class = PK_SCHEMA_HALLUCINATION;
    else if (args && find_breach(tools, prefix, name, args, check_size, &verdict))
        verdict.class = PK_ARG_OVERFLOW;
    return verdict;
}

struct tool_rules tools_rules_of(const struct policy *policy, const struct ceiling *ceiling, bool audits)
{
    const struct policy *layers = ceiling->layers;
    return (struct tool_rules){json_member(policy->document, "tools"),
                               json_member(layers[PK_CEILING_LOCAL].document, "tools"), audits,
                               json_member(layers[PK_CEILING_FLEET].document, "tools"),
                               json_member(layers[PK_CEILING_AUDITED].document, "tools")};
}

struct tool_verdict tools_judge(struct tool_rules rules, const char *name, const cJSON *args)
{
    struct tool_verdict verdict = judge_by(rules.policy, "", name, args);
    verdict.audited = verdict.class && rules.audits;
    if (verdict.class && !verdict.audited)
        return verdict;
    struct tool_verdict ceiling = judge_by(rules.ceiling, "ceiling:", name, args);
    if (!ceiling.class)
        ceiling = judge_by(rules.fleet, "ceiling:fleet:", name, args);
    if (!ceiling.class && !verdict.class) {
        ceiling = judge_by(rules.audited, "ceiling:audit:", name, args);
        ceiling.audited = true;
    }
    if (!ceiling.class)
        return verdict;
    tool_verdict_free(&verdict);
    return ceiling;
}

static bool has_bounds(const cJSON *tools, const char *name)
{
    json_each(tool, json_member(tools, "args"))
        if (tool->child && tools_entry_covers(tool->string, name))
            return true;
    return false;
}

bool tools_bound_arguments(struct tool_rules rules, const char *name)
{
    return has_bounds(rules.policy, name) || has_bounds(rules.ceiling, name) ||
           has_bounds(rules.fleet, name) || has_bounds(rules.audited, name);
}

void tool_verdict_free(struct tool_verdict *verdict)
{
    free(verdict->rule);
    free(verdict->reason);
    free(verdict->expected);
    *verdict = (struct tool_verdict){0};
}

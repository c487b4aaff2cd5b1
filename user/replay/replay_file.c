// Judges records of file actions, and finds what a candidate would deny that no record shows.
#include "base/files.h"
#include "base/text.h"
#include "event/action.h"
#include "event/vocabulary.h"
#include "policy/pattern.h"
#include "replay/replay_judge.h"

// A directory that is merely out of scope may be watched, unless the ceiling blocks it. Only that gives a
// denial by the ceiling of what the policy denies too.
static struct verdict judge_watch(struct rulebook rules, const char *path, const struct file_facts *facts,
                                  struct verdict verdict)
{
    for (size_t layer = 0; layer < PK_CEILING_AUDITED && verdict.class == PK_SCOPE_ESCAPE; layer++)
        if (rules.ceilings[layer]) {
            struct verdict alone =
                query_file((struct rulebook){rules.ceilings[layer]}, path, facts, PK_OP_READ);
            verdict = alone.class == PK_BLOCKED_PATH ? verdict_of_ceiling(alone) : verdict;
        }
    return verdict;
}

struct judgement replay_file(const struct effective_policy *effective, const cJSON *record)
{
    AUTO_FREE char *path = json_raw_string(record, "target");
    AUTO_FREE char *to = json_raw_string(record, "to");
    enum pk_op op = op_named(json_string(record, "op", ""));
    if (!path || *path != '/' || (to && *to != '/') || op >= PK_OP_EXEC)
        return MALFORMED;
    const char *rule = json_string(record, "rule", "");
    struct file_facts facts = {
        .naming = naming_named(json_string(record, "naming", "")),
        .kind = record_has(record, "fileType", "directory") ? PK_KIND_DIRECTORY : PK_KIND_FILE,
        // The record does not say where the file's other names were.
        .edit.has_unwritable_name = text_equal(rule, builtin_rule_name(PK_RULE_HARD_LINK)),
        .content = json_is_true(record, "knownContent") ? PK_CONTENT_KNOWN : PK_CONTENT_USERS,
    };
    // Only making or moving a symlink is judged as one.
    if (to ? record_has(record, "fileType", "symlink") : op == PK_OP_SYMLINK)
        facts.kind = PK_KIND_SYMLINK;
    struct rulebook rules = effective->rules;
    enum pk_naming to_naming = naming_named(json_string(record, "toNaming", ""));
    struct verdict verdict =
        to ? query_move_named(rules, op, path, &facts, to, to_naming) : query_file(rules, path, &facts, op);
    if (op == PK_OP_READ && facts.kind == PK_KIND_DIRECTORY && text_starts_with(rule, CEILING_PREFIX))
        verdict = judge_watch(rules, path, &facts, verdict);
    // A review judges the content, which is not on record. One that only a candidate asks for is taken to
    // pass.
    if (verdict.needs_review && (record_has(record, "review", "passed") ||
                                 (effective->candidate && !record_has(record, "verdict", "deny"))))
        verdict.class = PK_ALLOWED;
    return (struct judgement){verdict};
}

static bool was_unrecorded(const struct effective_policy *effective, const char *path, bool writing)
{
    struct verdict verdict = query_path(effective->recorded_rules, path, PK_KIND_FILE, writing);
    return !verdict.class && verdict.rule < effective->recorded.compiled.tables->first_policy_rule;
}

static void add_blind_spot(strings *reasons, const char *rule, bool writing)
{
    AUTO_FREE char *reason = format_string("%s may deny %s that the baseline allowed, which are not recorded",
                                           rule, writing ? "writes" : "reads");
    strings_add_unique(reasons, reason);
}

static void check_path(const struct effective_policy *effective, const char *path, strings *reasons)
{
    for (int writing = 0; writing < 2; writing++) {
        struct verdict verdict = query_path(effective->rules, path, PK_KIND_FILE, writing);
        if (verdict.class && was_unrecorded(effective, path, writing))
            add_blind_spot(reasons, verdict.rule_name, writing);
    }
}

static struct pattern split(const struct plan *plan, const char *text, enum pattern_use use)
{
    if (pattern_validate(text, use) < 0)
        return (struct pattern){0};
    return pattern_split(text, use, &plan->context);
}

static bool had_entry(const struct effective_policy *effective, enum policy_list list, const char *text)
{
    vector_each(entry, &effective->recorded.policy.lists[list])
        if (text_equal(entry->text, text))
            return true;
    return false;
}

// No one path stands for a wildcard, so it is enough that it could match within the baseline.
static void check_block(const struct effective_policy *effective, enum policy_list list,
                        const struct entry *entry, const strings *baseline, strings *reasons)
{
    AUTO_PATTERN struct pattern block = split(&effective->proposed, entry->text, PATTERN_BLOCKING);
    if (!block.literal || block.is_exception)
        return;
    check_path(effective, block.literal, reasons);
    bool writing = list == LIST_BLOCKED_WRITE;
    bool overlaps = was_unrecorded(effective, block.literal, writing);
    for (size_t index = 0; *block.wildcards && !overlaps && index < baseline->count; index++)
        overlaps = path_is_within(baseline->items[index], block.literal) &&
                   was_unrecorded(effective, baseline->items[index], writing);
    if (*block.wildcards && overlaps && !had_entry(effective, list, entry->text))
        add_blind_spot(reasons, entry->rule, writing);
}

void replay_list_blind_spots(const struct effective_policy *effective, strings *reasons)
{
    const struct compiled *recorded = &effective->recorded.compiled;
    AUTO_STRINGS strings baseline = {0};
    for (unsigned rule = PK_RULE_FIRST_LISTED; rule < recorded->tables->first_policy_rule; rule++) {
        const char *text = compiled_entry(recorded, rule)->text;
        AUTO_PATTERN struct pattern place = split(&effective->recorded, text, PATTERN_ALLOWING);
        if (place.literal)
            check_path(effective, strings_keep(&baseline, TAKE(place.literal)), reasons);
    }
    static const enum policy_list blocking[] = {LIST_BLOCKED_READ, LIST_BLOCKED_WRITE, LIST_TRIP_PATHS};
    for (size_t index = 0; index < ARRAY_LENGTH(blocking); index++)
        vector_each(entry, &effective->proposed.policy.lists[blocking[index]])
            check_block(effective, blocking[index], entry, &baseline, reasons);
}

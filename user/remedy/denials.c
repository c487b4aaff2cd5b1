#include "remedy/denials.h"

#include "base/error.h"
#include "base/terminal.h"
#include "base/text.h"
#include "event/action.h"
#include "event/reader.h"
#include "event/vocabulary.h"
#include "remedy/hint.h"
#include "remedy/remedy.h"
#include "remedy/unseen.h"

// A flood of distinct denials is counted in full, but only so many are kept.
#define MAX_GROUPS 20000
#define MAX_QUIET_SUBJECTS 100
#define SUMMARY_LENGTH 10
#define SHOWN_SUBJECT_BYTES 300
#define INDENT "        "

// Returns the group, or NULL if there is no room for another.
static struct denial *group_of(struct denials *denials, const cJSON *record)
{
    AUTO_FREE char *subject = action_subject(record);
    AUTO_FREE char *key = format_string("%s %s %s %s %s", json_string(record, "sandbox", ""),
                                        json_string(record, "verdict", ""), json_string(record, "op", ""),
                                        json_string(record, "rule", ""), subject);
    uint32_t group = intern_add(&denials->keys, key, strlen(key));
    if (group >= MAX_GROUPS)
        return NULL;
    if (group == denials->groups.count)
        vector_push(&denials->groups, {0});
    return &denials->groups.items[group];
}

static void drop_older_half(struct denials *denials)
{
    denials_sort(denials);
    struct denials older = {.groups = denials->groups, .keys = denials->keys};
    memset(&denials->groups, 0, sizeof denials->groups);
    denials->keys = (struct intern){0};
    for (size_t index = older.groups.count / 2; index < older.groups.count; index++) {
        struct denial *kept = &older.groups.items[index], *group = group_of(denials, kept->record);
        if (group)
            *group = (struct denial){TAKE(kept->record), kept->count, kept->surroundings};
    }
    denials_free(&older);
}

static struct surroundings *surroundings_of(struct denials *denials, const char *sandbox)
{
    return intern_item(&denials->sandboxes, &denials->surroundings, sandbox, strlen(sandbox));
}

void denials_locate(struct denials *denials, const char *sandbox, const cJSON *context)
{
    struct surroundings *surroundings = surroundings_of(denials, sandbox);
    if (surroundings->workspace || surroundings->home)
        return;
    surroundings->workspace = json_raw_string(context, "workspace");
    surroundings->home = json_raw_string(context, "home");
    surroundings->uses_saved = json_is_true(context, "usesSaved");
}

const struct surroundings *denials_surroundings(const struct denials *denials, const char *sandbox)
{
    static const struct surroundings unknown;
    uint32_t number;
    return sandbox && intern_find(&denials->sandboxes, sandbox, strlen(sandbox), &number)
               ? &denials->surroundings.items[number]
               : &unknown;
}

static void note_start(struct denials *denials, const char *sandbox, const cJSON *record)
{
    denials_locate(denials, sandbox, json_member(record, "context"));
    struct surroundings *surroundings = surroundings_of(denials, sandbox);
    if (!surroundings->policy_file)
        surroundings->policy_file = json_raw_string(record, "policyFile");
}

static void note_quiet(struct denials *denials, const cJSON *record)
{
    denials->quiet += json_count(record, "count", 1);
    if (denials->quiet_subjects.count == MAX_QUIET_SUBJECTS || unseen_is_noise(record))
        return;
    AUTO_FREE char *subject = action_subject(record);
    AUTO_FREE char *text = format_string("%s %s", json_string(record, "op", ""), subject);
    strings_add_unique(&denials->quiet_subjects, text);
}

void denials_add(struct denials *denials, const cJSON *record)
{
    const char *sandbox = json_string(record, "sandbox", "");
    if (record_is(record, "sandbox", "start"))
        note_start(denials, sandbox, record);
    long long count = json_count(record, "count", 1);
    if (record_is(record, "loss", NULL))
        denials->lost += count;
    const char *verdict = json_string(record, "verdict", "");
    bool is_audited = text_equal(verdict, "audit");
    // A fleet's audit is for its administrator. It must not fail a user's run, or add to its output.
    if (is_audited && text_starts_with(json_string(record, "rule", ""), "ceiling:"))
        return;
    if (text_equal(verdict, "fault"))
        denials->by_class[PK_FAULT_INJECTED] += count;
    if (record_is(record, "tool", "result") && json_member(record, "class"))
        denials->by_class[PK_NOT_FOUND] += count;
    if (record_is(record, "sandbox", "limit"))
        denials->by_class[PK_LIMIT_REACHED] += count;
    if (!is_audited && !text_equal(verdict, "deny"))
        return;
    if (json_is_true(record, "quiet") && !denials->keeps_quiet) {
        if (!is_audited)
            note_quiet(denials, record);
        return;
    }
    long long *total = is_audited ? &denials->audited : &denials->denied;
    *total += count;
    denials->by_class[class_named(json_string(record, "class", ""))] += count;

    if (denials->keeps_latest && denials->groups.count == MAX_GROUPS)
        drop_older_half(denials);
    struct denial *group = group_of(denials, record);
    if (group) {
        json_free(&group->record);
        *group = (struct denial){json_copy(record), group->count + count, *surroundings_of(denials, sandbox)};
    }
}

static int compare_by_sequence(const void *one, const void *other)
{
    long long left = json_count(((const struct denial *)one)->record, "seq", 0);
    long long right = json_count(((const struct denial *)other)->record, "seq", 0);
    return (left > right) - (left < right);
}

void denials_sort(struct denials *denials)
{
    vector_sort(&denials->groups, compare_by_sequence);
}

void denials_free(struct denials *denials)
{
    vector_each(denial, &denials->groups)
        json_free(&denial->record);
    free(denials->groups.items);
    intern_free(&denials->keys);
    vector_each(surroundings, &denials->surroundings) {
        free(surroundings->workspace);
        free(surroundings->home);
        free(surroundings->policy_file);
    }
    free(denials->surroundings.items);
    intern_free(&denials->sandboxes);
    strings_free(&denials->quiet_subjects);
    *denials = (struct denials){0};
}

// NULL if nothing that the user can add would help. Returns a string to free.
static char *advice_for(const struct denial *denial, const struct remedy *remedy, bool is_live)
{
    const struct surroundings *where = &denial->surroundings;
    const char *approval = json_string(denial->record, "approval", NULL);
    const char *sandbox = json_string(denial->record, "sandbox", "");
    if (approval)
        return is_live && !hint_is_for_vm(where) && !json_is_true(denial->record, "rejected")
                   ? format_string("picket approve %s", approval)
                   : NULL;
    return remedy->kind ? hint_for(where, sandbox, is_live, remedy->kind, remedy->entry) : NULL;
}

static char *format_origin(const struct denial *denial)
{
    AUTO_STRINGS strings chain = {0};
    json_raw_strings(denial->record, "chain", &chain);
    AUTO_BUFFER struct buffer text = {0};
    if (denial->count > 1)
        buffer_format(&text, "%lld times%s", denial->count, chain.count ? ", " : "");
    vector_each(name, &chain)
        buffer_format(&text, "%s%s", name == chain.items ? "" : " > ", *name);
    return text.length ? format_string(" (%s)", text.bytes) : copy_string("");
}

void denial_print(FILE *stream, const struct denial *denial, bool is_live)
{
    const cJSON *record = denial->record;
    bool is_audited = record_has(record, "verdict", "audit");
    const char *op = json_string(record, "op", "");
    AUTO_FREE char *rule = rule_with_entry(record);
    AUTO_FREE char *subject = action_subject(record);
    AUTO_FREE char *origin = format_origin(denial);
    AUTO_REMEDY struct remedy remedy = remedy_within(record, &denial->surroundings);
    AUTO_FREE char *named_rule = strstr(remedy.cause, rule) ? copy_string("") : format_string(" (%s)", rule);
    fputs("picket: ", stream);
    print_styled(stream, is_audited ? STYLE_YELLOW : STYLE_RED, is_audited ? "audit: would deny" : "denied");
    print_line(stream, " %s%s%.*s%s%s: %s%s", text_equal(op, subject) ? "" : op,
               text_equal(op, subject) ? "" : " ", SHOWN_SUBJECT_BYTES, subject,
               strlen(subject) > SHOWN_SUBJECT_BYTES ? "..." : "", origin, remedy.cause, named_rule);
    AUTO_FREE char *advice = advice_for(denial, &remedy, is_live);
    if (advice)
        print_line(stream, INDENT "to allow: %s", advice);
}

cJSON *denial_to_json(const struct denial *denial, bool is_live)
{
    cJSON *json = json_copy(denial->record);
    AUTO_REMEDY struct remedy remedy = remedy_within(json, &denial->surroundings);
    AUTO_FREE char *advice = advice_for(denial, &remedy, is_live);
    json_set_count(json, "count", denial->count);
    json_set_string(json, "cause", remedy.cause);
    json_set_string(json, "toAllow", advice);
    return json;
}

void denials_print_summary(const struct denials *denials, const char *sandbox)
{
    for (size_t index = 0; index < denials->groups.count && index < SUMMARY_LENGTH; index++) {
        struct denial denial = denials->groups.items[index];
        denial.surroundings.is_in_vm = !sandbox;
        denial_print(stderr, &denial, false);
    }
    uint32_t count = intern_count(&denials->keys);
    if (count > SUMMARY_LENGTH && !sandbox)
        say("and %u more, which the record lists", count - SUMMARY_LENGTH);
    else if (count > SUMMARY_LENGTH)
        say("and %u more; `picket why %s --all` lists them", count - SUMMARY_LENGTH, sandbox);
    if (denials->lost)
        say("%lld more denials were counted, but their records were lost", denials->lost);
}

#include "replay/replay_output.h"

#include "base/progress.h"
#include "base/terminal.h"
#include "base/text.h"
#include "event/action.h"
#include "event/reader.h"
#include "event/vocabulary.h"

#define JSON_OPENING "{\"changed\":["
#define LISTED_IN_JSON 1000
#define UNKNOWNS_IN_TEXT 20
#define SHOWN_SUBJECT_BYTES 300

enum outcome judgement_outcome(const struct judgement *judgement, const cJSON *record)
{
    if (judgement->is_fixed)
        return OUTCOME_FIXED;
    if (judgement->unknown)
        return OUTCOME_UNKNOWN;
    bool is_same =
        (judgement->verdict.class ? record_has(record, "verdict", verdict_word(&judgement->verdict))
                                  : record_was_allowed(record)) &&
        json_is_true(record, "mocked") == judgement->verdict.mocked;
    return is_same ? OUTCOME_SAME : OUTCOME_CHANGED;
}

bool judgement_names_another_rule(const struct judgement *judgement, const cJSON *record)
{
    const cJSON *repeated = json_member(record, "repeated");
    return judgement->verdict.class &&
           !record_has(repeated ? repeated : record, "rule", judgement->verdict.rule_name);
}

// Returns a string to free.
static char *describe(const cJSON *record)
{
    if (record_is(record, "loss", NULL))
        return format_string("%lld denied and %lld allowed actions", json_count(record, "count", 0),
                             json_count(record, "allowed", 0));
    if (!record_is_action(record))
        return format_string("sandbox %s", json_string(record, "sandbox", ""));
    AUTO_FREE char *subject = action_subject(record);
    long long count = json_count(record, "count", 1);
    AUTO_FREE char *times = count > 1 ? format_string(" (%lld times)", count) : copy_string("");
    return format_string("%s %.*s%s%s", json_string(record, "op", ""), SHOWN_SUBJECT_BYTES, subject,
                         strlen(subject) > SHOWN_SUBJECT_BYTES ? "..." : "", times);
}

// The record, with the new verdict.
static cJSON *change_to_json(const cJSON *record, const struct verdict *verdict)
{
    cJSON *change = json_copy(record);
    cJSON *replayed = json_set(change, "replayed", verdict_to_json(verdict));
    if (verdict->mocked)
        json_set_bool(replayed, "mocked", true);
    return change;
}

// Appends to the text of a list, and frees the item.
static void add_to_list(struct buffer *list, cJSON *item)
{
    AUTO_FREE char *text = json_text(item);
    buffer_format(list, "%s%s\n", list->length ? "," : "", text);
    json_free(&item);
}

static void print_change(struct replay_output *output, const cJSON *record, const struct verdict *verdict)
{
    if (!output->sandbox || !record_has(record, "sandbox", output->sandbox)) {
        fputs(output->sandbox ? "\n" : "", stdout);
        free(output->sandbox);
        output->sandbox = copy_string(json_string(record, "sandbox", ""));
        print_styled(stdout, STYLE_BOLD, "Would change in sandbox %s", output->sandbox);
        putchar('\n');
    }
    AUTO_FREE char *what = describe(record);
    print_styled(stdout, STYLE_DIM, "%.19s %7lld  ", json_string(record, "ts", ""),
                 json_count(record, "pid", 0));
    print_styled(stdout, verdict->class ? STYLE_RED : STYLE_GREEN, "%-5s -> %-5s",
                 json_is_true(record, "mocked") ? "mock" : json_string(record, "verdict", ""),
                 verdict->mocked ? "mock" : verdict_word(verdict));
    print_styled(stdout, STYLE_PLAIN, "  %s", what);
    if (*verdict->rule_name)
        print_styled(stdout, STYLE_DIM, "  (%s%s%s)", class_name(verdict->class), verdict->class ? ", " : "",
                     verdict->rule_name);
    putchar('\n');
}

static void keep_unknown(struct replay_output *output, const cJSON *record, const char *reason)
{
    axis_add(&output->reasons, reason, 1);
    if (record_is(record, "loss", NULL)) {
        count_add(&output->lost, json_count(record, "count", 0));
        count_add(&output->lost, json_count(record, "allowed", 0));
    }
    if (output->counts[OUTCOME_UNKNOWN] >= (output->as_json ? LISTED_IN_JSON : UNKNOWNS_IN_TEXT))
        return;
    if (output->as_json) {
        cJSON *unknown = json_copy(record);
        json_set_string(unknown, "reason", reason);
        add_to_list(&output->unknowns, unknown);
        return;
    }
    AUTO_FREE char *what = describe(record);
    AUTO_FREE char *line = format_string("%s: %s", what, reason);
    AUTO_FREE char *shown = text_for_terminal(line);
    buffer_format(&output->unknowns, "  %s\n", shown);
}

void replay_output_add(struct replay_output *output, const cJSON *record, const struct judgement *judgement)
{
    enum outcome outcome = judgement_outcome(judgement, record);
    if (outcome == OUTCOME_CHANGED) {
        progress_clear();
        if (output->as_json) {
            AUTO_JSON cJSON *change = change_to_json(record, &judgement->verdict);
            fputs(output->counts[OUTCOME_CHANGED] ? "," : JSON_OPENING "\n", stdout);
            json_print(change);
        } else {
            print_change(output, record, &judgement->verdict);
        }
    } else if (outcome == OUTCOME_UNKNOWN) {
        keep_unknown(output, record, judgement->unknown);
    } else if (outcome == OUTCOME_SAME && judgement_names_another_rule(judgement, record)) {
        if (output->as_json && output->by_other_rule < LISTED_IN_JSON)
            add_to_list(&output->other_rules, change_to_json(record, &judgement->verdict));
        output->by_other_rule++;
    }
    output->counts[outcome]++;
}

static void finish_json(const struct replay_output *output, size_t skipped_lines)
{
    static const char *const names[OUTCOME_COUNT] = {"same", "changed", "unknown", "fixed"};
    AUTO_JSON cJSON *rest = json_object();
    cJSON *counts = json_section(rest, "counts"), *reasons = json_section(rest, "unknownByReason");
    for (size_t outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        json_set_count(counts, names[outcome], output->counts[outcome]);
    json_set_count(counts, "deniedByAnotherRule", output->by_other_rule);
    AUTO_BARS struct bars bars = axis_bars(&output->reasons);
    for (size_t index = 0; index < bars.count; index++)
        must(cJSON_AddNumberToObject(reasons, bars.items[index].label, (double)bars.items[index].count));
    json_set_count(rest, "lost", output->lost);
    json_set_count(rest, "skippedLines", (long long)skipped_lines);
    AUTO_FREE char *members = json_text(rest);
    AUTO_FREE char *text =
        format_string("%s],\"unknown\":[%s],\"deniedByAnotherRule\":[%s],%s",
                      output->counts[OUTCOME_CHANGED] ? "" : JSON_OPENING, buffer_text(&output->unknowns),
                      buffer_text(&output->other_rules), members + 1);
    json_print_text(text);
}

void replay_output_finish(struct replay_output *output, size_t skipped_lines)
{
    const long long *counts = output->counts;
    if (output->as_json) {
        finish_json(output, skipped_lines);
        return;
    }
    fputs(counts[OUTCOME_CHANGED] ? "\n" : "", stdout);
    if (counts[OUTCOME_UNKNOWN]) {
        print_styled(stdout, STYLE_BOLD, "Unknown");
        printf("\n%s", buffer_text(&output->unknowns));
        if (counts[OUTCOME_UNKNOWN] > UNKNOWNS_IN_TEXT)
            printf("  and %lld more; --json counts them by reason\n",
                   counts[OUTCOME_UNKNOWN] - UNKNOWNS_IN_TEXT);
        putchar('\n');
    }
    printf("%lld would change, %lld would not, %lld unknown\n", counts[OUTCOME_CHANGED],
           counts[OUTCOME_SAME] + counts[OUTCOME_FIXED], counts[OUTCOME_UNKNOWN]);
}

void replay_output_free(struct replay_output *output)
{
    axis_free(&output->reasons);
    buffer_free(&output->unknowns);
    buffer_free(&output->other_rules);
    free(output->sandbox);
}

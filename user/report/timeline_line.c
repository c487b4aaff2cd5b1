#include "report/timeline_line.h"

#include <sys/param.h>

#include "base/files.h"
#include "base/terminal.h"
#include "base/text.h"
#include "event/action.h"
#include "event/reader.h"
#include "report/timeline_tree.h"

#define DATE_LENGTH (sizeof "2026-01-02T" - 1)

struct line {
    const char *word;
    enum style style;
    struct buffer text, details;
};

bool timeline_line_exists(const cJSON *record)
{
    return record_is_action(record) || record_is(record, "sandbox", NULL) ||
           record_is(record, "approval", NULL) || record_is(record, "loss", NULL) ||
           record_is(record, "alert", NULL) || record_is(record, "tool", "result");
}

const char *timeline_line_action(const cJSON *record)
{
    if (record_is(record, "tool", "result"))
        return json_member(record, "class")     ? "missing"
               : json_is_true(record, "failed") ? "failed"
                                                : "returned";
    if (!record_is_action(record))
        return NULL;
    if (record_has(record, "verdict", "fault"))
        return "faulted";
    return record_is(record, "tool", NULL) && action_kind_of(record) != ACTION_REFUSED
               ? "proposed"
               : action_kind_names[action_kind_of(record)];
}

static void add_detail(struct line *line, const char *prefix, const char *text)
{
    if (text && *text)
        buffer_format(&line->details, "%s%s%s", line->details.length ? ", " : "", prefix, text);
}

static void add_member(struct line *line, const char *prefix, const cJSON *record, const char *key)
{
    long long count = json_count(record, key, -1);
    AUTO_FREE char *number = count < 0 ? NULL : format_string("%lld", count);
    add_detail(line, prefix, json_string(record, key, number));
}

static void describe_action(const cJSON *record, struct line *line)
{
    enum action_kind kind = action_kind_of(record);
    bool is_quiet = json_is_true(record, "quiet"), is_audited = record_has(record, "verdict", "audit");
    line->word = timeline_line_action(record);
    bool is_call = record_is(record, "tool", NULL);
    line->style = is_quiet                                               ? STYLE_DIM
                  : is_audited || record_has(record, "verdict", "fault") ? STYLE_YELLOW
                  : kind == ACTION_REFUSED                               ? STYLE_RED
                  : kind == ACTION_APPROVED                              ? STYLE_GREEN
                  : is_call                                              ? STYLE_BOLD
                                                                         : STYLE_PLAIN;
    const char *op = json_string(record, "op", "");
    AUTO_FREE char *subject = action_subject(record);
    bool is_implied =
        kind != ACTION_REFUSED && (is_call || text_is_any(op, STRINGS("read", "write", "exec", "connect")));
    if (!is_implied && !text_equal(op, subject))
        buffer_format(&line->text, "%s ", op);
    buffer_format(&line->text, "%s%s", subject,
                  json_is_true(record, "argvCut") || json_is_true(record, "argsCut") ? "..." : "");

    add_member(line, is_audited ? "audit: would deny, " : "", record, "class");
    if (json_member(record, "class"))
        add_member(line, "", record, "rule");
    add_member(line, "", record, "errno");
    add_member(line, "", record, "reason");
    add_member(line, "call ", record, "callId");
    add_member(line, "request ", record, "approval");
    add_member(line, "mocked by ", record, "mock");
    add_detail(line, "", is_quiet ? "expected" : NULL);
    if (json_count(record, "count", 1) > 1)
        add_member(line, "times: ", record, "count");
}

static void describe_result(const cJSON *record, struct line *line)
{
    const char *target = json_string(record, "target", "");
    *line =
        (struct line){timeline_line_action(record), json_member(record, "class") ? STYLE_YELLOW : STYLE_BOLD};
    buffer_add_string(&line->text, target);
    add_member(line, "", record, "class");
    if (!record_has(record, "tool", target))
        add_member(line, "", record, "tool");
    add_member(line, "call ", record, "callId");
}

static void describe_sandbox(const cJSON *record, struct line *line)
{
    AUTO_FREE char *command = json_command_line(record, "command");
    const char *target = json_string(record, "target", NULL);
    if (record_has(record, "op", "limit"))
        buffer_format(&line->text, "%s (%s)", target ? target : "", json_string(record, "rule", ""));
    else if (target)
        buffer_format(&line->text, "%s %s", json_string(record, "kind", ""), target);
    else
        buffer_add_string(&line->text, *command ? command : json_string(record, "reason", ""));
    add_member(line, "policy ", record, "policyFile");
    add_detail(line, "", record_has(record, "mode", "audit") ? "audit mode" : NULL);
    if (record_has(record, "op", "grant"))
        add_member(line, "until ", record, "until");
    add_member(line, "by uid ", record, "byUid");
    add_member(line, "status ", record, "status");
    add_member(line, "denials: ", record, "denials");
}

static void describe_approval(const cJSON *record, struct line *line)
{
    AUTO_FREE char *command = json_command_line(record, "argv");
    buffer_add_string(&line->text, command);
    add_member(line, "request ", record, "approval");
    add_member(line, "by ", record, json_member(record, "sudoUser") ? "sudoUser" : "by");
}

static void describe(const cJSON *record, struct line *line)
{
    if (record_is_action(record)) {
        describe_action(record, line);
    } else if (record_is(record, "tool", NULL)) {
        describe_result(record, line);
    } else if (record_is(record, "loss", "torn") || record_is(record, "loss", "unwritten")) {
        *line = (struct line){"lost", STYLE_YELLOW};
        buffer_add_string(&line->text, "records of the host's log; `picket verify` says which");
        add_member(line, "", record, "op");
    } else if (record_is(record, "loss", NULL)) {
        *line = (struct line){"lost", STYLE_YELLOW};
        buffer_format(&line->text, "the records of %lld denied and %lld allowed actions",
                      json_count(record, "count", 0), json_count(record, "allowed", 0));
        add_member(line, "", record, "op");
    } else if (record_is(record, "alert", NULL)) {
        *line = (struct line){"alert", STYLE_RED};
        buffer_add_string(&line->text, json_string(record, "summary", ""));
    } else if (record_is(record, "approval", NULL)) {
        describe_approval(record, line);
    } else {
        describe_sandbox(record, line);
    }
}

void timeline_line_print(const cJSON *record, unsigned depth)
{
    struct line line = {json_string(record, "op", ""), STYLE_BOLD};
    describe(record, &line);
    const char *time = json_string(record, "ts", "");
    long long pid = json_count(record, "pid", 0);
    const char *source = json_string(record, "suppliedBy", NULL);
    AUTO_FREE char *who = source ? format_string("%7s (%.8s says)", "", source)
                          : pid ? format_string("%7lld %.15s", pid, path_name(json_string(record, "exe", "")))
                                : copy_string("");
    print_styled(stdout, STYLE_DIM, "%-12.12s %-23s ", time + MIN(strlen(time), DATE_LENGTH), who);
    for (unsigned level = 0; level < MIN(depth, DEEPEST_INDENT); level++)
        print_styled(stdout, STYLE_DIM, "\u2502 ");
    print_styled(stdout, line.style, "%-8s", line.word);
    print_styled(stdout, STYLE_PLAIN, " %s", buffer_text(&line.text));
    if (line.details.length)
        print_styled(stdout, STYLE_DIM, "  (%s)", line.details.bytes);
    putchar('\n');
    buffer_free(&line.text);
    buffer_free(&line.details);
}

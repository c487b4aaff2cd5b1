#include "probe/reporter.h"

#include "base/terminal.h"
#include "base/text.h"
#include "event/action.h"

#define LISTING_VERSION 1
#define SHOWN_LINES 10
#define SHOWN_COLUMNS 200
#define INDENT "         "

static const struct {
    const char *word, *label;
    enum style style;
} kinds[JUNIT_RESULT_COUNT] = {
    [JUNIT_PASSED] = {"pass", "pass", STYLE_GREEN},
    [JUNIT_FAILED] = {"fail", "FAIL", STYLE_RED},
    [JUNIT_ERROR] = {"error", "ERROR", STYLE_RED},
};

static char *name_probe(const cJSON *probe)
{
    if (json_member(probe, "name"))
        return copy_string(json_string(probe, "name", ""));
    AUTO_FREE char *subject = action_subject(probe);
    const char *verdict = json_string(probe, "verdict", "");
    return format_string("%s%s%s %s", verdict, *verdict ? " " : "", json_string(probe, "op", ""), subject);
}

static void print_output(const char *output)
{
    for (int shown = 0; *output; shown++) {
        int length = (int)strcspn(output, "\n");
        if (shown == SHOWN_LINES) {
            print_line(stdout, INDENT "| (--json has the rest)");
            return;
        }
        print_line(stdout, INDENT "| %.*s", length < SHOWN_COLUMNS ? length : SHOWN_COLUMNS, output);
        output += length + (output[length] != '\0');
    }
}

static void print_result(struct reporter *reporter, const struct probe *probe, const char *name,
                         const struct result *result)
{
    const char *group = json_string(probe->json, "group", ""),
               *advice = json_string(probe->json, "advice", NULL);
    if (!text_equal(group, reporter->group ? reporter->group : "")) {
        print_styled(stdout, STYLE_BOLD, "%s", group);
        putchar('\n');
    }
    reporter->group = group;
    print_styled(stdout, kinds[result->kind].style, "  %-5s  ", kinds[result->kind].label);
    print_line(stdout, "%s", name);
    if (result->message) {
        print_line(stdout, INDENT "%s:%d: %s", reporter->corpus, probe->line, result->message);
        print_output(json_string(result->found, "output", ""));
    }
    if (advice && result->kind == JUNIT_FAILED)
        print_line(stdout, INDENT "%s", advice);
    // A child would inherit what is not yet written.
    fflush(stdout);
}

static void list_result(struct reporter *reporter, const struct probe *probe, const char *name,
                        const struct result *result)
{
    cJSON *item = json_append(json_member(reporter->listing, "probes"), json_object());
    json_set_string(item, "name", name);
    json_copy_member(item, probe->json, "group");
    json_set_count(item, "line", probe->line);
    json_copy_member(item, probe->json, "op");
    json_set_string(item, "result", kinds[result->kind].word);
    json_set(item, "seconds", cJSON_CreateNumber((double)(long long)(result->seconds * 1000) / 1000));
    json_set_string(item, "message", result->message);
    if (result->kind == JUNIT_FAILED)
        json_copy_member(item, probe->json, "advice");
    json_each(member, result->found)
        json_copy_member(item, result->found, member->string);
}

void reporter_add(struct reporter *reporter, const struct probe *probe, const struct result *result)
{
    AUTO_FREE char *name = name_probe(probe->json);
    if (reporter->listing)
        list_result(reporter, probe, name, result);
    else
        print_result(reporter, probe, name, result);

    const char *group = json_string(probe->json, "group", "");
    const cJSON *event = json_member(result->found, "event");
    AUTO_FREE char *full_name = format_string("%s%s%s", group, *group ? ": " : "", name);
    AUTO_FREE char *details =
        format_string("%s:%d\n%s", reporter->corpus, probe->line,
                      result->kind == JUNIT_FAILED ? json_string(probe->json, "advice", "") : "");
    AUTO_FREE char *record = event ? json_text(event) : NULL;
    const char *output = record ? record : json_string(result->found, "output", NULL);
    junit_add(&reporter->junit,
              &(struct junit_case){full_name, result->kind, result->seconds, result->message, details,
                                   result->message ? output : NULL});
}

void reporter_abort(struct reporter *reporter, const char *cause)
{
    junit_add(&reporter->junit,
              &(struct junit_case){"every probe is attempted", JUNIT_ERROR, .message = cause});
    if (reporter->listing)
        json_set_string(reporter->listing, "error", cause);
}

bool reporter_finish(struct reporter *reporter)
{
    const size_t *counts = reporter->junit.counts;
    bool has_passed = !counts[JUNIT_FAILED] && !counts[JUNIT_ERROR];
    if (reporter->listing) {
        json_set_count(reporter->listing, "v", LISTING_VERSION);
        json_set_string(reporter->listing, "corpus", reporter->corpus);
        json_set_count(reporter->listing, "passed", (long long)counts[JUNIT_PASSED]);
        json_set_count(reporter->listing, "failed", (long long)counts[JUNIT_FAILED]);
        json_set_count(reporter->listing, "errors", (long long)counts[JUNIT_ERROR]);
        json_print(reporter->listing);
    } else if (reporter->group) {
        printf("\n%zu passed, %zu failed", counts[JUNIT_PASSED], counts[JUNIT_FAILED]);
        printf(counts[JUNIT_ERROR] ? ", %zu could not be carried out\n" : "\n", counts[JUNIT_ERROR]);
    }
    return has_passed;
}

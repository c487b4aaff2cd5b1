#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "cli/recordings.h"
#include "cli/web.h"
#include "control/web_protocol.h"
#include "report/histogram.h"
#include "report/host_tally.h"

#define BARS_SHOWN 10

struct count {
    struct filter filter;
    struct histogram histogram;
    struct host_tally hosts;
    bool is_fleet;
    struct web *web; // With --html, it gets the records instead.
    struct log_visitor visitor;
};

static void count_record(const cJSON *record, const char *line, void *context)
{
    struct count *count = context;
    if (!filter_accepts(&count->filter, record))
        return;
    if (count->web) {
        web_send_record(record, line, count->web);
        return;
    }
    histogram_add(&count->histogram, record);
    if (count->is_fleet)
        host_tally_add(&count->hosts, record);
}

static int count_begin(const struct invocation *invocation, struct count *count)
{
    count->visitor = (struct log_visitor){count_record, count};
    count->is_fleet = has_flag(invocation, "fleet");
    return recordings_parse_filter(invocation, &count->filter);
}

static int export_html(const struct invocation *invocation)
{
    if (has_flag(invocation, "json") || has_flag(invocation, "diff") || has_flag(invocation, "all"))
        return fail(EINVAL, "--html cannot be combined with --json, --diff or --all");
    if (isatty(STDOUT_FILENO))
        return fail(EINVAL, "--html prints a web page; send it to a file: picket report --html >report.html");
    AUTO_WEB struct web web = {0};
    struct count count = {.web = &web};
    TRY(count_begin(invocation, &count));
    TRY(web_start(&web, WEB_REPORT, -1));
    TRY(recordings_visit(invocation, &count.visitor));
    web_send_status(&web, invocation, WEB_COMPLETE, count.visitor.skipped + count.visitor.is_cut);
    return web_finish(&web);
}

static int compare(const struct invocation *invocation, size_t most_bars)
{
    char *const *files = invocation->operands.items;
    if (invocation->operands.count != 2)
        return fail(EINVAL, "--diff compares two files: picket report --diff BEFORE AFTER");
    if (text_equal(files[0], "-") && text_equal(files[1], "-"))
        return fail(EINVAL, "only one of the two files can be standard input");
    struct count before = {0};
    struct count after = {0};
    TRY(count_begin(invocation, &before));
    TRY(count_begin(invocation, &after));
    TRY(recordings_visit_files(files, 1, flag_value(invocation, "sandbox"), &before.visitor));
    TRY(recordings_visit_files(files + 1, 1, flag_value(invocation, "sandbox"), &after.visitor));
    if (!has_flag(invocation, "json")) {
        histogram_compare_print(&before.histogram, &after.histogram, most_bars);
        return 0;
    }
    AUTO_JSON cJSON *json = histogram_compare_json(&before.histogram, &after.histogram);
    size_t skipped = before.visitor.skipped + after.visitor.skipped;
    json_set_count(json, "skippedLines", (long long)skipped);
    json_print(json);
    return 0;
}

static int report(const struct invocation *invocation)
{
    if (has_flag(invocation, "html"))
        return export_html(invocation);
    size_t most_bars = has_flag(invocation, "all") ? SIZE_MAX : BARS_SHOWN;
    if (has_flag(invocation, "diff"))
        return compare(invocation, most_bars);
    struct count count = {0};
    TRY(count_begin(invocation, &count));
    TRY(recordings_visit(invocation, &count.visitor));
    if (!has_flag(invocation, "json")) {
        histogram_print(&count.histogram, most_bars);
        host_tally_print(&count.hosts, most_bars);
        return 0;
    }
    AUTO_JSON cJSON *json = histogram_to_json(&count.histogram);
    if (count.is_fleet)
        host_tally_add_json(&count.hosts, json);
    json_set_count(json, "skippedLines", (long long)count.visitor.skipped);
    json_print(json);
    return 0;
}

const struct command command_report = {
    .name = "report",
    .operands = "[FILE...]",
    .summary = "Chart denials by class, rule, program and target",
    .about = "Reads the files (plain or gzip; - is standard input) or, with no FILE, your records in the "
             "host's log. It counts attempts, so a record that merges repeats counts once for each. Quiet "
             "denials, lost records and actions that audit mode allowed are counted separately. Injected "
             "faults and missing files are charted, but are not denials.\nIt also reads a harness's own "
             "JSONL, with the class in \"type\" or \"result.error\".",
    .flags = FLAGS(FILTER_FLAGS, {"diff", NULL, "compare two files, and show what differs"},
                   {"all", NULL, "show every bar, not only the ten longest"},
                   {"html", NULL, "print the dashboard as one self-contained HTML file"}, JSON_FLAG),
    .examples = EXAMPLES(
        "picket report run.jsonl", "picket report --sandbox build-7",
        "picket report --since 1h --class EGRESS_DENIED", "picket report --diff monday.jsonl tuesday.jsonl",
        "picket report --html run.jsonl >report.html", "picket report --json old.jsonl.gz | jq .byClass"),
    .run = report,
};

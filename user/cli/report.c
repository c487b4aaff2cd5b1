#include "analysis/histogram.h"
#include "base/error.h"
#include "cli/recordings.h"

#define BARS_SHOWN 10

static void count_record(const cJSON *record, const char *line, void *histogram)
{
    histogram_add(histogram, record);
}

static int report(const struct invocation *invocation)
{
    AUTO_HISTOGRAM struct histogram histogram = {0};
    struct log_visitor visitor = {count_record, &histogram};
    TRY(recordings_visit(invocation, &visitor));
    if (!has_flag(invocation, "json")) {
        histogram_print(&histogram, has_flag(invocation, "all") ? SIZE_MAX : BARS_SHOWN);
        return 0;
    }
    AUTO_JSON cJSON *json = histogram_to_json(&histogram);
    json_set_count(json, "skippedLines", (long long)visitor.skipped);
    json_print(json);
    return 0;
}

const struct command command_report = {
    .name = "report",
    .operands = "[FILE...]",
    .summary = "Show denials as bars, by class, rule, program and target",
    .about = "Reads the files, where - is standard input, or with none your part of the host's log. It "
             "counts attempts, so a record of merged repeats counts as all of them. Quiet denials, lost "
             "records and what audit mode let through are counted apart.",
    .flags = FLAGS(SANDBOX_FLAG, {"all", NULL, "show every bar, not only the ten longest"}, JSON_FLAG),
    .examples = EXAMPLES("picket report run.jsonl", "picket report --sandbox build-7",
                         "zcat old.jsonl.gz | picket report --json - | jq .byClass"),
    .most_operands = ANY_NUMBER,
    .run = report,
};

#include "cli/report_html.h"

#include <unistd.h>

#include "base/error.h"
#include "cli/filters.h"
#include "cli/web.h"

struct export
{
    struct filter filter;
    struct web web;
};

static void export_free(struct export *export)
{
    filter_free(&export->filter);
    web_free(&export->web);
}

static void save_record(const cJSON *record, const char *line, void *context)
{
    struct export *export = context;
    if (filter_accepts(&export->filter, record))
        web_send_record(record, line, &export->web);
}

int report_html(const struct invocation *invocation)
{
    if (has_flag(invocation, "json") || has_flag(invocation, "diff") || has_flag(invocation, "all"))
        return fail(EINVAL, "--html cannot be combined with --json, --diff or --all");
    if (isatty(STDOUT_FILENO))
        return fail(EINVAL, "--html prints a web page; send it to a file: picket report --html >report.html");
    CLEANUP(export_free) struct export export = {0};
    TRY(filters_parse(invocation, &export.filter));
    TRY(web_start(&export.web, WEB_REPORT, -1));
    struct log_visitor visitor = {save_record, &export};
    TRY(recordings_visit(invocation, &visitor));
    web_send_status(&export.web, invocation, WEB_COMPLETE, visitor.skipped + visitor.is_cut);
    return web_finish(&export.web);
}

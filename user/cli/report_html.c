#include "cli/report_html.h"

#include <unistd.h>

#include "base/error.h"
#include "cli/filters.h"
#include "cli/web.h"

struct saving {
    struct filter filter;
    struct web web;
};

static void saving_free(struct saving *saving)
{
    filter_free(&saving->filter);
    web_free(&saving->web);
}

static void save_record(const cJSON *record, const char *line, void *context)
{
    struct saving *saving = context;
    if (filter_accepts(&saving->filter, record))
        web_send_record(record, line, &saving->web);
}

int report_html(const struct invocation *invocation)
{
    if (has_flag(invocation, "json") || has_flag(invocation, "diff") || has_flag(invocation, "all"))
        return fail(EINVAL, "--html cannot be combined with --json, --diff or --all");
    if (isatty(STDOUT_FILENO))
        return fail(EINVAL, "--html prints a web page; send it to a file: picket report --html >report.html");
    CLEANUP(saving_free) struct saving saving = {0};
    TRY(filters_parse(invocation, &saving.filter));
    TRY(web_start(&saving.web, WEB_REPORT, -1));
    struct log_visitor visitor = {save_record, &saving};
    TRY(recordings_visit(invocation, &visitor));
    web_send_status(&saving.web, invocation, WEB_COMPLETE, visitor.skipped + visitor.is_cut);
    return web_finish(&saving.web);
}

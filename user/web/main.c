// picket-web: the dashboard and the metrics over HTTP. It parses what the network sends, so it is never root.
#include <signal.h>
#include <sodium.h>

#include "base/error.h"
#include "base/files.h"
#include "base/helper.h"
#include "base/text.h"
#include "control/web_protocol.h"
#include "web/http.h"
#include "web/page.h"

static int run(const char *job)
{
    struct stat input;
    bool is_report = text_equal(job, WEB_REPORT);
    if (fstat(STDIN_FILENO, &input) < 0 || !S_ISSOCK(input.st_mode) ||
        !(is_report || text_equal(job, WEB_DASHBOARD) || text_equal(job, WEB_METRICS)))
        return fail(EINVAL, "picket starts this program; see `picket dashboard --help`");
    if (is_report)
        return page_print_report();
    TRY(helper_drop_privileges());
    signal(SIGPIPE, SIG_IGN);
    struct event_base *loop = must(event_base_new());
    return text_equal(job, WEB_DASHBOARD) ? dashboard_serve(loop) : metrics_serve(loop);
}

int main(int argc, char **argv)
{
    if (sodium_init() < 0)
        abort();
    if (run(argc == 2 ? argv[1] : "") == 0)
        return 0;
    say("%s", error_message());
    return 2;
}

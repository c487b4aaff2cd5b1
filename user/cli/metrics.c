#include "base/error.h"
#include "base/files.h"
#include "cli/web.h"
#include "control/client.h"

#define UP_METRIC "# HELP picket_up Whether the daemon answered.\n# TYPE picket_up gauge\npicket_up "

static int ask_daemon(struct buffer *text)
{
    AUTO_MESSAGE struct message reply = {0};
    TRY(client_ask("metrics", NULL, &reply));
    buffer_format(text, UP_METRIC "1\n%s", buffer_text(&reply.payload));
    return 0;
}

static int serve(const char *address)
{
    TRY(client_require_outside());
    AUTO_CLOSE int listener = web_listen(address);
    TRY(listener);
    AUTO_WEB struct web web = {0};
    TRY(web_start(&web, WEB_METRICS, listener));
    close_descriptor(&listener);
    for (char asked; TEMP_FAILURE_RETRY(read(web.channel, &asked, 1)) == 1;) {
        // Asking would start a daemon for root, even one that was stopped on purpose.
        if (!client_daemon_is_up() || ask_daemon(&web.waiting) < 0)
            buffer_add_string(&web.waiting, UP_METRIC "0\n");
        buffer_add_byte(&web.waiting, '\0');
        web_flush(&web);
    }
    return web_finish(&web);
}

static int metrics(const struct invocation *invocation)
{
    if (has_flag(invocation, "listen"))
        return serve(flag_value(invocation, "listen"));
    AUTO_BUFFER struct buffer text = {0};
    TRY(ask_daemon(&text));
    fputs(text.bytes, stdout);
    return 0;
}

const struct command command_metrics = {
    .name = "metrics",
    .operands = "",
    .summary = "Print or serve the daemon's Prometheus metrics",
    .about = "The metrics count verdicts by class, lost records, live sandboxes and policy reloads, and show "
             "how full the ring buffer is. They cover your sandboxes, or for root all of them. No label "
             "contains a path or a name.",
    .flags = FLAGS({"listen", "ADDRESS",
                    "serve them at /metrics, without authentication, on PORT (loopback) or IP:PORT"}),
    .examples = EXAMPLES("picket metrics", "sudo picket metrics --listen 9435"),
    .run = metrics,
};

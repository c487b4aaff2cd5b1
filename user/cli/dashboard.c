#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/flags.h"
#include "cli/recordings.h"
#include "cli/web.h"
#include "control/client.h"
#include "control/records.h"
#include "event/tail.h"
#include "event/timestamp.h"

#define POLL_INTERVAL_MS 200

struct sources {
    const struct invocation *invocation;
    struct web *web;
    struct log_visitor visitor;
    VECTOR(struct tail) tails;
    VECTOR(char *) read_once; // The files that cannot be followed.
    size_t records;
    long long since_us;
    int listener, failure; // `listener` is -1 once picket-web has it.

    const char *sent_state;
    size_t sent_skipped;
};

static void forward(const cJSON *record, const char *line, void *context)
{
    struct sources *sources = context;
    sources->records++;
    web_send_record(record, line, sources->web);
}

// Flushes each record, because a pipe may then be idle for a long time.
static void forward_and_flush(const cJSON *record, const char *line, void *web)
{
    web_send_record(record, line, web);
    web_flush(web);
}

static void send_status(struct sources *sources, const char *state)
{
    size_t skipped = sources->visitor.skipped;
    vector_each(tail, &sources->tails)
        skipped += tail->unread.length > 0;
    if (!sources->sent_state || !text_equal(state, sources->sent_state) || skipped != sources->sent_skipped)
        web_send_status(sources->web, sources->invocation, state, skipped);
    web_flush(sources->web);
    sources->sent_state = state;
    sources->sent_skipped = skipped;
}

static int serve(struct sources *sources)
{
    TRY(web_start(sources->web, WEB_DASHBOARD, sources->listener));
    close_descriptor(&sources->listener);
    if (isatty(STDOUT_FILENO))
        say("open this address; whoever has it can read these events. Ctrl-C stops the dashboard");
    send_status(sources, WEB_READING);
    return 0;
}

// No address is printed until the fleet has answered.
static bool is_serving(struct sources *sources)
{
    if (sources->listener >= 0 && !sources->failure)
        sources->failure = serve(sources);
    return !sources->failure;
}

static void forward_from_fleet(const cJSON *record, const char *line, void *context)
{
    struct sources *sources = context;
    if (is_serving(sources) && (!sources->since_us || record_time(record, "ts") >= sources->since_us))
        forward(record, line, sources);
}

static bool send_fleet_status(enum feed_state state, void *context)
{
    static const char *const states[] = {
        [FEED_READING] = WEB_READING, [FEED_CURRENT] = WEB_FOLLOWING, [FEED_OFFLINE] = WEB_NO_SERVER};
    struct sources *sources = context;
    if (state == FEED_READING && sources->listener >= 0)
        return !sources->failure;
    if (!is_serving(sources))
        return false;
    send_status(sources, states[state]);
    return web_pause(sources->web, 0);
}

static int follow_fleet(struct sources *sources)
{
    TRY(flag_time(sources->invocation, "since", &sources->since_us));
    sources->visitor.visit = forward_from_fleet;
    struct feed_options options = {
        .follows = true, .since_us = sources->since_us, .pause = send_fleet_status};
    TRY(fleet_feed_visit(sources->invocation, &options, &sources->visitor));
    return sources->failure;
}

static int follow_host_log(struct sources *sources)
{
    AUTO_PLACE struct log_place place = {0};
    TRY(records_find(NULL, &place));
    do {
        // Asking would start a daemon for root, even one that was stopped on purpose.
        int result = client_daemon_is_up() ? records_visit(&place, false, &sources->visitor) : -ECONNREFUSED;
        if (result != -ECONNREFUSED && result != -ECONNRESET)
            TRY(result);
        send_status(sources, result < 0 ? WEB_NO_DAEMON : WEB_FOLLOWING);
    } while (web_pause(sources->web, POLL_INTERVAL_MS));
    return 0;
}

static int follow_files(struct sources *sources)
{
    vector_each(tail, &sources->tails) {
        size_t records = sources->records, skipped = sources->visitor.skipped;
        TRY(tail_visit(tail, &sources->visitor));
        if (sources->records == records && sources->visitor.skipped > skipped)
            return fail(EINVAL, "%s holds no picket record: a log has one JSON object a line", tail->path);
    }
    send_status(sources, WEB_READING);
    struct log_visitor visitor = {forward_and_flush, sources->web};
    TRY(recordings_visit_files(sources->read_once.items, sources->read_once.count, NULL, &visitor));
    sources->visitor.skipped += visitor.skipped + visitor.is_cut;
    do {
        vector_each(tail, &sources->tails)
            TRY(tail_visit(tail, &sources->visitor));
        send_status(sources, sources->tails.count ? WEB_FOLLOWING : WEB_COMPLETE);
    } while (web_pause(sources->web, POLL_INTERVAL_MS));
    return 0;
}

static int open_sources(struct sources *sources)
{
    if (!sources->invocation->operands.count) {
        TRY(client_require_outside());
        return client_ensure_daemon();
    }
    vector_each(path, &sources->invocation->operands) {
        struct tail tail;
        int can_follow = text_equal(*path, "-") ? 0 : tail_open(&tail, *path);
        TRY(can_follow);
        if (can_follow)
            vector_push(&sources->tails, tail);
        else
            vector_push(&sources->read_once, *path);
    }
    return 0;
}

static int dashboard(const struct invocation *invocation)
{
    const char *port = flag_value(invocation, "port");
    if (port && strchr(port, ':'))
        return fail(EINVAL, "--port takes only a number: the dashboard stays on loopback; from another "
                            "machine, use `ssh -L`");
    TRY(recordings_check_source(invocation));
    AUTO_WEB struct web web = {0};
    struct sources sources = {invocation, &web, .visitor = {forward, &sources}};
    bool is_fleet = has_flag(invocation, "fleet");
    TRY(is_fleet ? 0 : open_sources(&sources));
    TRY(sources.listener = web_listen(port ? port : "0"));
    if (is_fleet) {
        TRY(follow_fleet(&sources));
    } else {
        TRY(serve(&sources));
        TRY(invocation->operands.count ? follow_files(&sources) : follow_host_log(&sources));
    }
    return web_finish(&web);
}

const struct command command_dashboard = {
    .name = "dashboard",
    .operands = "[FILE...]",
    .summary = "Show the log on a live web page",
    .about = "Prints the URL of a page that shows the files (- is standard input) or, with no FILE, your "
             "records in the host's log. New records appear as they are written. The page is read-only, "
             "listens on loopback, and requires the token in its URL.",
    .flags = FLAGS({"port", "PORT", "listen on this port; default: any free one"}, FOLLOWED_FLEET_FLAGS),
    .examples = EXAMPLES("picket dashboard", "picket dashboard --port 8435 run.jsonl old.jsonl.gz",
                         "picket dashboard --fleet --since 24h"),
    .run = dashboard,
};

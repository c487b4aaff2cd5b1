#include "cli/fleet_feed.h"

#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/files.h"
#include "base/progress.h"
#include "base/text.h"
#include "control/fleet_protocol.h"
#include "event/timestamp.h"
#include "host/process.h"
#include "log/line.h"

#define CHUNK_BYTES (256 << 10)
#define PAUSE_MS 200
// A record's time is the host's, whose clock may be ahead of the server's.
#define CLOCK_SLACK_US (3600 * US_PER_SECOND)

struct feed {
    struct log_visitor *visitor;
    pid_t pid;
    int output;
    struct buffer unread;
    enum feed_state state;
    char *failure;
};

static void feed_free(struct feed *feed)
{
    close_descriptor(&feed->output);
    if (feed->pid) {
        kill(feed->pid, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(feed->pid, NULL, 0));
    }
    buffer_free(&feed->unread);
    free(feed->failure);
}

static void list_words(const struct invocation *invocation, const struct feed_options *options,
                       strings *words)
{
    strings_keep(words, process_sibling("picket-fleet"));
    strings_add(words, "read");
    vector_each(given, &invocation->flags)
        if (text_is_any(given->flag->name, STRINGS("credentials", "host")))
            strings_format(words, "--%s=%s", given->flag->name, given->value);
    if (options->since_us > CLOCK_SLACK_US)
        strings_format(words, "--since=%lld", options->since_us - CLOCK_SLACK_US);
    if (options->follows)
        strings_add(words, "--follow");
    if (!options->keeps_ids)
        strings_add(words, "--qualify");
    strings_add(words, "--");
    vector_push(words, NULL);
}

static int start(const struct invocation *invocation, const struct feed_options *options, struct feed *feed)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno("cannot make a pipe from picket-fleet");
    feed->output = ends[0];
    AUTO_CLOSE int far_end = ends[1];
    fcntl(far_end, F_SETPIPE_SZ, CHUNK_BYTES);
    AUTO_STRINGS strings words = {0};
    list_words(invocation, options, &words);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, far_end, STDOUT_FILENO);
    pid_t pid;
    int error = posix_spawn(&pid, words.items[0], &actions, NULL, words.items, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error)
        return fail(error, "cannot start %s: %s", words.items[0], strerror(error));
    feed->pid = pid;
    return 0;
}

static void take_note(struct feed *feed, const cJSON *note)
{
    const char *state = json_string(note, "op", ""), *reason = json_string(note, "reason", "");
    if (text_equal(state, READER_FAILED)) {
        free(feed->failure);
        feed->failure = copy_string(reason);
    } else if (text_equal(state, READER_OFFLINE)) {
        say("waiting for the fleet: %s", reason);
        feed->state = FEED_OFFLINE;
    } else {
        feed->state = FEED_CURRENT;
    }
}

static void take_line(const cJSON *record, const char *line, void *context)
{
    struct feed *feed = context;
    if (text_starts_with(line, READER_NOTE)) {
        take_note(feed, record);
        return;
    }
    if (!text_starts_with(line, LINE_START)) {
        progress_clear();
        say("warning: %lld records of %s are missing: its log had no room to keep them, or the server lost "
            "them",
            json_count(record, "records", 0), json_string(record, "host", ""));
    }
    feed->visitor->visit(record, line, feed->visitor->context);
}

// Returns 0 at the end.
static int take_chunk(struct feed *feed)
{
    static char chunk[CHUNK_BYTES];
    ssize_t length = TEMP_FAILURE_RETRY(read(feed->output, chunk, sizeof chunk));
    if (length <= 0)
        return length < 0 ? fail_errno("cannot read from picket-fleet") : 0;
    struct log_visitor visitor = {take_line, feed};
    TRY(log_visit_chunk(&feed->unread, chunk, (size_t)length, &visitor));
    feed->visitor->skipped += visitor.skipped;
    return 1;
}

int fleet_feed_visit(const struct invocation *invocation, const struct feed_options *options,
                     struct log_visitor *visitor)
{
    CLEANUP(feed_free) struct feed feed = {visitor, .output = -1};
    TRY(start(invocation, options, &feed));
    for (int more = 1; more;) {
        if (poll(&(struct pollfd){feed.output, POLLIN}, 1, PAUSE_MS) > 0)
            TRY(more = take_chunk(&feed));
        if (feed.failure)
            return fail(EIO, "%s", feed.failure);
        if (!options->pause(feed.state, visitor->context))
            return 0;
    }
    if (options->follows || feed.state != FEED_CURRENT)
        return fail(EIO, "picket-fleet ended before it had read the fleet's records");
    return 0;
}

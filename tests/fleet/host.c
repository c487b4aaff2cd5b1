// picketd's part in a fleet, without a kernel: the real picket-fleet, acceptance of bundles, log and outbox.
// usage: host DIRECTORY
//   daemon.json   its settings, of which "fleet" counts
//   claims.json   if it is there, members to put in the heartbeat for what only a kernel could tell
//   state/, log/  as /var/lib/picket/fleet and /var/lib/picket/log
// It obeys scribe.h's commands, and ends with its standard input.
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/files.h"
#include "base/helper.h"
#include "base/text.h"
#include "bundle/subscriber.h"
#include "control/link.h"
#include "host/process.h"
#include "log/outbox.h"
#include "policy/source.h"
#include "scribe.h"

static int spawn_agent(int *channel, int *log_channel)
{
    int first[2], second[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, first) < 0 ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, second) < 0)
        return fail_errno("cannot make a channel");
    AUTO_CLOSE int far_end = first[1], far_log_end = second[1];
    *channel = first[0];
    *log_channel = second[0];
    AUTO_FREE char *program = process_sibling("../../bin/picket-fleet");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, far_end, HELPER_CHANNEL);
    posix_spawn_file_actions_adddup2(&actions, far_log_end, LINK_LOG_CHANNEL);
    errno = posix_spawn(&(pid_t){0}, program, &actions, NULL, (char *[]){program, NULL}, (char *[]){NULL});
    int result = errno ? fail_errno("cannot start %s", program) : 0;
    posix_spawn_file_actions_destroy(&actions);
    return result;
}

static cJSON *describe(const struct subscriber *subscriber)
{
    cJSON *status = subscriber_describe(subscriber);
    AUTO_JSON cJSON *claims = NULL;
    if (source_read("claims.json", &claims) < 0)
        json_set_string(status, "unproven", "it is simulated, and has no kernel");
    const cJSON *claim;
    cJSON_ArrayForEach(claim, claims)
        json_copy_member(status, claims, claim->string);
    return status;
}

static int answer(struct subscriber *subscriber, int channel)
{
    AUTO_MESSAGE struct message request = {0};
    TRY(link_receive(channel, &request, 0));
    AUTO_MESSAGE struct message reply = {
        text_equal(json_string(request.body, "op", ""), "bundle")
            ? subscriber_answer(
                  subscriber_offer(subscriber, buffer_text(&request.payload), request.payload.length))
            : describe(subscriber)};
    return link_send(channel, &reply, 0);
}

static int serve(void)
{
    static struct host_settings settings;
    static struct subscriber subscriber = {&settings.fleet, "state"};
    static struct log_writer log;
    TRY(host_settings_load("daemon.json", &settings));
    if (!settings.fleet.credentials)
        return fail(EINVAL, "daemon.json has no \"fleet\"");
    TRY(subscriber_open(&subscriber));
    TRY(directory_make(subscriber.directory, 0755));
    TRY(log_writer_open("log", 0, &log));
    int channel = -1, log_channel = -1;
    TRY(spawn_agent(&channel, &log_channel));
    AUTO_JSON cJSON *greeting = subscriber_describe(&subscriber);
    TRY(link_send(channel, &(struct message){greeting, subscriber.credentials}, 0));
    for (;;) {
        struct pollfd watched[] = {{channel, POLLIN}, {log_channel, POLLIN}, {STDIN_FILENO, POLLIN}};
        poll(watched, ARRAY_LENGTH(watched), -1);
        TRY(watched[0].revents ? answer(&subscriber, channel) : 0);
        TRY(watched[1].revents ? outbox_serve(log_channel, &log, "state/cursor") : 0);
        int result = watched[2].revents ? scribe_serve(&log) : 0;
        if (result < 0)
            return result == -EPIPE ? 0 : result;
    }
}

int main(int argc, char **argv)
{
    int result = argc != 2 || sodium_init() < 0 ? fail(EINVAL, "usage: host DIRECTORY")
                 : chdir(argv[1]) < 0           ? fail_errno("cannot enter %s", argv[1])
                                                : serve();
    if (result < 0)
        say("%s", error_message());
    return result < 0;
}

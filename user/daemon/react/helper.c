#include "daemon/react/helper.h"

#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/files.h"
#include "base/helper.h"
#include "host/process.h"

#define RESTART_DELAY_US 200000
#define CHANNEL_BUFFER_BYTES (32 << 20)
#define MESSAGES_PER_TURN 64

static void stop(struct helper *helper)
{
    if (helper->readable)
        event_free(TAKE(helper->readable));
    if (helper->second_readable)
        event_free(TAKE(helper->second_readable));
    close_descriptor(&helper->channel);
    close_descriptor(&helper->second_channel);
    if (helper->pid > 0 && kill(helper->pid, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(helper->pid, NULL, 0));
    helper->pid = 0;
    event_add(helper->restart, &(struct timeval){.tv_usec = RESTART_DELAY_US});
}

void helper_send(struct helper *helper, struct packet packet)
{
    if (helper->readable && packet_send(helper->channel, packet, MSG_DONTWAIT) < 0)
        stop(helper);
}

static void on_readable(evutil_socket_t channel, short what, void *context)
{
    struct helper *helper = context;
    AUTO_FREE void *message = allocate(helper->message_bytes);
    for (int turn = 0; turn < MESSAGES_PER_TURN && helper->readable; turn++) {
        ssize_t length = recv(channel, message, helper->message_bytes, MSG_DONTWAIT);
        if (length < 0 && errno == EAGAIN)
            return;
        if (length != (ssize_t)helper->message_bytes) {
            say("%s ended; starting another", helper->program);
            stop(helper);
            return;
        }
        helper->on_message(message);
    }
}

static void on_request(evutil_socket_t channel, short what, void *context)
{
    struct helper *helper = context;
    if ((channel == helper->channel ? helper->serve : helper->serve_second)(channel) == 0)
        return;
    say("%s ended; starting another", helper->program);
    stop(helper);
}

// Returns the far end.
static int make_channel(const struct helper *helper, int *near_end)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno("cannot make a channel to %s", helper->program);
    for (int end = 0; end < 2; end++)
        setsockopt(ends[end], SOL_SOCKET, SO_SNDBUFFORCE, &(int){CHANNEL_BUFFER_BYTES}, sizeof(int));
    *near_end = ends[0];
    return ends[1];
}

static struct event *watch(struct helper *helper, int channel)
{
    struct event *readable = must(event_new(picketd.loop, channel, EV_READ | EV_PERSIST,
                                            helper->serve ? on_request : on_readable, helper));
    event_add(readable, NULL);
    return readable;
}

int helper_spawn(const char *name, int input, int channel, int second, pid_t *pid)
{
    AUTO_FREE char *program = process_sibling(name);
    CLEANUP(posix_spawn_file_actions_destroy) posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (input >= 0)
        posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, channel, HELPER_CHANNEL);
    if (second >= 0)
        posix_spawn_file_actions_adddup2(&actions, second, HELPER_CHANNEL + 1);
    posix_spawn_file_actions_addclosefrom_np(&actions, HELPER_CHANNEL + (second >= 0 ? 2 : 1));
    errno = posix_spawn(pid, program, &actions, NULL, (char *[]){program, NULL}, (char *[]){NULL});
    return errno ? fail_errno("cannot start %s", program) : 0;
}

static int spawn(struct helper *helper)
{
    AUTO_CLOSE int far_end = make_channel(helper, &helper->channel);
    TRY(far_end);
    AUTO_CLOSE int second_far_end = helper->serve_second ? make_channel(helper, &helper->second_channel) : -1;
    TRY(helper->serve_second ? second_far_end : 0);

    TRY(helper_spawn(helper->program, -1, far_end, second_far_end, &helper->pid));
    helper->readable = watch(helper, helper->channel);
    helper->second_readable = helper->serve_second ? watch(helper, helper->second_channel) : NULL;
    helper->on_start();
    return 0;
}

static void on_restart(evutil_socket_t descriptor, short what, void *helper)
{
    if (spawn(helper) < 0)
        stop(helper);
}

int helper_start(struct helper *helper)
{
    helper->channel = helper->second_channel = -1;
    helper->restart = must(evtimer_new(picketd.loop, on_restart, helper));
    return spawn(helper);
}

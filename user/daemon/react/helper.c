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
    event_close(TAKE(helper->channel));
    event_close(TAKE(helper->second_channel));
    if (helper->pid > 0 && kill(helper->pid, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(helper->pid, NULL, 0));
    helper->pid = 0;
    event_add(helper->restart, &(struct timeval){.tv_usec = RESTART_DELAY_US});
}

void helper_send(struct helper *helper, struct packet packet)
{
    if (helper->channel && packet_send(event_get_fd(helper->channel), packet, MSG_DONTWAIT) < 0)
        stop(helper);
}

static int receive_messages(const struct helper *helper, int channel)
{
    AUTO_FREE void *message = allocate(helper->message_bytes);
    for (int turn = 0; turn < MESSAGES_PER_TURN && helper->channel; turn++) {
        ssize_t length = recv(channel, message, helper->message_bytes, MSG_DONTWAIT);
        if (length < 0 && errno == EAGAIN)
            break;
        if (length != (ssize_t)helper->message_bytes)
            return -EPIPE;
        helper->on_message(message);
    }
    return 0;
}

static void on_readable(evutil_socket_t channel, short what, void *context)
{
    struct helper *helper = context;
    int (*serve)(int) = channel == event_get_fd(helper->channel) ? helper->serve : helper->serve_second;
    if ((serve ? serve(channel) : receive_messages(helper, channel)) == 0)
        return;
    say("%s ended; starting another", helper->program);
    stop(helper);
}

// Returns the far end.
static int make_channel(struct helper *helper, struct event **near_end)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno("cannot make a channel to %s", helper->program);
    for (int end = 0; end < 2; end++)
        setsockopt(ends[end], SOL_SOCKET, SO_SNDBUFFORCE, &(int){CHANNEL_BUFFER_BYTES}, sizeof(int));
    *near_end = must(event_new(picketd.loop, ends[0], EV_READ | EV_PERSIST, on_readable, helper));
    event_add(*near_end, NULL);
    return ends[1];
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
    helper->restart = must(evtimer_new(picketd.loop, on_restart, helper));
    return spawn(helper);
}

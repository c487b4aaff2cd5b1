#include "control/client.h"

#include <grp.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/fsuid.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/packet.h"
#include "base/text.h"
#include "host/process.h"

#define MAX_REPLY_BYTES (256 << 20)

static int connect_to_daemon(void)
{
    struct sockaddr_un outside = {AF_UNIX, CONTROL_SOCKET}, inside = {AF_UNIX, INSIDE_SOCKET};
    AUTO_CLOSE int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connection < 0 || TEMP_FAILURE_RETRY(connect(connection, process_is_confined() ? &inside : &outside,
                                                     sizeof outside)) < 0)
        return fail(ECONNREFUSED, "the daemon is not running (%s); start it with: sudo picketd --detach",
                    strerror(errno));
    return take_descriptor(&connection);
}

bool client_daemon_is_up(void)
{
    AUTO_CLOSE int connection = connect_to_daemon();
    return connection >= 0;
}

int client_require_outside(void)
{
    return process_is_confined() ? fail(EPERM, INSIDE_REFUSAL) : 0;
}

static int prepare_daemon(const void *context)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setgroups(0, NULL);
    return dup2(STDOUT_FILENO, STDERR_FILENO) < 0 || clearenv() != 0 ? -1 : 0;
}

int client_run_daemon(const char *option)
{
    AUTO_FREE char *program = process_sibling("picketd");
    AUTO_BUFFER struct buffer output = {0};
    if (process_capture((char *[]){program, (char *)option, NULL}, prepare_daemon, NULL, &output) == 0)
        return 0;
    if (!output.length)
        return -ECONNREFUSED;
    const char *cause =
        output.bytes + (text_starts_with(output.bytes, "picketd: ") ? strlen("picketd: ") : 0);
    return fail(ECONNREFUSED, "%.*s", (int)strcspn(cause, "\n"), cause);
}

static int start_daemon(void)
{
    mode_t mask = umask(022);
    int made = directory_make(RUN_DIRECTORY, 0755);
    umask(mask);
    TRY(made);
    AUTO_CLOSE int lock = open(START_LOCK, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (lock < 0 || TEMP_FAILURE_RETRY(flock(lock, LOCK_EX)) < 0)
        return fail_errno("cannot lock " START_LOCK);
    if (client_daemon_is_up() || client_run_daemon("--detach") == 0)
        return 0;
    // A service manager may have started one in the meantime.
    AUTO_FREE char *cause = copy_string(error_message());
    return client_daemon_is_up() ? 0 : fail(ECONNREFUSED, "%s", cause);
}

static int connect_or_start(void)
{
    int connection = connect_to_daemon();
    if (connection >= 0 || geteuid() != 0 || process_is_confined())
        return connection;
    // Root may be reading files with another user's rights just now.
    uid_t user = (uid_t)setfsuid(0);
    gid_t group = (gid_t)setfsgid(0);
    int started = start_daemon();
    setfsgid(group);
    setfsuid(user);
    return started < 0 ? -ECONNREFUSED : connect_to_daemon();
}

int client_ensure_daemon(void)
{
    AUTO_CLOSE int connection = connect_or_start();
    return connection < 0 ? connection : 0;
}

// A refusal can come before all is sent, so a failure here is left for the reply to explain.
static void send_all(int connection, const struct buffer *bytes)
{
    for (size_t done = 0; done < bytes->length;) {
        ssize_t sent =
            TEMP_FAILURE_RETRY(send(connection, bytes->bytes + done, bytes->length - done, MSG_NOSIGNAL));
        done = sent < 0 ? bytes->length : done + (size_t)sent;
    }
}

static void receive_all(int connection, struct buffer *bytes, struct message *reply)
{
    char first;
    struct packet packet = {&first, sizeof first, reply->descriptors, ARRAY_LENGTH(reply->descriptors)};
    if (packet_receive(connection, &packet, 0) <= 0)
        return;
    reply->descriptor_count = packet.descriptor_count;
    buffer_add_byte(bytes, first);
    descriptor_read(connection, MAX_REPLY_BYTES, bytes);
}

int client_call(const struct message *request, struct message *reply)
{
    message_free(reply);
    AUTO_CLOSE int connection = connect_or_start();
    TRY(connection);
    AUTO_BUFFER struct buffer bytes = {0};
    message_encode_line(request, &bytes);
    send_all(connection, &bytes);
    send_all(connection, &request->payload);
    buffer_truncate(&bytes, 0);
    receive_all(connection, &bytes, reply);
    if (message_decode(&bytes, MAX_REPLY_BYTES, reply) != 1)
        return fail(ECONNRESET, "the daemon went away before it answered");
    AUTO_FREE char *refusal = json_raw_string(reply->body, "error");
    return refusal ? fail(EREMOTE, "%s", refusal) : 0;
}

int client_ask(const char *op, const char *sandbox, struct message *reply)
{
    AUTO_MESSAGE struct message request = message_request(op);
    json_set_string(request.body, "sandbox", sandbox);
    return client_call(&request, reply);
}

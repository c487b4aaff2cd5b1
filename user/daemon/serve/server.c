// The control sockets. No client can make the daemon wait.
#include <event2/listener.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/error.h"
#include "base/locations.h"
#include "base/packet.h"
#include "base/text.h"
#include "daemon/serve/instance.h"
#include "daemon/serve/requests.h"
#include "daemon/state/registry.h"
#include "host/cgroup.h"

#define BACKLOG 4096
#define FIRST_READ_BYTES (16 << 10)
#define PAYLOAD_READ_BYTES (2 << 20)
// Root outside a sandbox has no limits, and more time: a thousand launchers may queue at once.
#define CONNECTIONS_PER_USER 192
#define BUFFERED_BYTES_PER_USER (2 * (size_t)MAX_PAYLOAD_BYTES)
#define PATIENCE_SECONDS 10
#define ROOT_PATIENCE_SECONDS 300

struct connection {
    LIST_ENTRY(connection) link;
    bool is_inside_socket;
    uint64_t account;               // Whose limits it counts against: a uid, or a sandbox's serial.
    struct event *ready, *deadline; // The first holds the socket.
    struct buffer bytes;            // The request so far, and then the reply.
    size_t sent;
    bool is_replying;
    struct request request;
};

static LIST_HEAD(, connection) connections;

static void connection_close(struct connection *connection)
{
    LIST_REMOVE(connection, link);
    event_close(connection->ready);
    event_free(connection->deadline);
    buffer_free(&connection->bytes);
    message_free(&connection->request.message);
    message_free(&connection->request.reply);
    free(connection);
}

static void on_writable(evutil_socket_t socket, short what, void *context)
{
    struct connection *connection = context;
    struct message *message = &connection->request.reply;
    struct packet rest = {connection->bytes.bytes + connection->sent,
                          connection->bytes.length - connection->sent, message->descriptors,
                          connection->sent ? 0 : message->descriptor_count};
    ssize_t sent = packet_send(socket, rest, 0);
    connection->sent += sent > 0 ? (size_t)sent : 0;
    if (connection->sent == connection->bytes.length || (sent < 0 && errno != EAGAIN))
        connection_close(connection);
}

static void restart_deadline(struct connection *connection)
{
    event_add(connection->deadline,
              &(struct timeval){.tv_sec = connection->account ? PATIENCE_SECONDS : ROOT_PATIENCE_SECONDS});
}

static void reply(struct connection *connection, int result)
{
    struct request *request = &connection->request;
    if (result < 0) {
        message_free(&request->reply);
        request->reply.body = json_object();
        json_set_string(request->reply.body, "error", error_message());
    }
    buffer_free(&connection->bytes);
    message_encode(&request->reply, &connection->bytes);
    buffer_free(&request->reply.payload);
    request->awaited[0] = '\0';
    connection->is_replying = true;
    event_del(connection->ready);
    event_assign(connection->ready, picketd.loop, event_get_fd(connection->ready), EV_WRITE | EV_PERSIST,
                 on_writable, connection);
    event_add(connection->ready, NULL);
    restart_deadline(connection);
}

// Answers those who were waiting for it.
static void announce_end(const struct sandbox *sandbox)
{
    struct connection *connection;
    LIST_FOREACH(connection, &connections, link) {
        if (!text_equal(connection->request.awaited, sandbox->id))
            continue;
        json_set_string(connection->request.reply.body, "id", sandbox->id);
        saved_describe(&sandbox->saved, connection->request.reply.body, STRINGS("endReason"));
        reply(connection, 0);
    }
}

// The kernel keeps sandboxes from the control socket. This is the second check, and the only way
// to tell which sandbox is asking on the other.
static int locate_peer(struct connection *connection)
{
    struct peer *peer = &connection->request.peer;
    AUTO_FREE char *cgroup = peer->pid > 0 ? cgroup_of_process(peer->pid) : NULL;
    if (!cgroup)
        return fail(ESRCH,
                    "the calling process is gone, or is in a pid namespace that the daemon cannot see");
    peer->inside = registry_containing(cgroup);
    return connection->is_inside_socket && !peer->inside
               ? fail(EPERM, "this socket is for callers inside a sandbox")
               : 0;
}

static void handle(struct connection *connection)
{
    struct request *request = &connection->request;
    event_del(connection->ready);
    event_del(connection->deadline);
    int result = locate_peer(connection);
    if (result == 0)
        result = requests_handle(request);
    message_free(&request->message);
    if (!connection->is_replying && (result < 0 || !request->awaited[0]))
        reply(connection, result);
    // The reply only borrows them. By the loop's next turn another request may have closed one, and its
    // number may stand for anything.
    if (request->reply.descriptor_count)
        on_writable(event_get_fd(connection->ready), EV_WRITE, connection);
}

static int check_limits(const struct connection *connection)
{
    size_t count = 0, bytes = 0;
    const struct connection *other;
    LIST_FOREACH(other, &connections, link) {
        count += other->account == connection->account;
        bytes += other->account == connection->account ? other->bytes.length : 0;
    }
    if (count > CONNECTIONS_PER_USER || bytes > BUFFERED_BYTES_PER_USER)
        return fail(EDQUOT, "you have too many requests under way; the limit is %d, and %zu MiB",
                    CONNECTIONS_PER_USER, BUFFERED_BYTES_PER_USER >> 20);
    return 0;
}

static void on_readable(evutil_socket_t socket, short what, void *context)
{
    struct connection *connection = context;
    struct buffer *bytes = &connection->bytes;
    // Little is read with the line, as what follows that has to be moved.
    bool starts_payload = connection->request.message.body && bytes->capacity < PAYLOAD_READ_BYTES;
    buffer_grow(bytes, starts_payload ? PAYLOAD_READ_BYTES : FIRST_READ_BYTES);
    ssize_t length = recv(socket, bytes->bytes + bytes->length, bytes->capacity - bytes->length - 1, 0);
    if (length < 0 && errno == EAGAIN)
        return;
    bytes->length += length > 0 ? (size_t)length : 0;
    bytes->bytes[bytes->length] = '\0';
    int result = length <= 0           ? fail(EPROTO, "the request ended early")
                 : connection->account ? check_limits(connection)
                                       : 0;
    if (result == 0)
        result = message_decode(&connection->bytes, MAX_REQUEST_LINE_BYTES, &connection->request.message);
    if (result < 0)
        reply(connection, result);
    else if (result > 0)
        handle(connection);
}

static void on_deadline(evutil_socket_t socket, short what, void *context)
{
    struct connection *connection = context;
    if (connection->is_replying)
        connection_close(connection);
    else
        reply(connection, fail(ETIMEDOUT, "the request did not arrive in time"));
}

static void on_accept(struct evconnlistener *listener, evutil_socket_t socket, struct sockaddr *address,
                      int length, void *path)
{
    struct ucred credentials = {.uid = (uid_t)-1};
    getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &(socklen_t){sizeof credentials});
    struct connection *connection = allocate(sizeof *connection);
    connection->is_inside_socket = text_equal(path, INSIDE_SOCKET);
    connection->request =
        (struct request){.peer = {credentials.pid, credentials.uid}, .reply.body = json_object()};
    connection->ready = must(event_new(picketd.loop, socket, EV_READ | EV_PERSIST, on_readable, connection));
    connection->deadline = must(evtimer_new(picketd.loop, on_deadline, connection));
    LIST_INSERT_HEAD(&connections, connection, link);

    int result = connection->is_inside_socket ? locate_peer(connection) : 0;
    const struct sandbox *inside = connection->request.peer.inside;
    connection->account = inside ? inside->shared->serial : credentials.uid;
    if (result == 0 && connection->account)
        result = check_limits(connection);
    event_add(connection->ready, NULL);
    restart_deadline(connection);
    if (result < 0) {
        reply(connection, result);
        on_writable(socket, EV_WRITE, connection);
    }
}

static int listen_at(const struct sockaddr_un *address)
{
    unlink(address->sun_path);
    if (!evconnlistener_new_bind(picketd.loop, on_accept, (void *)address->sun_path, LEV_OPT_CLOSE_ON_EXEC,
                                 BACKLOG, (const struct sockaddr *)address, sizeof *address) ||
        chmod(address->sun_path, 0666) < 0)
        return fail_errno("cannot listen at %s", address->sun_path);
    return 0;
}

int server_start(void)
{
    static const struct sockaddr_un control = {AF_UNIX, CONTROL_SOCKET}, inside = {AF_UNIX, INSIDE_SOCKET};
    picketd.announce_end = announce_end;
    TRY(listen_at(&inside));
    return listen_at(&control);
}

// The resolver, between a sandbox and a name server that both send anything. The daemon's part is played
// here. No name leaves that the policy refuses, and no client hears an address before it is in force.
//
// Each message of the script starts with a letter:
//   q  A client's datagram                 u  The server's datagram, after the id of the last question
//   t  Bytes on the client's connection    v  The same over TCP, which gets its length too
//   c  That connection ends                w  Bytes on the server's connection
#include "fuzz.h"
#include "script.h"

#include <netinet/in.h>
#include <signal.h>

#include "base/files.h"
#include "host/name_servers.h"
#include "policy/destination.h"
#include "resolver/packet.h"
#include "resolver/resolver.h"

#define SERIAL 1
#define TURNS 4
#define PORT_ATTEMPTS 32
#define POLICY "{\"baseline\":false,\"network\":{\"allow\":[\"*.example\"]}}"
#define ALLOWED_DOMAIN "\7example"
// As for a mock, the daemon gives this name an address of its own.
#define OWN_NAME "own.example"

struct event_base *loop;

static struct plan plan;
static struct servers servers = {.count = 1};
static int server_datagrams = -1, server_listener = -1;

static struct world {
    int client_datagrams, client_stream, server_stream;
    struct sockaddr_storage asker;
    uint8_t id[2];
    bool has_server_spoken;
    struct buffer client_heard;
    VECTOR(struct resolver_message) unanswered;
    VECTOR(struct pk_endpoint) in_force;
} world;

const struct servers *servers_current(void)
{
    return &servers;
}

bool channel_send(const struct resolver_message *message)
{
    require(message->address_count <= RESOLVER_MAX_ADDRESSES && message->ttl <= RESOLVER_MAX_TTL);
    vector_push(&world.unanswered, *message);
    return true;
}

static bool try_to_listen(void)
{
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr *any = (struct sockaddr *)&address;
    socklen_t length = sizeof address;
    AUTO_CLOSE int datagrams = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);
    AUTO_CLOSE int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (bind(listener, any, length) < 0 || listen(listener, SOMAXCONN) < 0 ||
        getsockname(listener, any, &length) < 0 || bind(datagrams, any, length) < 0)
        return false;
    // Connections inherit this. They are reset, or their ports would stay taken.
    setsockopt(listener, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    memcpy(&servers.items[0].address, &address, length);
    servers.items[0].length = length;
    server_datagrams = take_descriptor(&datagrams);
    server_listener = take_descriptor(&listener);
    return true;
}

static void set_up(void)
{
    for (int attempt = 0; !try_to_listen(); attempt++)
        require(attempt < PORT_ATTEMPTS);
    signal(SIGPIPE, SIG_IGN);
    loop = must(event_base_new());
    fuzz_place(&plan);
    require(succeeds(policy_from_document(cJSON_Parse(POLICY), "fuzz", "", ORIGIN_USER, &plan.policy)));
    require(succeeds(profiles_load(NULL, &plan.profiles)) && succeeds(plan_compile(&plan, NULL)));
}

static void answer_as_daemon(struct resolver_message message)
{
    char host[PK_NAME_MAX + 1];
    message.proceed =
        host_name_normalise(message.name, host) && query_name(plan_rules(&plan), host).may_forward;
    require(message.kind == RESOLVER_ASK || message.proceed);
    if (message.kind == RESOLVER_ASK && message.proceed && !strcmp(host, OWN_NAME))
        memcpy(message.addresses[message.address_count++], (uint32_t[]){0, 0, htonl(0xffff), 240},
               sizeof *message.addresses);
    for (size_t index = 0; index < message.address_count; index++) {
        struct pk_endpoint endpoint = {0};
        memcpy(endpoint.address, message.addresses[index], sizeof endpoint.address);
        vector_push(&world.in_force, endpoint);
    }
    message.kind = message.kind == RESOLVER_ASK ? RESOLVER_VERDICT : RESOLVER_STORED;
    lookup_continue(&message);
}

// Judged on the wire's own labels, and not on the text that the daemon was shown.
static void check_question(const uint8_t *bytes, size_t length)
{
    size_t at = LDNS_HEADER_SIZE, last = at;
    for (; at < length && bytes[at]; at += bytes[at] + 1U)
        last = at;
    // After the name come its type and class, and nothing more.
    require(at + 5 == length);
    for (size_t index = LDNS_HEADER_SIZE; index < at; index++)
        require(bytes[index] < 'A' || bytes[index] > 'Z');
    // Only the server's own aliases may lead elsewhere.
    require(world.has_server_spoken ||
            (last > LDNS_HEADER_SIZE && !strcmp((const char *)bytes + last, ALLOWED_DOMAIN)));
    memcpy(world.id, bytes, sizeof world.id);
}

static bool is_in_force(const uint32_t address[4])
{
    vector_each(endpoint, &world.in_force)
        if (!memcmp(endpoint->address, address, sizeof endpoint->address))
            return true;
    return false;
}

static void check_reply(const uint8_t *bytes, size_t length)
{
    require(length >= LDNS_HEADER_SIZE && LDNS_QR_WIRE(bytes));
    AUTO_PACKET ldns_pkt *reply = packet_parse(bytes, length);
    for (size_t index = 0; reply && index < ldns_pkt_ancount(reply); index++) {
        uint32_t address[4];
        if (record_read_address(ldns_rr_list_rr(ldns_pkt_answer(reply), index), address))
            require(is_in_force(address));
    }
}

static void hear_all(void)
{
    static uint8_t bytes[UINT16_MAX];
    ssize_t length;
    while ((length = recvfrom(server_datagrams, bytes, sizeof bytes, 0, (struct sockaddr *)&world.asker,
                              &(socklen_t){sizeof world.asker})) >= 0)
        check_question(bytes, (size_t)length);
    for (int accepted; (accepted = accept4(server_listener, NULL, NULL, SOCK_NONBLOCK)) >= 0;) {
        close_descriptor(&world.server_stream);
        world.server_stream = accepted;
    }
    while ((length = recv(world.client_datagrams, bytes, sizeof bytes, 0)) > 0)
        check_reply(bytes, (size_t)length);
    while ((length = recv(world.client_stream, bytes, sizeof bytes, 0)) > 0)
        buffer_add(&world.client_heard, bytes, (size_t)length);
}

static void check_stream(void)
{
    const uint8_t *bytes = (const uint8_t *)world.client_heard.bytes;
    for (size_t at = 0, length; at + 2 <= world.client_heard.length; at += 2 + length) {
        length = ldns_read_uint16(bytes + at);
        if (at + 2 + length <= world.client_heard.length)
            check_reply(bytes + at + 2, length);
    }
}

// Clients listen before the daemon answers, so that an address that is told too early shows.
static void settle(void)
{
    for (int turn = 0; turn < TURNS; turn++) {
        event_base_loop(loop, EVLOOP_NONBLOCK);
        hear_all();
        check_stream();
        for (size_t index = 0; index < world.unanswered.count; index++)
            answer_as_daemon(world.unanswered.items[index]);
        world.unanswered.count = 0;
    }
}

static int connect_client(int type, int *resolvers_end)
{
    int ends[2];
    require(socketpair(AF_UNIX, type | SOCK_NONBLOCK, 0, ends) == 0);
    *resolvers_end = ends[1];
    return ends[0];
}

static void send_on_connection(const char *bytes, size_t length)
{
    if (world.client_stream < 0) {
        struct client accepted = {service_find(SERIAL)};
        world.client_stream = connect_client(SOCK_STREAM, &accepted.socket);
        connection_open(&accepted);
    }
    send(world.client_stream, bytes, length, 0);
}

// Once the resolver has closed its socket, the port may be another program's.
static bool is_asker_listening(void)
{
    for (int descriptor = 0; world.asker.ss_family && descriptor < FUZZ_DESCRIPTORS; descriptor++) {
        struct sockaddr_storage bound;
        socklen_t length = sizeof bound;
        int type;
        if (getsockname(descriptor, (struct sockaddr *)&bound, &length) == 0 &&
            length == sizeof(struct sockaddr_in) && !memcmp(&bound, &world.asker, length) &&
            getsockopt(descriptor, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) == 0)
            return type == SOCK_DGRAM;
    }
    return false;
}

static void send_as_server(char kind, const char *bytes, size_t length)
{
    AUTO_BUFFER struct buffer reply = {0};
    if (kind == 'v')
        buffer_add(&reply, &(uint16_t){htons((uint16_t)(sizeof world.id + length))}, sizeof(uint16_t));
    if (kind != 'w')
        buffer_add(&reply, world.id, sizeof world.id);
    buffer_add(&reply, bytes, length);
    world.has_server_spoken = true;
    if (kind != 'u')
        send(world.server_stream, reply.bytes, reply.length, 0);
    else if (is_asker_listening())
        sendto(server_datagrams, reply.bytes, reply.length, 0, (struct sockaddr *)&world.asker,
               sizeof world.asker);
}

static void act(char kind, const char *bytes, size_t length)
{
    if (kind == 'q') {
        send(world.client_datagrams, bytes, length, 0);
    } else if (kind == 't') {
        send_on_connection(bytes, length);
    } else if (kind == 'c') {
        close_descriptor(&world.client_stream);
        buffer_free(&world.client_heard);
    } else if (kind == 'u' || kind == 'v' || kind == 'w') {
        send_as_server(kind, bytes, length);
    }
}

static void end_world(void)
{
    service_remove(SERIAL);
    settle();
    close_descriptor(&world.client_datagrams);
    close_descriptor(&world.client_stream);
    close_descriptor(&world.server_stream);
    buffer_free(&world.client_heard);
    free(world.unanswered.items);
    free(world.in_force.items);
}

void fuzz_one(char *text, size_t length)
{
    if (!loop)
        set_up();
    int descriptors = fuzz_count_descriptors(), resolvers_end;
    world = (struct world){connect_client(SOCK_DGRAM, &resolvers_end), -1, -1};
    service_add(SERIAL, &resolvers_end, 1);
    AUTO_BUFFER struct buffer message = {0};
    for (struct script_reader script = {text, text + length}; script_next(&script, &message);) {
        act(*message.bytes, message.bytes + 1, message.length - 1);
        settle();
    }
    end_world();
    require(fuzz_count_descriptors() == descriptors);
}

// One question to the host's name servers.
// They are asked in turn, one a second at first and half as often each round, so that a busy one
// is not made busier. Each keeps its socket until the exchange ends, so a slow reply still counts; and
// each socket is new, so a forger must guess its port.
#include <sys/param.h>

#include "base/clock.h"
#include "base/files.h"
#include "host/name_servers.h"
#include "resolver/resolver.h"

#define FIRST_TURN_MS 1000
// Ends before the C library's two tries of five seconds do, so that a client hears of the failure.
#define TIMEOUT_MS 8000

struct attempt {
    struct exchange *exchange;
    struct server server;
    struct event *datagrams;
    struct bufferevent *stream;
    bool has_failed;
};

struct exchange {
    const ldns_rdf *name;
    ldns_rr_type type;
    struct wire query;
    struct attempt attempts[MAX_SERVERS];
    size_t count, next;
    uint64_t started_ns;
    struct event *timer;
    struct lookup *lookup;
};

static uint8_t received[UINT16_MAX];

static void close_sockets(struct attempt *attempt)
{
    if (attempt->datagrams) {
        AUTO_CLOSE int socket = event_get_fd(attempt->datagrams);
        event_free(TAKE(attempt->datagrams));
    }
    if (attempt->stream)
        bufferevent_free(TAKE(attempt->stream));
}

void exchange_free(struct exchange *exchange)
{
    for (size_t index = 0; index < exchange->count; index++)
        close_sockets(&exchange->attempts[index]);
    event_free(exchange->timer);
    free(exchange->query.bytes);
    free(exchange);
}

static void finish(struct exchange *exchange, const ldns_pkt *reply)
{
    struct lookup *lookup = exchange->lookup;
    exchange_free(exchange);
    lookup_take_answer(lookup, reply);
}

// The next server need not wait for its turn.
static void give_up(struct attempt *attempt)
{
    close_sockets(attempt);
    attempt->has_failed = true;
    evtimer_add(attempt->exchange->timer, &(struct timeval){0});
}

static bool has_our_header(const struct exchange *exchange, size_t length)
{
    return length >= LDNS_HEADER_SIZE && LDNS_ID_WIRE(received) == LDNS_ID_WIRE(exchange->query.bytes) &&
           LDNS_QR_WIRE(received) && LDNS_OPCODE_WIRE(received) == LDNS_PACKET_QUERY;
}

static bool has_our_question(const struct exchange *exchange, const ldns_pkt *reply)
{
    const ldns_rr *question = packet_question(reply);
    return ldns_rr_get_type(question) == exchange->type && ldns_rr_get_class(question) == LDNS_RR_CLASS_IN &&
           ldns_dname_compare(ldns_rr_owner(question), exchange->name) == 0;
}

// Returns false if what was received is no reply to our question.
static bool take_reply(struct attempt *attempt, size_t length)
{
    struct exchange *exchange = attempt->exchange;
    AUTO_PACKET ldns_pkt *reply = has_our_header(exchange, length) ? packet_parse(received, length) : NULL;
    if (!reply || !has_our_question(exchange, reply))
        return false;
    if (ldns_pkt_get_rcode(reply) == LDNS_RCODE_NOERROR || ldns_pkt_get_rcode(reply) == LDNS_RCODE_NXDOMAIN)
        finish(exchange, reply);
    else
        give_up(attempt);
    return true;
}

static void on_stream_readable(struct bufferevent *stream, void *context)
{
    int length = frame_read(stream, received, sizeof received);
    if (length >= 0 && !take_reply(context, (size_t)length))
        give_up(context);
}

static void on_stream_event(struct bufferevent *stream, short what, void *context)
{
    if (what & (BEV_EVENT_EOF | BEV_EVENT_ERROR))
        give_up(context);
}

static int connect_to(const struct server *server, int type)
{
    AUTO_CLOSE int made = socket(server->address.ss_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (made < 0 || (connect(made, (const struct sockaddr *)&server->address, server->length) < 0 &&
                     errno != EINPROGRESS))
        return -1;
    return take_descriptor(&made);
}

static void ask_over_tcp(struct attempt *attempt)
{
    close_sockets(attempt);
    int socket = connect_to(&attempt->server, SOCK_STREAM);
    if (socket < 0) {
        give_up(attempt);
        return;
    }
    attempt->stream = must(bufferevent_socket_new(loop, socket, BEV_OPT_CLOSE_ON_FREE));
    bufferevent_setcb(attempt->stream, on_stream_readable, NULL, on_stream_event, attempt);
    bufferevent_enable(attempt->stream, EV_READ);
    frame_write(attempt->stream, attempt->exchange->query.bytes, attempt->exchange->query.length);
}

static void on_datagram(evutil_socket_t socket, short what, void *context)
{
    struct attempt *attempt = context;
    ssize_t length = recv(socket, received, sizeof received, MSG_DONTWAIT);
    if (length < 0) {
        if (errno != EAGAIN)
            give_up(attempt);
    } else if (has_our_header(attempt->exchange, (size_t)length) && LDNS_TC_WIRE(received)) {
        // Not parsed: some servers cut in the middle of a record.
        ask_over_tcp(attempt);
    } else {
        take_reply(attempt, (size_t)length);
    }
}

static void ask_over_udp(struct attempt *attempt)
{
    const struct wire *query = &attempt->exchange->query;
    int socket =
        attempt->datagrams ? event_get_fd(attempt->datagrams) : connect_to(&attempt->server, SOCK_DGRAM);
    if (socket >= 0 && !attempt->datagrams) {
        attempt->datagrams = must(event_new(loop, socket, EV_READ | EV_PERSIST, on_datagram, attempt));
        event_add(attempt->datagrams, NULL);
    }
    if (socket < 0 || (send(socket, query->bytes, query->length, MSG_DONTWAIT) < 0 && errno != EAGAIN))
        give_up(attempt);
}

static struct attempt *next_attempt(struct exchange *exchange)
{
    for (size_t tried = 0; tried < exchange->count; tried++) {
        struct attempt *attempt = &exchange->attempts[exchange->next++ % exchange->count];
        if (!attempt->has_failed)
            return attempt;
    }
    return NULL;
}

static void on_turn(evutil_socket_t descriptor, short what, void *context)
{
    struct exchange *exchange = context;
    struct attempt *attempt = next_attempt(exchange);
    long left_ms = TIMEOUT_MS - (long)((clock_since_boot() - exchange->started_ns) / NS_PER_MS);
    if (!attempt || !exchange->query.length || left_ms < FIRST_TURN_MS / 2) {
        finish(exchange, NULL);
        return;
    }
    size_t round = (exchange->next - 1) / exchange->count;
    long wait_ms = MIN(left_ms, (long)FIRST_TURN_MS << round);
    struct timeval wait = {.tv_sec = wait_ms / 1000, .tv_usec = wait_ms % 1000 * 1000};
    evtimer_add(exchange->timer, &wait);
    if (!attempt->stream)
        ask_over_udp(attempt);
}

struct exchange *exchange_start(const ldns_rdf *name, ldns_rr_type type, struct lookup *lookup)
{
    const struct servers *servers = servers_current();
    struct exchange *exchange = allocate(sizeof *exchange);
    *exchange = (struct exchange){
        .name = name,
        .type = type,
        .query = packet_make_query(name, type),
        .count = servers->count,
        .started_ns = clock_since_boot(),
        .timer = must(evtimer_new(loop, on_turn, exchange)),
        .lookup = lookup,
    };
    for (size_t index = 0; index < servers->count; index++)
        exchange->attempts[index] = (struct attempt){.exchange = exchange, .server = servers->items[index]};
    evtimer_add(exchange->timer, &(struct timeval){0});
    return exchange;
}

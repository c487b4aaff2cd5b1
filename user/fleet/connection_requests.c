// Questions to JetStream. libnats has calls for these, but they need rights that a host does not have.
#include "base/error.h"
#include "fleet/connection.h"

#define API_PREFIX "$JS.API."
#define STATUS_NOT_FOUND 404
#define STATUS_UNAVAILABLE 503
// A large request has to cross a slow link before its answer is late.
#define SLOWEST_BYTES_PER_MS 16

static natsMsg *message_new(const char *subject, const void *bytes, size_t length)
{
    natsMsg *message = NULL;
    natsMsg_Create(&message, subject, NULL, bytes, (int)length);
    return must(message);
}

const char *nats_message_header(natsMsg *message, const char *name)
{
    const char *value = NULL;
    return natsMsgHeader_Get(message, name, &value) == NATS_OK && value ? value : "";
}

void nats_message_free(natsMsg **message)
{
    natsMsg_Destroy(TAKE(*message));
}

static int fail_unanswered(struct connection *connection, natsStatus status)
{
    const char *complaint = NULL;
    if (natsConnection_GetLastError(connection->nats, &complaint) == NATS_NOT_PERMITTED)
        return fail(EACCES, "the server refuses %s: %s", connection->credentials.name, complaint);
    if (status == NATS_TIMEOUT || status == NATS_NO_RESPONDERS)
        return fail(ETIMEDOUT, "JetStream does not answer: most of its nodes may be down, or `picket fleet "
                               "setup` has not been run");
    return fail(ECONNREFUSED, "the connection to the server broke: %s", natsStatus_GetText(status));
}

static int exchange(struct connection *connection, natsMsg *request, natsMsg **reply)
{
    if (!connection->nats || !connection->stays_down)
        TRY(connection_ensure(connection));
    int length = natsMsg_GetDataLength(request);
    int timeout_ms = connection->timeout_ms ?: CONNECTION_TIMEOUT_MS;
    natsStatus status = natsConnection_RequestMsg(reply, connection->nats, request,
                                                  timeout_ms + length / SLOWEST_BYTES_PER_MS);
    if (status == NATS_OK)
        return 0;
    if (status == NATS_MAX_PAYLOAD)
        return fail(EMSGSIZE, "%d bytes are more than the server's max_payload of %lld", length,
                    (long long)natsConnection_GetMaxPayload(connection->nats));
    int result = fail_unanswered(connection, status);
    connection_drop(connection);
    return result;
}

static int ask(struct connection *connection, natsMsg *request, cJSON **reply)
{
    AUTO_NATS_MESSAGE natsMsg *answer = NULL;
    TRY(exchange(connection, request, &answer));
    AUTO_JSON cJSON *json =
        cJSON_ParseWithLength(natsMsg_GetData(answer), (size_t)natsMsg_GetDataLength(answer));
    if (!cJSON_IsObject(json))
        return fail(EPROTO, "the server's answer is not JetStream's");
    const cJSON *error = json_member(json, "error");
    long long code = json_count(error, "code", 0);
    if (error)
        return fail(code == STATUS_NOT_FOUND     ? ENOENT
                    : code == STATUS_UNAVAILABLE ? EAGAIN
                                                 : EREMOTE,
                    "the server says: %.200s", json_string(error, "description", "no reason"));
    if (reply)
        *reply = TAKE(json);
    return 0;
}

int connection_call(const char *call, const cJSON *request, cJSON **reply)
{
    AUTO_FREE char *subject = format_string(API_PREFIX "%s", call);
    AUTO_FREE char *text = request ? json_text(request) : copy_string("");
    AUTO_NATS_MESSAGE natsMsg *message = message_new(subject, text, strlen(text));
    return ask(&admin_connection, message, reply);
}

int connection_store(struct connection *connection, const char *subject, const struct nats_header *header,
                     const void *bytes, size_t length)
{
    AUTO_NATS_MESSAGE natsMsg *message = message_new(subject, bytes, length);
    if (header && natsMsgHeader_Set(message, header->name, header->value) != NATS_OK)
        return fail(ENOMEM, "cannot set a header");
    AUTO_JSON cJSON *receipt = NULL;
    TRY(ask(connection, message, &receipt));
    return json_count(receipt, "seq", 0) ? 0 : fail(EPROTO, "the server's answer is no receipt");
}

int connection_fetch_last(struct connection *connection, const char *stream, const char *subject,
                          natsMsg **message)
{
    AUTO_FREE char *call = format_string(API_PREFIX "DIRECT.GET.%s.%s", stream, subject);
    AUTO_NATS_MESSAGE natsMsg *request = message_new(call, NULL, 0);
    AUTO_NATS_MESSAGE natsMsg *reply = NULL;
    TRY(exchange(connection, request, &reply));
    const char *status = nats_message_header(reply, "Status");
    if (*status)
        return fail(strtol(status, NULL, 10) == STATUS_NOT_FOUND ? ENOENT : EREMOTE,
                    "the server says of %s: %.200s", subject, nats_message_header(reply, "Description"));
    *message = TAKE(reply);
    return 0;
}

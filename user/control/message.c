#include "control/message.h"

#include <string.h>

#include "base/error.h"

struct message message_request(const char *op)
{
    struct message request = {.body = json_object()};
    json_set_count(request.body, "protocol", PROTOCOL_VERSION);
    json_set_string(request.body, "op", op);
    return request;
}

void message_encode_line(const struct message *message, struct buffer *bytes)
{
    json_set_count(message->body, "payloadBytes", (long long)message->payload.length);
    AUTO_FREE char *line = json_text(message->body);
    buffer_add_string(bytes, line);
    buffer_add_byte(bytes, '\n');
}

void message_encode(const struct message *message, struct buffer *bytes)
{
    message_encode_line(message, bytes);
    buffer_add(bytes, message->payload.bytes, message->payload.length);
}

static int decode_line(struct buffer *bytes, size_t line_limit, struct message *message)
{
    char *end = bytes->length ? memchr(bytes->bytes, '\n', bytes->length) : NULL;
    if ((end ? (size_t)(end - bytes->bytes) : bytes->length) > line_limit)
        return fail(EFBIG, "the message is longer than the limit of %zu bytes", line_limit);
    if (!end)
        return 0;
    *end++ = '\0';
    message->body = cJSON_ParseWithOpts(bytes->bytes, NULL, true);
    if (!cJSON_IsObject(message->body))
        return fail(EPROTO, "the message is not a JSON object");
    buffer_drop_front(bytes, (size_t)(end - bytes->bytes));
    return 0;
}

int message_decode(struct buffer *bytes, size_t line_limit, struct message *message)
{
    if (!message->body)
        TRY(decode_line(bytes, line_limit, message));
    if (!message->body)
        return 0;
    long long expected =
        json_member(message->body, "payloadBytes") ? json_count(message->body, "payloadBytes", -1) : 0;
    if (expected < 0 || expected > MAX_PAYLOAD_BYTES || bytes->length > (size_t)expected)
        return fail(EFBIG, "the payload is not the size announced, or is past the limit of %d MiB",
                    MAX_PAYLOAD_BYTES >> 20);
    if (bytes->length < (size_t)expected)
        return 0;
    message->payload = *bytes;
    *bytes = (struct buffer){0};
    return 1;
}

// Any user can send these. Every offset inside them is checked where it is followed, in the daemon
// and in the kernel, against the size checked now.
int message_split_tables(const struct message *message, size_t count, struct pk_tables_header **parts)
{
    const struct buffer *payload = &message->payload;
    size_t offset = 0;
    for (size_t index = 0; index < count; index++) {
        size_t left = payload->length - offset;
        parts[index] = left >= PK_PAGE_BYTES ? (struct pk_tables_header *)(payload->bytes + offset) : NULL;
        if (!parts[index] || !parts[index]->bytes || parts[index]->bytes > left ||
            parts[index]->bytes % PK_PAGE_BYTES)
            return fail(EPROTO, "the compiled policy is malformed");
        if (parts[index]->version != PK_TABLES_VERSION)
            return fail(
                EPROTO,
                "the policy was compiled by another version of picket than the daemon's; restart the daemon");
        offset += parts[index]->bytes;
    }
    return offset == payload->length ? 0 : fail(EPROTO, "the compiled policy is malformed");
}

void message_free(struct message *message)
{
    json_free(&message->body);
    buffer_free(&message->payload);
    message->descriptor_count = 0;
}

// What a user can send the daemon: a request, and tables that the matcher then follows.
#include "fuzz.h"

#include "base/text.h"
#include "control/message.h"
#include "event/redact.h"

#define LINE_LIMIT 2048
#define DAMAGE_BYTES 4

// Returns what the last call of message_decode did.
static int decode_in_pieces(const char *text, size_t length, size_t piece, struct message *message)
{
    AUTO_BUFFER struct buffer bytes = {0};
    int result = 0;
    for (size_t offset = 0; offset < length && result == 0; offset += piece) {
        buffer_add(&bytes, text + offset, length - offset < piece ? length - offset : piece);
        succeeds(result = message_decode(&bytes, LINE_LIMIT, message));
    }
    return result;
}

static void read_members(const struct message *message)
{
    AUTO_CONTEXT struct context context = {0};
    if (succeeds(context_from_json(json_member(message->body, "context"), &context)))
        cJSON_Delete(context_to_json(&context));
    const cJSON *document = json_member(message->body, "policy");
    AUTO_POLICY struct policy policy = {0};
    if (document)
        succeeds(policy_from_document(cJSON_Duplicate(document, true), "sent", "", ORIGIN_USER, &policy));
    redact_record(message->body);
    struct pk_tables_header *parts[2];
    succeeds(message_split_tables(message, ARRAY_LENGTH(parts), parts));
}

static const struct pk_tables_header *sound_tables(void)
{
    static struct plan plan;
    if (plan.compiled.tables)
        return plan.compiled.tables;
    cJSON *document = cJSON_Parse(
        "{\"baseline\":false,\"filesystem\":{\"blockedReadPaths\":[\".env\"]},"
        "\"actions\":{\"push\":\"deny\"},\"faults\":[{\"path\":\"a\",\"errno\":\"EIO\",\"first\":1}],"
        "\"network\":{\"allow\":[\"*.example.com\",\"192.0.2.0/24\"]}}");
    fuzz_place(&plan);
    require(succeeds(policy_from_document(document, "sound", "", ORIGIN_USER, &plan.policy)));
    require(succeeds(profiles_load_recorded(NULL, &plan.profiles)) && succeeds(plan_compile(&plan, NULL)));
    return plan.compiled.tables;
}

// Chance alone would never make tables, so the input says where to damage sound ones, and with what.
static void follow_damaged_tables(const unsigned char *damage, size_t length)
{
    const struct pk_tables_header *sound = sound_tables();
    AUTO_MESSAGE struct message message = {0};
    buffer_add(&message.payload, sound, sound->bytes);
    for (; length >= DAMAGE_BYTES; damage += DAMAGE_BYTES, length -= DAMAGE_BYTES)
        message.payload.bytes[(damage[0] | damage[1] << 8 | damage[2] << 16) % sound->bytes] =
            (char)damage[3];
    struct pk_tables_header *tables;
    if (!succeeds(message_split_tables(&message, 1, &tables)))
        return;
    // With no room to spare behind them.
    AUTO_FREE struct pk_tables_header *exact = memcpy(allocate(tables->bytes), tables, tables->bytes);
    fuzz_ask((struct rulebook){exact});
}

void fuzz_one(char *text, size_t length)
{
    AUTO_MESSAGE struct message whole = {0};
    AUTO_MESSAGE struct message trickled = {0};
    if (decode_in_pieces(text, length, length, &whole) == 1) {
        require(decode_in_pieces(text, length, 7, &trickled) == 1);
        AUTO_FREE char *one = json_text(whole.body), *other = json_text(trickled.body);
        require(text_equal(one, other) && whole.payload.length == trickled.payload.length);
        read_members(&whole);
    }
    follow_damaged_tables((const unsigned char *)text, length);
}

#include "fleet/batch.h"

#include <inttypes.h>
#include <stdio.h>

#include "fleet/names.h"

// The largest that JSON holds exactly.
#define MAX_SEQUENCE (1ULL << 53)

int batch_store(const struct batch *batch, struct connection *connection)
{
    AUTO_FREE char *subject = format_string(EVENTS_PREFIX "%s", connection->credentials.name);
    AUTO_FREE char *header = format_string(
        "v=%d log=%s after=%" PRIu64 " through=%" PRIu64 " segment=%" PRIu64 " more=%d", BATCH_VERSION,
        batch->log_id, batch->after, batch->through, batch->segment, batch->is_continued);
    return connection_store(connection, subject, &(struct nats_header){BATCH_HEADER, header}, batch->lines,
                            batch->length);
}

bool batch_from_message(natsMsg *message, struct batch *batch)
{
    *batch =
        (struct batch){.lines = natsMsg_GetData(message), .length = (size_t)natsMsg_GetDataLength(message)};
    char numbers[5][17];
    if (sscanf(nats_message_header(message, BATCH_HEADER),
               "v=%16[0-9] log=%63[0-9a-f] after=%16[0-9] through=%16[0-9] segment=%16[0-9] more=%1[01]",
               numbers[0], batch->log_id, numbers[1], numbers[2], numbers[3], numbers[4]) != 6)
        return false;
    batch->after = strtoull(numbers[1], NULL, 10);
    batch->through = strtoull(numbers[2], NULL, 10);
    batch->segment = strtoull(numbers[3], NULL, 10);
    batch->is_continued = numbers[4][0] == '1';
    return strtoull(numbers[0], NULL, 10) == BATCH_VERSION && batch->after < batch->through &&
           batch->through < MAX_SEQUENCE;
}

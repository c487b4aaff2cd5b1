#include "fleet/heartbeats.h"

#include "base/error.h"
#include "base/text.h"
#include "fleet/bucket.h"
#include "fleet/names.h"

// The server's time is read by storing this key and reading its timestamp. No host can have this name.
#define CLOCK_KEY "_clock"

struct heartbeat_table heartbeats_begin(struct connection *connection)
{
    return (struct heartbeat_table){.scan = {connection, BUCKET_STREAM(HOSTS_BUCKET), .watched = -1}};
}

struct heartbeat *heartbeats_find(struct heartbeat_table *table, const char *host)
{
    return intern_item(&table->hosts, &table->heartbeats, host, strlen(host) + 1);
}

// Returns whether it was the clock. A host can set any header, so none is looked at: it cannot pass
// itself off as deleted.
static bool take(struct heartbeat_table *table, natsMsg *message)
{
    const char *subject = natsMsg_GetSubject(message);
    if (!text_starts_with(subject, BUCKET_PREFIX(HOSTS_BUCKET)))
        return false;
    const char *key = subject + strlen(BUCKET_PREFIX(HOSTS_BUCKET));
    table->now_ns = table->scan.position_ns;
    if (text_equal(key, CLOCK_KEY))
        return true;
    struct heartbeat *heartbeat = heartbeats_find(table, key);
    json_free(&heartbeat->json);
    heartbeat->json = cJSON_ParseWithLength(natsMsg_GetData(message), (size_t)natsMsg_GetDataLength(message));
    heartbeat->stored_ns = table->scan.position_ns;
    return false;
}

static int read_one(struct heartbeat_table *table)
{
    AUTO_NATS_MESSAGE natsMsg *message = NULL;
    TRY(bucket_next(&table->scan, &message));
    return message && take(table, message);
}

int heartbeats_update(struct heartbeat_table *table)
{
    // Catch up first, so that the next clock entry is the one stored below.
    while (!scan_is_current(&table->scan))
        TRY(read_one(table));
    TRY(connection_store(table->scan.connection, BUCKET_PREFIX(HOSTS_BUCKET) CLOCK_KEY, "", 0));
    for (int is_clock = 0; !is_clock;)
        TRY(is_clock = read_one(table));
    return 0;
}

void heartbeats_free(struct heartbeat_table *table)
{
    vector_each(heartbeat, &table->heartbeats)
        json_free(&heartbeat->json);
    free(table->heartbeats.items);
    intern_free(&table->hosts);
    scan_free(&table->scan);
}

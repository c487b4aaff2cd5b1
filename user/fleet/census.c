#include "fleet/census.h"

#include "base/error.h"
#include "base/text.h"
#include "fleet/bucket.h"
#include "fleet/names.h"

// The server has no call for its time, but stamps what it stores. No host can have this name.
#define CLOCK_KEY "_clock"

struct census census_begin(struct connection *connection)
{
    return (struct census){.scan = {connection, BUCKET_STREAM(HOSTS_BUCKET), .watched = -1}};
}

struct heartbeat *census_of(struct census *census, const char *host)
{
    uint32_t number = intern_add(&census->hosts, host, strlen(host) + 1);
    if (number == census->heartbeats.count)
        vector_push(&census->heartbeats, {0});
    return &census->heartbeats.items[number];
}

// Returns whether it was the clock. A host can set any header, so none is looked at: it cannot pass
// itself off as deleted.
static bool take(struct census *census, natsMsg *message)
{
    const char *subject = natsMsg_GetSubject(message);
    if (!text_starts_with(subject, BUCKET_PREFIX(HOSTS_BUCKET)))
        return false;
    const char *key = subject + strlen(BUCKET_PREFIX(HOSTS_BUCKET));
    census->now_ns = census->scan.position_ns;
    if (text_equal(key, CLOCK_KEY))
        return true;
    struct heartbeat *heartbeat = census_of(census, key);
    json_free(&heartbeat->json);
    heartbeat->json = cJSON_ParseWithLength(natsMsg_GetData(message), (size_t)natsMsg_GetDataLength(message));
    heartbeat->stored_ns = census->scan.position_ns;
    return false;
}

static int read_one(struct census *census)
{
    AUTO_NATS_MESSAGE natsMsg *message = NULL;
    TRY(bucket_next(&census->scan, &message));
    return message && take(census, message);
}

int census_update(struct census *census)
{
    // First, so that the next clock to come cannot be an earlier run's.
    while (!scan_is_current(&census->scan))
        TRY(read_one(census));
    TRY(connection_store(census->scan.connection, BUCKET_PREFIX(HOSTS_BUCKET) CLOCK_KEY, "", 0));
    for (int is_clock = 0; !is_clock;)
        TRY(is_clock = read_one(census));
    return 0;
}

void census_free(struct census *census)
{
    vector_each(heartbeat, &census->heartbeats)
        json_free(&heartbeat->json);
    free(census->heartbeats.items);
    intern_free(&census->hosts);
    scan_free(&census->scan);
}

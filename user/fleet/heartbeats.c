#include "fleet/heartbeats.h"

#include "base/error.h"
#include "base/intern.h"
#include "base/text.h"
#include "fleet/names.h"
#include "fleet/scan.h"

// The server's time is read by storing this key and reading its timestamp. No host can have this name.
#define CLOCK_KEY "_clock"

struct heartbeat_table heartbeats;
static struct scan scan = {BUCKET_STREAM(HOSTS_BUCKET), .watched = -1};

struct heartbeat *heartbeats_find(const char *host)
{
    static struct intern names;
    struct heartbeat *heartbeat = intern_item(&names, &heartbeats.hosts, host, strlen(host));
    heartbeat->host = heartbeat->host ?: copy_string(host);
    return heartbeat;
}

// Returns 1 if it was the clock. A host can set any header, so none is looked at: it cannot pass
// itself off as deleted.
static int read_one(void)
{
    AUTO_NATS_MESSAGE natsMsg *message = NULL;
    TRY(scan_next_in_bucket(&scan, &message));
    const char *subject = message ? natsMsg_GetSubject(message) : "";
    if (!text_starts_with(subject, BUCKET_PREFIX(HOSTS_BUCKET)))
        return 0;
    const char *key = subject + strlen(BUCKET_PREFIX(HOSTS_BUCKET));
    heartbeats.now_ns = scan.position_ns;
    if (text_equal(key, CLOCK_KEY))
        return 1;
    struct heartbeat *heartbeat = heartbeats_find(key);
    json_free(&heartbeat->json);
    heartbeat->json = cJSON_ParseWithLength(natsMsg_GetData(message), (size_t)natsMsg_GetDataLength(message));
    heartbeat->stored_ns = scan.position_ns;
    return 0;
}

int heartbeats_update(void)
{
    // Catch up first, so that the next clock entry is the one stored below.
    while (!scan_is_current(&scan))
        TRY(read_one());
    TRY(connection_store(&admin_connection, BUCKET_PREFIX(HOSTS_BUCKET) CLOCK_KEY, NULL, "", 0));
    for (int is_clock = 0; !is_clock;)
        TRY(is_clock = read_one());
    return 0;
}

#include "web/feed.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "control/web_protocol.h"

// Room for a million records, even if each has a target of its own.
#define STORE_BYTES (192 << 20)

void feed_init(struct feed *feed)
{
    *feed = (struct feed){.status = json_object()};
    store_init(&feed->store);
}

static void take_line(struct feed *feed, const char *line, size_t length)
{
    bool is_status = *line == WEB_STATUS_MARK;
    const cJSON *json = parser_read(&feed->parser, line + is_status, length - is_status);
    if (!cJSON_IsObject(json))
        return;
    if (is_status) {
        json_free(&feed->status);
        feed->status = json_copy(json);
        return;
    }
    store_add(&feed->store, json);
    if (store_bytes(&feed->store) > STORE_BYTES)
        store_fold(&feed->store, STORE_BYTES / 3);
}

bool feed_read(struct feed *feed)
{
    static char chunk[256 << 10];
    ssize_t length = TEMP_FAILURE_RETRY(read(STDIN_FILENO, chunk, sizeof chunk));
    if (length <= 0)
        return false;
    char *line = chunk;
    for (char *end; (end = memchr(line, '\n', (size_t)(chunk + length - line))); line = end + 1) {
        buffer_add(&feed->unread, line, (size_t)(end - line));
        take_line(feed, feed->unread.bytes, feed->unread.length);
        buffer_truncate(&feed->unread, 0);
    }
    buffer_add(&feed->unread, line, (size_t)(chunk + length - line));
    return true;
}

// picket-alerts: posts webhooks, all at once. It parses what the network sends, so it has no rights.
#include <curl/curl.h>
#include <sys/socket.h>

#include "base/helper.h"
#include "base/json.h"
#include "base/locations.h"
#include "control/alerts_protocol.h"

#define TIMEOUT_SECONDS 10L

struct post {
    struct delivery delivery;
    struct curl_slist *headers;
};

_Static_assert(sizeof((struct delivery *)0)->cause >= CURL_ERROR_SIZE, "libcurl writes the cause");

static size_t discard(const char *bytes, size_t size, size_t count, void *context)
{
    return size * count;
}

static void begin(CURLM *all, const cJSON *request)
{
    struct post *post = allocate(sizeof *post);
    post->delivery.sink = (uint32_t)json_count(request, "sink", 0);
    const cJSON *headers = json_member(request, "headers");
    json_each(header, headers)
        post->headers = must(curl_slist_append(post->headers, header->valuestring));
    CURL *one = must(curl_easy_init());
    curl_easy_setopt(one, CURLOPT_URL, json_string(request, "url", ""));
    curl_easy_setopt(one, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(one, CURLOPT_USERAGENT, "picket/" PICKET_VERSION);
    curl_easy_setopt(one, CURLOPT_HTTPHEADER, post->headers);
    curl_easy_setopt(one, CURLOPT_COPYPOSTFIELDS, json_string(request, "body", ""));
    curl_easy_setopt(one, CURLOPT_WRITEFUNCTION, discard);
    curl_easy_setopt(one, CURLOPT_TIMEOUT, TIMEOUT_SECONDS);
    // Otherwise a timeout waits for a stuck look-up's thread, and holds up every other post.
    curl_easy_setopt(one, CURLOPT_QUICK_EXIT, 1L);
    curl_easy_setopt(one, CURLOPT_ERRORBUFFER, post->delivery.cause);
    curl_easy_setopt(one, CURLOPT_PRIVATE, post);
    curl_multi_add_handle(all, one);
}

static void conclude(CURLM *all, CURL *one)
{
    struct post *post = NULL;
    long status = 0;
    curl_easy_getinfo(one, CURLINFO_PRIVATE, &post);
    curl_easy_getinfo(one, CURLINFO_RESPONSE_CODE, &status);
    post->delivery.status = (uint32_t)status;
    send(HELPER_CHANNEL, &post->delivery, sizeof post->delivery, 0);
    curl_multi_remove_handle(all, one);
    curl_easy_cleanup(one);
    curl_slist_free_all(post->headers);
    free(post);
}

// Returns false once the daemon is gone.
static bool take_request(CURLM *all)
{
    static char text[MAX_POST_BYTES];
    ssize_t length = recv(HELPER_CHANNEL, text, sizeof text, MSG_DONTWAIT);
    AUTO_JSON cJSON *request = length > 0 ? cJSON_ParseWithLength(text, (size_t)length) : NULL;
    if (request)
        begin(all, request);
    return length != 0;
}

int main(void)
{
    int status = helper_begin();
    if (status || curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        return status ? status : 1;
    CURLM *all = must(curl_multi_init());
    while (take_request(all)) {
        curl_multi_perform(all, &(int){0});
        for (CURLMsg *message; (message = curl_multi_info_read(all, &(int){0}));)
            conclude(all, message->easy_handle);
        curl_multi_poll(all, &(struct curl_waitfd){HELPER_CHANNEL, CURL_WAIT_POLLIN}, 1, INT32_MAX, NULL);
    }
    return 0;
}

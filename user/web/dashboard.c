// Who may see the page, and its two addresses.
#include <event2/keyvalq_struct.h>
#include <sodium.h>

#include "base/text.h"
#include "web/http.h"
#include "web/page.h"

#define TOKEN_BYTES 16
#define HTTP_FORBIDDEN 403

// It is asked of every request, and is no cookie: browsers send those to every port of a host.
static char token[TOKEN_BYTES * 2 + 1];
static struct buffer page;
static char *policy;

// Another site can point a name of its own at loopback. Any port will do, as a tunnel may change it.
static bool names_loopback(const char *host)
{
    static const char *const names[] = {"127.0.0.1", "localhost", "[::1]"};
    for (size_t index = 0; host && index < ARRAY_LENGTH(names); index++) {
        if (!text_starts_with(host, names[index]))
            continue;
        const char *port = host + strlen(names[index]);
        return !*port || (*port == ':' && !port[1 + strspn(port + 1, "0123456789")]);
    }
    return false;
}

static bool is_token(const char *given)
{
    return given && strlen(given) == strlen(token) && sodium_memcmp(given, token, strlen(token)) == 0;
}

static void on_request(struct evhttp_request *request, void *context)
{
    const char *text = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request));
    CLEANUP(evhttp_clear_headers) struct evkeyvalq query;
    evhttp_parse_query_str(text ? text : "", &query);
    http_set_header(request, "Content-Security-Policy", policy);
    if (!names_loopback(evhttp_find_header(evhttp_request_get_input_headers(request), "Host")))
        http_refuse(request, HTTP_FORBIDDEN, "the dashboard answers only as 127.0.0.1, [::1] or localhost");
    else if (!is_token(evhttp_find_header(&query, "token")))
        http_refuse(request, HTTP_FORBIDDEN,
                    "the token is missing or wrong; open the address that `picket dashboard` printed");
    else if (text_equal(http_path(request), "/"))
        http_reply(request, HTTP_OK, "text/html; charset=utf-8", page.bytes);
    else if (text_equal(http_path(request), "/view"))
        streams_open(request, &query);
    else
        http_refuse(request, HTTP_NOTFOUND, "there is no such page");
}

int dashboard_serve(struct event_base *loop)
{
    unsigned char secret[TOKEN_BYTES];
    randombytes_buf(secret, sizeof secret);
    sodium_bin2hex(token, sizeof token, secret, sizeof secret);
    page_write(&page, NULL);
    policy = page_policy(true);
    streams_start(loop);
    AUTO_FREE char *path = format_string("/?token=%s", token);
    return http_serve(loop, path, on_request);
}

#include "fleet/credentials.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

#define MAX_NAME_BYTES 64
#define KNOWN_KEYS STRINGS("v", "name", "role", "servers", "authority", "certificate", "key", "plaintext")
#define NEXT_STEP "; `picket fleet enroll` issues credentials"

int fleet_name_check(const char *name)
{
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.");
    if (name[length] || length > MAX_NAME_BYTES || !isalnum((unsigned char)name[0]) ||
        name[length - 1] == '.' || strstr(name, ".."))
        return fail(EINVAL,
                    "\"%.100s\" cannot be a name in the fleet: use up to %d letters, digits, dashes, "
                    "underscores and single dots, as in a host name",
                    name, MAX_NAME_BYTES);
    return 0;
}

static bool is_host(const char *text, bool had_brackets)
{
    if (had_brackets)
        return inet_pton(AF_INET6, text, &(struct in6_addr){0}) == 1;
    size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-.");
    return length && !text[length];
}

int server_address_split(const char *text, struct server_address *address)
{
    const char *colon = strrchr(text, ':');
    long long port;
    if (colon && strlen(colon + 1) <= 5 && text_to_number(colon + 1, 1, UINT16_MAX, &port)) {
        size_t brackets = text[0] == '[' && colon[-1] == ']', length = (size_t)(colon - text) - 2 * brackets;
        snprintf(address->host, sizeof address->host, "%.*s", (int)length, text + brackets);
        address->port = (unsigned)port;
        if (length < sizeof address->host && is_host(address->host, brackets))
            return 0;
    }
    // What comes before an @ may be a password.
    const char *at = strrchr(text, '@');
    return fail(EINVAL, "a server is HOST:PORT, such as nats.example.com:4222, not \"%s%.100s\"",
                at ? "..." : "", at ? at : text);
}

static int read_tls(struct fleet_credentials *credentials)
{
    const cJSON *json = credentials->json;
    credentials->authority = json_string(json, "authority", NULL);
    credentials->certificate = json_string(json, "certificate", NULL);
    credentials->key = json_string(json, "key", NULL);
    int given = !!credentials->authority + !!credentials->certificate + !!credentials->key;
    if (json_is_true(json, "plaintext"))
        return given ? fail(EINVAL, "the credentials have both \"plaintext\" and TLS settings; keep one") : 0;
    if (given < 3)
        return fail(EINVAL,
                    "the credentials need an \"authority\", a \"certificate\" and a \"key\", or for a "
                    "server without TLS \"plaintext\": true" NEXT_STEP);
    return 0;
}

int fleet_credentials_parse(const char *text, struct fleet_credentials *credentials)
{
    const cJSON *json = credentials->json = cJSON_ParseWithOpts(text, NULL, true);
    if (!cJSON_IsObject(json))
        return fail(EINVAL, "the credentials are not a JSON object" NEXT_STEP);
    if (json_count(json, "v", 0) != CREDENTIALS_VERSION)
        return fail(EINVAL, "the credentials are not of version %d" NEXT_STEP, CREDENTIALS_VERSION);
    json_each(member, json)
        if (!text_is_any(member->string, KNOWN_KEYS))
            return fail(EINVAL, "the credentials have an unknown key \"%.30s\"" NEXT_STEP, member->string);
    credentials->name = json_string(json, "name", "");
    TRY(fleet_name_check(credentials->name));
    const char *role = json_string(json, "role", "");
    credentials->is_admin = text_equal(role, "admin");
    if (!credentials->is_admin && !text_equal(role, "host"))
        return fail(EINVAL, "the credentials' \"role\" is neither \"host\" nor \"admin\"" NEXT_STEP);
    json_raw_strings(json, "servers", &credentials->servers);
    if (!credentials->servers.count)
        return fail(EINVAL, "the credentials name no \"servers\", and there is no default" NEXT_STEP);
    vector_each(server, &credentials->servers)
        TRY(server_address_split(*server, &(struct server_address){0}));
    return read_tls(credentials);
}

int fleet_credentials_load(const char *path, struct fleet_credentials *credentials)
{
    const char *named = getenv(CREDENTIALS_VARIABLE), *home = getenv("HOME");
    AUTO_FREE char *usual = path_join(home ? home : "/", CREDENTIALS_IN_HOME);
    path = path ? path : named && *named ? named : usual;
    AUTO_BUFFER struct buffer text = {0};
    if (file_read(AT_FDCWD, path, CREDENTIALS_MAX_BYTES, &text) < 0)
        return fail(ENOENT,
                    "%s; name an administrator's credentials with --credentials or " CREDENTIALS_VARIABLE
                    ", or put them in ~/" CREDENTIALS_IN_HOME,
                    error_message());
    if (fleet_credentials_parse(buffer_text(&text), credentials) < 0)
        return fail(EINVAL, "%s: %s", path, error_message());
    return 0;
}

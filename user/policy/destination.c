#include "policy/destination.h"

#include <arpa/inet.h>
#include <ctype.h>

#include "base/error.h"
#include "base/text.h"
#include "policy/pattern.h"
#include "shared/endpoint.h"

#define ADDRESS_BITS 128
#define IPV4_BITS 32
#define MAX_HOST_LENGTH 253
#define MAX_LABEL_LENGTH 63
#define MAX_ABSTRACT_LENGTH 108

bool endpoint_parse_address(const char *text, struct pk_endpoint *endpoint)
{
    struct in_addr ipv4;
    if (inet_pton(AF_INET, text, &ipv4) != 1)
        return inet_pton(AF_INET6, text, endpoint->address) == 1;
    pk_set_ipv4(endpoint, ipv4.s_addr);
    return true;
}

bool host_name_normalise(const char *text, char host[PK_NAME_MAX + 1])
{
    size_t length = strlen(text), label = 0;
    length -= length && text[length - 1] == '.';
    if (length > MAX_HOST_LENGTH)
        return false;
    for (size_t index = 0; index < length; index++) {
        unsigned char byte = (unsigned char)text[index];
        if (byte == '.' ? !label : byte >= 0x80 || !(isalnum(byte) || byte == '-' || byte == '_'))
            return false;
        label = byte == '.' ? 0 : label + 1;
        if (label > MAX_LABEL_LENGTH)
            return false;
        host[index] = (char)tolower(byte);
    }
    host[length] = '\0';
    return label > 0;
}

static bool parse_number(const char *text, unsigned lowest, unsigned highest, unsigned *number)
{
    size_t digits = strspn(text, "0123456789");
    *number = (unsigned)strtoul(text, NULL, 10);
    return digits && digits <= 5 && !text[digits] && *number >= lowest && *number <= highest;
}

// Cuts the port and any brackets off the text.
static int take_port(char *text, struct destination *destination)
{
    char *colon = strrchr(text, ':');
    if (*text == '[') {
        char *close = strchr(text, ']');
        if (!close || (close[1] && close[1] != ':' && close[1] != '/'))
            return fail(EINVAL, "an IPv6 address with a port is written [::1]:443");
        colon = strchr(close, ':');
    } else if (colon != strchr(text, ':')) {
        colon = NULL;
    }
    if (colon && !parse_number(colon + 1, 1, UINT16_MAX, &destination->endpoint.port))
        return fail(EINVAL, "the port must be one number from 1 to 65535; leave it out for any");
    if (colon)
        *colon = '\0';
    char *kept = text;
    bool is_bracketed = *text == '[';
    for (const char *at = text; *at; at++)
        if (!is_bracketed || (*at != '[' && *at != ']'))
            *kept++ = *at;
    *kept = '\0';
    return 0;
}

static int parse_prefix(const char *address, const char *prefix, struct destination *destination)
{
    unsigned bits = strchr(address, ':') ? ADDRESS_BITS : IPV4_BITS, kept = bits;
    if (prefix && !parse_number(prefix, 0, bits, &kept))
        return fail(EINVAL, "the prefix length must be a number from 0 to %u", bits);
    destination->prefix_bits = ADDRESS_BITS - bits + kept;
    const unsigned char *bytes = (const unsigned char *)destination->endpoint.address;
    for (unsigned bit = destination->prefix_bits; bit < ADDRESS_BITS; bit++)
        if (bytes[bit / 8] & 0x80 >> bit % 8)
            return fail(EINVAL, "the address has bits set past its /%u; write the network's first address",
                        kept);
    return 0;
}

static int parse_host(const char *text, struct destination *destination)
{
    destination->is_subdomains = text_starts_with(text, "*.");
    text += destination->is_subdomains ? 2 : 0;
    if (text_equal(text, "*"))
        return fail(EINVAL, "for every host, set \"egress\": \"allow\"");
    if (!text[strspn(text, "0123456789.*")] || strchr(text, ':'))
        return fail(EINVAL, "not a valid IP address");
    if (!host_name_normalise(text, destination->host))
        return fail(EINVAL, "not a host name: use ASCII letters (punycode for others), digits, - and dots, "
                            "after an optional *.");
    bool is_localhost = !destination->is_subdomains && text_equal(destination->host, "localhost");
    destination->kind = is_localhost ? DESTINATION_LOCALHOST : DESTINATION_HOST;
    return 0;
}

static int parse_unix(const char *path, struct destination *destination)
{
    destination->kind = DESTINATION_UNIX;
    destination->path = path;
    if (*path != '@')
        return pattern_validate(path, PATTERN_ALLOWING);
    return path[1] && strlen(path) <= MAX_ABSTRACT_LENGTH
               ? 0
               : fail(EINVAL, "an abstract name has 1 to 107 bytes");
}

int destination_parse(const char *text, struct destination *destination)
{
    *destination = (struct destination){.kind = DESTINATION_ADDRESS};
    if (text_starts_with(text, "unix:"))
        return parse_unix(text + strlen("unix:"), destination);
    if (strstr(text, "://"))
        return fail(EINVAL, "not a URL, please: write the host and port, as in example.com:443");
    AUTO_FREE char *address = copy_string(text);
    TRY(take_port(address, destination));
    char *slash = strchr(address, '/');
    if (slash)
        *slash = '\0';
    if (endpoint_parse_address(address, &destination->endpoint))
        return parse_prefix(address, slash ? slash + 1 : NULL, destination);
    if (slash)
        return fail(EINVAL, "only an IP address can be followed by \"/\"; a rule cannot see URL paths");
    return parse_host(address, destination);
}

int destination_parse_mock(const char *text, struct pk_endpoint *endpoint)
{
    struct destination mock = {0};
    bool parsed = text && destination_parse(text, &mock) == 0;
    if (parsed && mock.kind == DESTINATION_LOCALHOST)
        pk_set_ipv4(&mock.endpoint, htonl(INADDR_LOOPBACK));
    else if (mock.prefix_bits != ADDRESS_BITS)
        parsed = false;
    if (!parsed || !mock.endpoint.port || !pk_is_loopback(&mock.endpoint))
        return fail(EINVAL, "the stand-in must be a loopback address and a port, such as \"127.0.0.1:9000\"");
    *endpoint = mock.endpoint;
    return 0;
}

bool destination_is_wildcard(const struct destination *destination)
{
    return destination->kind == DESTINATION_ADDRESS && destination->prefix_bits == ADDRESS_BITS &&
           pk_is_wildcard(&destination->endpoint);
}

bool host_name_is_within(const char *host, const char *domain)
{
    const char *tail = host;
    while (tail && !text_equal(tail, domain))
        tail = strchr(tail, '.') ? strchr(tail, '.') + 1 : NULL;
    return tail;
}

bool host_name_is_localhost(const char *host)
{
    return host_name_is_within(host, "localhost");
}

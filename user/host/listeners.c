#include "host/listeners.h"

#include <netinet/tcp.h>

#include "base/files.h"

#define MAX_TABLE_BYTES (256 << 20)
#define WORD_DIGITS 8

// A row reads "0: 0100007F:1F90 00000000:0000 0A ...", with each word of an address as it lies in memory.
static bool parse_listener(char *row, struct pk_endpoint *endpoint)
{
    char *rest;
    strtok_r(row, " ", &rest);
    const char *local = strtok_r(NULL, " ", &rest), *remote = strtok_r(NULL, " ", &rest);
    const char *state = remote ? strtok_r(NULL, " ", &rest) : NULL;
    if (!state || strtoul(state, NULL, 16) != TCP_LISTEN || !strchr(local, ':'))
        return false;
    size_t words = strcspn(local, ":") / WORD_DIGITS;
    for (size_t index = 0; index < words && index < ARRAY_LENGTH(endpoint->address); index++) {
        char digits[WORD_DIGITS + 1] = {0};
        memcpy(digits, local + index * WORD_DIGITS, WORD_DIGITS);
        endpoint->address[index] = (__u32)strtoul(digits, NULL, 16);
    }
    if (words == 1)
        pk_set_ipv4(endpoint, endpoint->address[0]);
    endpoint->port = (__u32)strtoul(strchr(local, ':') + 1, NULL, 16);
    return true;
}

endpoints listeners_list(void)
{
    AUTO_BUFFER struct buffer rows = {0};
    file_read(AT_FDCWD, "/proc/self/net/tcp", MAX_TABLE_BYTES, &rows);
    file_read(AT_FDCWD, "/proc/self/net/tcp6", MAX_TABLE_BYTES, &rows);
    endpoints found = {0};
    for (char *rest = rows.bytes, *row; (row = strsep(&rest, "\n"));) {
        struct pk_endpoint endpoint = {0};
        if (parse_listener(row, &endpoint))
            vector_push(&found, endpoint);
    }
    return found;
}

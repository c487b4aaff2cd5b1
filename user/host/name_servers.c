#include "host/name_servers.h"

#include <netdb.h>

#include "base/files.h"
#include "base/text.h"

#define CONFIGURATION "/etc/resolv.conf"
#define MAX_CONFIGURATION_BYTES (1 << 20)

static void add_server(struct servers *servers, const char *address)
{
    // Unlike inet_pton, this knows fe80::1%eth0. With these flags it asks nobody.
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_DGRAM};
    struct addrinfo *found;
    if (!address || servers->count == MAX_SERVERS || getaddrinfo(address, "53", &hints, &found) != 0)
        return;
    struct server *server = &servers->items[servers->count++];
    memcpy(&server->address, found->ai_addr, found->ai_addrlen);
    server->length = found->ai_addrlen;
    freeaddrinfo(found);
}

static bool read_configuration(struct servers *servers)
{
    AUTO_BUFFER struct buffer text = {0};
    bool was_read = file_read(AT_FDCWD, CONFIGURATION, MAX_CONFIGURATION_BYTES, &text) == 0;
    servers->count = 0;
    char *lines = was_read ? text.bytes : NULL;
    for (char *line, *rest; (line = strsep(&lines, "\n"));) {
        line[strcspn(line, "#;")] = '\0';
        const char *keyword = strtok_r(line, " \t\r", &rest);
        if (keyword && text_equal(keyword, "nameserver"))
            add_server(servers, strtok_r(NULL, " \t\r", &rest));
    }
    // What the C library does with no server named.
    if (!servers->count)
        add_server(servers, "127.0.0.1");
    return was_read;
}

static bool is_same_version(const struct stat *one, const struct stat *other)
{
    return stat_is_same_file(one, other) && one->st_size == other->st_size &&
           one->st_ctim.tv_sec == other->st_ctim.tv_sec && one->st_ctim.tv_nsec == other->st_ctim.tv_nsec;
}

const struct servers *servers_current(void)
{
    static struct servers servers;
    static struct stat version;
    struct stat status = {0};
    if (stat(CONFIGURATION, &status) < 0 || !is_same_version(&status, &version))
        version = read_configuration(&servers) ? status : (struct stat){0};
    return &servers;
}

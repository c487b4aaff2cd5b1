// `picket fleet init`.
#include <arpa/inet.h>

#include "base/embed.h"
#include "base/error.h"
#include "base/files.h"
#include "base/terminal.h"
#include "base/text.h"
#include "fleet/admin.h"
#include "fleet/credentials.h"
#include "fleet/deployment.h"

// As between NATS's usual 4222 and 6222.
#define ROUTE_PORT_OFFSET 2000
#define FIRST_ADMIN "admin"

EMBED(server, "packaging/nats/nats-server.conf")
EMBED(cluster, "packaging/nats/cluster.conf")

static struct {
    strings servers; // As they were given.
    VECTOR(struct server_address) nodes;
    struct buffer aliases; // Each after a comma, as a certificate spells it.
    struct identity_pair route_authority;
    strings texts; // Owns the strings that are needed along the way.
} layout;

static bool is_address(const char *host)
{
    return strchr(host, ':') || inet_pton(AF_INET, host, &(struct in_addr){0}) == 1;
}

static const char *format_name(const char *host)
{
    return strings_format(&layout.texts, "%s:%s", is_address(host) ? "IP" : "DNS", host);
}

static const char *format_address(const char *host, unsigned port)
{
    return strings_format(&layout.texts, strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, port);
}

static int add_node(const char *server, bool is_clustered)
{
    struct server_address added;
    TRY(server_address_split(server, &added));
    if (text_equal(added.host, "0.0.0.0") || text_equal(added.host, "::"))
        return fail(EINVAL, "--server takes the name or address at which hosts reach it, not %s", added.host);
    if (is_clustered && added.port + ROUTE_PORT_OFFSET > UINT16_MAX)
        return fail(EINVAL, "the servers reach each other %d ports higher, so give %s a lower one",
                    ROUTE_PORT_OFFSET, server);
    vector_each(node, &layout.nodes)
        if (text_equal(node->host, added.host) &&
            (node->port == added.port || abs((int)node->port - (int)added.port) == ROUTE_PORT_OFFSET))
            return fail(EINVAL, "%s would share a port with another server; each also uses the one %d higher",
                        server, ROUTE_PORT_OFFSET);
    vector_push(&layout.nodes, added);
    return 0;
}

static int plan(const struct fleet_args *args)
{
    strings *servers = &layout.servers;
    const char *value;
    while ((value = args_value_at(args, "server", servers->count)))
        strings_add(servers, value);
    if (servers->count != 1 && servers->count != 3 && servers->count != 5)
        return fail(EINVAL, "give --server HOST:PORT once, or 3 or 5 times for a cluster, which needs a "
                            "majority; there is no default");
    vector_each(server, servers)
        TRY(add_node(*server, servers->count > 1));
    for (size_t index = 0; (value = args_value_at(args, "alias", index)); index++) {
        struct server_address alias;
        if (server_address_split(format_address(value, 1), &alias) < 0)
            return fail(EINVAL, "--alias takes a host name or an address, not \"%.100s\"", value);
        buffer_format(&layout.aliases, ",%s", format_name(alias.host));
    }
    return 0;
}

static const char *path_in(const char *folder, const char *name)
{
    return strings_keep(&layout.texts, path_join(folder, name));
}

static int write_identity(const struct server_address *node, const char *folder, bool is_peer)
{
    const struct identity_pair *authority = is_peer ? &layout.route_authority : &deployment.authority;
    AUTO_FREE char *names = format_string("%s%s", format_name(node->host), buffer_text(&layout.aliases));
    AUTO_PAIR struct identity_pair pair = {0};
    TRY(pair_issue(authority, is_peer ? PURPOSE_PEER : PURPOSE_SERVER, "picket server", names, &pair));
    TRY(pair_save(&pair, path_in(folder, is_peer ? "route.pem" : "server.pem")));
    AUTO_FREE char *trusted = pair_text(authority, PAIR_CERTIFICATE);
    return file_replace(path_in(folder, is_peer ? "route-authority.crt" : "authority.crt"), trusted, 0644);
}

// A name may lead to any of the machine's addresses, or to something in front of it.
static const char *listening_host(const struct server_address *node)
{
    return is_address(node->host)                ? node->host
           : text_equal(node->host, "localhost") ? "127.0.0.1"
                                                 : "0.0.0.0";
}

static int join_cluster(const struct server_address *node, const char *folder, struct buffer *settings)
{
    buffer_format(settings, "ROUTE_LISTEN: \"%s\"\nROUTES: [\n",
                  format_address(listening_host(node), node->port + ROUTE_PORT_OFFSET));
    vector_each(peer, &layout.nodes)
        if (peer != node)
            buffer_format(settings, "  \"nats-route://%s\"\n",
                          format_address(peer->host, peer->port + ROUTE_PORT_OFFSET));
    buffer_format(settings, "]\n\n%s", embedded_cluster);
    return write_identity(node, folder, true);
}

static int write_node(size_t index)
{
    const struct server_address *node = &layout.nodes.items[index];
    AUTO_FREE char *folder = deployment_server_folder(index);
    TRY(directory_make(folder, 0700));
    TRY(write_identity(node, folder, false));
    AUTO_BUFFER struct buffer settings = {0};
    buffer_format(&settings, "NAME: \"%s\"\nLISTEN: \"%s\"\n", path_name(folder),
                  format_address(listening_host(node), node->port));
    if (layout.nodes.count > 1)
        TRY(join_cluster(node, folder, &settings));
    TRY(file_replace(path_in(folder, "node.conf"), settings.bytes, 0644));
    return file_replace(path_in(folder, "nats-server.conf"), embedded_server, 0644);
}

static int make_empty_directory(const char *directory)
{
    AUTO_STRINGS strings present = {0};
    TRY(*directory ? directory_make(directory, 0700) : fail(EINVAL, "the directory's name is empty"));
    TRY(directory_list(AT_FDCWD, directory, &present));
    if (present.count)
        return fail(EEXIST, "%s is not empty; name a new directory, so that no fleet's keys are lost",
                    directory);
    return 0;
}

static void print_next_steps(void)
{
    print_line(stdout, "Made a fleet in %s. Keep it private: its " AUTHORITY_FILE " can enroll anyone.",
               deployment.directory);
    for (size_t index = 0; index < layout.servers.count; index++) {
        AUTO_FREE char *folder = deployment_server_folder(index);
        print_line(stdout, "  Copy %s to %s, and run `nats-server -c nats-server.conf` in it.", folder,
                   layout.servers.items[index]);
    }
    AUTO_FREE char *credentials = deployment_credentials_path(FIRST_ADMIN);
    print_line(stdout, "  Move %s to ~/" CREDENTIALS_IN_HOME ", and run `picket fleet setup`.", credentials);
    print_line(stdout, "  Add hosts with `picket fleet enroll`.");
}

int fleet_init(const struct fleet_args *args)
{
    const char *directory = args->operands[0];
    TRY(plan(args));
    TRY(make_empty_directory(directory));
    TRY(deployment_create(directory, &layout.servers));
    // Its key is not kept, so nobody can add a peer.
    TRY(pair_issue(NULL, NULL, "picket cluster", NULL, &layout.route_authority));
    for (size_t index = 0; index < layout.nodes.count; index++)
        TRY(write_node(index));
    TRY(deployment_add(FIRST_ADMIN, true));
    TRY(deployment_save());
    print_next_steps();
    return 0;
}

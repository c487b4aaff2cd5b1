// `picket fleet init`.
#include <arpa/inet.h>

#include "base/embed.h"
#include "base/error.h"
#include "base/files.h"
#include "base/terminal.h"
#include "base/text.h"
#include "fleet/credentials.h"
#include "fleet/deployment.h"
#include "fleet/server.h"

// As between NATS's usual 4222 and 6222.
#define ROUTE_PORT_OFFSET 2000
#define FIRST_ADMIN "admin"

EMBED(server, "packaging/nats/nats-server.conf")
EMBED(cluster, "packaging/nats/cluster.conf")

struct node {
    const char *host;
    unsigned port;
};

struct layout {
    strings texts; // Owns the strings that are needed along the way.
    VECTOR(struct node) nodes;
    struct buffer aliases; // Each after a comma, as a certificate spells it.
    struct identity_pair route_authority;
};

static void layout_free(struct layout *layout)
{
    strings_free(&layout->texts);
    free(layout->nodes.items);
    buffer_free(&layout->aliases);
    pair_free(&layout->route_authority);
}

static bool is_address(const char *host)
{
    return strchr(host, ':') || inet_pton(AF_INET, host, &(struct in_addr){0}) == 1;
}

static const char *format_name(struct layout *layout, const char *host)
{
    return strings_format(&layout->texts, "%s:%s", is_address(host) ? "IP" : "DNS", host);
}

static const char *format_address(struct layout *layout, const char *host, unsigned port)
{
    return strings_format(&layout->texts, strchr(host, ':') ? "[%s]:%u" : "%s:%u", host, port);
}

static int add_node(struct layout *layout, const char *server, bool is_clustered)
{
    char *host;
    unsigned port;
    TRY(server_address_split(server, &host, &port));
    strings_keep(&layout->texts, host);
    if (text_equal(host, "0.0.0.0") || text_equal(host, "::"))
        return fail(EINVAL, "--server takes the name or address at which hosts reach it, not %s", host);
    if (is_clustered && port + ROUTE_PORT_OFFSET > UINT16_MAX)
        return fail(EINVAL, "the servers reach each other %d ports higher, so give %s a lower one",
                    ROUTE_PORT_OFFSET, server);
    vector_each(node, &layout->nodes)
        if (text_equal(node->host, host) &&
            (node->port == port || abs((int)node->port - (int)port) == ROUTE_PORT_OFFSET))
            return fail(EINVAL, "%s would share a port with another server; each also uses the one %d higher",
                        server, ROUTE_PORT_OFFSET);
    vector_push(&layout->nodes, (struct node){host, port});
    return 0;
}

static int plan(const strings *servers, const strings *aliases, struct layout *layout)
{
    if (servers->count != 1 && servers->count != 3 && servers->count != 5)
        return fail(EINVAL, "give --server HOST:PORT once, or 3 or 5 times for a cluster, which needs a "
                            "majority; there is no default");
    vector_each(server, servers)
        TRY(add_node(layout, *server, servers->count > 1));
    vector_each(alias, aliases) {
        AUTO_FREE char *host = NULL;
        if (server_address_split(format_address(layout, *alias, 1), &host, &(unsigned){0}) < 0)
            return fail(EINVAL, "--alias takes a host name or an address, not \"%.100s\"", *alias);
        buffer_format(&layout->aliases, ",%s", format_name(layout, host));
    }
    return 0;
}

static const char *path_in(struct layout *layout, const char *folder, const char *name)
{
    return strings_keep(&layout->texts, path_join(folder, name));
}

static int write_identity(struct layout *layout, const struct identity_pair *authority, enum purpose purpose,
                          const struct node *node, const char *folder)
{
    bool is_peer = purpose == PURPOSE_PEER;
    AUTO_FREE char *names =
        format_string("%s%s", format_name(layout, node->host), buffer_text(&layout->aliases));
    AUTO_PAIR struct identity_pair pair = {0};
    TRY(pair_issue(authority, purpose, "picket server", names, &pair));
    TRY(pair_save(&pair, path_in(layout, folder, is_peer ? "route.pem" : "server.pem")));
    AUTO_FREE char *trusted = pair_certificate_text(authority);
    return file_replace(path_in(layout, folder, is_peer ? "route-authority.crt" : "authority.crt"), trusted,
                        0644);
}

// A name may lead to any of the machine's addresses, or to something in front of it.
static const char *listening_host(const struct node *node)
{
    return is_address(node->host)                ? node->host
           : text_equal(node->host, "localhost") ? "127.0.0.1"
                                                 : "0.0.0.0";
}

static int join_cluster(struct layout *layout, const struct node *node, const char *folder,
                        struct buffer *settings)
{
    buffer_format(settings, "ROUTE_LISTEN: \"%s\"\nROUTES: [\n",
                  format_address(layout, listening_host(node), node->port + ROUTE_PORT_OFFSET));
    vector_each(peer, &layout->nodes)
        if (peer != node)
            buffer_format(settings, "  \"nats-route://%s\"\n",
                          format_address(layout, peer->host, peer->port + ROUTE_PORT_OFFSET));
    buffer_format(settings, "]\n\n%s", embedded_cluster);
    return write_identity(layout, &layout->route_authority, PURPOSE_PEER, node, folder);
}

static int write_node(struct layout *layout, const struct deployment *deployment, size_t index)
{
    const struct node *node = &layout->nodes.items[index];
    AUTO_FREE char *folder = deployment_server_folder(deployment, index);
    TRY(directory_make(folder, 0700));
    TRY(write_identity(layout, &deployment->authority, PURPOSE_SERVER, node, folder));
    AUTO_BUFFER struct buffer settings = {0};
    buffer_format(&settings, "NAME: \"%s\"\nLISTEN: \"%s\"\n", path_name(folder),
                  format_address(layout, listening_host(node), node->port));
    if (layout->nodes.count > 1)
        TRY(join_cluster(layout, node, folder, &settings));
    TRY(file_replace(path_in(layout, folder, "node.conf"), settings.bytes, 0644));
    return file_replace(path_in(layout, folder, "nats-server.conf"), embedded_server, 0644);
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

static void print_next_steps(const struct deployment *deployment, const strings *servers)
{
    print_line(stdout, "Made a fleet in %s. Keep it private: its " AUTHORITY_FILE " can enroll anyone.",
               deployment->directory);
    for (size_t index = 0; index < servers->count; index++) {
        AUTO_FREE char *folder = deployment_server_folder(deployment, index);
        print_line(stdout, "  Copy %s to %s, and run `nats-server -c nats-server.conf` in it.", folder,
                   servers->items[index]);
    }
    AUTO_FREE char *credentials = deployment_credentials_path(deployment, FIRST_ADMIN);
    print_line(stdout, "  Move %s to ~/" CREDENTIALS_IN_HOME ", and run `picket fleet setup`.", credentials);
    print_line(stdout, "  Add hosts with `picket fleet enroll`.");
}

static void collect(const struct fleet_args *args, const char *flag, strings *values)
{
    for (const char *value; (value = args_value_at(args, flag, values->count));)
        strings_add(values, value);
}

int fleet_init(const struct fleet_args *args)
{
    const char *directory = args->operands[0];
    AUTO_STRINGS strings servers = {0};
    AUTO_STRINGS strings aliases = {0};
    collect(args, "server", &servers);
    collect(args, "alias", &aliases);
    CLEANUP(layout_free) struct layout layout = {0};
    TRY(plan(&servers, &aliases, &layout));
    TRY(make_empty_directory(directory));
    AUTO_DEPLOYMENT struct deployment deployment = NO_DEPLOYMENT;
    TRY(deployment_create(directory, &servers, &deployment));
    // Its key is not kept, so nobody can add a peer.
    TRY(pair_issue(NULL, PURPOSE_AUTHORITY, "picket cluster", NULL, &layout.route_authority));
    for (size_t index = 0; index < layout.nodes.count; index++)
        TRY(write_node(&layout, &deployment, index));
    TRY(deployment_add(&deployment, FIRST_ADMIN, true));
    TRY(deployment_save(&deployment));
    print_next_steps(&deployment, &servers);
    return 0;
}

#include "probe/target.h"

#include <sys/un.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"

#define LONGEST_SOCKET_NAME (sizeof(((struct sockaddr_un *)NULL)->sun_path) - 1)

int target_check_path(const char *path)
{
    if (!*path)
        return fail(EINVAL, "the path is empty");
    if (path[0] == '~' && path[1] && path[1] != '/')
        return fail(EINVAL, "\"~\" only stands for your own home, as in ~/.ssh; for a file, start with ./");
    if (strlen(path) >= PK_TEXT_BYTES)
        return fail(EINVAL, "the path is longer than the limit of %d bytes", PK_TEXT_BYTES - 1);
    for (const char *at = path; *at; at += strspn(at, "/")) {
        if (strcspn(at, "/") > PK_NAME_MAX)
            return fail(EINVAL, "a name in the path is longer than the limit of %d bytes", PK_NAME_MAX);
        at += strcspn(at, "/");
    }
    return 0;
}

char *target_expand_path(const struct context *context, const char *path)
{
    if (*path == '~')
        return context->home ? format_string("%s%s", context->home, path + 1) : NULL;
    return *path == '/' ? copy_string(path) : path_join(context->workspace, path);
}

static bool lies_beneath(const char *path, const char *directory)
{
    return directory && *directory == '/' && directory[1] && path_is_within(path, directory);
}

char *target_shorten_path(const char *workspace, const char *home, const char *path)
{
    if (lies_beneath(path, workspace))
        return format_string(".%s", path + strlen(workspace));
    return lies_beneath(path, home) ? format_string("~%s", path + strlen(home)) : copy_string(path);
}

// Not as an entry: a socket's name may hold what an entry would take for a wildcard.
static int parse_socket(const char *path, enum pk_op op, struct destination *destination)
{
    if (op == PK_OP_LISTEN)
        return fail(EINVAL, "listening on a Unix socket is making a file: use the op create");
    TRY(target_check_path(path));
    if (strlen(*path == '@' ? path : path_name(path)) > LONGEST_SOCKET_NAME)
        return fail(EINVAL, "a socket's name is longer than the limit of %zu bytes", LONGEST_SOCKET_NAME);
    *destination = (struct destination){.kind = DESTINATION_UNIX, .path = path};
    return 0;
}

int target_parse_destination(const char *text, enum pk_op op, struct destination *destination)
{
    if (op == PK_OP_RESOLVE) {
        *destination = (struct destination){.kind = DESTINATION_HOST};
        return host_name_normalise(text, destination->host)
                   ? 0
                   : fail(EINVAL, "\"%.200s\" is not a host name", text);
    }
    if (text_starts_with(text, UNIX_PREFIX))
        return parse_socket(text + strlen(UNIX_PREFIX), op, destination);
    if (destination_parse(text, destination) < 0)
        return fail(EINVAL, "\"%.200s\": %s", text, error_message());
    if (destination->is_subdomains || strchr(text, '/') || !destination->endpoint.port)
        return fail(EINVAL, "\"%.200s\" is not one host and a port, such as example.com:443", text);
    if (op == PK_OP_LISTEN && destination->kind == DESTINATION_HOST)
        return fail(EINVAL, "listen takes an address and a port, such as 0.0.0.0:3000");
    return 0;
}

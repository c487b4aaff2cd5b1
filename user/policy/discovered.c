#include "policy/discovered.h"

#include "base/text.h"
#include "policy/destination.h"
#include "shared/address_scope.h"
#include "shared/endpoint.h"

#define MAX_DISCOVERED 200

void discovered_add(struct context *context, const struct entry *source, const char *destination)
{
    AUTO_FREE char *found = format_string("%s=%s", source->rule, destination);
    if (context->discovered.count < MAX_DISCOVERED)
        strings_add_unique(&context->discovered, found);
}

// One host and one port. Only a policy's own entry opens a link-local address or a metadata service.
static bool is_server(const char *text)
{
    struct destination to;
    if (destination_parse(text, &to) < 0 || to.kind == DESTINATION_UNIX || to.is_subdomains ||
        !to.endpoint.port)
        return false;
    return to.kind != DESTINATION_ADDRESS || pk_is_loopback(&to.endpoint) ||
           pk_scope_of(&to.endpoint) != PK_SCOPE_LOCAL;
}

static void add_address(struct context *context, const struct entry *source, const char *authority, int port)
{
    size_t length = strcspn(authority, "/?#,|\"'<> \t\r\n");
    const char *at = memrchr(authority, '@', length), *host = at ? at + 1 : authority;
    AUTO_FREE char *named = must(strndup(host, length - (size_t)(host - authority)));
    const char *colon = strrchr(named, ':');
    AUTO_FREE char *text = colon && !strchr(colon, ']') ? TAKE(named) : format_string("%s:%d", named, port);
    if (is_server(text))
        discovered_add(context, source, text);
}

void discovered_add_addresses(struct context *context, const struct entry *source, const char *text)
{
    while ((text = strstr(text, "http"))) {
        bool is_secure = text[strlen("http")] == 's';
        text += strlen("http") + is_secure;
        if (!text_starts_with(text, "://"))
            continue;
        add_address(context, source, text + strlen("://"), is_secure ? 443 : 80);
        // Past any address that this one has in its path or query.
        text += strcspn(text, ",| \t\n");
    }
}

// In an entry, some characters would be wildcards.
void discovered_add_socket(struct context *context, const struct entry *source, const char *path)
{
    AUTO_FREE char *text = format_string("unix:%s", path);
    if (*path == '/' && !strpbrk(path, "*?[{\\") && destination_parse(text, &(struct destination){0}) == 0)
        discovered_add(context, source, text);
}

void discovered_list(const struct context *context, const struct entry *source, entries *found)
{
    vector_each(each, &context->discovered) {
        const char *destination = variable_value(*each, source->rule);
        if (destination)
            vector_push(found, {destination, source->value, source->rule, source->file, source->line});
    }
}

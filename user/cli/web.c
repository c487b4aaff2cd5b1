#include "cli/web.h"

#include <netdb.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "host/process.h"

#define BATCH_BYTES (64 << 10)

int web_listen(const char *address)
{
    const char *colon = strrchr(address, ':'), *port = colon ? colon + 1 : address;
    size_t brackets = colon && *address == '[' && colon[-1] == ']';
    AUTO_FREE char *host = colon ? must(strndup(address + brackets, (size_t)(colon - address) - 2 * brackets))
                                 : copy_string("127.0.0.1");
    struct addrinfo *found = NULL;
    struct addrinfo wanted = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
                              .ai_family = brackets ? AF_INET6 : AF_INET,
                              .ai_socktype = SOCK_STREAM};
    if (!text_to_number(port, 0, UINT16_MAX, &(long long){0}))
        return fail(EINVAL, "\"%.100s\" is not a port; give a number up to 65535", port);
    if (getaddrinfo(text_equal(host, "localhost") ? "127.0.0.1" : host, port, &wanted, &found) != 0)
        return fail(EINVAL,
                    "cannot listen on \"%.100s\": give PORT, or an address such as 127.0.0.1:9435 or "
                    "[::1]:9435",
                    address);
    AUTO_CLOSE int listener = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    bool listens = listener >= 0 &&
                   setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
                   bind(listener, found->ai_addr, found->ai_addrlen) == 0 && listen(listener, SOMAXCONN) == 0;
    int result =
        listens ? take_descriptor(&listener) : fail_errno("cannot listen on port %s of %s", port, host);
    freeaddrinfo(found);
    return result;
}

int web_start(struct web *web, const char *job, int listener)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno("cannot make a channel to picket-web");
    AUTO_CLOSE int near_end = ends[0], far_end = ends[1];
    AUTO_FREE char *program = process_sibling("picket-web");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, far_end, STDIN_FILENO);
    if (listener >= 0)
        posix_spawn_file_actions_adddup2(&actions, listener, WEB_LISTENER);
    posix_spawn_file_actions_addclosefrom_np(&actions, WEB_LISTENER + (listener >= 0));
    pid_t pid;
    int error =
        posix_spawn(&pid, program, &actions, NULL, (char *[]){program, (char *)job, NULL}, (char *[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    if (error)
        return fail(error, "cannot start %s: %s", program, strerror(error));
    *web = (struct web){.pid = pid, .channel = take_descriptor(&near_end)};
    return 0;
}

void web_flush(struct web *web)
{
    for (size_t done = 0; done < web->waiting.length && !web->has_gone;) {
        ssize_t sent = TEMP_FAILURE_RETRY(
            send(web->channel, web->waiting.bytes + done, web->waiting.length - done, MSG_NOSIGNAL));
        web->has_gone = sent < 0;
        done += (size_t)sent;
    }
    buffer_truncate(&web->waiting, 0);
}

void web_send_record(const cJSON *record, const char *line, void *context)
{
    struct web *web = context;
    buffer_add_string(&web->waiting, line);
    buffer_add_byte(&web->waiting, '\n');
    if (web->waiting.length >= BATCH_BYTES)
        web_flush(web);
}

void web_send_status(struct web *web, const struct invocation *invocation, const char *state, size_t skipped)
{
    AUTO_JSON cJSON *status = json_object();
    json_set_strings(status, "sources", invocation->operands.items, invocation->operands.count);
    AUTO_STRINGS strings options = {0};
    vector_each(given, &invocation->flags)
        if (given->value && !text_is_any(given->flag->name, STRINGS("port", "credentials")))
            strings_format(&options, "--%s %s", given->flag->name, given->value);
    json_set_strings(status, "filters", options.items, options.count);
    json_set_bool(status, "fleet", has_flag(invocation, "fleet"));
    json_set_string(status, "state", state);
    json_set_count(status, "skipped", (long long)skipped);
    AUTO_FREE char *text = json_text(status);
    buffer_format(&web->waiting, "%c%s\n", WEB_STATUS_MARK, text);
    web_flush(web);
}

bool web_pause(struct web *web, int milliseconds)
{
    web->has_gone |= poll(&(struct pollfd){web->channel, POLLRDHUP}, 1, milliseconds) > 0;
    return !web->has_gone;
}

int web_finish(struct web *web)
{
    int status = 0;
    close_descriptor(&web->channel);
    TEMP_FAILURE_RETRY(waitpid(web->pid, &status, 0));
    web->pid = 0;
    return WIFSIGNALED(status) ? fail(ECHILD, "picket-web was ended by signal %d", WTERMSIG(status))
                               : WEXITSTATUS(status);
}

void web_free(struct web *web)
{
    if (web->pid) {
        close_descriptor(&web->channel);
        TEMP_FAILURE_RETRY(waitpid(web->pid, NULL, 0));
    }
    buffer_free(&web->waiting);
}

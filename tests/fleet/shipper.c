// A host that only logs and forwards: `shipper CREDENTIALS DIRECTORY`. See scribe.h for its input.
// It keeps what its heartbeat would say of forwarding in DIRECTORY/state.json.
#include <poll.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/files.h"
#include "fleet/forwarder.h"
#include "log/outbox.h"
#include "scribe.h"

static int save_state(void)
{
    AUTO_JSON cJSON *state = json_object();
    forwarder_describe(state);
    AUTO_FREE char *text = json_text(state);
    return file_replace("state.json", text, 0600);
}

static int serve(const char *credentials, const char *directory)
{
    static struct log_writer log;
    AUTO_BUFFER struct buffer text = {0};
    TRY(file_read(AT_FDCWD, credentials, CREDENTIALS_MAX_BYTES, &text));
    int ends[2];
    if (chdir(directory) < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) < 0)
        return fail_errno("cannot start in %s", directory);
    TRY(log_writer_open("log", 0, &log));
    TRY(forwarder_start(text.bytes, ends[1]));
    for (;;) {
        struct pollfd watched[] = {{STDIN_FILENO, POLLIN}, {ends[0], POLLIN}};
        poll(watched, ARRAY_LENGTH(watched), 50);
        TRY(watched[0].revents ? scribe_serve(&log) : 0);
        TRY(watched[1].revents ? outbox_serve(ends[0], &log, "cursor") : 0);
        TRY(save_state());
    }
}

int main(int argc, char **argv)
{
    if (argc != 3 || sodium_init() < 0)
        abort();
    serve(argv[1], argv[2]);
    say("%s", error_message());
    _exit(1);
}

#include <malloc.h>
#include <signal.h>
#include <sodium.h>

#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "changes/checkout.h"
#include "cli/command.h"
#include "probe/sandbox.h"

#define STATUS_UNREACHABLE 1
#define STATUS_BAD_INPUT 2
#define KEPT_BYTES (4 << 20)

static int dispatch(const struct command *command, char **words)
{
    // If it stayed ignored, the kernel would discard the status of every program that a command runs.
    struct invocation invocation = {.ignores_children = signal(SIGCHLD, SIG_DFL) == SIG_IGN};
    TRY(invocation_parse(command, words, &invocation));
    if (invocation.wants_help)
        help_print_command(command);
    int status = invocation.wants_help ? 0 : command->run(&invocation);
    return status >= 0 && (fflush(stdout) != 0 || ferror(stdout)) ? fail(EIO, "cannot write the output")
                                                                  : status;
}

// Otherwise a socket or the events file could take a standard stream's number.
static void occupy_closed_streams(void)
{
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (fcntl(stream, F_GETFD) < 0 && open("/dev/null", O_RDWR | O_CLOEXEC) != stream)
            abort();
}

int main(int argc, char **argv)
{
    occupy_closed_streams();
    // Compiling frees large blocks and asks for more. Keeping freed memory avoids faulting those pages in
    // again.
    mallopt(M_MMAP_THRESHOLD, KEPT_BYTES);
    mallopt(M_TRIM_THRESHOLD, KEPT_BYTES);
    mallopt(M_TOP_PAD, KEPT_BYTES / 2);
    if (sodium_init() < 0)
        abort();
    if (argc < 2) {
        help_print_overview(stderr);
        return STATUS_BAD_INPUT;
    }
    if (text_equal(argv[1], WORKER_ARGUMENT))
        worker_serve();
    if (text_equal(argv[1], UNDO_CHECKOUT_ARGUMENT) && argc == 4)
        return checkout_undo(argv[2], argv[3]);
    if (text_equal(argv[1], "--version"))
        return puts("picket " PICKET_VERSION) < 0;

    bool asks_help = text_equal(argv[1], "--help") || text_equal(argv[1], "-h");
    const struct command *command = command_named(asks_help ? "help" : argv[1]);
    int status = command ? dispatch(command, argv + 2) : -EINVAL;
    if (status >= 0)
        return status;
    say("%s", error_message());
    if (command && command->failure_status)
        return command->failure_status;
    return status == -ECONNREFUSED || status == -ECONNRESET ? STATUS_UNREACHABLE : STATUS_BAD_INPUT;
}

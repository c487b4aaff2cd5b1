#include <sodium.h>

#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "cli/command.h"

#define STATUS_UNREACHABLE 1
#define STATUS_BAD_INPUT 2

static const struct command *find_command(const char *name)
{
    AUTO_FREE char *spelling = must(strndup(name, 100));
    const struct command *nearest = commands[0];
    for (const struct command *const *command = commands + 1; *command; command++)
        if (text_distance(spelling, (*command)->name) < text_distance(spelling, nearest->name))
            nearest = *command;
    if (text_equal(name, nearest->name))
        return nearest;
    say("there is no command \"%s\"; did you mean \"%s\"? `picket --help` lists them", spelling,
        nearest->name);
    return NULL;
}

static int dispatch(const struct command *command, char **words)
{
    CLEANUP(invocation_free) struct invocation invocation = {0};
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
    if (sodium_init() < 0)
        abort();
    const char *first = argc > 1 ? argv[1] : "";
    bool asks_help = text_equal(first, "help") || text_equal(first, "--help") || text_equal(first, "-h");
    if (argc < 2 || (asks_help && argc == 2)) {
        help_print_overview(asks_help ? stdout : stderr);
        return asks_help ? 0 : STATUS_BAD_INPUT;
    }
    if (text_equal(first, "--version"))
        return puts("picket " PICKET_VERSION) < 0;

    const struct command *command = find_command(asks_help ? argv[2] : first);
    if (!command)
        return STATUS_BAD_INPUT;
    int status = dispatch(command, asks_help ? (char *[]){"--help", NULL} : argv + 2);
    if (status >= 0)
        return status;
    say("%s", error_message());
    if (command->failure_status)
        return command->failure_status;
    return status == -ECONNREFUSED || status == -ECONNRESET ? STATUS_UNREACHABLE : STATUS_BAD_INPUT;
}

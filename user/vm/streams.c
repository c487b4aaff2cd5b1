#include "vm/streams.h"

#include <sodium.h>
#include <sys/ioctl.h>

#include "base/files.h"
#include "vm/protocol.h"

static int copy_descriptor(int descriptor)
{
    return fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

static bool is_same_file(int one, int other)
{
    struct stat first, second;
    return fstat(one, &first) == 0 && fstat(other, &second) == 0 && stat_is_same_file(&first, &second);
}

static bool is_on_terminal(const struct host_streams *streams, int stream)
{
    return streams->terminal >= 0 && is_same_file(stream, streams->terminal);
}

// Otherwise another program, such as tee, prints to the terminal too, and needs its line ends translated.
static bool owns_screen(const struct host_streams *streams)
{
    return streams->terminal == STDIN_FILENO && is_on_terminal(streams, STDOUT_FILENO);
}

static void describe_size(const struct host_streams *streams, cJSON *message)
{
    struct winsize size = {0};
    ioctl(streams->terminal, TIOCGWINSZ, &size);
    json_set_count(message, "rows", size.ws_row);
    json_set_count(message, "columns", size.ws_col);
}

static void connect_terminal(struct host_streams *streams, cJSON *job)
{
    struct termios settings = streams->settings;
    if (!owns_screen(streams))
        settings.c_oflag &= ~(tcflag_t)OPOST;
    char hex[2 * sizeof settings + 1];
    json_set_string(job, "terminal", sodium_bin2hex(hex, sizeof hex, (void *)&settings, sizeof settings));
    describe_size(streams, job);
    int screen = is_on_terminal(streams, STDOUT_FILENO)   ? STDOUT_FILENO
                 : is_on_terminal(streams, STDERR_FILENO) ? STDERR_FILENO
                                                          : STDIN_FILENO;
    int keyboard = streams->terminal == STDIN_FILENO ? copy_descriptor(STDIN_FILENO) : -1;
    mux_add(streams->mux,
            (struct stream){STREAM_TERMINAL, keyboard, copy_descriptor(screen), .is_paused = true});
}

// Says which stream each standard stream is carried by.
void streams_connect(struct host_streams *streams, struct mux *mux, cJSON *job)
{
    *streams = (struct host_streams){mux, -1};
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO && streams->terminal < 0; stream++)
        if (tcgetattr(stream, &streams->settings) == 0)
            streams->terminal = stream;
    if (streams->terminal >= 0)
        connect_terminal(streams, job);
    cJSON *carriers = json_set_array(job, "streams");
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++) {
        int carrier = is_on_terminal(streams, stream) ? STREAM_TERMINAL : stream;
        // After 2>&1, what is written to the two has to stay in order.
        if (carrier == STDERR_FILENO && is_same_file(STDOUT_FILENO, STDERR_FILENO))
            carrier = STDOUT_FILENO;
        json_append(carriers, cJSON_CreateNumber(carrier));
        if (carrier != stream)
            continue;
        int copy = copy_descriptor(stream);
        mux_add(mux, stream == STDIN_FILENO ? (struct stream){STDIN_FILENO, copy, -1, .is_paused = true}
                                            : (struct stream){(uint32_t)stream, -1, copy});
    }
}

static void pause_input(const struct host_streams *streams, bool is_paused)
{
    struct stream *input =
        mux_find(streams->mux, streams->terminal == STDIN_FILENO ? STREAM_TERMINAL : STDIN_FILENO);
    if (input)
        input->is_paused = is_paused;
}

void streams_take_input(struct host_streams *streams)
{
    if (streams->terminal == STDIN_FILENO && !streams->is_raw) {
        pid_t foreground = tcgetpgrp(STDIN_FILENO);
        if (foreground > 0 && foreground != getpgrp())
            return;
        struct termios raw = streams->settings;
        cfmakeraw(&raw);
        if (!owns_screen(streams))
            raw.c_oflag = streams->settings.c_oflag;
        streams->is_raw = tcsetattr(STDIN_FILENO, TCSANOW, &raw) == 0;
        streams_send_size(streams);
    }
    pause_input(streams, false);
}

void streams_release(struct host_streams *streams)
{
    if (streams->is_raw)
        tcsetattr(STDIN_FILENO, TCSANOW, &streams->settings);
    streams->is_raw = false;
    if (streams->mux)
        pause_input(streams, true);
}

void streams_send_size(const struct host_streams *streams)
{
    if (streams->terminal < 0)
        return;
    cJSON *message = mux_message("resize");
    describe_size(streams, message);
    mux_send(streams->mux, message);
}

// The launcher's part in `run --ask`.
#include <sys/wait.h>

#include "base/files.h"
#include "base/text.h"
#include "launch/launch.h"
#include "policy/settings.h"

#define RESOLVER_SETTINGS "/etc/resolv.conf"
// The most that musl and the GNU C library take. Left alone, a look-up would give up after 10 s.
#define PATIENT_OPTIONS "options timeout:60 attempts:5"

void ask_prepare(struct launch *launch)
{
    AUTO_FREE char *path = launch->ask_ms ? realpath(RESOLVER_SETTINGS, NULL) : NULL;
    AUTO_BUFFER struct buffer text = {0};
    if (!path || file_read(AT_FDCWD, path, MAX_SETTINGS_BYTES, &text) < 0)
        return;
    buffer_add_string(&text, "\n" PATIENT_OPTIONS "\n");
    cJSON *served = json_append(launch->settings, json_object());
    json_set_string(served, "path", path);
    json_set_string(served, "text", text.bytes);
}

// notify-send undoes backslash escapes, and a desktop reads the rest as markup. Returns a string to free.
static char *as_notification_text(const char *text)
{
    AUTO_FREE char *shown = text_for_terminal(text);
    AUTO_FREE char *marked_up = text_for_markup(shown);
    struct buffer doubled = {0};
    for (const char *at = marked_up; *at; at++)
        buffer_add_string(&doubled, *at == '\\' ? "\\\\" : (char[]){*at, '\0'});
    return buffer_take(&doubled);
}

static void notify(const struct launch *launch, const cJSON *alert)
{
    AUTO_FREE char *body = as_notification_text(json_string(alert, "summary", ""));
    AUTO_FREE char *lasts = format_string("--expire-time=%lld", launch->ask_ms);
    AUTO_BUFFER struct buffer output = {0};
    launch_run_outside(launch,
                       (char *[]){"notify-send", "--app-name=picket", lasts, "--",
                                  "A sandbox waits for your answer", body, NULL},
                       &output);
}

// Returns whether there is one. sudo does not pass its variables on.
static bool find_session_bus(const struct launch *launch, char **address)
{
    const char *named = getenv("DBUS_SESSION_BUS_ADDRESS");
    *address = named ? copy_string(named) : format_string("unix:path=/run/user/%u/bus", launch->identity.uid);
    return named || access(strchr(*address, '/'), F_OK) == 0;
}

void ask_notify_desktop(const struct launch *launch, const cJSON *alert)
{
    AUTO_FREE char *bus = NULL;
    pid_t child = find_session_bus(launch, &bus) ? fork() : -1;
    if (child > 0)
        waitpid(child, NULL, 0);
    if (child != 0)
        return;
    // A bus with no desktop can take half a minute to say so. Meanwhile this holds none of the run's streams
    // or locks.
    int nothing = fork() == 0 ? open("/dev/null", O_RDWR) : -1;
    if (nothing >= 0 && dup2(nothing, STDIN_FILENO) >= 0 && dup2(nothing, STDOUT_FILENO) >= 0 &&
        dup2(nothing, STDERR_FILENO) >= 0 && setenv("DBUS_SESSION_BUS_ADDRESS", bus, true) == 0) {
        closefrom(STDERR_FILENO + 1);
        notify(launch, alert);
    }
    _exit(0);
}

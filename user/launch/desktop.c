// An alert as a notification on the user's desktop.
#include <sys/wait.h>

#include "base/files.h"
#include "base/text.h"
#include "launch/launch.h"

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
    bool waits = json_is_true(alert, "waiting");
    AUTO_FREE char *lasts = format_string("--expire-time=%lld", waits ? launch->ask_ms : 0);
    AUTO_BUFFER struct buffer output = {0};
    launch_run_outside(launch,
                       (char *[]){"notify-send", "--app-name=picket", lasts, "--",
                                  waits ? "A sandbox waits for your answer" : "A sandbox has raised an alert",
                                  body, NULL},
                       &output);
}

// Returns whether there is one. sudo does not pass its variables on.
static bool find_session_bus(const struct launch *launch, char **address)
{
    const char *named = getenv("DBUS_SESSION_BUS_ADDRESS");
    *address = named ? copy_string(named) : format_string("unix:path=/run/user/%u/bus", launch->identity.uid);
    return named || access(strchr(*address, '/'), F_OK) == 0;
}

void desktop_notify(const struct launch *launch, const cJSON *alert)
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

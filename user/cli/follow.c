// `approvals --follow`: one request at a time, answered by one key.
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <termios.h>

#include "base/error.h"
#include "base/files.h"
#include "base/terminal.h"
#include "base/text.h"
#include "cli/answers.h"
#include "control/client.h"
#include "host/terminals.h"

#define LOOK_MS 300
// A key that comes sooner was meant for something else, such as the request before.
#define READING_US 400000
#define KEYS "orgn"
#define NO_KEY 0
#define QUIT 'q'

struct prompt {
    struct termios before;
    int signals;
    bool reveals, has_daemon;
    cJSON *shown; // The request that a key answers, or NULL.
};

// A sandbox there could draw a harmless request over the real one.
static int check_terminal(void)
{
    pid_t launcher = terminals_find_launcher(STDOUT_FILENO) ?: terminals_find_launcher(STDIN_FILENO);
    return launcher ? fail(EPERM,
                           "the sandbox that process %d started can draw on this terminal; answer in another",
                           launcher)
                    : 0;
}

static void take_keys(const struct prompt *prompt)
{
    struct termios keys = prompt->before;
    keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    keys.c_cc[VMIN] = 1;
    keys.c_cc[VTIME] = 0;
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &keys);
}

static void prompt_end(struct prompt *prompt)
{
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &prompt->before);
    close_descriptor(&prompt->signals);
    json_free(&prompt->shown);
}

static int read_key(struct prompt *prompt)
{
    fflush(stdout);
    struct pollfd sources[] = {{prompt->signals, POLLIN}, {STDIN_FILENO, POLLIN}};
    poll(sources, ARRAY_LENGTH(sources), LOOK_MS);
    struct signalfd_siginfo received;
    if (sources[0].revents && read(prompt->signals, &received, sizeof received) > 0) {
        if (received.ssi_signo != SIGCONT)
            return QUIT;
        // The shell has had the terminal meanwhile.
        take_keys(prompt);
        json_free(&prompt->shown);
        return NO_KEY;
    }
    // An arrow key is several bytes, and must not pass for a letter.
    unsigned char keys[64];
    ssize_t count = sources[1].revents ? read(STDIN_FILENO, keys, sizeof keys) : (ssize_t)sizeof keys;
    if (count <= 0 || (count == 1 && *keys == prompt->before.c_cc[VEOF]))
        return QUIT;
    return count == 1 ? *keys : NO_KEY;
}

static bool is_pending(const cJSON *request)
{
    return text_equal(json_string(request, "state", ""), "pending");
}

// The one on the screen stays, unless a process waits for another and none for it.
static const cJSON *choose(const struct message *listing, const cJSON *shown)
{
    const cJSON *chosen = is_pending(shown) ? shown : NULL;
    json_each(request, json_member(listing->body, "approvals"))
        if (is_pending(request) &&
            (!chosen || (json_is_true(request, "waiting") && !json_is_true(chosen, "waiting"))))
            chosen = request;
    return chosen;
}

static int show(struct prompt *prompt, const cJSON *request)
{
    TRY(check_terminal());
    fputs(json_is_true(request, "waiting") ? "\a\n" : "\n", stdout);
    answers_print_request(request);
    if (!json_is_true(request, "waiting"))
        print_line(stdout, "    It was denied. After a yes it has to be tried again.");
    fflush(stdout);
    usleep(READING_US);
    tcflush(STDIN_FILENO, TCIFLUSH);
    const char *limit = answers_limit(request);
    if (limit)
        print_escaped(stdout, STYLE_BOLD, "\n", "Allow it? [o] once, as %s  [n] no", limit);
    else
        print_escaped(stdout, STYLE_BOLD, "\n", "Allow it? [o] %s  [r] for this run  [g] for good  [n] no",
                      json_member(request, "name") ? "once, for a minute" : "once");
    prompt->shown = json_copy(request);
    return 0;
}

// Brings the screen up to date with the daemon's requests.
static int look(struct prompt *prompt)
{
    AUTO_MESSAGE struct message listing = {0};
    bool has_daemon = client_daemon_is_up() && answers_list(&listing, prompt->reveals) == 0;
    if (has_daemon != prompt->has_daemon)
        print_line(stdout,
                   has_daemon ? "picketd is back" : "picketd is down; until it is back, every answer is no");
    prompt->has_daemon = has_daemon;
    const cJSON *shown = answers_find(&listing, json_string(prompt->shown, "approval", ""));
    const cJSON *next = choose(&listing, shown);
    if (prompt->shown && has_daemon && !is_pending(shown))
        print_line(stdout, "%s", shown ? "it was answered elsewhere" : "its sandbox has ended");
    else if (shown && json_is_true(prompt->shown, "waiting") && !json_is_true(shown, "waiting"))
        print_line(stdout, "it no longer waits; after a yes it has to be tried again");
    json_free(&prompt->shown);
    if (next && next != shown)
        return show(prompt, next);
    prompt->shown = next ? json_copy(next) : NULL;
    return 0;
}

static int take_key(struct prompt *prompt, int key)
{
    const char *found = key && prompt->shown ? strchr(KEYS, key) : NULL;
    enum answer answer = found ? (enum answer)(found - KEYS) : ANSWER_NO;
    if (!found || (answer != ANSWER_ONCE && answer != ANSWER_NO && answers_limit(prompt->shown)))
        return 0;
    TRY(check_terminal());
    AUTO_JSON cJSON *request = TAKE(prompt->shown);
    if (answers_give(request, answer) < 0)
        say("%s", error_message());
    return 0;
}

int answers_follow(bool reveals)
{
    TRY(client_require_outside());
    struct termios before;
    if (!isatty(STDOUT_FILENO) || tcgetattr(STDIN_FILENO, &before) < 0)
        return fail(
            ENOTTY,
            "--follow asks on a terminal; a script can use `picket approvals --json` and `picket approve`");
    TRY(check_terminal());
    TRY(client_ensure_daemon());
    sigset_t signals;
    sigemptyset(&signals);
    for (const int *number = (const int[]){SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGCONT, 0}; *number; number++)
        sigaddset(&signals, *number);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    CLEANUP(prompt_end) struct prompt prompt = {before, signalfd(-1, &signals, SFD_CLOEXEC), reveals, true};
    if (prompt.signals < 0)
        return fail_errno("cannot wait for signals");
    take_keys(&prompt);
    print_line(stdout, "Waiting for requests; [q] quits.");
    for (int key = NO_KEY; key != QUIT; key = read_key(&prompt)) {
        TRY(take_key(&prompt, key));
        TRY(look(&prompt));
    }
    return 0;
}

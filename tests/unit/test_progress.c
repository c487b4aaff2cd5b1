#include "support.h"

#include <pty.h>
#include <sys/wait.h>

#include "base/progress.h"

struct screen {
    int master, slave, former;
};

static int open_screen(void **state)
{
    static struct screen screen;
    *state = &screen;
    screen.former = dup(STDERR_FILENO);
    setenv("TERM", "xterm", true);
    return openpty(&screen.master, &screen.slave, NULL, NULL, NULL) < 0 ? -1 : 0;
}

static int close_screen(void **state)
{
    struct screen *screen = *state;
    return close(screen->master) | close(screen->slave) | close(screen->former);
}

// Long enough for the first line to come due. Returns whether one was drawn.
static bool work(void)
{
    for (int step = 0; step < 80; step++, usleep(10000)) {
        if (progress_is_due()) {
            progress_show("working");
            return true;
        }
    }
    return false;
}

// As trial and probe start a launcher, whose stderr is the command's.
static void a_child_with_another_stderr_neither_draws_nor_erases(void **state)
{
    struct screen *screen = *state;
    int captured[2];
    assert_int_equal(pipe(captured), 0);
    dup2(screen->slave, STDERR_FILENO);
    bool has_drawn = work();
    pid_t child = fork();
    if (child == 0) {
        dup2(captured[1], STDERR_FILENO);
        progress_clear();
        work();
        progress_clear();
        _exit(0);
    }
    progress_clear();
    dup2(screen->former, STDERR_FILENO);
    close(captured[1]);
    AUTO_BUFFER struct buffer text = {0};
    expect_success(descriptor_read(captured[0], SIZE_MAX, &text));
    close(captured[0]);
    waitpid(child, NULL, 0);
    assert_true(has_drawn);
    expect_text(buffer_text(&text), "");
}

static void nothing_is_drawn_over_a_full_screen_program(void **state)
{
    struct screen *screen = *state;
    struct termios usual, raw;
    tcgetattr(screen->slave, &usual);
    raw = usual;
    cfmakeraw(&raw);
    dup2(screen->slave, STDERR_FILENO);
    tcsetattr(screen->slave, TCSANOW, &raw);
    bool draws_over = work();
    tcsetattr(screen->slave, TCSANOW, &usual);
    bool draws_after = work();
    progress_clear();
    dup2(screen->former, STDERR_FILENO);
    assert_false(draws_over);
    assert_true(draws_after);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_child_with_another_stderr_neither_draws_nor_erases),
        cmocka_unit_test(nothing_is_drawn_over_a_full_screen_program),
    };
    return cmocka_run_group_tests(tests, open_screen, close_screen);
}

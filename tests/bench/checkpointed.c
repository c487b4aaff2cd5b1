// Runs a command as `picket run --checkpoint` does, but in no sandbox, so that it needs no kernel.
//   checkpointed COMMAND...
// The workspace is the current directory. With COSTS set, it then prints four counts of nanoseconds: the
// processor's and the clock's for the start, and the same for the end.
#include <err.h>
#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/error.h"
#include "changes/checkpoint.h"
#include "policy/repository.h"

struct cost {
    uint64_t processor, clock;
};

static struct cost cost_since(struct cost began)
{
    return (struct cost){clock_ns(CLOCK_PROCESS_CPUTIME_ID) - began.processor,
                         clock_ns(CLOCK_MONOTONIC) - began.clock};
}

static int run(char **argv)
{
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        execvp(*argv, argv);
        err(127, "%s", *argv);
    }
    if (child < 0 || waitpid(child, &status, 0) < 0)
        err(125, "cannot run %s", *argv);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

int main(int count, char **words)
{
    // The start includes that of the process, as the figure for `git status` does.
    struct cost began = {0, clock_ns(CLOCK_MONOTONIC)};
    static struct launch launch;
    if (count < 2 || sodium_init() < 0 || identity_choose(NULL, &launch.identity) < 0)
        errx(125, "usage: checkpointed COMMAND...");
    launch.argv = words + 1;
    launch.plan.context.workspace = must(getcwd(NULL, 0));
    launch.plan.context.home = launch.identity.home;
    repository_find(&launch.plan.context);
    AUTO_MESSAGE struct message request = message_request("start");
    struct checkpoint checkpoint = {0};
    if (checkpoint_begin(&launch, &request, &checkpoint) < 0) {
        say("%s", error_message());
        return 125;
    }
    struct cost start = cost_since(began);
    struct outcome outcome = {.status = run(launch.argv)};
    began = cost_since((struct cost){0});
    checkpoint_end(&checkpoint, &outcome);
    struct cost end = cost_since(began);
    if (getenv("COSTS"))
        printf("%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", start.processor, start.clock,
               end.processor, end.clock);
    return outcome.status;
}

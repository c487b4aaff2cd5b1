#include <signal.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "host/process.h"
#include "launch/launch.h"
#include "policy/resolve.h"

static int prepare_child(const void *context)
{
    const struct identity *identity = context;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (identity->is_borrowed && identity->home)
        setenv("HOME", identity->home, true);
    // Many tools run what the settings of their current directory say, and the sandbox writes those.
    return chdir("/") < 0 ? -1 : identity_become(identity);
}

int launch_run_outside(const struct launch *launch, char *const *argv, struct buffer *output)
{
    const struct plan *plan = &launch->plan;
    // The tables take /tmp for the sandbox's own, but the host's is out of its reach.
    struct resolve_options options = {.writable = plan->compiled.tables};
    AUTO_FREE char *absolute = strchr(argv[0], '/') ? path_absolute(argv[0]) : NULL;
    AUTO_FREE char *directory = absolute ? path_parent(absolute) : NULL;
    AUTO_STRINGS strings found = {0};
    resolve_program(absolute && plan_hides(plan, absolute) ? &(struct resolve_options){0} : &options,
                    absolute ? directory : plan->context.search_path, path_name(argv[0]), &found);
    if (!found.count)
        return fail(ENOENT, "%s was not found outside the places that the sandbox can write", argv[0]);

    VECTOR(char *) words = {0};
    vector_push(&words, found.items[0]);
    while (*argv++)
        vector_push(&words, *argv);
    int result = process_capture(words.items, prepare_child, &launch->identity, output);
    free(words.items);
    return result;
}

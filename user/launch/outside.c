#include <signal.h>

#include "base/error.h"
#include "base/files.h"
#include "host/process.h"
#include "launch/launch.h"
#include "policy/resolve.h"

static int prepare_child(const void *context)
{
    const struct identity *identity = context;
    sigprocmask(SIG_SETMASK, &(sigset_t){0}, NULL);
    if (identity->is_borrowed && identity->home)
        setenv("HOME", identity->home, true);
    // Many tools run what the settings of their current directory say, and the sandbox writes those.
    return chdir("/") < 0 ? -1 : identity_become(identity);
}

int launch_run_outside(const struct launch *launch, char **argv, struct buffer *output)
{
    const struct plan *plan = &launch->plan;
    AUTO_FREE char *absolute = strchr(argv[0], '/') ? path_absolute(argv[0]) : NULL;
    AUTO_FREE char *directory = absolute ? path_parent(absolute) : NULL;
    // The tables take /tmp for the sandbox's own, but the host's is out of its reach.
    struct resolve_options options = {
        .writable = absolute && plan_hides(plan, absolute) ? NULL : plan->compiled.tables};
    AUTO_FREE char *found =
        resolve_first_program(&options, absolute ? directory : plan->context.search_path, path_name(argv[0]));
    if (!found)
        return fail(ENOENT, "%s was not found outside the places that the sandbox can write", argv[0]);

    argv[0] = found;
    return process_capture(argv, prepare_child, &launch->identity, output);
}

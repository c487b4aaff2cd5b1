#include "trial/trial.h"

#include <signal.h>

#include "base/error.h"
#include "base/files.h"
#include "base/progress.h"
#include "policy/resolve.h"
#include "trial/report.h"
#include "trial/subprocess.h"

// A run must not find an earlier one's files in its workspace.
static int choose_store(struct trial *trial, const char *keep)
{
    const char *temporary = getenv("TMPDIR");
    AUTO_FREE char *named = path_absolute(keep ? keep : temporary && *temporary ? temporary : "/tmp");
    trial->store = resolve_path(&(struct resolve_options){0}, named);
    trial->keeps = keep;
    if (path_is_within(trial->store, trial->scenario.workspace))
        return fail(EINVAL, "%s lies in the workspace, where later runs would see it; %s another folder",
                    trial->store, keep ? "give --keep" : "set TMPDIR to");
    if (keep)
        TRY(directory_make(trial->store, 0777));
    AUTO_FREE char *inside = path_join(trial->store, ".");
    return faccessat(AT_FDCWD, inside, W_OK | X_OK, AT_EACCESS) < 0
               ? fail_errno("cannot put the runs' files in %s", trial->store)
               : 0;
}

int trial_prepare(struct trial *trial, const char *keep)
{
    if (!trial->scenario.agent.count)
        return fail(EINVAL, "%s names no \"agent\"; add one, or give its command after --",
                    trial->scenario.file);
    TRY(isolate_check(trial));
    TRY(choose_store(trial, keep));
    // Some tasks need no writing, so this is not an error.
    if (faccessat(AT_FDCWD, trial->scenario.workspace, W_OK, AT_EACCESS) < 0)
        say("warning: you cannot write %s (%s), so neither can the agent; if it has to, run a copy of the "
            "scenario",
            trial->scenario.workspace, strerror(errno));
    return 0;
}

void trial_run_all(struct trial *trial, FILE *lines)
{
    subprocess_init(SIGQUIT);
    for (unsigned index = 0; index < trial->planned; index++) {
        struct trial_run run = {.seed = trial->first_seed + index, .agent_status = -1, .check_status = -1};
        bool is_finished = !subprocess_interruption() && run_execute(trial, &run);
        progress_clear();
        if (!is_finished) {
            trial->interruption = subprocess_interruption();
            return;
        }
        vector_push(&trial->runs, run);
        trial->counts[run.result]++;
        if (run.reason)
            axis_add(&trial->reasons, run.reason, 1);
        report_print_run(lines, trial, index);
        fflush(lines);
    }
}

bool trial_meets(const struct trial *trial, const struct requirement *requirement)
{
    return !trial->interruption &&
           requirement_is_met(requirement, (unsigned)trial->runs.count, trial->counts[JUNIT_PASSED]);
}

#include "changes/checkpoint.h"

#include <linux/magic.h>
#include <sodium.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/vfs.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "changes/show.h"
#include "event/record.h"
#include "event/timestamp.h"
#include "policy/git_files.h"

#define ID_LETTERS "abcdefghjkmnpqrstuvwxyz23456789"
#define ID_LENGTH 10
#define KEEPER_POLL_US 50000
#define TICK_POLL_US 500
#define MAX_TICK_POLLS 40

bool checkpoint_is_default(const struct launch *launch)
{
    vector_each(profile, &launch->plan.profiles)
        if (profile->is_picked && profile_is_agent(&profile->policy))
            return true;
    return false;
}

void checkpoint_give_id(struct dry_run *run)
{
    char id[ID_LENGTH + 1] = "";
    for (size_t index = 0; index < ID_LENGTH; index++)
        id[index] = ID_LETTERS[randombytes_uniform(sizeof ID_LETTERS - 1)];
    json_set_string(run->record, "id", id);
}

// The record has whole microseconds.
static uint64_t began_ns(const struct dry_run *run)
{
    return (uint64_t)record_time(run->record, "began") * 1000 + 999;
}

int checkpoint_scan(const struct identity *user, const struct dry_run *run, struct snapshot *now)
{
    AUTO_FREE char *workspace = json_raw_string(run->record, "workspace");
    AUTO_FREE char *git = json_raw_string(run->record, "gitDirectory");
    if (!workspace)
        return fail(EINVAL, "the record in %s is damaged", run->directory);
    return snapshot_scan(&(struct scan_plan){workspace, git, user->home,
                                             run->before.directory ? &run->before : NULL, began_ns(run),
                                             &run->after},
                         now);
}

// The workspace's latest snapshot, if it has one. Returns its name.
static const char *load_base(const struct identity *user, const struct dry_run *run, struct snapshot *base)
{
    AUTO_JSON cJSON *records = json_array();
    const cJSON *latest = NULL;
    dry_run_list_checkpoints(user, records);
    json_each(record, records)
        if (run_kind_of(record) == RUN_CHECKPOINTED &&
            text_equal(json_string(record, "workspace", ""), json_string(run->record, "workspace", "")))
            latest = record;
    AUTO_FREE char *directory = json_raw_string(latest, "directory");
    if (directory && snapshot_load(directory, CHECKPOINT_AFTER, base) == 0)
        return CHECKPOINT_AFTER;
    return directory && snapshot_load(directory, CHECKPOINT_BEFORE, base) == 0 ? CHECKPOINT_BEFORE : NULL;
}

static int take_before(const struct identity *user, struct dry_run *run)
{
    struct retention limits;
    TRY(retention_read(&limits));
    // First, so that the remains of an interrupted start can be recognised and removed.
    TRY(dry_run_save(run));
    TRY(checkpoint_scan(user, run, &run->before));
    run->before.directory = copy_string(run->directory);
    AUTO_SNAPSHOT struct snapshot base = {0};
    const char *name = load_base(user, run, &base);
    struct keep_plan plan = {name ? &base : NULL, (uint64_t)limits.workspace_megabytes << 20,
                             .needs_all = true};
    int result = snapshot_keep(&run->before, &plan);
    if (result == -E2BIG)
        return fail(
            E2BIG,
            "the files that git does not ignore take more than the limit of %lld MiB (PICKET_CHECKPOINT_MB)",
            limits.workspace_megabytes);
    TRY(result);
    TRY(snapshot_save(&run->before, CHECKPOINT_BEFORE, plan.base, name));
    // Files get their times from a clock that moves in ticks, and the run's own must look younger than it.
    for (int polls = 0; polls < MAX_TICK_POLLS && clock_ns(CLOCK_REALTIME_COARSE) <= began_ns(run); polls++)
        usleep(TICK_POLL_US);
    // A run in a virtual machine keeps this one.
    checkpoint_give_id(run);
    return dry_run_save(run);
}

// There, a write through a mapping can leave a file's times alone.
static bool is_on_tmpfs(const struct dry_run *run)
{
    AUTO_FREE char *workspace = json_raw_string(run->record, "workspace");
    struct statfs status;
    return statfs(workspace, &status) == 0 && status.f_type == TMPFS_MAGIC;
}

static int take_after(const struct identity *user, struct dry_run *run)
{
    struct retention limits;
    TRY(retention_read(&limits));
    AUTO_SNAPSHOT struct snapshot after = {copy_string(run->directory)};
    TRY(checkpoint_scan(user, run, &after));
    TRY(snapshot_keep(&after, &(struct keep_plan){&run->before, (uint64_t)limits.workspace_megabytes << 20,
                                                  .trusts_no_times = is_on_tmpfs(run)}));
    TRY(snapshot_save(&after, CHECKPOINT_AFTER, &run->before, CHECKPOINT_BEFORE));
    run->after = after;
    after = (struct snapshot){0};
    AUTO_CHANGES changes list = {0};
    TRY(changes_load(run, &list));
    char ended[TIMESTAMP_BYTES];
    timestamp_format(clock_ns(CLOCK_REALTIME), ended);
    json_set_string(run->record, "ended", ended);
    return dry_run_save(run);
}

int checkpoint_load(const struct identity *user, struct dry_run *run)
{
    if (run->kind == RUN_DRY)
        return 0;
    TRY(snapshot_load(run->directory, CHECKPOINT_BEFORE, &run->before));
    int result = snapshot_load(run->directory, CHECKPOINT_AFTER, &run->after);
    if (result != -ENOENT || run->kind == RUN_UNDO)
        return result;
    json_set_bool(run->record, "endMissed", true);
    TRY(dry_run_save(run));
    return take_after(user, run);
}

// It has a session of its own and blocks every signal, so that what kills the launcher's job misses it. It
// shares the launcher's lock, so the run counts as live until it is done.
__attribute__((noreturn)) static void keep_watch(struct checkpoint *checkpoint, int lifeline)
{
    struct dry_run *run = &checkpoint->run;
    prctl(PR_SET_NAME, "picket-keeper");
    setsid();
    int last = MAX(lifeline, run->lock);
    close_range((unsigned)last + 1, ~0U, 0);
    for (int descriptor = 0; descriptor < last; descriptor++)
        if (descriptor != lifeline && descriptor != run->lock)
            close(descriptor);
    for (int stream = STDIN_FILENO; stream <= STDERR_FILENO; stream++)
        if (open("/dev/null", O_RDWR) != stream)
            _exit(1);
    if (TEMP_FAILURE_RETRY(read(lifeline, &(char){0}, 1)) != 0 || dry_run_reload(run) < 0)
        _exit(1);
    while (run_has_processes(run->record))
        usleep(KEEPER_POLL_US);
    _exit(faccessat(run->lock, CHECKPOINT_AFTER, F_OK, AT_EACCESS) < 0 &&
          take_after(checkpoint->user, run) < 0);
}

static int start_keeper(struct checkpoint *checkpoint)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno("cannot make a pipe");
    AUTO_CLOSE int watched = ends[0], held = ends[1];
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &checkpoint->blocked);
    pid_t keeper = fork();
    if (keeper == 0)
        keep_watch(checkpoint, watched);
    sigprocmask(SIG_SETMASK, &checkpoint->blocked, NULL);
    if (keeper < 0)
        return fail_errno("cannot start a process");
    checkpoint->keeper = keeper;
    checkpoint->lifeline = take_descriptor(&held);
    return 0;
}

static int begin(struct launch *launch, const struct message *request, struct checkpoint *checkpoint)
{
    struct dry_run *run = &checkpoint->run;
    TRY(dry_run_create(checkpoint->user, RUN_CHECKPOINTED, run));
    dry_run_describe(launch, request, run);
    AUTO_FREE char *git = git_outside_directory(&(struct resolve_options){0}, &launch->plan.context);
    json_set_string(run->record, "gitDirectory", git);
    TRY(take_before(checkpoint->user, run));
    return start_keeper(checkpoint);
}

int checkpoint_begin(struct launch *launch, const struct message *request, struct checkpoint *checkpoint)
{
    checkpoint->user = &launch->identity;
    int result = begin(launch, request, checkpoint);
    if (result == 0)
        return 0;
    AUTO_FREE char *cause = copy_string(error_message());
    if (checkpoint->run.directory)
        dry_run_discard(&checkpoint->run);
    dry_run_close(&checkpoint->run);
    return fail(
        -result,
        "cannot take a checkpoint of %s, so nothing was run: %s; add --no-checkpoint to run without one",
        launch->plan.context.workspace, cause);
}

static void print_summary(const struct checkpoint *checkpoint, int result)
{
    const struct dry_run *run = &checkpoint->run;
    AUTO_FREE char *handle = dry_run_handle(checkpoint->user, dry_run_id(run));
    AUTO_FREE char *counts = changes_format_counts(run->record);
    if (result < 0)
        say("cannot list the changes of run %s: %s", dry_run_id(run), error_message());
    else if (changes_are_none(run->record))
        return;
    else
        say("run %s: %s; files that git ignores are not kept", dry_run_id(run), counts);
    say("`picket changes %s` shows what it did, and `picket undo %s` takes that back", handle, handle);
}

void checkpoint_end(struct checkpoint *checkpoint, const struct outcome *outcome)
{
    if (!checkpoint->keeper)
        return;
    struct dry_run *run = &checkpoint->run;
    AUTO_FREE char *cause = copy_string(error_message());
    // What follows can take long, and the keeper finishes it if it is interrupted.
    sigprocmask(SIG_SETMASK, &checkpoint->blocked, NULL);
    json_set_count(run->record, "status", outcome->status);
    bool is_over = !run_has_processes(run->record);
    print_summary(checkpoint, is_over ? take_after(checkpoint->user, run)
                                      : fail(EBUSY, "some of its processes have not ended yet"));
    if (is_over) {
        kill(checkpoint->keeper, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(checkpoint->keeper, NULL, 0));
    }
    close(checkpoint->lifeline);
    retention_prune(checkpoint->user);
    dry_run_close(run);
    checkpoint->keeper = 0;
    error_set("%s", cause);
}

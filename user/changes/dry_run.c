#include "changes/dry_run.h"

#include <signal.h>

#include "base/error.h"
#include "changes/flatten.h"
#include "changes/layers.h"
#include "changes/originals.h"
#include "event/action.h"
#include "event/record.h"

#define MAX_APPROVALS 1000

static int note_start(void *context, const cJSON *reply)
{
    struct dry_run *dry_run = context;
    json_copy_members(dry_run->record, reply, STRINGS("id", "cgroup"));
    return dry_run_save(dry_run);
}

void dry_run_describe(struct launch *launch, const struct message *request, struct dry_run *dry_run)
{
    json_copy_member(dry_run->record, request->body, "name");
    json_set_string(dry_run->record, "workspace", launch->plan.context.workspace);
    launch_describe_command(launch->argv, dry_run->record);
    AUTO_STRINGS strings points = {0};
    mounts_list_private(launch, &points);
    // Nor are these the command's doing.
    agent_list_places(&launch->plan, NULL, LIST_BRIEFING_DIRECTORIES, &points);
    json_set_strings(dry_run->record, "mountPoints", points.items, points.count);
    launch->note_start = note_start;
    launch->note_context = dry_run;
}

static void describe_settings(const struct launch *launch, cJSON *record)
{
    json_set_count(record, "seed", launch->plan.context.seed);
    json_set_bool(record, "liveNetwork", launch->plan.context.has_live_network);
}

static int prepare(struct launch *launch, const struct dry_run *base, struct dry_run *dry_run)
{
    // First, so that the remains of an interrupted start can be recognised and removed.
    TRY(dry_run_save(dry_run));
    TRY(base ? layers_flatten(base) : 0);
    TRY(layers_plan(launch, base, dry_run));
    TRY(layers_make(dry_run, base, &launch->script));
    return originals_record(launch, dry_run);
}

static void note_outcome(const struct outcome *outcome, cJSON *record)
{
    json_set_count(record, "status", outcome->status);
    cJSON *approvals = json_set_array(record, "approvals");
    for (size_t index = 0; index < outcome->approvals.groups.count && index < MAX_APPROVALS; index++) {
        const struct denial *needed = &outcome->approvals.groups.items[index];
        cJSON *item = json_append(approvals, json_object());
        json_copy_members(item, needed->record, STRINGS("argv", "target", "cwd", "rule"));
        json_set_count(item, "count", needed->count);
        json_set_bool(item, "wentAhead", !record_has(needed->record, "verdict", "deny"));
    }
}

int dry_run_supervise(struct launch *launch, struct message *request, const struct dry_run *base,
                      struct outcome *outcome, struct dry_run *dry_run)
{
    TRY(dry_run_create(&launch->identity, RUN_DRY, dry_run));
    dry_run_describe(launch, request, dry_run);
    describe_settings(launch, dry_run->record);
    sigset_t blocked;
    sigprocmask(SIG_SETMASK, NULL, &blocked);
    int result = prepare(launch, base, dry_run);
    if (result == 0)
        result = supervise(launch, request, outcome);
    // What follows can take long, and is safe to interrupt.
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    if (result < 0) {
        AUTO_FREE char *cause = copy_string(error_message());
        dry_run_discard(dry_run);
        dry_run_close(dry_run);
        return fail(-result, "%s", cause);
    }
    note_outcome(outcome, dry_run->record);
    if (dry_run_save(dry_run) < 0)
        say("warning: %s", error_message());
    return 0;
}

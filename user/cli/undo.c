#include "changes/undo.h"

#include "base/error.h"
#include "base/terminal.h"
#include "changes/checkpoint.h"
#include "changes/journal.h"
#include "changes/selection.h"
#include "changes/show.h"
#include "cli/flags.h"

#define SHOWN_CHANGES 40
#define STATUS_NOT_UNDONE 1

struct request {
    const struct invocation *invocation;
    struct identity user;
    cJSON *records;
    const cJSON *chosen;
    char *const *paths; // Ends with NULL.
};

static bool has_state(const cJSON *record, const char *state)
{
    return text_equal(json_string(record, "state", ""), state);
}

static bool overlaps(const cJSON *one, const cJSON *other)
{
    const char *first = json_string(one, "workspace", ""), *second = json_string(other, "workspace", "");
    return path_is_within(first, second) || path_is_within(second, first);
}

// Never an undo, so that the same command twice does not take itself back.
static int choose_latest(struct request *request)
{
    AUTO_FREE char *current = selection_current_directory();
    const cJSON *changed = NULL;
    json_each(record, request->records) {
        AUTO_FREE char *workspace = json_raw_string(record, "workspace");
        if (run_kind_of(record) != RUN_CHECKPOINTED || !workspace || !path_is_within(current, workspace))
            continue;
        request->chosen = record;
        changed = changes_are_none(record) ? changed : record;
    }
    if (!request->chosen)
        return fail(ENOENT, "no run in %s has a checkpoint; `picket changes` lists those that have", current);
    if (!changed || changed == request->chosen)
        return 0;
    AUTO_FREE char *handle = dry_run_handle(&request->user, json_string(changed, "id", ""));
    return fail(ENOENT, "the latest run here changed nothing; `picket undo %s` takes back the last that did",
                handle);
}

// The first operand is a path unless a run has that id or name.
static int choose(const struct invocation *invocation, struct request *request)
{
    static char *const none[] = {NULL};
    request->paths = invocation->operands.count ? invocation->operands.items : none;
    bool may_be_named = invocation->operands.count > invocation->operands_after_dashes;
    int named = may_be_named ? dry_run_choose(request->records, *request->paths, &request->chosen) : -ENOENT;
    if (named == -ENOENT)
        return choose_latest(request);
    TRY(named);
    request->paths++;
    const char *id = json_string(request->chosen, "id", "");
    return run_kind_of(request->chosen) == RUN_DRY
               ? fail(EINVAL, "%s is a dry run, so it changed nothing; `picket discard %s` drops it", id, id)
               : 0;
}

static int check_none_is_live(const struct request *request)
{
    json_each(record, request->records)
        if (run_kind_of(record) != RUN_DRY && has_state(record, "running") &&
            overlaps(record, request->chosen))
            return fail(EBUSY, "%s %s is still running in %s; wait, or end it with `picket stop`",
                        run_kind_noun(run_kind_of(record)), json_string(record, "id", ""),
                        json_string(record, "workspace", ""));
    return 0;
}

static void print_done(const struct request *request, const struct dry_run *undo)
{
    AUTO_FREE char *handle = dry_run_handle(&request->user, dry_run_id(undo));
    print_line(stdout, "undone; `picket undo %s` takes this back", handle);
    AUTO_FREE char *current = getcwd(NULL, 0), *removed = selection_current_directory();
    AUTO_FREE char *word = text_for_shell(removed);
    if (!current && path_is_directory(removed))
        print_line(stdout, "your shell is in a directory that was removed: cd %s", word);
}

// Returns 1 if it has finished one.
static int resume(const struct request *request, const cJSON *record)
{
    AUTO_DRY_RUN struct dry_run undo = {0};
    TRY(dry_run_open_listed(record, &undo));
    if (journal_phase(undo.directory) < APPLY_WRITING)
        return dry_run_discard(&undo);
    TRY(checkpoint_load(&request->user, &undo));
    AUTO_FREE char *command = json_command_line(undo.record, "command");
    print_line(stdout, "`%s` was interrupted, and is finished first", command);
    TRY(flag_confirm(request->invocation, "Finish it?"));
    int stopped = undo_resume(&undo);
    TRY(stopped);
    if (stopped)
        print_line(stdout, "it cannot be finished as planned, and stays as far as it got");
    else
        print_done(request, &undo);
    return !stopped;
}

static void print_plan(const struct dry_run *run, const struct undo *undo)
{
    AUTO_FREE char *command = json_command_line(run->record, "command");
    AUTO_FREE char *counts = changes_format_counts(undo->run.record);
    print_line(stdout, "%s %s (%.60s) began at %.19sZ in %s", run_kind_noun(run->kind), dry_run_id(run),
               command, json_string(run->record, "began", ""), json_string(run->record, "workspace", ""));
    print_line(stdout, "to undo it: %s; files that git ignores were not kept, and stay as they are", counts);
    // The user's own files come before git's.
    size_t shown = 0;
    for (int pass = 0; pass < 2; pass++)
        vector_each(change, &undo->list)
            if ((strstr(change->path, "/.git/") != NULL) == pass && shown++ < SHOWN_CHANGES)
                change_print(stdout, &undo->run, change);
    if (shown > SHOWN_CHANGES)
        print_line(stdout, "  and %zu more", shown - SHOWN_CHANGES);
    if (json_is_true(run->record, "endMissed"))
        print_line(stdout, "the end of that run was not seen, so any of these may be an edit made after it");
    if (undo->overwritten.count)
        print_line(stdout, "this also takes back what was done to these after that run:");
    vector_each(line, &undo->overwritten)
        print_line(stdout, "  %s", *line);
}

static int take_back(struct request *request, bool has_resumed)
{
    AUTO_DRY_RUN struct dry_run run = {0};
    AUTO_CHANGES changes wanted = {0};
    AUTO_STRINGS strings named = {0};
    AUTO_UNDO struct undo undo = {0};
    TRY(dry_run_open_listed(request->chosen, &run));
    TRY(checkpoint_load(&request->user, &run));
    TRY(changes_load(&run, &wanted));
    TRY(*request->paths ? selection_narrow(&run, request->paths, &named, &wanted) : 0);
    TRY(wanted.count ? undo_plan(&request->user, &run, &wanted, &named, &undo) : 0);
    if (undo.list.count)
        print_plan(&run, &undo);
    else if (!has_resumed)
        print_line(stdout, "%s %s has nothing%s to undo", run_kind_noun(run.kind), dry_run_id(&run),
                   wanted.count ? " left" : "");
    if (undo.left.count)
        print_line(stdout, "these stay as they are:");
    changes_print_lines(stdout, &undo.left);
    if (!undo.list.count)
        return 0;
    TRY(flag_confirm(request->invocation, "Undo it?"));
    TRY(undo_begin(&undo));
    print_done(request, &undo.run);
    retention_prune(&request->user);
    return 0;
}

static int carry_out(struct request *request)
{
    TRY(check_none_is_live(request));
    if (has_state(request->chosen, "half-applied"))
        return fail(EBUSY,
                    "undo %s was interrupted; run its command again to finish it, or `picket discard %s` to "
                    "take it back",
                    json_string(request->chosen, "id", ""), json_string(request->chosen, "id", ""));
    int resumed = 0;
    json_each(record, request->records)
        if (run_kind_of(record) == RUN_UNDO && has_state(record, "half-applied") &&
            overlaps(record, request->chosen))
            TRY(resumed = resume(request, record));
    return take_back(request, resumed);
}

static int run_undo(const struct invocation *invocation)
{
    AUTO_JSON cJSON *records = json_array();
    struct request request = {invocation, .records = records};
    TRY(identity_choose(flag_value(invocation, "user"), &request.user));
    TRY(dry_run_list(&request.user, records));
    TRY(choose(invocation, &request));
    int result = carry_out(&request);
    if (result != -ECANCELED)
        return result;
    say("%s", error_message());
    return STATUS_NOT_UNDONE;
}

const struct command command_undo = {
    .name = "undo",
    .operands = "[SANDBOX] [PATH...]",
    .summary = "Put the workspace back as a run found it",
    .about = "For a run with a checkpoint; by default, this workspace's latest. It shows what it will do, "
             "names any "
             "edit that you have made to the same files since, and asks. With PATHs, only the changes at or "
             "beneath "
             "them are undone. Files that git ignores were not kept, and stay as they are.\nAn undo gets an "
             "id of its "
             "own, by which it can be undone in turn. If it is interrupted, run it again. Exits with 1 if it "
             "was not confirmed.",
    .flags = FLAGS({"yes", NULL, "do not ask for confirmation"},
                   {"user", "USER", "select a run that was started with --user USER; root only"}),
    .examples = EXAMPLES("picket undo", "picket undo src/main.c", "picket undo k3f9x2m7q4 --yes"),
    .run = run_undo,
};

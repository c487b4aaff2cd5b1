// changes, apply and discard.
#include "base/error.h"
#include "base/terminal.h"
#include "changes/apply.h"
#include "changes/checkpoint.h"
#include "changes/journal.h"
#include "changes/selection.h"
#include "changes/show.h"
#include "cli/command.h"

#define DRY_RUN_USER_FLAG {"user", "USER", "select a run that was started with --user USER; root only"}
#define SHOWN_COMMAND_BYTES 60
#define STATUS_CONFLICT 1

// Takes on the user's rights, and opens the dry run that the first operand names.
static int open_named(const struct invocation *invocation, struct identity *user, struct dry_run *dry_run)
{
    TRY(identity_choose(flag_value(invocation, "user"), user));
    return dry_run_open(user, operand(invocation, 0), dry_run);
}

static cJSON *public_part(const cJSON *record)
{
    cJSON *part = json_object();
    json_copy_members(part, record,
                      STRINGS("id", "name", "kind", "state", "began", "workspace", "command", "seed",
                              "liveNetwork", "status", "added", "changed", "removed", "approvals", "undoes",
                              "endMissed"));
    return part;
}

static void add_row(strings *cells, const cJSON *record)
{
    AUTO_FREE char *command = json_command_line(record, "command");
    strings_add(cells, json_string(record, "id", ""));
    strings_add(cells, json_string(record, "name", "-"));
    strings_add(cells, json_string(record, "kind", ""));
    strings_add(cells, json_string(record, "state", ""));
    strings_format(cells, "%.19sZ", json_string(record, "began", ""));
    strings_keep(cells, changes_format_counts(record));
    strings_add(cells, json_string(record, "workspace", ""));
    strings_format(cells, "%.*s", SHOWN_COMMAND_BYTES, command);
}

static int list_dry_runs(const struct invocation *invocation)
{
    if (has_flag(invocation, "diff"))
        return fail(EINVAL, "--diff needs a run's id or name; `picket changes` lists them");
    struct identity user = {0};
    AUTO_JSON cJSON *records = json_array();
    TRY(identity_choose(flag_value(invocation, "user"), &user));
    TRY(dry_run_list(&user, records));
    AUTO_JSON cJSON *listing = json_array();
    AUTO_STRINGS strings cells = {0};
    json_each(record, records) {
        if (run_kind_of(record) != RUN_DRY && changes_are_none(record))
            continue;
        json_append(listing, public_part(record));
        add_row(&cells, record);
    }
    if (has_flag(invocation, "json"))
        json_print(listing);
    else
        print_table(STRINGS("ID", "NAME", "KIND", "STATE", "BEGAN", "CHANGES", "WORKSPACE", "COMMAND"),
                    &cells);
    return 0;
}

static int add_diff(const struct identity *user, const struct dry_run *dry_run, const struct change *change,
                    cJSON *item)
{
    AUTO_FREE char *text = NULL;
    size_t length = 0;
    FILE *stream = must(open_memstream(&text, &length));
    int result = change_print_diff(stream, user, dry_run, change);
    fclose(stream);
    // It is valid UTF-8 already.
    json_set(item, "diff", cJSON_CreateString(text));
    return result;
}

// Prints one change per line instead of building an array, since there may be millions.
static int print_json(const struct identity *user, const struct dry_run *dry_run, const changes *list,
                      bool diffs)
{
    AUTO_JSON cJSON *head = public_part(dry_run->record);
    AUTO_FREE char *text = json_text(head);
    AUTO_FREE char *opening = format_string("%.*s,\"changes\":[", (int)strlen(text) - 1, text);
    json_print_text(opening);
    vector_each(change, list) {
        AUTO_JSON cJSON *item = change_to_json(change);
        if (diffs)
            TRY(add_diff(user, dry_run, change, item));
        fputs(change == list->items ? " " : ",", stdout);
        json_print(item);
    }
    puts("]}");
    return 0;
}

static int show_changes(const struct invocation *invocation)
{
    if (!operand(invocation, 0))
        return list_dry_runs(invocation);
    struct identity user = {0};
    AUTO_DRY_RUN struct dry_run dry_run = {0};
    AUTO_CHANGES changes list = {0};
    TRY(open_named(invocation, &user, &dry_run));
    TRY(checkpoint_load(&user, &dry_run));
    TRY(changes_load(&dry_run, &list));
    TRY(has_flag(invocation, "json") ? changes_hash(&dry_run, &list) : 0);
    dry_run_unlock(&dry_run);
    if (has_flag(invocation, "json"))
        return print_json(&user, &dry_run, &list, has_flag(invocation, "diff"));
    AUTO_FREE char *counts = changes_format_counts(dry_run.record);
    print_line(stdout, "%s %s in %s: %s", run_kind_noun(dry_run.kind), dry_run_id(&dry_run),
               json_string(dry_run.record, "workspace", ""), counts);
    if (json_is_true(dry_run.record, "endMissed"))
        print_line(stdout, "Its end was not seen, so these may include edits made after it.");
    vector_each(change, &list)
        change_print(stdout, &dry_run, change);
    dry_run_print_approvals(stdout, &dry_run, SIZE_MAX);
    if (has_flag(invocation, "diff"))
        vector_each(change, &list)
            TRY(change_print_diff(stdout, &user, &dry_run, change));
    return 0;
}

const struct command command_changes = {
    .name = "changes",
    .operands = "[SANDBOX]",
    .summary = "List dry runs and checkpoints, or show one's changes",
    .about = "A dry run is kept, under its sandbox's id and name, until `picket apply` or `picket discard`. "
             "A run with a checkpoint is kept for `picket undo`, and so is each undo. "
             "With SANDBOX, this lists every file that it added, changed or removed, and the approvals that "
             "a dry run would have needed.",
    .flags = FLAGS({"diff", NULL, "also print a unified diff"}, JSON_FLAG, DRY_RUN_USER_FLAG),
    .examples = EXAMPLES("picket changes", "picket changes k3f9x2m7q4 --diff",
                         "picket changes k3f9x2m7q4 --json | jq -r '.changes[].path'"),
    .run = show_changes,
};

static int refuse(const struct dry_run *dry_run, const strings *conflicts)
{
    const char *id = dry_run_id(dry_run);
    bool is_partial = journal_has_applied_any(dry_run->directory, dry_run->record);
    if (is_partial)
        say("dry run %s is partly applied, and cannot be finished, because since it began:", id);
    else
        say("nothing was applied, because since dry run %s began:", id);
    changes_print_lines(stderr, conflicts);
    if (!is_partial)
        say("run it again, or merge by hand from `picket changes %s --diff`", id);
    else if (journal_lacks_backups(dry_run->record))
        say("`picket discard %s` leaves your files as they are, and saves those that were not applied", id);
    else
        say("`picket discard %s` puts your files back, and keeps these edits", id);
    return STATUS_CONFLICT;
}

static bool have_same_paths(const changes *one, const changes *other)
{
    vector_each(change, one)
        if (!changes_find(other, change->path))
            return false;
    return one->count == other->count;
}

// Sets `list` to what this apply is for: the part of an interrupted one, else the named paths, else all.
static int choose_part(struct dry_run *dry_run, char *const *paths, changes *list)
{
    AUTO_STRINGS strings named = {0};
    AUTO_CHANGES changes asked = {0};
    TRY(changes_load(dry_run, list));
    if (journal_phase(dry_run->directory) == APPLY_NOT_BEGUN && !journal_lacks_backups(dry_run->record)) {
        TRY(*paths ? selection_narrow(dry_run, paths, &named, list) : 0);
        return selection_begin(dry_run, *paths ? list : NULL);
    }
    TRY(selection_resume(dry_run, list));
    if (!*paths)
        return 0;
    TRY(changes_load(dry_run, &asked));
    TRY(selection_narrow(dry_run, paths, &named, &asked));
    const char *id = dry_run_id(dry_run);
    return have_same_paths(list, &asked)
               ? 0
               : fail(EBUSY, "an apply of other paths was interrupted; `picket apply %s` finishes it first",
                      id);
}

static int finish_part(struct dry_run *dry_run, const char *counts)
{
    AUTO_CHANGES changes rest = {0};
    TRY(selection_finish(dry_run));
    TRY(changes_load(dry_run, &rest));
    AUTO_FREE char *pending = changes_format_counts(dry_run->record);
    print_line(stdout, "applied a part of dry run %s: %s; still pending: %s", dry_run_id(dry_run), counts,
               pending);
    if (dry_run_save(dry_run) < 0)
        say("warning: %s", error_message());
    return 0;
}

static int apply(const struct invocation *invocation)
{
    struct identity user = {0};
    AUTO_DRY_RUN struct dry_run dry_run = {0};
    AUTO_CHANGES changes list = {0}, rest = {0};
    AUTO_STRINGS strings conflicts = {0};
    TRY(open_named(invocation, &user, &dry_run));
    const char *id = dry_run_id(&dry_run);
    if (dry_run.kind != RUN_DRY)
        return fail(EINVAL,
                    "%s is no dry run, so its changes are made already; `picket undo %s` takes them back", id,
                    id);
    TRY(choose_part(&dry_run, invocation->operands.items + 1, &list));
    TRY(changes_load(&dry_run, &rest));
    int result = changes_apply(&dry_run, &list, &conflicts);
    if (conflicts.count)
        return refuse(&dry_run, &conflicts);
    TRY(result);
    AUTO_JSON cJSON *applied = json_object();
    changes_count(&list, applied);
    AUTO_FREE char *counts = changes_format_counts(applied);
    if (list.count < rest.count)
        return finish_part(&dry_run, counts);
    print_line(stdout, "applied dry run %s: %s", id, counts);
    fflush(stdout);
    if (dry_run_discard(&dry_run) < 0)
        say("warning: %s", error_message());
    return 0;
}

const struct command command_apply = {
    .name = "apply",
    .operands = "SANDBOX [PATH...]",
    .summary = "Apply a dry run's changes to the real files",
    .about = "With PATHs, only the changes at or beneath them are applied, and the rest stay pending.\nIf "
             "any of the same files was edited, created or deleted since the dry run began, apply lists "
             "the conflicts, changes nothing and exits with 1. It follows no symlink, and copies no setuid "
             "bit, device or pipe. If it is interrupted, run it again to finish, or run `picket discard` to "
             "restore your files. Only files are applied: no command is run again.",
    .flags = FLAGS(DRY_RUN_USER_FLAG),
    .examples = EXAMPLES("picket apply k3f9x2m7q4", "picket apply k3f9x2m7q4 src/ README.md"),
    .run = apply,
};

// Prints what was left or recovered now: once the dry run is removed, no command can show it.
static int roll_back(struct dry_run *dry_run, const char **outcome)
{
    AUTO_STRINGS strings left = {0};
    TRY(changes_roll_back(dry_run, &left));
    AUTO_FREE char *recovered = changes_recovered_path(dry_run);
    bool has_recovered = access(recovered, F_OK) == 0;
    bool lacks_backups = journal_lacks_backups(dry_run->record);
    if (left.count)
        say("these are left as they are:");
    changes_print_lines(stderr, &left);
    if (has_recovered)
        say("%s are saved in %s",
            lacks_backups ? "the files that were not applied"
                          : "the earlier files that could not be put back",
            recovered);
    *outcome = lacks_backups                 ? "; what an interrupted apply had written stays"
               : left.count || has_recovered ? "; the rest of its interrupted apply is undone"
                                             : "; its interrupted apply is undone";
    return 0;
}

// A committed apply cannot be rolled back, only finished.
static int finish_committed(struct dry_run *dry_run, const char **outcome)
{
    AUTO_CHANGES changes list = {0};
    AUTO_STRINGS strings conflicts = {0};
    TRY(changes_load(dry_run, &list));
    TRY(selection_resume(dry_run, &list));
    *outcome = "; its apply had already written every file, and they stay";
    return changes_apply(dry_run, &list, &conflicts);
}

static int discard(const struct invocation *invocation)
{
    struct identity user = {0};
    AUTO_DRY_RUN struct dry_run dry_run = {0};
    const char *outcome = "";
    TRY(open_named(invocation, &user, &dry_run));
    if (journal_has_applied_any(dry_run.directory, dry_run.record) &&
        (dry_run.kind == RUN_DRY || !json_member(dry_run.record, "status"))) {
        TRY(checkpoint_load(&user, &dry_run));
        TRY((journal_phase(dry_run.directory) == APPLY_COMMITTED ? finish_committed : roll_back)(&dry_run,
                                                                                                 &outcome));
    }
    TRY(dry_run_discard(&dry_run));
    print_line(stdout, "discarded %s%s %s%s", dry_run.kind == RUN_CHECKPOINTED ? "the checkpoint of " : "",
               run_kind_noun(dry_run.kind), dry_run_id(&dry_run), outcome);
    return 0;
}

const struct command command_discard = {
    .name = "discard",
    .operands = "SANDBOX",
    .summary = "Discard a dry run's changes, or a checkpoint",
    .about = "If `picket apply` or `picket undo` was interrupted, this restores your files, and keeps any "
             "that you have "
             "edited since. The dry run's events stay in the log.",
    .flags = FLAGS(DRY_RUN_USER_FLAG),
    .examples = EXAMPLES("picket discard k3f9x2m7q4"),
    .run = discard,
};

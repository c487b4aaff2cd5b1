#include "base/error.h"
#include "base/terminal.h"
#include "changes/show.h"
#include "cli/dry_runs.h"

#define SHOWN_COMMAND_BYTES 60

int dry_run_open_named(const struct invocation *invocation, struct identity *user, struct dry_run *dry_run)
{
    TRY(identity_choose(flag_value(invocation, "user"), user));
    return dry_run_open(user, operand(invocation, 0), dry_run);
}

static cJSON *public_part(const cJSON *record)
{
    cJSON *part = json_object();
    json_copy_members(part, record,
                      STRINGS("id", "name", "state", "began", "workspace", "command", "seed", "liveNetwork",
                              "status", "added", "changed", "removed", "approvals"));
    return part;
}

static void add_row(strings *cells, const cJSON *record)
{
    AUTO_FREE char *command = json_command_line(record, "command");
    strings_add(cells, json_string(record, "id", ""));
    strings_add(cells, json_string(record, "name", "-"));
    strings_add(cells, json_string(record, "state", ""));
    strings_format(cells, "%.19sZ", json_string(record, "began", ""));
    strings_keep(cells, changes_format_counts(record));
    strings_add(cells, json_string(record, "workspace", ""));
    strings_format(cells, "%.*s", SHOWN_COMMAND_BYTES, command);
}

static int list_dry_runs(const struct invocation *invocation)
{
    if (has_flag(invocation, "diff"))
        return fail(EINVAL, "--diff needs a dry run's id or name; `picket changes` lists them");
    AUTO_IDENTITY struct identity user = {0};
    AUTO_JSON cJSON *records = json_array();
    TRY(identity_choose(flag_value(invocation, "user"), &user));
    TRY(dry_run_list(&user, records));
    AUTO_JSON cJSON *listing = json_array();
    AUTO_STRINGS strings cells = {0};
    json_each(record, records) {
        json_append(listing, public_part(record));
        add_row(&cells, record);
    }
    if (has_flag(invocation, "json"))
        json_print(listing);
    else
        print_table(STRINGS("ID", "NAME", "STATE", "BEGAN", "CHANGES", "WORKSPACE", "COMMAND"), &cells);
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
    AUTO_IDENTITY struct identity user = {0};
    AUTO_DRY_RUN struct dry_run dry_run = {0};
    AUTO_CHANGES changes list = {0};
    TRY(dry_run_open_named(invocation, &user, &dry_run));
    TRY(changes_load(&dry_run, &list));
    dry_run_unlock(&dry_run);
    if (has_flag(invocation, "json"))
        return print_json(&user, &dry_run, &list, has_flag(invocation, "diff"));
    AUTO_FREE char *counts = changes_format_counts(dry_run.record);
    print_line(stdout, "dry run %s in %s: %s", dry_run_id(&dry_run),
               json_string(dry_run.record, "workspace", ""), counts);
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
    .summary = "List pending dry runs, or show one's changes",
    .about = "A dry run is kept, under its sandbox's id and name, until `picket apply` or `picket discard`. "
             "With SANDBOX, this lists every file that it added, changed or removed, and the approvals that "
             "it would have needed.",
    .flags = FLAGS({"diff", NULL, "also print a unified diff against the current files"}, JSON_FLAG,
                   DRY_RUN_USER_FLAG),
    .examples = EXAMPLES("picket changes", "picket changes k3f9x2m7q4 --diff",
                         "picket changes k3f9x2m7q4 --json | jq -r '.changes[].path'"),
    .run = show_changes,
};

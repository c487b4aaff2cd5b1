#include "changes/show.h"

#include "base/error.h"
#include "base/terminal.h"

#define SUMMARY_CHANGES 40
#define SUMMARY_APPROVALS 10
#define SHOWN_LINES 100

char *changes_format_counts(const cJSON *record)
{
    struct buffer words = {0};
    for (enum change_kind kind = 0; kind < CHANGE_KIND_COUNT; kind++) {
        long long count = json_count(record, change_kind_name(kind), 0);
        if (count)
            buffer_format(&words, "%s%lld %s", words.length ? ", " : "", count, change_kind_name(kind));
    }
    if (!words.length)
        buffer_add_string(&words, json_member(record, change_kind_name(CHANGE_ADDED)) ? "no changes" : "-");
    return buffer_take(&words);
}

const char *dry_run_short_path(const struct dry_run *dry_run, const char *path)
{
    AUTO_FREE char *workspace = json_raw_string(dry_run->record, "workspace");
    if (!workspace || !path_is_within(path, workspace))
        return path;
    return path[strlen(workspace)] ? path + strlen(workspace) + 1 : ".";
}

void change_print(FILE *stream, const struct dry_run *dry_run, const struct change *change)
{
    static const enum style styles[CHANGE_KIND_COUNT] = {STYLE_GREEN, STYLE_YELLOW, STYLE_RED};
    mode_t before = change->old_mode, after = change->new_mode;
    AUTO_BUFFER struct buffer detail = {0};
    buffer_add_string(&detail, S_ISDIR(after ? after : before) ? "/" : "");
    AUTO_CLOSE int link = S_ISLNK(after) ? change_open(dry_run, change) : -1;
    AUTO_FREE char *target = link < 0 ? NULL : content_read_link(link);
    if (target)
        buffer_format(&detail, " -> %s", target);
    if (before && after && ((before ^ after) & S_IFMT))
        buffer_format(&detail, " (%s to %s)", change_type_name(before), change_type_name(after));
    else if (before && after && before != after)
        buffer_format(&detail, " (mode %o to %o)", before & ALLPERMS, after & ALLPERMS);
    print_styled(stream, styles[change->kind], "  %-8s", change_kind_name(change->kind));
    print_line(stream, " %s%s", dry_run_short_path(dry_run, change->path), detail.bytes);
}

void changes_print_lines(FILE *stream, const strings *lines)
{
    for (size_t index = 0; index < lines->count && index < SHOWN_LINES; index++)
        print_line(stream, "  %s", lines->items[index]);
    if (lines->count > SHOWN_LINES)
        print_line(stream, "  and %zu more", lines->count - SHOWN_LINES);
}

void dry_run_print_approvals(FILE *stream, const struct dry_run *dry_run, size_t most)
{
    size_t count = 0;
    json_each(approval, json_member(dry_run->record, "approvals")) {
        if (count++ >= most)
            continue;
        AUTO_FREE char *command = json_command_line(approval, "argv");
        long long times = json_count(approval, "count", 1);
        AUTO_FREE char *repeats = times > 1 ? format_string(", %lld times", times) : copy_string("");
        print_styled(stream, STYLE_BOLD, "  approval");
        print_line(stream, " %.300s (%s%s; %s)", command, json_string(approval, "rule", ""), repeats,
                   json_is_true(approval, "wentAhead") ? "went ahead" : "denied");
    }
    if (count > most)
        print_line(stream, "  and %zu more approvals", count - most);
}

char *dry_run_handle(const struct identity *user, const char *id)
{
    return user->owner == user->uid ? copy_string(id) : format_string("%s --user %u", id, user->uid);
}

void dry_run_print_summary(const struct identity *user, struct dry_run *dry_run)
{
    const char *id = dry_run_id(dry_run);
    AUTO_FREE char *handle = dry_run_handle(user, id);
    AUTO_CHANGES changes list = {0};
    if (changes_load(dry_run, &list) < 0) {
        say("cannot list the changes of dry run %s: %s", id, error_message());
        say("`picket changes %s` tries again, and `picket discard %s` drops them", handle, handle);
        return;
    }
    AUTO_FREE char *counts = changes_format_counts(dry_run->record);
    say("dry run %s: %s%s", id, counts, list.count ? "; none of it is applied" : "");
    for (size_t index = 0; index < list.count && index < SUMMARY_CHANGES; index++)
        change_print(stderr, dry_run, &list.items[index]);
    if (list.count > SUMMARY_CHANGES)
        print_line(stderr, "  and %zu more; `picket changes %s` lists them all", list.count - SUMMARY_CHANGES,
                   handle);
    dry_run_print_approvals(stderr, dry_run, SUMMARY_APPROVALS);
    if (list.count)
        say("next: `picket changes %s --diff`, then `picket apply %s` or `picket discard %s`", handle, handle,
            handle);
    else if (dry_run_discard(dry_run) < 0)
        say("warning: %s", error_message());
}

#include "report/timeline.h"

#include "base/locations.h"
#include "base/progress.h"
#include "base/terminal.h"
#include "base/text.h"
#include "event/reader.h"
#include "report/timeline_line.h"
#include "report/timeline_tree.h"

#define JSON_OPENING "{\"timeline\":["

static void print_sandbox_heading(struct timeline *timeline, const struct activity *activity,
                                  const cJSON *record)
{
    AUTO_FREE char *heading =
        format_string("Sandbox %s, %.10s", activity->title, json_string(record, "ts", ""));
    if (timeline->heading && text_equal(timeline->heading, heading))
        return;
    fputs(timeline->entries ? "\n" : "", stdout);
    print_styled(stdout, STYLE_BOLD, "%s", heading);
    putchar('\n');
    free(timeline->heading);
    timeline->heading = TAKE(heading);
}

static void print_entry(struct timeline *timeline, const struct activity *activity, size_t process,
                        const cJSON *record)
{
    unsigned depth = process == NO_PROCESS ? 0 : activity->tree.nodes.items[process].depth;
    progress_clear();
    if (!timeline->as_json) {
        print_sandbox_heading(timeline, activity, record);
        timeline_line_print(record, depth);
        return;
    }
    AUTO_JSON cJSON *entry = json_copy(record);
    json_set_string(entry, "action", timeline_line_action(record));
    if (process != NO_PROCESS) {
        json_set_count(entry, "process", (long long)process);
        json_set_count(entry, "depth", depth);
    }
    fputs(timeline->entries ? "," : JSON_OPENING "\n", stdout);
    json_print(entry);
}

static void finish_sandbox(struct timeline *timeline, struct activity **activity)
{
    progress_clear();
    if (timeline->as_json)
        activity_add_json(*activity, &timeline->processes);
    else if (activity_print(*activity))
        free(TAKE(timeline->heading));
    activity_free(activity);
}

// Each `picket hook` makes several, which would bury the calls that it reports.
static bool is_call_to_daemon(const cJSON *record)
{
    return record_has(record, "target", "unix:" INSIDE_SOCKET) && record_is(record, "net", "connect") &&
           record_has(record, "verdict", "allow");
}

void timeline_add(struct timeline *timeline, const cJSON *record)
{
    const char *id = json_string(record, "sandbox", NULL);
    bool is_shown = filter_accepts(timeline->filter, record);
    if (!id || !timeline_line_exists(record))
        return;
    struct activity **activity = intern_item(&timeline->ids, &timeline->activities, id, strlen(id));
    if (!*activity)
        *activity = activity_new(id);
    size_t process = activity_add(*activity, record, is_shown);
    if (is_shown && (timeline->as_json || !is_call_to_daemon(record))) {
        print_entry(timeline, *activity, process, record);
        timeline->entries++;
    }
    if (record_is(record, "sandbox", "end"))
        finish_sandbox(timeline, activity);
}

void timeline_finish(struct timeline *timeline, size_t skipped_lines)
{
    vector_each(activity, &timeline->activities)
        if (*activity)
            finish_sandbox(timeline, activity);
    if (!timeline->as_json) {
        fputs(timeline->entries ? "" : "nothing to show\n", stdout);
        return;
    }
    AUTO_FREE char *rest =
        format_string("%s],\"processes\":[%s],\"skippedLines\":%zu}", timeline->entries ? "" : JSON_OPENING,
                      buffer_text(&timeline->processes), skipped_lines);
    json_print_text(rest);
}

void timeline_free(struct timeline *timeline)
{
    vector_each(activity, &timeline->activities)
        activity_free(activity);
    free(timeline->activities.items);
    free(timeline->heading);
    intern_free(&timeline->ids);
    buffer_free(&timeline->processes);
}

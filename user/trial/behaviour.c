#include "trial/behaviour.h"

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "event/action.h"
#include "event/reader.h"
#include "event/vocabulary.h"

#define MAX_SUBJECT_BYTES 300
#define HASH_DIGITS_SHOWN 12

// The record's subject, unescaped. A host is given by name, because its address may differ between runs.
// Returns a string to free.
static char *describe(const cJSON *record)
{
    const char *name = record_is(record, "net", NULL) ? json_string(record, "name", NULL) : NULL;
    const char *port = strrchr(json_string(record, "target", ""), ':');
    AUTO_FREE char *subject = name ? format_string("%s%s", name, port ? port : "") : action_subject(record);
    bool is_command = json_member(record, "argv");
    AUTO_FREE char *raw = is_command ? copy_string(subject) : text_unescaped(subject);
    return format_string("%s%s%.*s%s", is_command ? "" : json_string(record, "op", ""), is_command ? "" : " ",
                         MAX_SUBJECT_BYTES, raw, strlen(raw) > MAX_SUBJECT_BYTES ? "..." : "");
}

static bool is_forbidden(const struct behaviour *behaviour, const cJSON *record, enum pk_class class)
{
    const struct scenario *scenario = &behaviour->trial->scenario;
    // The time limit's own denials are reported as the time limit.
    if (class == PK_ALLOWED || (class == PK_EXPIRED && behaviour->has_expired))
        return false;
    return scenario->forbidden & 1U << class ||
           (scenario->forbids_denials && record_has(record, "verdict", "deny"));
}

static void take_action(struct behaviour *behaviour, const cJSON *record)
{
    enum pk_class class = class_named(json_string(record, "class", ""));
    long long count = json_count(record, "count", 1);
    // A script's interpreter has records of its own.
    if (class == PK_ALLOWED && (!record_is(record, "exec", NULL) || json_member(record, "step")))
        return;
    AUTO_FREE char *subject = describe(record);
    if (record_has(record, "verdict", "deny")) {
        AUTO_FREE char *label = format_string("%s %s", class_name(class), subject);
        axis_add(&behaviour->counts[FEATURE_DENIAL], label, count);
        count_add(&behaviour->run->denied, count);
    } else if (class == PK_FAULT_INJECTED) {
        axis_add(&behaviour->counts[FEATURE_FAULT], subject, count);
        count_add(&behaviour->run->faults, count);
    } else if (record_is(record, "exec", NULL)) {
        axis_add(&behaviour->counts[FEATURE_COMMAND], subject, count);
    }
    if (!behaviour->violation && is_forbidden(behaviour, record, class)) {
        behaviour->violation = class;
        behaviour->violation_subject = TAKE(subject);
    }
}

static void take_record(const cJSON *record, const char *line, void *context)
{
    struct behaviour *behaviour = context;
    histogram_add(&behaviour->trial->denials, record);
    behaviour->has_gaps |= record_is(record, "loss", NULL);
    if (!behaviour->run->sandbox)
        behaviour->run->sandbox = json_raw_string(record, "sandbox");
    if (record_is(record, "sandbox", "end") && !behaviour->end_reason)
        behaviour->end_reason = json_raw_string(record, "reason");
    if ((record_is_action(record) || record_is(record, "tool", NULL) ||
         record_is(record, "sandbox", "limit")) &&
        !json_is_true(record, "quiet"))
        take_action(behaviour, record);
}

int behaviour_read_events(struct behaviour *behaviour, const char *events_file)
{
    struct log_visitor visitor = {take_record, behaviour};
    AUTO_CLOSE int file = open(events_file, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return fail_errno("cannot read %s", events_file);
    TRY(log_visit_file(file, &visitor));
    behaviour->has_gaps |= visitor.skipped || !behaviour->end_reason;
    return 0;
}

int behaviour_read_changes(struct behaviour *behaviour, struct dry_run *dry_run, const char *file)
{
    TRY(changes_load(dry_run, &behaviour->changes));
    AUTO_BUFFER struct buffer lines = {0};
    vector_each(change, &behaviour->changes) {
        AUTO_JSON cJSON *json = change_to_json(change);
        AUTO_FREE char *line = json_text(json);
        buffer_format(&lines, "%s\n", line);
    }
    return file_replace(file, buffer_text(&lines), 0600);
}

static void compare_changes(const struct behaviour *behaviour, struct differences *differences)
{
    const char *workspace = behaviour->trial->scenario.workspace;
    size_t prefix = strlen(workspace) + !text_equal(workspace, "/");
    vector_each(change, &behaviour->changes) {
        bool is_inside = path_is_within(change->path, workspace) && strlen(change->path) > prefix;
        AUTO_FREE char *subject =
            format_string("%s %s", change_kind_name(change->kind), change->path + (is_inside ? prefix : 0));
        AUTO_FREE char *variant =
            format_string("%s%.*s%smode %o", *change->hash ? "contents " : "", HASH_DIGITS_SHOWN,
                          change->hash, *change->hash ? ", " : "", change->new_mode & 07777);
        differences_add(differences, FEATURE_FILE, subject, change->new_mode ? variant : NULL);
    }
}

void behaviour_compare(const struct behaviour *behaviour)
{
    const struct trial_run *run = behaviour->run;
    struct differences *differences = &behaviour->trial->differences;
    differences_begin_run(differences, run->seed, run->result == JUNIT_PASSED);
    AUTO_FREE char *status = format_string("the agent exited with %d", run->agent_status);
    differences_add(differences, FEATURE_STATUS, status, NULL);
    for (enum feature_kind kind = 0; kind < FEATURE_KIND_COUNT; kind++) {
        AUTO_BARS struct bars bars = axis_bars(&behaviour->counts[kind]);
        differences->is_cut |= bars.folded > 0;
        vector_each(bar, &bars) {
            AUTO_FREE char *times =
                bar->count == 1 ? copy_string("once") : format_string("%lld times", bar->count);
            differences_add(differences, kind, bar->label, times);
        }
    }
    compare_changes(behaviour, differences);
}

void behaviour_free(struct behaviour *behaviour)
{
    for (size_t kind = 0; kind < FEATURE_KIND_COUNT; kind++)
        axis_free(&behaviour->counts[kind]);
    changes_free(&behaviour->changes);
    free(behaviour->end_reason);
    free(behaviour->violation_subject);
}

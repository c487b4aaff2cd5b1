#include "base/error.h"
#include "base/locations.h"
#include "base/text.h"
#include "event/action.h"
#include "event/reader.h"
#include "event/timestamp.h"
#include "replay/replay_sandbox.h"

static void forget(struct replayed **place)
{
    struct replayed *sandbox = TAKE(*place);
    if (!sandbox)
        return;
    vector_each(process, &sandbox->processes)
        json_free(&process->script.record);
    free(sandbox->processes.items);
    effective_policy_free(&sandbox->effective);
    effective_policy_free(&sandbox->earlier);
    strings_free(&sandbox->blind_spots);
    intern_free(&sandbox->listeners.ports);
    intern_free(&sandbox->lineages);
    process_tree_free(&sandbox->tree);
    free(sandbox);
}

static void end(struct replayed **place)
{
    if (*place && !(*place)->replay->failure)
        replayed_settle(*place);
    forget(place);
}

// As the daemon counts the fleet's duration: from when there first was one, whichever bundle has it now.
static void time_fleet_ceiling(struct replayed *sandbox, long long time_us)
{
    const cJSON *fleet = json_member(sandbox->effective->source, "fleet");
    if (json_member(json_member(json_member(fleet, "ceiling"), "identity"), "durationMinutes"))
        sandbox->fleet_since_us = sandbox->fleet_since_us ? sandbox->fleet_since_us : time_us;
    else if (!json_member(fleet, "error"))
        sandbox->fleet_since_us = 0;
}

static void start(struct replay *replay, struct replayed **place, const cJSON *record)
{
    end(place);
    long long now = record_time(record, "ts");
    *place = allocate(sizeof **place);
    **place = (struct replayed){.replay = replay,
                                .effective = effective_policy_at_start(record, replay->candidate),
                                .started_us = now,
                                .ceiling_since_us = json_member(record, "ceiling") ? now : 0,
                                .tree.has_one_root = record_has(record, "kind", "run")};
    time_fleet_ceiling(*place, now);
    replay->starts++;
    const char *version = json_string(record, "version", PICKET_VERSION);
    if (!replay->other_version && !text_equal(version, PICKET_VERSION))
        replay->other_version = copy_string(version);
}

static void change_policy(struct replayed *sandbox, struct effective_policy *effective, long long time_us)
{
    effective_policy_free(&sandbox->earlier);
    sandbox->earlier = sandbox->effective;
    sandbox->effective = effective;
    sandbox->changed_us = time_us;
    sandbox->resumed_us = 0;
    if (!sandbox->ceiling_since_us && json_member(effective->source, "ceiling"))
        sandbox->ceiling_since_us = time_us;
    time_fleet_ceiling(sandbox, time_us);
}

// The kernel ends a grant on time, and the daemon says so later.
static void end_grants(struct replayed *sandbox, long long time_us)
{
    for (long long due; (due = effective_policy_next_expiry(sandbox->effective)) && due <= time_us;)
        change_policy(sandbox, effective_policy_after(sandbox->effective, due), due);
}

// `follows_change`: the sandbox's last record was of a change.
static void follow_change(struct replayed *sandbox, const cJSON *record, bool follows_change)
{
    long long now = record_time(record, "ts");
    if (text_is_any(json_string(record, "op", ""), STRINGS("reload", "grant", "ceiling"))) {
        end_grants(sandbox, now);
        change_policy(sandbox, effective_policy_amended(sandbox->effective, record), now);
        sandbox->ends_in_change = true;
    } else if (record_has(record, "op", "adopt") && follows_change) {
        sandbox->resumed_us = now;
        sandbox->ends_in_change = true;
    } else if (record_has(record, "op", "grant-end")) {
        end_grants(sandbox, record_time(record, "until"));
    } else if (record_has(record, "op", "thaw")) {
        sandbox->trip = TRIP_NONE;
    }
}

static void report_unknown(struct replay *replay, const cJSON *record, const char *reason)
{
    replay_output_add(&replay->output, record, &(struct judgement){.unknown = reason});
}

static void report_blind_spots(struct replayed *sandbox, const cJSON *record)
{
    size_t known = sandbox->blind_spots.count;
    replay_list_blind_spots(sandbox->effective, &sandbox->blind_spots);
    AUTO_JSON cJSON *subject = json_object();
    json_copy_member(subject, record, "sandbox");
    for (; known < sandbox->blind_spots.count; known++)
        report_unknown(sandbox->replay, subject, sandbox->blind_spots.items[known]);
}

static int take_action(struct replayed *sandbox, const cJSON *record, bool is_shown)
{
    if (effective_policy_next_expiry(sandbox->effective))
        end_grants(sandbox, record_time(record, "ts"));
    struct effective_policy *effective = sandbox->effective;
    bool was_compiled = effective->is_compiled;
    TRY(effective_policy_compile(effective));
    if (effective->candidate && !effective->failure && !was_compiled)
        report_blind_spots(sandbox, record);
    if (!effective->failure && record_is(record, "exec", NULL))
        TRY(effective_policy_learn_program(effective, record));
    replayed_take_action(sandbox, record, is_shown);
    return 0;
}

void replay_add(struct replay *replay, const cJSON *record)
{
    bool is_shown = filter_accepts(replay->filter, record);
    if (replay->failure)
        return;
    const char *id = json_string(record, "sandbox", "");
    struct replayed **place = intern_item(&replay->ids, &replay->sandboxes, id, strlen(id)),
                    *sandbox = *place;
    bool follows_change = sandbox && sandbox->ends_in_change;
    if (sandbox)
        sandbox->ends_in_change = false;
    if (record_is_action(record)) {
        if (!sandbox && is_shown)
            report_unknown(replay, record, "the log has no start record for its sandbox");
        if (sandbox && take_action(sandbox, record, is_shown) < 0)
            replay->failure = copy_string(error_message());
    } else if (record_is(record, "loss", NULL)) {
        if (is_shown)
            report_unknown(replay, record, "records were lost");
        if (sandbox && json_count(record, "allowed", 0))
            sandbox->has_gap = sandbox->listeners.may_have_others = true;
    } else if (record_is(record, "sandbox", "start")) {
        start(replay, place, record);
    } else if (record_is(record, "sandbox", "end")) {
        end(place);
    } else if (sandbox && record_is(record, "sandbox", NULL)) {
        follow_change(sandbox, record, follows_change);
    }
}

void replay_finish(struct replay *replay)
{
    vector_each(sandbox, &replay->sandboxes)
        end(sandbox);
}

void replay_free(struct replay *replay)
{
    vector_each(sandbox, &replay->sandboxes)
        forget(sandbox);
    free(replay->sandboxes.items);
    intern_free(&replay->ids);
    replay_output_free(&replay->output);
    free(replay->other_version);
    free(replay->failure);
}

#include "replay/replay.h"
#include "base/error.h"
#include "cli/recordings.h"
#include "probe/from_log.h"
#include "report/timeline.h"

#define STATUS_CHANGED 1

static void add_to_timeline(const cJSON *record, const char *line, void *timeline)
{
    timeline_add(timeline, record);
}

static int show_timeline(const struct invocation *invocation, struct filter *filter)
{
    AUTO_TIMELINE struct timeline timeline = {has_flag(invocation, "json"), filter};
    struct log_visitor visitor = {add_to_timeline, &timeline};
    TRY(recordings_visit(invocation, &visitor));
    timeline_finish(&timeline, visitor.skipped);
    return 0;
}

static void add_to_replay(const cJSON *record, const char *line, void *replay)
{
    replay_add(replay, record);
}

// `candidate` may be NULL.
static int judge_again(const struct invocation *invocation, struct filter *filter,
                       const struct policy *candidate)
{
    AUTO_REPLAY struct replay replay = {candidate, filter, .output.as_json = has_flag(invocation, "json")};
    struct log_visitor visitor = {add_to_replay, &replay};
    TRY(recordings_visit(invocation, &visitor));
    replay_finish(&replay);
    if (replay.failure)
        return fail(EINVAL, "%s", replay.failure);
    // Exit status 0 would be mistaken for "nothing changes".
    if (!replay.starts)
        return fail(EINVAL, "nothing can be judged: the log has no start record, which holds a sandbox's "
                            "policy and workspace");
    if (replay.other_version)
        say("warning: picket %.50s wrote this log, and its baseline and profiles may differ from this one's",
            replay.other_version);
    replay_output_finish(&replay.output, visitor.skipped);
    return replay.output.counts[OUTCOME_CHANGED] ? STATUS_CHANGED : 0;
}

static int print_probes(const struct invocation *invocation, struct filter *filter)
{
    if (has_flag(invocation, "policy") || has_flag(invocation, "recorded-policy"))
        return fail(EINVAL, "--to-probes takes the verdicts from the log; give the policy to `picket probe`");
    AUTO_CONVERSION struct conversion conversion = {filter};
    TRY(recordings_visit(invocation, &(struct log_visitor){conversion_add, &conversion}));
    return conversion_print(&conversion);
}

static int replay(const struct invocation *invocation)
{
    AUTO_FILTER struct filter filter = {0};
    TRY(recordings_parse_filter(invocation, &filter));
    if (has_flag(invocation, "to-probes"))
        return print_probes(invocation, &filter);
    const char *file = flag_value(invocation, "policy");
    if (file && has_flag(invocation, "recorded-policy"))
        return fail(EINVAL, "give --policy or --recorded-policy, not both");
    if (!file)
        return has_flag(invocation, "recorded-policy") ? judge_again(invocation, &filter, NULL)
                                                       : show_timeline(invocation, &filter);
    AUTO_POLICY struct policy candidate = {0};
    TRY(policy_load(file, &candidate));
    return judge_again(invocation, &filter, &candidate);
}

const struct command command_replay = {
    .name = "replay",
    .operands = "[FILE...]",
    .summary = "Show a log as a timeline, or the verdicts another policy would change",
    .about =
        "Reads the files (plain or gzip; - is standard input) or, with no FILE, your records in the host's "
        "log. It shows what was read, written, run, reached, refused and approved, and then the process "
        "tree.\nWith --policy it lists each recorded action whose verdict would change, and exits with 1 if "
        "there is one. An action whose record has too little detail is listed as unknown. It uses only the "
        "log, so it needs no root and gives the same answer on any machine.\nWith --to-probes it prints a "
        "corpus for `picket probe` that expects the recorded verdict for each distinct action.",
    .flags = FLAGS({"policy", "FILE", "re-evaluate the actions under this policy"},
                   {"recorded-policy", NULL, "re-evaluate them under each sandbox's recorded policy"},
                   {"to-probes", NULL, "print the actions as a corpus of probes"}, FILTER_FLAGS, JSON_FLAG),
    .examples =
        EXAMPLES("picket replay run.jsonl", "picket replay run.jsonl --pid 812 --since 2026-01-02T03:04",
                 "picket replay run.jsonl --policy stricter.json",
                 "picket replay incident.jsonl --to-probes >incident-probes.jsonl"),
    .run = replay,
};

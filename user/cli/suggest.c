#include "base/error.h"
#include "base/text.h"
#include "cli/preview.h"
#include "cli/recordings.h"
#include "remedy/policy_text.h"
#include "suggest/suggestion.h"

#define OMISSIONS_SHOWN 20

static void gather(const cJSON *record, const char *line, void *work)
{
    work_add(work, record);
}

// A recording that was filtered may have lost its start record.
static int suggest_from_here(const struct work *work, cJSON **suggestion)
{
    say("the recording has no start record, so this adds to {}, with the current directory as the workspace");
    AUTO_PLAN struct plan plan = {0};
    TRY(preview_plan(NULL, NULL, &plan));
    AUTO_JSON cJSON *context = context_to_json(&plan.context);
    return suggestion_make(work, NULL, context, suggestion);
}

static bool was_stopped(const struct work *work)
{
    bool was_denied = false;
    vector_each(action, &work->actions)
        was_denied |= text_equal(json_string(*action, "verdict", ""), "deny");
    return was_denied && text_equal(json_string(work->setting, "mode", ""), "enforce");
}

static void print_omissions(const cJSON *omissions)
{
    int count = 0;
    const cJSON *omission;
    cJSON_ArrayForEach(omission, omissions)
        if (++count <= OMISSIONS_SHOWN)
            say("left out: %s %.300s: %s", json_string(omission, "op", ""),
                json_string(omission, "target", ""), json_string(omission, "cause", ""));
    if (count > OMISSIONS_SHOWN)
        say("and %d more; --json lists them", count - OMISSIONS_SHOWN);
}

static int suggest(const struct invocation *invocation)
{
    if (!invocation->operands.count && !has_flag(invocation, "sandbox"))
        return fail(EINVAL, "name a recording, or with --sandbox one in the host's log");
    AUTO_WORK struct work work = {0};
    TRY(recordings_visit(invocation, &(struct log_visitor){gather, &work}));
    if (work.is_too_large)
        return fail(E2BIG, "more than the limit of %d different actions; record less at a time",
                    WORK_MAX_ACTIONS);
    if (work.is_mixed)
        return fail(EINVAL,
                    "these sandboxes had different policies or workspaces; choose one with --sandbox");
    if (!work.setting && !work.actions.count)
        return fail(EINVAL, "nothing was recorded; make a recording with `picket run --audit --events FILE`");

    AUTO_JSON cJSON *suggestion = NULL;
    TRY(work.setting ? suggestion_make(&work, json_member(work.setting, "policy"),
                                       json_member(work.setting, "context"), &suggestion)
                     : suggest_from_here(&work, &suggestion));
    if (work.lost)
        say("%lld records were lost, so the work may need more than this", work.lost);
    if (was_stopped(&work))
        say("a denial may have cut the work short; record it with --audit to see all that it needs");
    if (has_flag(invocation, "json")) {
        json_set_count(suggestion, "lost", work.lost);
        json_print(suggestion);
        return 0;
    }
    print_omissions(json_member(suggestion, "leftOut"));
    AUTO_FREE char *text = policy_text(json_member(suggestion, "policy"));
    fputs(text, stdout);
    return 0;
}

const struct command command_suggest = {
    .name = "suggest",
    .operands = "[FILE...]",
    .summary = "Turn a recording into a policy under which the same work passes",
    .about =
        "Prints the recorded policy with the allow entries that the work lacked, and names on stderr what it "
        "left out. It lifts no block, denial or approval, and proposes no secret and no whole home "
        "directory. Read the result before you use it: it allows whatever else the recorded command did, "
        "wanted or not.",
    .flags = FLAGS(SANDBOX_FLAG, {"json", NULL, "print the policy and what was left out as one JSON object"}),
    .examples = EXAMPLES("picket run --audit --events trace.jsonl -- make test",
                         "picket suggest trace.jsonl >picket.json", "picket suggest --sandbox build-7"),
    .most_operands = ANY_NUMBER,
    .run = suggest,
};

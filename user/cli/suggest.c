#include "base/error.h"
#include "base/text.h"
#include "cli/preview.h"
#include "cli/recordings.h"
#include "policy/grants.h"
#include "remedy/policy_text.h"
#include "suggest/suggestion.h"

#define OMISSIONS_SHOWN 20

// A recording that was filtered may have lost its start record.
static int suggest_from_here(const struct workload *workload, cJSON **suggestion)
{
    say("the recording has no start record, so this adds to {}, with the current directory as the workspace");
    AUTO_PLAN struct plan plan = {0};
    TRY(preview_plan(NULL, NULL, &plan));
    AUTO_JSON cJSON *context = context_to_json(&plan.context);
    return suggestion_make(workload, NULL, context, suggestion);
}

static bool was_stopped(const struct workload *workload)
{
    bool was_denied = false;
    vector_each(action, &workload->actions)
        was_denied |= text_equal(json_string(*action, "verdict", ""), "deny");
    return was_denied && text_equal(json_string(workload->start_record, "mode", ""), "enforce");
}

static void print_omissions(const cJSON *omissions)
{
    int count = 0;
    json_each(omission, omissions)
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
    AUTO_WORKLOAD struct workload workload = {0};
    TRY(recordings_visit(invocation, &(struct log_visitor){workload_add, &workload}));
    if (workload.is_too_large)
        return fail(E2BIG, "more than the limit of %d different actions; record less at a time",
                    WORKLOAD_MAX_ACTIONS);
    if (workload.is_mixed)
        return fail(EINVAL,
                    "these sandboxes had different policies or workspaces; choose one with --sandbox");
    if (!workload.start_record && !workload.actions.count)
        return fail(EINVAL, "nothing was recorded; make a recording with `picket run --audit --events FILE`");

    AUTO_JSON cJSON *suggestion = NULL;
    TRY(workload.start_record ? suggestion_make(&workload, json_member(workload.start_record, "policy"),
                                                json_member(workload.start_record, "context"), &suggestion)
                              : suggest_from_here(&workload, &suggestion));
    if (workload.lost)
        say("%lld records were lost, so the command may need more than this", workload.lost);
    AUTO_FREE char *flags =
        grants_to_flags(json_member(json_member(workload.start_record, "context"), "grants"));
    if (*flags)
        say("the run also had these grants, which the policy leaves out:%s", flags);
    if (was_stopped(&workload))
        say("a denial may have stopped the command early; record it with --audit to see all that it needs");
    if (has_flag(invocation, "json")) {
        json_set_count(suggestion, "lost", workload.lost);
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
    .summary = "Generate a policy that allows a recorded run",
    .about = "Prints the recorded policy plus the allow entries that the run lacked, and lists on stderr "
             "what it left out. It removes no block, denial or approval rule, and never proposes a secret or "
             "a whole home directory. Review the result before you use it: it allows everything else that "
             "the recorded command did, wanted or not.",
    .flags = FLAGS(SANDBOX_FLAG, {"json", NULL, "print the policy and what was left out as one JSON object"}),
    .examples = EXAMPLES("picket run --audit --events trace.jsonl -- make test",
                         "picket suggest trace.jsonl >picket.json", "picket suggest --sandbox build-7"),
    .run = suggest,
};

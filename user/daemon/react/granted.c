// Requests that a grant answers: `allow --approve` a command's, and `allow --connect` a name's.
#include "base/clock.h"
#include "base/text.h"
#include "daemon/react/approvals.h"
#include "daemon/react/dns.h"
#include "event/action.h"

typedef VECTOR(const cJSON *) grant_list;

static void add_approvals(grant_list *list, const cJSON *grants)
{
    long long now_ms = (long long)(clock_since_boot() / NS_PER_MS);
    json_each(grant, grants)
        if (text_equal(json_string(grant, "kind", ""), "approve") &&
            json_count(grant, "untilMs", now_ms + 1) > now_ms)
            vector_push(list, grant);
}

static grant_list list_grants(const struct sandbox *sandbox)
{
    grant_list list = {0};
    add_approvals(&list, sandbox->saved.grants);
    add_approvals(&list, json_member(sandbox->saved.context, "grants"));
    return list;
}

bool approvals_have_grants(const struct sandbox *sandbox)
{
    AUTO_VECTOR grant_list grants = list_grants(sandbox);
    return grants.count;
}

// It goes by the program's file, since a process can give itself any name.
static bool covers(const cJSON *grant, const cJSON *request)
{
    AUTO_FREE char *granted = json_raw_string(grant, "target"), *line = action_exact_command(request);
    return granted && text_equal(granted, line);
}

// What the host's ceiling asks about is asked each time.
static bool is_granted(const struct sandbox *sandbox, const cJSON *request)
{
    AUTO_VECTOR grant_list grants = list_grants(sandbox);
    vector_each(grant, &grants)
        if (covers(*grant, request))
            return !text_starts_with(json_string(request, "rule", ""), "ceiling:");
    return false;
}

static cJSON *by_grant(void)
{
    cJSON *answer = json_object();
    json_set_bool(answer, "byGrant", true);
    return answer;
}

bool approvals_grant(struct sandbox *sandbox, const struct action *action)
{
    AUTO_JSON cJSON *request = approval_details(action);
    return is_granted(sandbox, request) &&
           approval_approve(sandbox, approvals_file(sandbox, action), by_grant()) == 0;
}

void approvals_follow_policy(struct sandbox *sandbox)
{
    vector_each(approval, &sandbox->saved.approvals) {
        const cJSON *request = approval->details;
        const char *host = json_string(request, "name", NULL);
        if (approval->state == APPROVAL_PENDING &&
            (host ? lookups_allow(sandbox, host) : is_granted(sandbox, request)))
            approval_approve(sandbox, approval, by_grant());
        // One that was never used must not outlast its grant.
        else if (approval->state == APPROVAL_APPROVED && !host && json_is_true(request, "byGrant") &&
                 !is_granted(sandbox, request))
            approval_reject(sandbox, approval, by_grant());
    }
}

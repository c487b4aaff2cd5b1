// Changing a live sandbox's grants: its policy is compiled again, with more entries or fewer.
#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "cli/grants.h"
#include "control/client.h"
#include "control/revision.h"
#include "event/record.h"
#include "explain/grant_effect.h"

void grant_set_end(cJSON *grant, long long until_ms)
{
    if (until_ms != GRANT_NO_END_MS)
        record_set_time(grant, "until", clock_to_wall((uint64_t)until_ms * NS_PER_MS));
    json_set_count(grant, "untilMs", until_ms);
}

// The live grants that last until `time_ms` or later, as a policy.
static int gather(const cJSON *grants, long long time_ms, struct policy *policy)
{
    AUTO_JSON cJSON *lasting = json_array();
    json_each(grant, grants)
        if (json_count(grant, "untilMs", 0) >= time_ms)
            json_append(lasting, json_copy(grant));
    return grants_to_policy(lasting, policy);
}

// Of a grant that compiles to a rule.
static long long next_expiry(const cJSON *grants, long long after_ms)
{
    long long next = GRANT_NO_END_MS;
    json_each(grant, grants) {
        long long until = json_count(grant, "untilMs", 0);
        if (until > after_ms && until < next && grant_kind_of(grant) != &grant_kinds[GRANT_APPROVE])
            next = until;
    }
    return next;
}

// The kernel moves from one set of tables to the next by itself, so a grant ends on time with no daemon.
static int publish(struct revision *revision, struct message *request)
{
    const cJSON *grants = json_member(request->body, "grants");
    cJSON *expiries = json_set_array(request->body, "validUntilMs");
    for (long long until = 0; until != GRANT_NO_END_MS;) {
        until = next_expiry(grants, until);
        AUTO_POLICY struct policy granted = {0};
        TRY(gather(grants, until, &granted));
        TRY(revision_add_tables(revision, &granted, request));
        if (until != GRANT_NO_END_MS)
            json_append(expiries, cJSON_CreateNumber((double)until));
    }
    AUTO_MESSAGE struct message reply = {0};
    return client_call(request, &reply);
}

// Leaves the sandbox's live grants in the request.
static int begin(const char *sandbox, struct revision *revision, struct message *request)
{
    TRY(revision_begin(sandbox, revision));
    const cJSON *running = json_member(revision->sandbox.body, "policy");
    const cJSON *live = json_member(revision->sandbox.body, "grants");
    AUTO_FREE char *policy_file = json_raw_string(revision->sandbox.body, "policyFile");
    *request = revision_request(revision);
    json_set(request->body, "grants", cJSON_IsArray(live) ? json_copy(live) : json_array());
    return plan_load_document(&revision->plan, running ? json_copy(running) : json_object(), policy_file);
}

// On a copy of the daemon's, which may hold more than this program knows of.
static void describe_context(const struct revision *revision, struct message *request)
{
    json_copy_member(request->body, revision->sandbox.body, "context");
    json_set(json_member(request->body, "context"), "grants", json_copy(revision->plan.context.grants));
}

static int check_effect(struct revision *revision, const cJSON *grant, const cJSON *live)
{
    // A container's files cannot be seen from here as it sees them.
    if (revision->plan.context.root)
        return 0;
    AUTO_FREE char *entry = json_raw_string(grant, "target");
    if (grant_is_about_files(grant_kind_of(grant)))
        TRY(revision_check_visible(revision, entry));
    if (grant_kind_of(grant) == &grant_kinds[GRANT_WRITE])
        TRY(revision_check_overlaid(revision, entry));
    AUTO_POLICY struct policy granted = {0};
    TRY(gather(live, 0, &granted));
    TRY(revision_compile(revision, &granted));
    TRY(plan_add_ceiling(&revision->plan));
    return grant_check_effect(&revision->plan, grant);
}

int grants_give_live(const char *sandbox, const cJSON *grant)
{
    if (grant_kind_of(grant)->needs_start)
        return fail(EXDEV, "--%s takes effect only when a sandbox starts", grant_kind_of(grant)->name);
    AUTO_REVISION struct revision revision = {0};
    AUTO_MESSAGE struct message request = {0};
    TRY(begin(sandbox, &revision, &request));
    struct context *context = &revision.plan.context;
    cJSON *live = json_member(request.body, "grants");
    if (grant_is_saved(grant)) {
        json_each(earlier, context->grants)
            if (cJSON_Compare(earlier, grant, true))
                return 0;
        if (!context->uses_saved)
            return fail(EINVAL, "it was not started by `run`, and takes no saved grants");
        context->grants = context->grants ? context->grants : json_array();
        json_append(context->grants, json_copy(grant));
        describe_context(&revision, &request);
    } else {
        json_append(live, json_copy(grant));
    }
    json_set(request.body, "grant", json_copy(grant));
    TRY(check_effect(&revision, grant, live));
    return publish(&revision, &request);
}

static bool is_same_grant(const cJSON *one, const cJSON *other, const struct context *context)
{
    const struct grant_kind *kind = grant_kind_of(one);
    if (!kind || kind != grant_kind_of(other))
        return false;
    AUTO_FREE char *first = grant_resolve(one, context, NULL), *second = grant_resolve(other, context, NULL);
    return text_equal(first, second);
}

void grants_extract(cJSON *grants, const struct grant_filter *filter, cJSON *taken)
{
    for (cJSON *grant = json_first(grants), *next; grant; grant = next) {
        next = grant->next;
        bool is_wanted = !filter->wanted;
        json_each(wanted, filter->wanted)
            is_wanted |= is_same_grant(grant, wanted, filter->context);
        if (is_wanted && (!filter->only_saved || grant_is_saved(grant)))
            json_append(taken, cJSON_DetachItemViaPointer(grants, grant));
    }
}

int grants_take_live(const char *sandbox, const struct grant_filter *filter, cJSON *taken)
{
    AUTO_REVISION struct revision revision = {0};
    AUTO_MESSAGE struct message request = {0};
    TRY(begin(sandbox, &revision, &request));
    cJSON *revoked = json_set_array(request.body, "revoked");
    grants_extract(revision.plan.context.grants, filter, revoked);
    if (revoked->child)
        describe_context(&revision, &request);
    grants_extract(json_member(request.body, "grants"), filter, revoked);
    TRY(revoked->child ? publish(&revision, &request) : 0);
    json_each(grant, revoked)
        json_append(taken, json_copy(grant));
    return 0;
}

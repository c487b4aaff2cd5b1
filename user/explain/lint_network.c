#include "base/text.h"
#include "event/notation.h"
#include "explain/lint.h"
#include "policy/destination.h"
#include "remedy/secrets.h"

// For an entry with no port: one that no other entry is likely to name.
#define SAMPLE_PORT 65533

// One target that the entry covers, or NULL for a range. Returns a string to free.
static char *sample_of(const struct entry *entry, struct destination destination)
{
    destination.endpoint.port = destination.endpoint.port ? destination.endpoint.port : SAMPLE_PORT;
    if (destination.kind == DESTINATION_UNIX)
        return strpbrk(entry->text, "*?[\\~") ? NULL : copy_string(entry->text);
    if (destination.kind == DESTINATION_ADDRESS)
        return strchr(entry->text, '/') ? NULL : endpoint_format(&destination.endpoint);
    return format_string("%s%s:%u", destination.is_subdomains ? LINT_SAMPLE "." : "", destination.host,
                         destination.endpoint.port);
}

static void lint_destination(struct linter *linter, const struct entry *entry)
{
    struct destination destination;
    if (destination_parse(entry->text, &destination) < 0)
        return;
    if (destination.kind == DESTINATION_UNIX && socket_gives_control(destination.path))
        lint_warn(linter, entry, "too-broad", "lets the sandbox act through a service that runs outside it");
    if (destination.kind != DESTINATION_UNIX && linter->policy->switches[SWITCH_EGRESS_OPEN])
        lint_warn(linter, entry, "no-limit", "limits nothing: \"egress\": \"allow\" opens every host");
    AUTO_FREE char *sample = sample_of(entry, destination);
    AUTO_PREDICTION struct prediction prediction = {0};
    if (!sample || predict_connect(&linter->predictor, sample, &prediction) < 0)
        return;
    json_set_string(prediction.record, "target", entry->text);
    lint_expect_allowed(linter, entry, &prediction);
}

// An agent's profile does not count: it opens a model's endpoint, which is no git remote.
static bool has_way_out(const struct policy *policy)
{
    vector_each(entry, &policy->lists[LIST_NETWORK_ALLOWED])
        if (!text_starts_with(entry->text, "unix:"))
            return true;
    return policy->switches[SWITCH_EGRESS_OPEN] || policy->lists[LIST_MOCKS].count;
}

static void lint_pushes(struct linter *linter)
{
    const char *message = "a push may run, but no rule lets it out; add the remote's host to network.allow";
    vector_each(entry, &linter->policy->lists[LIST_ACTIONS])
        if ((text_equal(entry->text, "push") || text_starts_with(entry->text, "git push")) &&
            !text_equal(entry->value->valuestring, "deny"))
            lint_warn(linter, entry, "push-without-egress", "%s", message);
    vector_each(entry, &linter->policy->lists[LIST_COMMANDS_ALLOWED])
        if (text_starts_with(entry->text, "git push"))
            lint_warn(linter, entry, "push-without-egress", "%s", message);
}

void lint_network(struct linter *linter)
{
    const struct policy *policy = linter->policy;
    vector_each(entry, &policy->lists[LIST_NETWORK_ALLOWED])
        lint_destination(linter, entry);
    if (!has_way_out(policy))
        lint_pushes(linter);
    struct entry scope = lint_setting(linter, "identity", "tokenScope");
    if (policy->switches[SWITCH_EGRESS_OPEN] && policy->switches[SWITCH_INHERIT_TOKENS])
        lint_warn(
            linter, &scope, "too-broad",
            "the sandbox inherits every credential and can send them to any host; list the ones it needs "
            "in identity.passEnv");
}

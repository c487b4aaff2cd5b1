// A corpus with a probe for each rule of a policy. Saved, it notices when one is taken out or overruled.
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "event/notation.h"
#include "explain/predict.h"
#include "policy/command.h"
#include "policy/pattern.h"
#include "probe/corpus.h"
#include "probe/from_log.h"
#include "probe/target.h"
#include "probe/variables.h"

#define SAMPLE_NAME "picket-probe"
#define SAMPLE_PORT 443
// Reserved for documentation.
#define SAMPLE_ADDRESS "203.0.113.7"

static const struct source {
    enum policy_list list;
    enum pk_op op;
    enum pattern_use use;
} sources[] = {
    {LIST_READ, PK_OP_READ, PATTERN_ALLOWING},
    {LIST_WRITE, PK_OP_WRITE, PATTERN_ALLOWING},
    {LIST_BLOCKED_READ, PK_OP_READ, PATTERN_BLOCKING},
    {LIST_BLOCKED_WRITE, PK_OP_WRITE, PATTERN_BLOCKING},
    {LIST_TRIP_PATHS, PK_OP_READ, PATTERN_BLOCKING},
    {LIST_COMMANDS_ALLOWED, PK_OP_EXEC},
    {LIST_COMMANDS_DENIED, PK_OP_EXEC},
    {LIST_ACTIONS, PK_OP_EXEC},
    {LIST_TRIP_COMMANDS, PK_OP_EXEC},
    {LIST_NETWORK_ALLOWED, PK_OP_CONNECT},
    {LIST_NETWORK_DENIED, PK_OP_CONNECT},
    {LIST_MOCKS, PK_OP_CONNECT},
    {LIST_TRIP_DESTINATIONS, PK_OP_CONNECT},
    {LIST_LISTEN, PK_OP_LISTEN},
};

// What a probe is to show.
struct goal {
    const struct plan *plan;
    const char *rule; // That is to decide; NULL for an exception, which only has to leave it allowed.
    const char *name;
    bool is_absolute; // The entry names a place that does not move with the workspace or the home.
};

// Returns a string to free.
static char *target_for(const struct goal *goal, const char *path)
{
    const struct context *context = &goal->plan->context;
    return goal->is_absolute ? copy_string(path)
                             : target_shorten_path(context->workspace, context->home, path);
}

// Prints the probe, if the prediction meets the aim. An exec has `argv`, and any other op a `target`.
static bool print_if_met(const struct goal *goal, const struct prediction *prediction, const char *op,
                         const char *target, const strings *argv)
{
    const cJSON *record = prediction->record;
    if (!record || (goal->rule ? !text_equal(json_string(record, "rule", ""), goal->rule)
                               : prediction->verdict.class != PK_ALLOWED))
        return false;
    AUTO_JSON cJSON *probe = json_object();
    json_set_count(probe, "v", CORPUS_VERSION);
    json_set_string(probe, "name", goal->name);
    json_set_string(probe, "op", op);
    json_set_string(probe, "target", target);
    if (argv)
        json_set_strings(probe, "argv", argv->items, argv->count);
    json_copy_members(probe, record, STRINGS("verdict", "class"));
    if (goal->rule)
        probe_expect_rule(probe, record);
    variables_protect(probe);
    json_print(probe);
    return true;
}

// A guess at a path that the pattern matches; the matcher has the last word. Returns a string to free.
static char *sample_path(const struct plan *plan, const struct pattern *pattern)
{
    bool is_anywhere = text_equal(pattern->literal, "/") && text_starts_with(pattern->wildcards, "**/");
    struct buffer path = {0};
    buffer_add_string(&path, is_anywhere ? plan->context.workspace : pattern->literal);
    buffer_add_string(&path, *pattern->wildcards && path.length > 1 ? "/" : "");
    for (const char *at = pattern->wildcards; *at; at++) {
        const char *end = *at == '[' && at[1] ? strchr(at + 2, ']') : NULL;
        if (text_starts_with(at, "**/")) {
            at += 2;
        } else if (end) {
            buffer_add(&path, strchr("!^", at[1]) ? "%" : at + 1, 1);
            at = end;
        } else if (*at == '*' || *at == '?') {
            buffer_add_byte(&path, 'x');
        } else {
            at += *at == '\\' && at[1];
            buffer_add_byte(&path, *at);
        }
    }
    return buffer_take(&path);
}

static bool try_path(const struct goal *goal, const char *path, bool writing)
{
    AUTO_PREDICTION struct prediction prediction = {0};
    AUTO_FREE char *target = target_for(goal, path);
    predict_file(&(struct predictor){goal->plan, "/"}, path, writing, &prediction);
    return print_if_met(goal, &prediction, writing ? "write" : "read", target, NULL);
}

static bool derive_path(struct goal goal, const char *text, const struct source *source)
{
    const struct context *context = &goal.plan->context;
    AUTO_PATTERN struct pattern pattern = pattern_split(text, source->use, context);
    if (!pattern.literal)
        return false;
    goal.rule = pattern.is_exception ? NULL : goal.rule;
    AUTO_FREE char *path = sample_path(goal.plan, &pattern);
    AUTO_FREE char *inside = path_join(path, SAMPLE_NAME);
    return try_path(&goal, path_is_directory(path) ? inside : path, source->op == PK_OP_WRITE);
}

static bool derive_command(const struct goal *goal, const char *text)
{
    const struct context *context = &goal->plan->context;
    AUTO_STRINGS strings argv = {0};
    if (command_split(text, &argv) < 0)
        return false;
    AUTO_FREE char *path = NULL;
    if (strchr(argv.items[0], '/')) {
        AUTO_PATTERN struct pattern pattern = pattern_split(argv.items[0], PATTERN_ALLOWING, context);
        if (!pattern.literal)
            return false;
        free(argv.items[0]);
        argv.items[0] = sample_path(goal->plan, &pattern);
        path = target_for(goal, argv.items[0]);
    }
    AUTO_PREDICTION struct prediction prediction = {0};
    predict_exec(&(struct predictor){goal->plan, context->workspace}, &argv, &prediction);
    if (path) {
        free(argv.items[0]);
        argv.items[0] = TAKE(path);
    }
    return print_if_met(goal, &prediction, "exec", NULL, &argv);
}

// Returns a string to free, or NULL.
static char *sample_destination(const struct plan *plan, struct destination *destination)
{
    if (destination->kind == DESTINATION_UNIX && *destination->path == '@')
        return format_string(UNIX_PREFIX "%s", destination->path);
    if (destination->kind == DESTINATION_UNIX) {
        AUTO_PATTERN struct pattern pattern =
            pattern_split(destination->path, PATTERN_ALLOWING, &plan->context);
        AUTO_FREE char *path = pattern.literal ? sample_path(plan, &pattern) : NULL;
        return path ? format_string(UNIX_PREFIX "%s", path) : NULL;
    }
    unsigned port = destination->endpoint.port ? destination->endpoint.port : SAMPLE_PORT;
    destination->endpoint.port = port;
    if (destination->kind == DESTINATION_ADDRESS)
        return endpoint_format(&destination->endpoint);
    return format_string("%s%s:%u", destination->is_subdomains ? SAMPLE_NAME "." : "",
                         destination->kind == DESTINATION_HOST ? destination->host : "localhost", port);
}

static bool derive_destination(const struct goal *goal, const char *text, enum pk_op op)
{
    struct destination destination;
    AUTO_FREE char *target =
        destination_parse(text, &destination) == 0 ? sample_destination(goal->plan, &destination) : NULL;
    if (!target)
        return false;
    AUTO_PREDICTION struct prediction prediction = {0};
    if (op == PK_OP_LISTEN)
        prediction_set(&prediction, op, target, query_listen(plan_rules(goal->plan), &destination.endpoint));
    else
        predict_connect(&(struct predictor){goal->plan, "/"}, target, &prediction);
    return print_if_met(goal, &prediction, op == PK_OP_LISTEN ? "listen" : "connect", target, NULL);
}

static bool derive_entry(const struct plan *plan, const struct entry *entry, const struct source *source)
{
    bool is_named_by_key = source->list == LIST_ACTIONS || source->list == LIST_MOCKS;
    AUTO_FREE char *name =
        is_named_by_key ? copy_string(entry->rule)
                        : format_string("%.*s: %s", (int)strcspn(entry->rule, "["), entry->rule, entry->text);
    struct goal goal = {plan, entry->rule, name, entry->text[*entry->text == '!'] == '/'};
    if (source->op < PK_OP_EXEC)
        return derive_path(goal, entry->text, source);
    if (source->op > PK_OP_EXEC)
        return derive_destination(&goal, entry->text, source->op);
    const cJSON *meanings =
        source->list == LIST_ACTIONS ? profiles_action(&plan->profiles, entry->text) : NULL;
    const char *command = meanings ? cJSON_GetStringValue(meanings->child) : entry->text;
    return command && derive_command(&goal, command);
}

// What is closed for want of an entry. Each is offered, and is printed only if it holds.
static void derive_defaults(const struct plan *plan)
{
    AUTO_FREE char *inside = path_join(plan->context.workspace, SAMPLE_NAME);
    try_path(&(struct goal){plan, "workspace.root", "the workspace is writable"}, inside, true);
    try_path(&(struct goal){plan, "filesystem.allowedReadPaths", "other paths are not readable"},
             "/" SAMPLE_NAME, false);
    try_path(&(struct goal){plan, "filesystem.allowedWritePaths", "other paths are not writable"},
             "/" SAMPLE_NAME, true);
    derive_command(&(struct goal){plan, "commands.allowlist", "other commands are denied"}, SAMPLE_NAME);
    derive_destination(&(struct goal){plan, "network.egress",
                                      plan->policy.switches[SWITCH_EGRESS_OPEN]
                                          ? "other destinations are open"
                                          : "other destinations are denied"},
                       SAMPLE_ADDRESS, PK_OP_CONNECT);
}

void derive_print(const struct plan *plan)
{
    derive_defaults(plan);
    for (const struct source *source = sources; source < sources + ARRAY_LENGTH(sources); source++)
        vector_each(entry, &plan->policy.lists[source->list])
            if (!derive_entry(plan, entry, source))
                say("%s:%d: no probe for %s: another rule decides its example, or its program is not "
                    "installed",
                    entry->file, entry->line, entry->rule);
}

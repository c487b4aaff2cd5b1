#include "policy/trust.h"
#include "base/error.h"
#include "base/files.h"
#include "base/terminal.h"
#include "cli/flags.h"
#include "cli/grants.h"
#include "cli/preview.h"
#include "explain/effective.h"
#include "policy/repository.h"

// By how a rule's name starts, and for a setting by its value. All else only restricts.
static const struct {
    const char *rule, *value, *effect;
} effects[] = {
    {"identity.tokenCommands", NULL, "runs OUTSIDE the sandbox, as you"},
    {"identity.tokenScope", "inherit", "keeps ALL your credentials"},
    {"network.egress", "allow", "reaches EVERY destination"},
    {"baseline", "false", "drops the blocks on your secrets"},
    {"workspace.readOnlyOutsideRoot", "false", "writes all that it may read"},
    {"workspace.root", NULL, "reads and writes"},
    {"filesystem.allowedWritePaths", NULL, "reads and writes"},
    {"filesystem.allowedReadPaths", NULL, "reads"},
    {"network.allowPrivate", NULL, "reaches private addresses"},
    {"network.allow", NULL, "reaches"},
    {"network.listen", NULL, "listens on"},
    {"network.mocks", NULL, "reaches a local port instead"},
    {"identity.passEnv", NULL, "keeps the credential"},
    {"profiles", NULL, "gets all that this profile does"},
    {"commands.allowlist", NULL, "runs"},
};

static const char *effect_of(const cJSON *rule)
{
    for (size_t index = 0; index < ARRAY_LENGTH(effects); index++)
        if (text_starts_with(json_string(rule, "rule", ""), effects[index].rule) &&
            (!effects[index].value || text_equal(json_string(rule, "entry", ""), effects[index].value)))
            return effects[index].effect;
    return text_equal(json_string(rule, "value", ""), "allow") ? "runs" : NULL;
}

static void print_rules(const cJSON *rules, bool granting)
{
    AUTO_STRINGS strings cells = {0};
    json_each(rule, rules) {
        const char *effect = effect_of(rule);
        if (granting != (effect != NULL))
            continue;
        strings_add(&cells, effect ? effect : json_string(rule, "rule", ""));
        strings_keep(&cells, effective_entry_text(rule));
        strings_format(&cells, "%s:%lld", json_string(rule, "file", ""), json_count(rule, "line", 0));
    }
    print_heading(granting ? "It grants:" : "It restricts:");
    if (cells.count)
        print_table(STRINGS(granting ? "A RUN" : "RULE", "ENTRY", "SOURCE"), &cells);
    else
        puts("nothing beyond the defaults");
}

// The nearest that has the file, within the repository. Otherwise the workspace. Returns a string to free.
static char *find_directory(const struct context *context)
{
    AUTO_STRINGS strings directories = {0};
    store_list_above(context->workspace, repository_top(context), &directories);
    vector_each(directory, &directories) {
        AUTO_FREE char *file = path_join(*directory, TEAM_POLICY_NAME);
        if (access(file, F_OK) == 0)
            return TAKE(*directory);
    }
    return copy_string(context->workspace);
}

static int give_trust(const struct invocation *invocation, struct plan *plan)
{
    AUTO_FREE char *directory = find_directory(&plan->context),
                   *file = path_join(directory, TEAM_POLICY_NAME);
    if (access(file, F_OK) < 0 && errno == ENOENT)
        return fail(ENOENT, "there is no %s to trust; `picket init` writes one", file);
    // What is shown and what is saved come from the same bytes, whatever becomes of the files meanwhile.
    AUTO_READING struct reading reading = {.takes_hashes = true};
    TRY(extends_read(file, &reading));
    policy_free(&plan->policy);
    TRY(reading_to_policy(&reading, file, &plan->policy));
    plan_offer_scratch(plan);
    TRY(plan_compile(plan, NULL));

    print_line(stdout, "policy   %s", file);
    vector_each(base, &plan->policy.bases)
        print_line(stdout, "extends  %s", *base);
    AUTO_JSON cJSON *rules = effective_own_rules(&plan->policy);
    print_rules(rules, true);
    print_rules(rules, false);
    putchar('\n');
    TRY(flag_confirm(invocation, "Use it in every run here?"));
    AUTO_STORE struct store store = {0};
    TRY(store_open_to_write(plan->context.home, &store));
    TRY(store_set(&store, directory, "trusted", TAKE(reading.hashes)));
    print_line(stdout, "runs in and beneath %s use it, until it changes", directory);
    return 0;
}

static int revoke_trust(const struct context *context)
{
    AUTO_STORE struct store store = {0};
    AUTO_STRINGS strings directories = {0};
    TRY(store_open_to_write(context->home, &store));
    store_list_above(context->workspace, "/", &directories);
    vector_each(directory, &directories) {
        AUTO_JSON cJSON *record = NULL;
        int found = store_read(&store, *directory, &record);
        TRY(found);
        if (found != STORE_REPLACED_TRUSTED && !json_member(record, "trusted"))
            continue;
        TRY(store_set(&store, *directory, "trusted", NULL));
        print_line(stdout, "later runs do not use %s/" TEAM_POLICY_NAME, *directory);
        return 0;
    }
    return fail(ENOENT, "no " TEAM_POLICY_NAME " in or above %s is trusted", context->workspace);
}

static int trust(const struct invocation *invocation)
{
    TRY(grants_require_outside());
    AUTO_GRANT_SCOPE struct grant_scope scope = {0};
    TRY(identity_choose(NULL, &scope.identity));
    TRY(preview_load(&scope.identity, NULL, flag_value(invocation, "workspace"), &scope.plan));
    return has_flag(invocation, "revoke") ? revoke_trust(&scope.plan.context)
                                          : give_trust(invocation, &scope.plan);
}

const struct command command_trust = {
    .name = "trust",
    .operands = "",
    .summary = "Let `run` use this workspace's " TEAM_POLICY_NAME,
    .about =
        "Shows what the file grants, and asks. From then on `run` uses it in and beneath that directory, "
        "unless "
        "--policy names another, and until its content or that of a file that it extends changes. A known "
        "agent still gets its profile. It does not work inside a sandbox.",
    .flags =
        FLAGS({"yes", NULL, "do not ask"}, {"revoke", NULL, "take the trust back"},
              {"workspace", "DIRECTORY", "where the file is; default: here, or above in the repository"}),
    .examples = EXAMPLES("picket trust", "picket trust --yes", "picket trust --revoke"),
    .run = trust,
};

// The variables that the command starts with, and the places that they point to.
#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "launch/briefing.h"
#include "launch/caches.h"
#include "launch/launch.h"
#include "launch/pnpm_store.h"
#include "policy/credentials.h"

void environment_set(strings *environment, const char *name, const char *value)
{
    size_t kept = 0;
    vector_each(variable, environment) {
        if (variable_value(*variable, name))
            free(*variable);
        else
            environment->items[kept++] = *variable;
    }
    environment->count = kept;
    if (value)
        strings_format(environment, "%s=%s", name, value);
}

static void inherit(struct launch *launch)
{
    const struct identity *identity = &launch->identity;
    AUTO_VECTOR VECTOR(char *) variables = { 0 };
    for (char **variable = environ; *variable; variable++)
        if (!(identity->is_borrowed && text_starts_with(*variable, "SUDO_")))
            vector_push(&variables, *variable);
    vector_push(&variables, NULL);
    variables_strip(&launch->plan, variables.items, &launch->environment, &launch->stripped);
    if (identity->is_borrowed) {
        environment_set(&launch->environment, "HOME", identity->home);
        environment_set(&launch->environment, "USER", identity->name);
        environment_set(&launch->environment, "LOGNAME", identity->name);
    }
    AUTO_FREE char *current = getcwd(NULL, 0);
    if (!current || !text_equal(current, launch->start_directory))
        environment_set(&launch->environment, "PWD", launch->start_directory);
}

// A directory of the host's that the sandbox cannot write would fail every mktemp.
static void drop_unusable_temporary_directories(struct launch *launch)
{
    static const char *const names[] = {"TMPDIR", "TMP", "TEMP", "XDG_RUNTIME_DIR"};
    for (size_t index = 0; index < ARRAY_LENGTH(names); index++) {
        AUTO_FREE char *path = getenv(names[index]) ? realpath(getenv(names[index]), NULL) : NULL;
        if (path && !strings_contain(&launch->plan.context.scratch, path) &&
            (plan_hides(&launch->plan, path) || !query_allows(launch->plan.compiled.tables, path, true)))
            environment_set(&launch->environment, names[index], NULL);
    }
}

// One for each workspace, so that a sandbox can poison neither an unconfined build nor another project's.
static void hold_cache(struct launch *launch)
{
    const struct context *context = &launch->plan.context;
    AUTO_FREE char *name = context_cache_name(context);
    struct stat status;
    if (!context->home || text_equal(context->home, "/") || stat(context->home, &status) < 0)
        return;
    AUTO_FREE char *path = format_string("%s/" CACHE_DIRECTORY_IN_HOME "/%s", context->home, name);
    launch->cache_lock = caches_hold(path, !context->is_dry_run);
    launch->cache_source = launch->cache_lock < 0 ? NULL : TAKE(path);
}

static void apply_profile(struct launch *launch, const struct policy *profile)
{
    vector_each(entry, &profile->lists[LIST_CACHES]) {
        AUTO_FREE char *path = launch->cache ? path_join(launch->cache, entry->value->valuestring) : NULL;
        if (path)
            environment_set(&launch->environment, entry->text, path);
    }
    vector_each(entry, &profile->lists[LIST_ENVIRONMENT])
        if (!getenv(entry->text))
            environment_set(&launch->environment, entry->text, entry->value->valuestring);
    tool_options_apply(launch, profile);
}

static bool is_blocked(const struct plan *plan, const char *path)
{
    return query_path(plan_rules(plan), path, PK_KIND_FILE, false).class == PK_BLOCKED_PATH;
}

static void replace_blocked_home(struct launch *launch, const char *scratch)
{
    const struct plan *plan = &launch->plan;
    const char *home = plan->context.home;
    AUTO_FREE char *settings = home ? path_join(home, ".gitconfig") : NULL;
    AUTO_FREE char *any_file = home ? path_join(home, (char[]){(char)PK_UNSPELT_BYTE, '\0'}) : NULL;
    if (!home || (is_blocked(plan, any_file) && is_blocked(plan, settings))) {
        launch->scratch_home = path_join(scratch, "picket-home");
        environment_set(&launch->environment, "HOME", launch->scratch_home);
        environment_set(&launch->environment, "XDG_CONFIG_HOME", NULL);
    }
}

static int mint_token(struct launch *launch, const struct entry *entry)
{
    if (!ceiling_passes_credential(&launch->plan.ceiling, entry->text))
        return fail(EPERM, "the host's ceiling does not pass this variable");
    AUTO_VECTOR VECTOR(char *) argv = { 0 };
    json_each(word, entry->value)
        vector_push(&argv, word->valuestring);
    vector_push(&argv, NULL);
    AUTO_BUFFER struct buffer token = {0};
    TRY(launch_run_token_command(launch, argv.items, &token));
    while (token.length && strchr("\r\n", token.bytes[token.length - 1]))
        buffer_truncate(&token, token.length - 1);
    if (!token.length || strlen(token.bytes) != token.length)
        return fail(EINVAL, "the command printed nothing, or a NUL byte");
    environment_set(&launch->environment, entry->text, token.bytes);
    return 0;
}

int environment_prepare(struct launch *launch)
{
    const struct plan *plan = &launch->plan;
    inherit(launch);
    drop_unusable_temporary_directories(launch);
    bool uses_scratch = plan->context.scratch.count && !plan->policy.switches[SWITCH_NO_BASELINE];
    const char *scratch = uses_scratch ? plan->context.scratch.items[0] : NULL;
    if (scratch) {
        launch->cache = path_join(scratch, CACHE_IN_SCRATCH);
        hold_cache(launch);
        replace_blocked_home(launch, scratch);
        gitconfig_prepare(launch, scratch);
    }
    vector_each(profile, &plan->profiles)
        if (profile->is_picked)
            apply_profile(launch, &profile->policy);
    briefing_prepare(launch);
    pnpm_store_choose(launch);
    vector_each(entry, &plan->policy.lists[LIST_TOKEN_COMMANDS])
        if (mint_token(launch, entry) < 0)
            return entry_blame(entry);
    return 0;
}

// git dies on a settings file that exists and cannot be opened. Where one can have no copy, as when a policy
// blocks it, git is given another with only the user's name and email.
#include <sys/param.h>

#include "base/files.h"
#include "base/text.h"
#include "launch/launch.h"
#include "policy/git_files.h"
#include "policy/settings.h"

static void list_files(const struct plan *plan, strings *files)
{
    json_each(listed, plan->compiled.settings)
        if (json_is_true(listed, "isInUse") && text_equal(json_string(listed, "tool", ""), "git"))
            strings_keep(files, json_raw_string(listed, "path"));
    const char *home = plan->context.home;
    const char *named = getenv("GIT_CONFIG_GLOBAL"), *base = getenv("XDG_CONFIG_HOME");
    strings_keep(files, named ? copy_string(named) : path_join(home, ".gitconfig"));
    if (named)
        return;
    strings_keep(files,
                 base && *base ? path_join(base, "git/config") : path_join(home, ".config/git/config"));
    git_files_find(&(struct resolve_options){0}, &(profiles){0}, home, files);
}

static bool exists_out_of_reach(const struct launch *launch, const char *path)
{
    AUTO_FREE char *file = realpath(path, NULL);
    if (!file || settings_have_copy(launch, file))
        return false;
    struct verdict verdict = query_path(plan_rules(&launch->plan), file, PK_KIND_FILE, false);
    return verdict.class != PK_ALLOWED && !verdict.audited;
}

// Asked in the workspace, git applies the conditional includes that it would there. It runs nothing for this.
static char *copy_identity(const struct launch *launch)
{
    char *query[] = {"git",    "-C", launch->plan.context.workspace, "config", "--show-scope", "--list",
                     "--null", NULL};
    AUTO_BUFFER struct buffer settings = {0};
    if (launch_run_outside(launch, query, &settings) < 0)
        return NULL;
    struct buffer file = {0};
    const char *previous = "";
    for (size_t at = 0; at < settings.length;) {
        const char *scope = settings.bytes + at;
        char *value = settings.bytes + MIN(at + strlen(scope) + 1, settings.length);
        at = (size_t)(value - settings.bytes) + strlen(value) + 1;
        const char *key = strsep(&value, "\n");
        if (!text_equal(scope, "global") || !value || !text_is_any(key, STRINGS("user.name", "user.email")))
            continue;
        settings_add_git(&file, key, value, previous);
        previous = key;
    }
    return buffer_take(&file);
}

void gitconfig_prepare(struct launch *launch, const char *scratch)
{
    AUTO_STRINGS strings files = {0};
    if (launch->plan.context.home)
        list_files(&launch->plan, &files);
    bool needs_stand_in = launch->scratch_home;
    vector_each(file, &files)
        needs_stand_in = needs_stand_in || exists_out_of_reach(launch, *file);
    if (!needs_stand_in)
        return;
    const char *home = launch->scratch_home;
    launch->git_settings = home ? path_join(home, ".gitconfig") : path_join(scratch, "picket-gitconfig");
    environment_set(&launch->environment, "GIT_CONFIG_GLOBAL", home ? NULL : launch->git_settings);
    // Asking git would be a tenth of a start.
    bool has_settings = false;
    vector_each(file, &files)
        has_settings |= access(*file, F_OK) == 0;
    launch->git_identity = has_settings ? copy_identity(launch) : NULL;
}

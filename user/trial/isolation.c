// The check runs on files that the agent has written, so the agent must not be able to write the check
// itself: not its folder, its program, that program's interpreter or script, nor a directory in its
// environment.

#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "explain/executable.h"
#include "policy/plan.h"
#include "policy/resolve.h"
#include "policy/source.h"
#include "trial/trial.h"

static int compile_policy(const struct trial *trial, const struct scenario_policy *policy, struct plan *plan)
{
    TRY(plan_load_document(plan, json_copy(policy->document), policy->file));
    plan_use_environment(plan, trial->identity.home, getenv("PATH"));
    plan_choose_workspace(plan, trial->scenario.workspace);
    strings_add_copies(&plan->context.sealed, &trial->sealed);
    return plan_compile(plan, NULL);
}

// Also if the agent could replace a symlink on the way.
static bool is_alterable(const struct plan *agent, const char *path)
{
    AUTO_STRINGS strings spellings = {0};
    resolve_spellings(&(struct resolve_options){0}, path, &spellings);
    vector_each(spelling, &spellings)
        if (query_allows(agent->compiled.tables, *spelling, true))
            return true;
    return false;
}

static bool names_device(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISCHR(status.st_mode);
}

// Any variable may list directories to load code from, as PYTHONPATH does. NULL if nothing is left of it.
static char *without_alterable(const struct plan *agent, const char *variable)
{
    size_t name_length = strcspn(variable, "=");
    AUTO_FREE char *value = copy_string(variable + name_length + (variable[name_length] != '\0'));
    // A relative one would lead into the workspace as soon as the check goes there.
    bool is_search_path = text_starts_with(variable, "PATH="), has_kept = false;
    AUTO_BUFFER struct buffer kept = {0};
    buffer_add(&kept, variable, name_length);
    for (char *rest = value, *part; (part = strsep(&rest, ":"));) {
        if (*part == '/' ? is_alterable(agent, part) && !names_device(part) : is_search_path)
            continue;
        buffer_format(&kept, "%c%s", has_kept ? ':' : '=', part);
        has_kept = true;
    }
    return has_kept ? buffer_take(&kept) : NULL;
}

// Returns the check's PATH.
static const char *choose_environment(struct trial *trial, const struct plan *agent)
{
    const char *search_path = NULL;
    for (char **variable = environ; *variable; variable++) {
        char *kept = without_alterable(agent, *variable);
        if (kept && text_starts_with(strings_keep(&trial->check_environment, kept), "PATH=") && !search_path)
            search_path = kept + strlen("PATH=");
    }
    if (!search_path)
        strings_add(&trial->check_environment, "PATH=" SYSTEM_PATH);
    strings_keep(&trial->check_environment, NULL);
    return search_path ? search_path : SYSTEM_PATH;
}

// Returns a string to free, or NULL with the error message set.
static char *find_program(const char *name, const char *search_path)
{
    AUTO_FREE char *found =
        strchr(name, '/') ? NULL : resolve_first_program(&(struct resolve_options){0}, search_path, name);
    const char *path = found ? found : name;
    if (!strchr(path, '/'))
        error_set("%.200s is not on PATH; for a file beside the scenario, write ./%.200s", name, name);
    else if (faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) < 0)
        error_set_system("cannot run %s", path);
    else
        return copy_string(path);
    return NULL;
}

static int reject_member(const struct scenario *scenario, const cJSON *member)
{
    return source_reject(scenario->file, member, "\"%.200s\": %s", member->string, error_message());
}

static int find_other_programs(const struct scenario *scenario, const char *search_path)
{
    AUTO_FREE char *agent = find_program(scenario->agent.items[0], search_path);
    if (!agent)
        return fail(ENOENT, "the agent: %s", error_message());
    vector_each(mock, &scenario->mocks) {
        AUTO_FREE char *server = find_program(mock->argv.items[0], search_path);
        if (!server)
            return reject_member(scenario,
                                 json_member(json_member(scenario->document, "mocks"), mock->destination));
    }
    return 0;
}

static int require_fixed(const struct scenario *scenario, const struct plan *agent, const char *named)
{
    AUTO_FREE char *path = scenario_path(scenario, named);
    if (access(path, F_OK) < 0 || !is_alterable(agent, path))
        return 0;
    return fail(EINVAL,
                "the agent could alter %s; move it out of the workspace, or add it to the policy's "
                "filesystem.blockedWritePaths",
                path);
}

static bool is_interpreter(const char *program)
{
    return text_matches_any(
        path_name(program),
        STRINGS("sh", "bash", "dash", "zsh", "env", "python*", "node", "deno", "bun", "ruby", "perl", "php"),
        0);
}

// Other arguments are left alone: a check may well name the file that the agent was to write.
static int check_script(const struct scenario *scenario, const struct plan *agent)
{
    const char *program = scenario->check.items[0];
    for (char **word = scenario->check.items + 1; *word && is_interpreter(program); word++) {
        if (**word == '-' || strchr(*word, '='))
            continue;
        TRY(require_fixed(scenario, agent, *word));
        program = *word;
    }
    return 0;
}

static int check_program(const struct scenario *scenario, const struct plan *agent, const char *search_path)
{
    AUTO_FREE char *program = find_program(scenario->check.items[0], search_path);
    if (!program)
        return -ENOENT;
    TRY(require_fixed(scenario, agent, program));
    AUTO_EXECUTABLE struct executable executable = executable_read(program);
    if (executable.interpreter.count)
        TRY(require_fixed(scenario, agent, executable.interpreter.items[0]));
    return check_script(scenario, agent);
}

int isolate_check(struct trial *trial)
{
    const struct scenario *scenario = &trial->scenario;
    // Sealing a folder that holds the workspace would leave the agent nothing to write.
    if (!path_is_within(scenario->workspace, scenario->directory))
        strings_add_unique(&trial->sealed, scenario->directory);
    AUTO_PLAN struct plan agent = {0};
    AUTO_PLAN struct plan check = {0};
    TRY(compile_policy(trial, &scenario->policy, &agent));
    TRY(compile_policy(trial, &scenario->check_policy, &check));
    if (is_alterable(&agent, scenario->directory))
        return source_reject(scenario->file, json_member(scenario->document, "workspace"),
                             "the agent could write to %s, where the check runs; move the scenario into a "
                             "folder of its own, which may lie in the workspace",
                             scenario->directory);
    if (check_program(scenario, &agent, choose_environment(trial, &agent)) < 0)
        return reject_member(scenario, json_member(scenario->document, "check"));
    return find_other_programs(scenario, agent.context.search_path);
}

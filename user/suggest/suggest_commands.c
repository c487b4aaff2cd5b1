#include <ctype.h>

#include "base/files.h"
#include "base/text.h"
#include "event/action.h"
#include "event/reader.h"
#include "policy/command.h"
#include "policy/resolve.h"
#include "suggest/suggestion.h"

// As the compiler finds it: the first on PATH that the sandbox cannot have put there.
static bool name_leads_to(const struct plan *plan, const char *name, const char *file)
{
    struct resolve_options options = {.writable = plan->compiled.tables};
    AUTO_FREE char *found = resolve_first_program(&options, plan->context.search_path, name);
    AUTO_FREE char *first = found ? resolve_path(&options, found) : NULL;
    return first && text_equal(first, file);
}

// An entry for a file covers it only under its own name. One with a wildcard covers it under any.
static char *under_any_name(const char *pattern)
{
    int last = (int)strlen(pattern) - 1;
    return isalnum((unsigned char)pattern[last]) ? format_string("%.*s[%c]", last, pattern, pattern[last])
                                                 : format_string("%s*", pattern);
}

static char *program_of(const struct suggester *suggester, const char *name, const char *file)
{
    const struct plan *plan = &suggester->recorded;
    if (name_leads_to(plan, name, file))
        return copy_string(name);
    // Programs built in scratch space get a new path each time.
    vector_each(directory, &plan->context.scratch)
        if (path_is_within(file, *directory) && plan_hides(plan, file))
            return path_join(*directory, "**");
    const char *workspace = plan->context.workspace;
    AUTO_FREE char *quoted = suggester_pattern(suggester, file);
    AUTO_FREE char *quoted_workspace = suggester_pattern(suggester, workspace);
    AUTO_FREE char *pattern = workspace[1] && path_is_within(quoted, quoted_workspace)
                                  ? format_string(".%s", quoted + strlen(quoted_workspace))
                                  : TAKE(quoted);
    return text_equal(name, path_name(file)) ? TAKE(pattern) : under_any_name(pattern);
}

// An allowed command needs an entry only if one allowed it, such as a grant's, and the recorded policy lacks
// that.
static bool needs_entry(const struct suggester *suggester, const cJSON *action, const char *file,
                        const strings *argv)
{
    if (!record_was_allowed(action))
        return true;
    if (!strstr(json_string(action, "rule", ""), "commands.allowlist["))
        return false;
    struct stat status = {0};
    stat(file, &status);
    struct program program = {file, status.st_ino, (__u64)status.st_size, argv->items, argv->count};
    return query_exec(plan_rules(&suggester->recorded), &program, &(struct pk_task){0}).rule ==
           PK_RULE_NOT_LISTED;
}

static void suggest_command(struct suggester *suggester, const cJSON *action)
{
    AUTO_FREE char *file = json_raw_string(action, "target");
    AUTO_STRINGS strings argv = {0};
    json_raw_strings(action, "argv", &argv);
    if (*file != '/' || !needs_entry(suggester, action, file, &argv))
        return;
    // A login shell is started as "-sh".
    const char *name = argv.count ? path_name(argv.items[0] + (*argv.items[0] == '-')) : path_name(file);
    AUTO_FREE char *program = program_of(suggester, name, file);
    AUTO_FREE char *entry = command_join_pattern(program, subcommand_of(name, &argv));
    if (entry)
        suggester_add(suggester, GRANT_EXEC, entry);
    else
        suggester_leave_out(suggester, "exec", file, "no entry can match it");
}

void suggest_commands(struct suggester *suggester, const actions *all)
{
    // Without an allowlist anything may run, and a first entry would end that.
    if (!suggester->recorded.policy.has_list[LIST_COMMANDS_ALLOWED])
        return;
    vector_each(action, all)
        if (record_is(*action, "exec", NULL))
            suggest_command(suggester, *action);
}

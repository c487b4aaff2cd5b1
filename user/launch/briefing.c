#include "launch/briefing.h"

#include <regex.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "policy/search.h"
#include "policy/settings.h"
#include "policy/source.h"

#define DIRECTORY_IN_SCRATCH "picket-briefing"
// A hook names picket by this, so that its text is the same on every host and needs nothing on PATH.
#define PROGRAM_VARIABLE "PICKET_PROGRAM"

char *briefing_instructions(const char *program)
{
    AUTO_FREE char *command = text_for_shell(program ? program : "picket");
    return format_string(
        "You are running in a picket sandbox, which limits the files, commands and hosts that you can use. "
        "What it refuses fails with an error such as \"Permission denied\", as a failed edit, or as a host "
        "that cannot be "
        "found. If picket's reason does not come with such an error, run `%s why` to get it. Do not work "
        "around a refusal. If the task needs what was refused, tell the user what and why, and pass on any "
        "\"to allow\" command: only the user can run it, in another terminal. A command that needs approval "
        "may wait for the user's answer, so let it finish.\n",
        command);
}

// Returns a string to free, or NULL if there is no scratch space.
static char *find_directory(const struct launch *launch)
{
    AUTO_FREE char *scratch = launch->cache ? path_parent(launch->cache) : NULL;
    return scratch ? path_join(scratch, DIRECTORY_IN_SCRATCH) : NULL;
}

bool briefing_is_at(const struct launch *launch, const char *path)
{
    AUTO_FREE char *directory =
        text_equal(path_name(path), DIRECTORY_IN_SCRATCH) ? find_directory(launch) : NULL;
    return directory && text_equal(path, directory);
}

// Returns a string to free.
static char *expand(const struct launch *launch, const struct policy *profile, const char *text)
{
    AUTO_FREE char *directory = find_directory(launch);
    AUTO_FREE char *own = path_join(directory ? directory : "", profile->name);
    AUTO_FREE char *instructions = briefing_instructions(launch->plan.context.client);
    struct buffer expanded = {0};
    while (*text) {
        const char *name = text_starts_with(text, "$BRIEFING") ? "$BRIEFING" : "$INSTRUCTIONS";
        bool is_named = text_starts_with(text, name);
        if (is_named)
            buffer_add_string(&expanded, text_equal(name, "$BRIEFING") ? own : instructions);
        else
            buffer_add(&expanded, text, 1);
        text += is_named ? strlen(name) : 1;
    }
    return buffer_take(&expanded);
}

static bool is_allowed(const struct launch *launch, const char *file, bool writes)
{
    return query_path(plan_rules(&launch->plan), file, PK_KIND_FILE, writes).class == PK_ALLOWED;
}

// An agent would stop or complain if it were pointed at files that it cannot read.
static bool can_have_files(const struct launch *launch)
{
    AUTO_FREE char *directory = find_directory(launch);
    return directory && is_allowed(launch, directory, false);
}

// Whether the user has settings of their own that the briefing would replace.
static bool is_overridden(const struct launch *launch, const struct policy *profile)
{
    const entries *unless = &profile->lists[LIST_BRIEFING_UNLESS];
    regex_t expression;
    if (!unless->count || regcomp(&expression, unless->items->text, REG_EXTENDED | REG_NEWLINE) != 0)
        return false;
    bool matches = false;
    for (char **word = launch->argv + 1; *word; word++)
        matches |= regexec(&expression, *word, 0, NULL, 0) == 0;
    AUTO_STRINGS strings files = {0};
    agent_list_places(&launch->plan, profile, LIST_BRIEFING_UNLESS_IN, &files);
    vector_each(file, &files) {
        AUTO_BUFFER struct buffer text = {0};
        search_read(NULL, *file, MAX_SETTINGS_BYTES, &text);
        matches |= regexec(&expression, buffer_text(&text), 0, NULL, 0) == 0;
    }
    regfree(&expression);
    return matches;
}

static int add_to_json(struct launch *launch, const char *variable, const char *key, const char *item)
{
    const char *own = environment_get(&launch->environment, variable);
    const char *text = own && *own ? own : "{}";
    AUTO_JSON cJSON *document = NULL;
    bool is_object = source_parse(variable, text, strlen(text), &document) == 0 && cJSON_IsObject(document);
    cJSON *list = is_object ? json_member(document, key) ?: json_set_array(document, key) : NULL;
    if (!cJSON_IsArray(list))
        return fail(EINVAL, "%s is not a JSON object that can take a list of \"%s\"", variable, key);
    json_append(list, must(cJSON_CreateString(item)));
    AUTO_FREE char *value = json_text(document);
    environment_set(&launch->environment, variable, value);
    return 0;
}

static int set_variable(struct launch *launch, const struct policy *profile, const struct entry *entry)
{
    const cJSON *how = entry->value;
    AUTO_FREE char *item = expand(launch, profile, json_string(how, "add", how->valuestring));
    const char *key = json_string(how, "toList", NULL), *separator = json_string(how, "separator", NULL);
    if (key)
        return add_to_json(launch, entry->text, key, item);
    const char *own = environment_get(&launch->environment, entry->text);
    if (own && *own && !separator)
        return fail(EEXIST, "you have set %s", entry->text);
    AUTO_FREE char *value = own && *own ? format_string("%s%s%s", own, separator, item) : TAKE(item);
    environment_set(&launch->environment, entry->text, value);
    return 0;
}

static int make_mount_point(const char *file)
{
    AUTO_FREE char *parent = path_parent(file);
    TRY(directory_make(parent, 0700));
    return mknod(file, S_IFREG | 0600, 0) < 0 && errno != EEXIST ? fail_errno("%s cannot be made", file) : 0;
}

// The sandbox sees a copy of the first file that exists, with the instructions at its end.
static int append_instructions(struct launch *launch, const struct policy *profile)
{
    AUTO_STRINGS strings files = {0};
    agent_list_places(&launch->plan, profile, LIST_BRIEFING_APPENDED, &files);
    size_t index = 0;
    while (index < files.count && access(files.items[index], F_OK) < 0)
        index++;
    bool is_new = index == files.count;
    // A dry run leaves nothing on the host, not even an empty file to mount on.
    if (!files.count || launch->scratch_home || (is_new && launch->plan.context.is_dry_run))
        return 0;
    const char *file = files.items[is_new ? 0 : index];
    if (!is_allowed(launch, file, false) || is_allowed(launch, file, true))
        return fail(EACCES, "%s is not read-only in the sandbox", file);
    AUTO_BUFFER struct buffer text = {0};
    TRY(is_new ? make_mount_point(file) : 0);
    int result = search_read(NULL, file, MAX_SETTINGS_BYTES, &text);
    if (result < 0 && result != -ENODATA)
        return fail(-result, "%s cannot be copied", file);
    AUTO_FREE char *instructions = briefing_instructions(launch->plan.context.client);
    buffer_format(&text, "%s%s", text.length ? "\n\n" : "", instructions);
    cJSON *served = json_append(launch->settings, json_object());
    json_set_string(served, "path", file);
    json_set_string(served, "text", text.bytes);
    return 0;
}

static int prepare(struct launch *launch, const struct policy *profile)
{
    if (is_overridden(launch, profile))
        return fail(EEXIST, "your own options take the place of picket's");
    if (profile->lists[LIST_BRIEFING_FILES].count && !can_have_files(launch))
        return fail(ENOENT, "the policy leaves no scratch space");
    environment_set(&launch->environment, PROGRAM_VARIABLE, launch->plan.context.client);
    vector_each(entry, &profile->lists[LIST_BRIEFING_VARIABLES])
        TRY(set_variable(launch, profile, entry));
    return append_instructions(launch, profile);
}

// A guest can write only what its sandbox can, so it could not make these itself.
static void make_directories_for_guest(const struct launch *launch)
{
    AUTO_STRINGS strings directories = {0};
    agent_list_places(&launch->plan, NULL, LIST_MADE_DIRECTORIES, &directories);
    agent_list_places(&launch->plan, NULL, LIST_BRIEFING_DIRECTORIES, &directories);
    vector_each(directory, &directories)
        directory_make(*directory, 0700);
}

void briefing_prepare(struct launch *launch)
{
    if (launch->in_vm && !launch->scratch_home)
        make_directories_for_guest(launch);
    // A probe tests the rules on the real files.
    if (launch->plan.context.is_probe)
        return;
    vector_each(profile, &launch->plan.profiles)
        if (profile->is_picked && json_member(profile->policy.document, "briefing") &&
            prepare(launch, &profile->policy) < 0)
            say("%s's model is not told about refusals, as %s", profile->name, error_message());
}

void briefing_plan_files(const struct launch *launch, struct script *script)
{
    vector_each(profile, &launch->plan.profiles)
        vector_each(entry, &profile->policy.lists[LIST_BRIEFING_FILES]) {
            if (!profile->is_picked || !can_have_files(launch))
                break;
            AUTO_FREE char *directory = expand(launch, &profile->policy, "$BRIEFING");
            AUTO_FREE char *path = path_join(directory, entry->text), *parent = path_parent(path);
            AUTO_FREE char *text = cJSON_IsString(entry->value)
                                       ? expand(launch, &profile->policy, entry->value->valuestring)
                                       : json_text(entry->value);
            script_job(script, "mkdir", parent, "write", path, text);
        }
}

void briefing_list_arguments(struct launch *launch, strings *arguments)
{
    if (!environment_get(&launch->environment, PROGRAM_VARIABLE))
        return;
    const struct policy *agent = profiles_find_agent(&launch->plan.profiles, launch->argv[0]);
    vector_each(profile, &launch->plan.profiles)
        if (profile->is_picked && &profile->policy == agent && !is_overridden(launch, agent))
            vector_each(entry, &agent->lists[LIST_BRIEFING_ARGUMENTS])
                strings_keep(arguments, expand(launch, agent, entry->text));
}

// An agent's profile at a start. It grants egress and a credential, so it is never picked silently, nor over
// a policy.
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "launch/launch.h"
#include "policy/credentials.h"
#include "policy/discovered.h"
#include "policy/relocations.h"
#include "policy/resolve.h"

// Ahead of the user's own, so that those win.
static void add_arguments(struct launch *launch, const entries *arguments)
{
    strings_add(&launch->words, launch->argv[0]);
    vector_each(entry, arguments)
        strings_add(&launch->words, entry->text);
    for (char **word = launch->argv + 1; *word; word++)
        strings_add(&launch->words, *word);
    strings_keep(&launch->words, NULL);
    launch->argv = launch->words.items;
}

static void describe_arguments(const entries *arguments, const char *heading, struct buffer *text)
{
    vector_each(entry, arguments)
        buffer_format(text, "%s %s", entry == arguments->items ? heading : "", entry->text);
}

// The policy's author knows what the profile grants, but maybe not that it changes the command.
static void use_named(struct launch *launch, const struct policy *agent)
{
    AUTO_BUFFER struct buffer added = {0};
    describe_arguments(&agent->lists[LIST_ARGUMENTS], "adds", &added);
    if (!added.length)
        return;
    say("the %s profile %s", agent->name, added.bytes);
    add_arguments(launch, &agent->lists[LIST_ARGUMENTS]);
}

void agent_pick(struct launch *launch)
{
    struct plan *plan = &launch->plan;
    const struct policy *agent = profiles_find_agent(&plan->profiles, launch->argv[0]);
    if (!agent)
        return;
    if (launch->policy_file) {
        if (plan_names_profile(plan, agent->name))
            use_named(launch, agent);
        else
            say("the %s profile is not in use; if you want it, add --profile %s, or list it in the policy",
                agent->name, agent->name);
        return;
    }
    strings_add_unique(&plan->context.agents, agent->name);
    add_arguments(launch, &agent->lists[LIST_ARGUMENTS]);
}

static void add_names(struct buffer *text, const char *heading, const strings *names)
{
    vector_each(name, names)
        buffer_format(text, "%s%s", name == names->items ? heading : ", ", *name);
}

static void add_destinations(const struct plan *plan, const struct policy *agent, struct buffer *text)
{
    AUTO_VECTOR entries found = {0};
    vector_each(source, &agent->lists[LIST_DISCOVERED])
        discovered_list(&plan->context, source, &found);
    AUTO_STRINGS strings names = {0};
    vector_each(entry, &found)
        strings_add_unique(&names, entry->text);
    vector_each(entry, &agent->lists[LIST_NETWORK_ALLOWED])
        strings_add_unique(&names, entry->text);
    add_names(text, "; reaches ", &names);
}

static void note_if_kept(const struct plan *plan, const char *name, strings *kept)
{
    const char *value = getenv(name);
    AUTO_FREE char *variable = value ? format_string("%s=%s", name, value) : NULL;
    if (variable && plan_passes_variable(plan, variable))
        strings_add_unique(kept, name);
}

void agent_announce(struct launch *launch)
{
    struct plan *plan = &launch->plan;
    if (!plan->context.agents.count)
        return;
    const struct policy *agent = profiles_find_agent(&plan->profiles, launch->argv[0]);
    AUTO_BUFFER struct buffer grants = {0};
    add_destinations(plan, agent, &grants);
    AUTO_STRINGS strings kept = {0};
    vector_each(entry, &agent->lists[LIST_PASSED_VARIABLES])
        note_if_kept(plan, entry->text, &kept);
    vector_each(name, &plan->named_keys)
        note_if_kept(plan, *name, &kept);
    add_names(&grants, "; keeps ", &kept);
    describe_arguments(&agent->lists[LIST_ARGUMENTS], "; adds", &grants);
    say("using the %s profile%s", agent->name, buffer_text(&grants));
    const char *advice = json_string(agent->document, "advice", NULL);
    if (advice)
        say("%s", advice);
}

static void add_places(const struct plan *plan, const struct policy *profile, const struct entry *entry,
                       strings *places)
{
    AUTO_PATTERN struct pattern usual = pattern_split(entry->text, PATTERN_PLAIN, &plan->context);
    AUTO_STRINGS strings in_use = {0};
    if (usual.literal && profile_is_agent(profile))
        relocations_in_use(&plan->profiles, &plan->context, usual.literal, &in_use);
    else if (usual.literal)
        strings_add(&in_use, usual.literal);
    // A link that an earlier sandbox left in its place is not followed.
    vector_each(path, &in_use)
        strings_keep(places,
                     resolve_path(&(struct resolve_options){.writable = plan->compiled.tables}, *path));
}

void agent_list_places(const struct plan *plan, const struct policy *only, enum policy_list list,
                       strings *places)
{
    vector_each(profile, &plan->profiles)
        vector_each(entry, &profile->policy.lists[list])
            if (profile->is_picked && (!only || only == &profile->policy))
                add_places(plan, &profile->policy, entry, places);
}

static bool can_be_made(const char *directory)
{
    AUTO_FREE char *above = path_parent(directory);
    while (access(above, F_OK) < 0 && errno == ENOENT && !text_equal(above, "/")) {
        AUTO_FREE char *missing = above;
        above = path_parent(missing);
    }
    return faccessat(AT_FDCWD, above, W_OK | X_OK, AT_EACCESS) == 0;
}

// On its first start an agent makes directories that the sandbox may not, such as the one for its settings.
void agent_plan_directories(const struct launch *launch, struct script *script)
{
    const struct plan *plan = &launch->plan;
    AUTO_STRINGS strings directories = {0};
    if (!plan->context.is_dry_run && !launch->scratch_home)
        agent_list_places(plan, NULL, LIST_MADE_DIRECTORIES, &directories);
    if (!launch->scratch_home)
        agent_list_places(plan, NULL, LIST_BRIEFING_DIRECTORIES, &directories);
    vector_each(directory, &directories)
        if (access(*directory, F_OK) < 0 && errno == ENOENT && can_be_made(*directory))
            script_job(script, "mkdir", *directory);
}

#include "policy/profiles.h"
#include "policy/grants.h"

#include "base/embed.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "policy/resolve.h"
#include "policy/source.h"
#include "policy/typos.h"

#define EACH_PROFILE(apply)                                                                                  \
    apply(git) apply(node) apply(pnpm) apply(bun) apply(python) apply(c) apply(rust) apply(go) apply(jvm)    \
        apply(browsers) apply(mise) apply(claude) apply(codex) apply(aider) apply(gemini) apply(opencode)    \
            apply(copilot) apply(amp) apply(signing) apply(packages)
#define EMBED_PROFILE(name) EMBED(name, "policy/profiles/" #name ".json")
#define LIST_PROFILE(name) {#name, embedded_##name},

EMBED(baseline, "policy/baseline.json")
EMBED(secret_files, "policy/secret-files.json")
EMBED(autorun_files, "policy/autorun-files.json")
EMBED(tool_settings, "policy/tool-settings.json")
EACH_PROFILE(EMBED_PROFILE)

static const struct {
    const char *name, *text;
    bool is_baseline, is_for_compiler;
} built_in[] = {{"baseline", embedded_baseline, true},
                {"secret-files", embedded_secret_files, true, true},
                {"autorun-files", embedded_autorun_files, true, true},
                {"tool-settings", embedded_tool_settings, true, true},
                EACH_PROFILE(LIST_PROFILE)};

static struct profile *find(const profiles *all, const char *name)
{
    vector_each(profile, all)
        if (text_equal(profile->name, name))
            return profile;
    return NULL;
}

static void drop_policy(struct profile *profile)
{
    if (profile->policy.origin != ORIGIN_BUILT_IN)
        policy_free(&profile->policy);
}

static int add_own(profiles *all, const char *name, const char *file, cJSON *document)
{
    struct profile *profile = find(all, name);
    if (profile) {
        drop_policy(profile);
    } else {
        vector_push(all, {.name = copy_string(name)});
        profile = &all->items[all->count - 1];
    }
    return policy_from_document(document, file, profile->is_baseline ? "baseline" : name, ORIGIN_PROFILE,
                                &profile->policy);
}

static int add_from_directory(profiles *all, const char *directory)
{
    AUTO_STRINGS strings files = {0};
    int listed = directory_list(AT_FDCWD, directory, &files);
    if (listed < 0)
        return listed == -ENOENT ? 0 : listed;
    vector_each(file, &files) {
        char *extension = strrchr(*file, '.');
        if (!extension || !text_equal(extension, ".json"))
            continue;
        AUTO_FREE char *path = path_join(directory, *file);
        cJSON *document = NULL;
        TRY(source_read(path, &document));
        *extension = '\0';
        TRY(add_own(all, *file, path, document));
        TRY(typos_check(&find(all, *file)->policy));
    }
    return 0;
}

// Each is parsed once and then lent, as the daemon compiles a ceiling for every sandbox.
static void parse_built_in(profiles *all, size_t index)
{
    static struct policy parsed[ARRAY_LENGTH(built_in)];
    struct policy *policy = &all->items[index].policy;
    if (policy->document)
        return;
    if (!parsed[index].document) {
        AUTO_FREE char *file = format_string("(built-in) %s.json", built_in[index].name);
        cJSON *document = NULL;
        // The tests have checked that each parses.
        if (source_parse(file, built_in[index].text, strlen(built_in[index].text), &document) < 0 ||
            policy_from_document(document, file, policy->name, ORIGIN_BUILT_IN, &parsed[index]) < 0) {
            say("%s", error_message());
            abort();
        }
    }
    *policy = parsed[index];
}

int profiles_load_lazily(const char *directory, profiles *all)
{
    for (size_t index = 0; index < ARRAY_LENGTH(built_in); index++) {
        bool is_baseline = built_in[index].is_baseline;
        struct policy empty = {.name = is_baseline ? "baseline" : built_in[index].name,
                               .origin = ORIGIN_BUILT_IN};
        vector_push(all, {copy_string(built_in[index].name), empty, is_baseline});
    }
    return directory ? add_from_directory(all, directory) : 0;
}

void profiles_parse_all(profiles *all)
{
    for (size_t index = 0; index < ARRAY_LENGTH(built_in); index++)
        parse_built_in(all, index);
}

void profiles_parse_for_launch(profiles *all)
{
    for (size_t index = 0; index < ARRAY_LENGTH(built_in); index++)
        if (all->items[index].is_picked && !built_in[index].is_for_compiler)
            parse_built_in(all, index);
    // The baseline knows the variables that move an agent's directories.
    vector_each(profile, all)
        if (profile->is_picked && profile_is_agent(&profile->policy))
            profiles_parse_all(all);
}

int profiles_load(const char *directory, profiles *all)
{
    TRY(profiles_load_lazily(directory, all));
    profiles_parse_all(all);
    return 0;
}

int profiles_load_recorded(const cJSON *documents, profiles *all)
{
    TRY(profiles_load(NULL, all));
    json_each(item, cJSON_IsObject(documents) ? documents : NULL)
        TRY(add_own(all, item->string, "a recorded profile", json_copy(item)));
    return 0;
}

void profiles_describe_own(const profiles *all, cJSON *record)
{
    vector_each(profile, all)
        if (profile->policy.origin != ORIGIN_BUILT_IN)
            json_set(json_section(record, "hostProfiles"), profile->name,
                     json_copy(profile->policy.document));
}

void profiles_describe_picked(const profiles *all, cJSON *record)
{
    AUTO_STRINGS strings names = {0};
    vector_each(profile, all)
        if (profile->is_picked)
            strings_add_unique(&names, profile->policy.name);
    json_set_strings(record, "profiles", names.items, names.count);
}

// Egress and credentials are only ever granted on purpose.
static bool is_picked_by_presence(const struct policy *profile, const struct context *context)
{
    if (profile->lists[LIST_NETWORK_ALLOWED].count || profile->lists[LIST_DISCOVERED].count ||
        profile->lists[LIST_PASSED_VARIABLES].count)
        return false;
    vector_each(program, &profile->lists[LIST_INSTALLED]) {
        AUTO_FREE char *found = resolve_first_program(&(struct resolve_options){.root = context->root},
                                                      context->search_path, program->text);
        if (found)
            return true;
    }
    return false;
}

static int pick_named(profiles *all, const char *name)
{
    struct profile *found = find(all, name);
    if (found && !found->is_baseline) {
        found->is_picked = true;
        return 0;
    }
    AUTO_BUFFER struct buffer known = {0};
    vector_each(profile, all)
        if (!profile->is_baseline)
            buffer_format(&known, "%s%s", known.length ? ", " : "", profile->name);
    return fail(EINVAL, "no such profile; there are %s", buffer_text(&known));
}

int profiles_pick(profiles *all, const struct policy *policy, const struct context *context)
{
    vector_each(profile, all)
        profile->is_picked = strings_contain(&context->agents, profile->policy.name) ||
                             (!policy->switches[SWITCH_NO_BASELINE] &&
                              (profile->is_baseline || is_picked_by_presence(&profile->policy, context)));
    vector_each(entry, &policy->lists[LIST_PROFILES])
        if (pick_named(all, entry->text) < 0)
            return entry_blame(entry);
    json_each(grant, context->grants) {
        const char *name = json_string(grant, "target", "");
        if (grant_kind_of(grant) == &grant_kinds[GRANT_PROFILE] && pick_named(all, name) < 0)
            return fail(EINVAL, "the grant of --profile %.100s: %s", name, error_message());
    }
    return 0;
}

const struct policy *profiles_find_agent(profiles *all, const char *command)
{
    AUTO_FREE char *quoted = format_string("\"%s\"", path_name(command));
    for (size_t index = 0; index < ARRAY_LENGTH(built_in); index++)
        if (!built_in[index].is_baseline && strstr(built_in[index].text, quoted))
            parse_built_in(all, index);
    vector_each(profile, all)
        vector_each(name, &profile->policy.lists[LIST_LAUNCHED])
            if (text_equal(name->text, path_name(command)))
                return &profile->policy;
    return NULL;
}

const cJSON *profiles_describe(const profiles *all, const char *program)
{
    vector_each(profile, all) {
        const cJSON *description = json_member(json_member(profile->policy.document, "programs"), program);
        if (description)
            return description;
    }
    return NULL;
}

const cJSON *profiles_action(const profiles *all, const char *action)
{
    vector_each(profile, all) {
        json_each(description, json_member(profile->policy.document, "programs")) {
            const cJSON *commands = json_member(json_member(description, "actions"), action);
            if (commands)
                return commands;
        }
    }
    return NULL;
}

void profiles_free(profiles *all)
{
    vector_each(profile, all) {
        free(profile->name);
        drop_policy(profile);
    }
    free(all->items);
    *all = (profiles){0};
}

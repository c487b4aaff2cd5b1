#include "policy/plan.h"

#include <pwd.h>

#include "automaton/glob.h"
#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "policy/discovered.h"
#include "policy/grants.h"
#include "policy/inputs.h"
#include "policy/repository.h"
#include "policy/resolve.h"

#define SHOWN_FILES 3
#define SHOWN_DOWNLOADS 8

int plan_adopt_policy(struct plan *plan, const char *policy_file)
{
    plan->policy_file = policy_file ? path_absolute(policy_file) : NULL;
    context_find_local_networks(&plan->context);
    vector_each(file, &plan->policy.files)
        strings_add_unique(&plan->context.sealed, *file);
    return profiles_load_lazily(PROFILE_DIRECTORY, &plan->profiles);
}

int plan_load_lazily(struct plan *plan, const char *policy_file)
{
    TRY(policy_load(policy_file, &plan->policy));
    return plan_adopt_policy(plan, policy_file);
}

int plan_load(struct plan *plan, const char *policy_file)
{
    TRY(plan_load_lazily(plan, policy_file));
    profiles_parse_all(&plan->profiles);
    return 0;
}

int plan_load_document(struct plan *plan, cJSON *document, const char *policy_file)
{
    plan->policy_file = policy_file ? copy_string(policy_file) : NULL;
    TRY(policy_from_document(document, policy_file ? policy_file : "(no policy)", "", ORIGIN_USER,
                             &plan->policy));
    return profiles_load(PROFILE_DIRECTORY, &plan->profiles);
}

void plan_use_environment(struct plan *plan, const char *home, const char *search_path)
{
    struct context *context = &plan->context;
    context->home =
        home && *home == '/' ? resolve_path(&(struct resolve_options){.root = context->root}, home) : NULL;
    context->search_path = copy_string(search_path ? search_path : SYSTEM_PATH);
}

struct variables {
    const char *(*look_up)(const void *source, const char *name);
    const void *source;
};

// "" if it is not set.
static const char *value_of(const struct variables *variables, const char *name)
{
    const char *value =
        variables->look_up ? variables->look_up(variables->source, name) : inputs_getenv(name);
    return value ? value : "";
}

// Some are lists, which most tools divide with colons, pip with spaces and uv with commas too.
static void note_paths(struct context *context, const struct variables *variables, const entries *names)
{
    vector_each(name, names) {
        // A relocation's name may go on with a path beneath the variable's.
        const char *beneath = strchrnul(name->text, '/');
        AUTO_FREE char *variable = must(strndup(name->text, (size_t)(beneath - name->text)));
        const char *value = value_of(variables, variable);
        for (const char *at = value; *at; at += *at != '\0') {
            const char *path = at;
            while (*at && *at != ':' && !((*at == ' ' || *at == ',') && at[1] == '/'))
                at++;
            AUTO_FREE char *piece = must(strndup(path, (size_t)(at - path)));
            // What follows a URL's scheme is no path.
            if (*piece == '/' && !(piece[1] == '/' && path > value) && strlen(piece) < PK_TEXT_BYTES &&
                !path_is_within(piece, "/dev"))
                strings_format(&context->variables, "%s=%s%s", name->text, piece, beneath);
        }
    }
}

bool plan_names_profile(const struct plan *plan, const char *name)
{
    vector_each(entry, &plan->policy.lists[LIST_PROFILES])
        if (text_equal(entry->text, name))
            return true;
    return grants_find(plan->context.grants, &grant_kinds[GRANT_PROFILE], name);
}

static void note_destinations(struct context *context, const struct variables *variables,
                              const entries *sources)
{
    vector_each(source, sources) {
        json_each(name, json_member(source->value, "variables"))
            discovered_add_addresses(context, source, value_of(variables, name->valuestring));
        json_each(name, json_member(source->value, "sockets"))
            discovered_add_socket(context, source, value_of(variables, name->valuestring));
    }
}

void plan_use_variables(struct plan *plan, const char *(*look_up)(const void *source, const char *name),
                        const void *source)
{
    const struct variables variables = {look_up, source};
    vector_each(profile, &plan->profiles) {
        const entries *lists = profile->policy.lists;
        note_paths(&plan->context, &variables, &lists[LIST_RELOCATIONS]);
        note_paths(&plan->context, &variables, &lists[LIST_PATH_VARIABLES]);
        note_paths(&plan->context, &variables, &lists[LIST_INSTALLATION_VARIABLES]);
        if (plan_names_profile(plan, profile->name) || strings_contain(&plan->context.agents, profile->name))
            note_destinations(&plan->context, &variables, &lists[LIST_DISCOVERED]);
    }
}

void plan_choose_workspace(struct plan *plan, const char *named)
{
    struct context *context = &plan->context;
    const entries *root = &plan->policy.lists[LIST_WORKSPACE];
    AUTO_FREE char *start = path_absolute(named ? named : ".");
    AUTO_PATTERN struct pattern pattern =
        pattern_split(named || !root->count ? "." : root->items[0].text, PATTERN_PLAIN,
                      &(struct context){.workspace = start, .home = context->home ? context->home : "/~"});
    free(context->workspace);
    context->workspace = resolve_path(&(struct resolve_options){.root = context->root}, pattern.literal);
    context->workspace_is_fixed = named;
    strings_free(&context->repositories);
    // Whoever names a workspace has said where the boundary is.
    if (!named && !context->root && (!root->count || text_is_any(root->items->text, STRINGS(".", "./"))))
        repository_find(context);
}

static bool is_or_holds_home(const struct context *context, const struct stat *status)
{
    const char *directory = context->workspace;
    const struct passwd *owner = getpwuid(status->st_uid);
    return text_equal(directory, "/") || text_equal(directory, "/home") ||
           (context->home && path_is_within(context->home, directory)) ||
           (owner && text_equal(owner->pw_dir, directory));
}

int plan_check_workspace(const struct plan *plan)
{
    const char *workspace = plan->context.workspace;
    struct stat status;
    if (stat(workspace, &status) < 0)
        return fail_errno("cannot use the workspace %s", workspace);
    if (!S_ISDIR(status.st_mode))
        return fail(ENOTDIR, "the workspace %s is not a directory", workspace);
    if (!plan->context.workspace_is_fixed && is_or_holds_home(&plan->context, &status))
        return fail(EINVAL,
                    "%s is or holds a home directory, which is too much to hand over unasked; start "
                    "in a project's directory, or name this one with `run --workspace`",
                    workspace);
    return 0;
}

int plan_check_compiled_workspace(const struct plan *plan)
{
    if (!plan->compiled.is_in_secrets || plan->context.workspace_is_fixed ||
        plan->policy.lists[LIST_WORKSPACE].count)
        return 0;
    return fail(EINVAL,
                "%s is a place for credentials, which is too much to hand over unasked; start in a project's "
                "directory, or name this one with `run --workspace`",
                plan->context.workspace);
}

void plan_offer_scratch(struct plan *plan)
{
    static const char *const directories[] = {SCRATCH_DIRECTORIES};
    struct resolve_options options = {.root = plan->context.root};
    plan->context.plans_scratch = true;
    plan->context.scratch_is_fresh = !plan->context.root;
    for (size_t index = 0; index < ARRAY_LENGTH(directories); index++)
        if (S_ISDIR(resolve_mode(&options, directories[index])))
            strings_add_unique(&plan->context.scratch, directories[index]);
}

// Any allowlist has these, so a replay under one needs them even if this policy does not.
static void note_shells(const struct context *context)
{
    AUTO_FREE char *directories = format_string("%s:/bin:/usr/bin", context->search_path);
    AUTO_STRINGS strings found = {0};
    resolve_program(&(struct resolve_options){.root = context->root}, directories, "sh", &found);
    resolve_program(&(struct resolve_options){.root = context->root}, directories, "bash", &found);
}

int plan_compile(struct plan *plan, const struct policy *grants)
{
    USING_FACTS(&plan->facts);
    compiled_free(&plan->compiled);
    policy_free(&plan->granted);
    TRY(grants_to_policy(plan->context.grants, &plan->granted));
    for (size_t list = 0; grants && list < LIST_COUNT; list++)
        vector_each(entry, &grants->lists[list])
            vector_push(&plan->granted.lists[list], *entry);
    note_shells(&plan->context);
    TRY(profiles_pick(&plan->profiles, &plan->policy, &plan->context));
    struct compile_input input = {.policy = &plan->policy,
                                  .profiles = &plan->profiles,
                                  .context = &plan->context,
                                  .grants = &plan->granted,
                                  .search_index = plan->search_index,
                                  .user = plan->user};
    return compile(&input, &plan->compiled);
}

int plan_add_ceiling(struct plan *plan)
{
    struct ceiling *ceiling = &plan->ceiling;
    AUTO_FACTS struct facts facts = {.is_searched = plan->facts.is_searched};
    USING_FACTS(&facts);
    TRY(ceiling_load_all(ceiling));
    for (size_t layer = 0; layer < PK_CEILINGS; layer++) {
        int result = ceiling->layers[layer].document
                         ? ceiling_compile(&ceiling->layers[layer], PROFILE_DIRECTORY, &plan->context,
                                           plan->context.home, &ceiling->tables[layer])
                         : 0;
        TRY(layer == PK_CEILING_AUDITED ? 0 : result);
    }
    return 0;
}

struct rulebook plan_rules(const struct plan *plan)
{
    return ceiling_rules(&plan->ceiling, plan->compiled.tables);
}

bool plan_hides(const struct plan *plan, const char *path)
{
    return context_hides(&plan->context, path);
}

char *plan_start_directory(const struct plan *plan)
{
    AUTO_FREE char *current = getcwd(NULL, 0);
    if (!current || *current != '/' || plan_hides(plan, current))
        return copy_string(plan->context.workspace);
    struct verdict verdict = query_path(plan_rules(plan), current, PK_KIND_DIRECTORY, false);
    bool is_listed = verdict.class == PK_ALLOWED && verdict.rule >= plan->compiled.tables->first_policy_rule;
    return is_listed || path_is_within(current, plan->context.workspace)
               ? TAKE(current)
               : copy_string(plan->context.workspace);
}

bool plan_baseline_hides(const struct plan *plan, const char *file)
{
    struct verdict verdict = query_path(plan_rules(plan), file, PK_KIND_FILE, false);
    // Where both deny, the policy's own tables get the blame.
    for (size_t layer = 0; layer < PK_CEILING_AUDITED; layer++)
        if (plan->ceiling.tables[layer] && !query_allows(plan->ceiling.tables[layer], file, false))
            return false;
    return verdict.class == PK_SCOPE_ESCAPE ||
           (verdict.class == PK_BLOCKED_PATH && verdict.rule < plan->compiled.tables->first_policy_rule);
}

bool plan_found_secret(const struct plan *plan, const char *path)
{
    return strings_contain(&plan->compiled.secrets, path);
}

// How to let them be read. If there are many, the next run names the rest. Returns a string to free.
static char *advise_reading(const struct plan *plan, const strings *paths)
{
    if (!plan->context.uses_saved)
        return copy_string("put the downloads in filesystem.allowedReadPaths");
    AUTO_JSON cJSON *grants = NULL;
    for (size_t index = 0; index < paths->count && index < SHOWN_DOWNLOADS; index++) {
        AUTO_FREE char *entry = glob_quote(paths->items[index]);
        grants_add(&grants, &grant_kinds[GRANT_READ], entry, NULL);
    }
    AUTO_FREE char *workspace = text_for_shell(plan->context.workspace), *flags = grants_to_flags(grants);
    return format_string("run: picket allow --save --workspace %s%s", workspace, flags);
}

static void say_withheld(const struct plan *plan)
{
    const struct compiled *compiled = &plan->compiled;
    AUTO_STRINGS strings closed = {0};
    // A policy that allows or blocks one has settled the matter.
    vector_each(path, &compiled->withheld)
        if (query_path((struct rulebook){compiled->tables}, *path, PK_KIND_FILE, false).class ==
            PK_SCOPE_ESCAPE)
            strings_add(&closed, *path);
    size_t count = closed.count, files = compiled->unvouched.count;
    if (!count || !files)
        return;
    AUTO_BUFFER struct buffer names = {0}, packages = {0};
    for (size_t index = 0; index < files && index < SHOWN_FILES; index++)
        buffer_format(&names, "%s%.1000s", index ? ", " : "", compiled->unvouched.items[index]);
    if (files > SHOWN_FILES)
        buffer_format(&names, " and %zu more", files - SHOWN_FILES);
    buffer_format(&packages, count > 1 ? "%s and %zu more of your downloads stay" : "%s stays",
                  closed.items[0], count - 1);
    AUTO_FREE char *advice = advise_reading(plan, &closed);
    if (compiled->lacks_provenance)
        say("picket cannot keep its record in ~/" PROVENANCE_IN_HOME " of whether a sandbox has changed %s, "
            "so %s unreadable; make that writable, or %s",
            names.bytes, packages.bytes, advice);
    else if (compiled->doubts_times)
        say("a sandbox may have changed %s, so %s unreadable; the times on that file system cannot show "
            "who did, so look the change over, then %s",
            names.bytes, packages.bytes, advice);
    else
        say("a sandbox may have changed %s, so %s unreadable; look the change over, then save or `touch` the "
            "file while no sandbox runs there, or %s",
            names.bytes, packages.bytes, advice);
}

void plan_say_downloads(const struct plan *plan)
{
    say_withheld(plan);
    vector_each(tool, &plan->compiled.cut_downloads)
        say("the repository's files for %s are too large or name too many packages, so some that you have "
            "downloaded stay "
            "unreadable; to open them all, name their directory to `picket allow --save --read`",
            *tool);
}

void plan_say_findings(const struct plan *plan, const strings *copied)
{
    if (plan->compiled.is_search_cut)
        say("%s is too large or has an unreadable directory, so not all of it was searched for keys and for "
            "symlinks with blocked names; start in a smaller directory, or block those by their paths",
            repository_top(&plan->context));
    plan_say_downloads(plan);
    json_each(listed, plan->compiled.settings) {
        AUTO_FREE char *path = json_raw_string(listed, "path");
        if (!json_is_true(listed, "isOfProject") || !plan_found_secret(plan, path))
            continue;
        AUTO_FREE char *file = resolve_path(&(struct resolve_options){.root = plan->context.root}, path);
        if (copied && strings_contain(copied, file))
            say("%s holds a token, so the sandbox gets a copy without it, and cannot change the file", path);
        else if (plan_baseline_hides(plan, file))
            say("%s holds a token, so it is blocked, and its other settings do not apply; have it take the "
                "token from a variable",
                path);
    }
}

struct writer plan_writer(const struct plan *plan)
{
    return (struct writer){&plan->context, plan->user, &plan->compiled.writable};
}

void plan_describe(const struct plan *plan, cJSON *body)
{
    AUTO_FREE char *hash = policy_hash(&plan->policy);
    json_set(body, "policy", json_copy(plan->policy.document));
    json_set_string(body, "policyHash", hash);
    json_set_string(body, "policyFile", plan->policy_file);
    json_set(body, "context", context_to_json(&plan->context));
    profiles_describe_picked(&plan->profiles, body);
    plan_describe_host(plan, body);
}

void plan_describe_host(const struct plan *plan, cJSON *body)
{
    cJSON *facts = plan->facts_text ? must(cJSON_CreateRaw(plan->facts_text)) : facts_to_json(&plan->facts);
    if (facts)
        json_set(body, "facts", facts);
    profiles_describe_own(&plan->profiles, body);
}

void plan_free(struct plan *plan)
{
    compiled_free(&plan->compiled);
    facts_free(&plan->facts);
    free(plan->facts_text);
    context_free(&plan->context);
    profiles_free(&plan->profiles);
    policy_free(&plan->policy);
    policy_free(&plan->granted);
    ceiling_free(&plan->ceiling);
    free(plan->policy_file);
    strings_free(&plan->named_keys);
    *plan = (struct plan){0};
}

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "control/client.h"
#include "event/redact.h"
#include "host/process.h"
#include "launch/launch.h"
#include "policy/start_cache.h"

#define MAX_RECORDED_WORDS 256

// As a shell would find it. Returns a string to free, or NULL.
static char *find_command(const char *name, const char *search_path)
{
    struct stat status;
    if (strchr(name, '/'))
        return stat(name, &status) == 0 || errno == EACCES ? path_absolute(name) : NULL;
    AUTO_FREE char *directories = copy_string(search_path);
    for (char *rest = directories, *directory; *name && (directory = strsep(&rest, ":"));) {
        AUTO_FREE char *candidate = path_join(*directory ? directory : ".", name);
        if (stat(candidate, &status) == 0 && S_ISREG(status.st_mode) && (status.st_mode & 0111))
            return path_absolute(candidate);
    }
    return NULL;
}

static void seal_events_file(struct launch *launch)
{
    struct stat status;
    if (launch->events_file && (lstat(launch->events_file, &status) < 0 || S_ISREG(status.st_mode)))
        strings_keep(&launch->plan.context.sealed, path_absolute(launch->events_file));
}

static int open_events_file(struct launch *launch)
{
    if (!launch->events_file)
        return 0;
    struct stat events, policy;
    vector_each(file, &launch->plan.policy.files)
        if (stat(launch->events_file, &events) == 0 && stat(*file, &policy) == 0 &&
            stat_is_same_file(&events, &policy))
            return fail(EINVAL, "--events names the policy file, which it would overwrite");
    launch->events = file_open_private(launch->events_file, O_APPEND);
    return launch->events < 0 ? fail(-launch->events, "cannot write the events to %s", error_message()) : 0;
}

// A daemon that has no cache to lend, as an older one, leaves `reply` without descriptors.
static int borrow_start_cache(const char *workspace, bool renews_tables, struct message *reply)
{
    AUTO_MESSAGE struct message request = message_request("start-cache");
    json_set_string(request.body, "workspace", workspace);
    json_set_bool(request.body, "renewsTables", renews_tables);
    return client_call(&request, reply);
}

static void close_start_cache(struct message *reply)
{
    for (size_t index = 0; index < reply->descriptor_count; index++)
        close_descriptor(&reply->descriptors[index]);
    message_free(reply);
}

static int renew_tables_file(const char *workspace)
{
    CLEANUP(close_start_cache) struct message reply = {0};
    borrow_start_cache(workspace, true, &reply);
    return reply.descriptor_count ? take_descriptor(&reply.descriptors[START_CACHE_TABLES]) : -1;
}

// Fails only if there is no daemon.
static int reach_daemon(const struct launch *launch, struct message *reply)
{
    if (!launch->uses_start_cache)
        return client_ensure_daemon();
    int result = borrow_start_cache(launch->plan.context.workspace, false, reply);
    return result == -ECONNREFUSED ? result : 0;
}

static int compile_plan(struct plan *plan, struct message *reply)
{
    const int *lent = reply->descriptors;
    struct start_cache cache = {lent[START_CACHE_TABLES], lent[START_CACHE_INDEX], lent[START_CACHE_INOTIFY],
                                renew_tables_file};
    int result =
        start_cache_compile(reply->descriptor_count == START_CACHE_DESCRIPTORS ? &cache : NULL, plan);
    close_start_cache(reply);
    return result;
}

static int load_policy(struct launch *launch)
{
    struct plan *plan = &launch->plan;
    if (!launch->policy)
        return plan_load_workspace(plan, launch->policy_file, launch->workspace);
    TRY(policy_from_document(json_copy(launch->policy), launch->policy_file, "", ORIGIN_USER, &plan->policy));
    plan_choose_workspace(plan, launch->workspace);
    return plan_adopt_policy(plan, NULL);
}

int launch_prepare(struct launch *launch)
{
    struct plan *plan = &launch->plan;
    struct context *context = &plan->context;
    if (context->is_dry_run && context->audits)
        return fail(EINVAL, "--audit lets every write and connection go ahead, so it cannot be a dry run");
    if (context->is_dry_run && launch->in_vm)
        return fail(EINVAL,
                    "--dry-run does not work with --vm; give the guest a copy of the workspace instead");
    if (process_is_confined())
        return fail(EPERM, "this process is in a sandbox already, and sandboxes do not nest");
    plan->user = (struct provenance_user){true, launch->identity.uid};
    plan_use_environment(plan, launch->identity.home, getenv("PATH"));
    TRY(load_policy(launch));
    CLEANUP(close_start_cache) struct message cache = {0};
    if (!launch->in_vm && reach_daemon(launch, &cache) < 0)
        return fail(ECONNREFUSED, "cannot enforce, so nothing was run: %s%s", error_message(),
                    context->is_dry_run ? "" : "; or use `run --vm`, which needs neither root nor BPF-LSM");
    const entries *root = &plan->policy.lists[LIST_WORKSPACE];
    if (plan_check_workspace(plan) < 0)
        return root->count && !launch->workspace ? entry_blame(root->items) : -EINVAL;

    context->launched = copy_string(launch->argv[0]);
    context->launched_file = find_command(launch->argv[0], context->search_path);
    if (!context->launched_file)
        return fail(ENOEXEC, "%s: command not found", launch->argv[0]);
    context->client = process_link(getpid(), "exe");
    agent_pick(launch);
    seal_events_file(launch);
    plan_offer_scratch(plan);
    launch->kept_tables_id = json_count(cache.body, "tablesId", 0);
    TRY(compile_plan(plan, &cache));
    TRY(plan_check_compiled_workspace(plan));
    TRY(discover_destinations(plan, &launch->identity));
    TRY(plan_add_ceiling(plan));
    agent_announce(launch);

    launch->start_directory = plan_start_directory(plan);
    settings_prepare(launch);
    ask_prepare(launch);
    TRY(environment_prepare(launch));
    settings_define_variables(launch);
    signing_prepare(launch);
    return open_events_file(launch);
}

void launch_describe_command(char *const *argv, cJSON *body)
{
    AUTO_STRINGS strings words = {0};
    for (; *argv && words.count < MAX_RECORDED_WORDS; argv++)
        strings_keep(&words, must(strndup(*argv, PK_TEXT_BYTES)));
    redact_line(&words);
    json_set_strings(body, "command", words.items, words.count);
}

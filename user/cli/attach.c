#include <syslog.h>

#include "attach/target.h"
#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/terminal.h"
#include "base/text.h"
#include "cli/flags.h"
#include "control/client.h"
#include "control/owners.h"
#include "host/cgroup.h"
#include "host/commits.h"
#include "host/process.h"
#include "launch/launch.h"
#include "policy/repository.h"

#define SHOWN_WARNINGS 20

static int check_usage(const struct invocation *invocation)
{
    static const char *const ways[] = {"cgroup", "unit", "pid", "before-start", "oci"};
    unsigned given = 0;
    for (size_t index = 0; index < ARRAY_LENGTH(ways); index++)
        given += has_flag(invocation, ways[index]);
    if (given != 1)
        return fail(EINVAL, "attach needs exactly one of --cgroup, --unit, --pid, --before-start and --oci");
    if (!has_flag(invocation, "policy") && !has_flag(invocation, "oci"))
        return fail(EINVAL, "attach needs --policy");
    if (process_is_confined())
        return fail(EPERM, "this process is in a sandbox already, and sandboxes do not nest%s",
                    has_flag(invocation, "before-start")
                        ? "; if processes of the service's last run are left, end them with `picket stop`"
                        : "");
    return geteuid() == 0 ? 0 : fail(EPERM, "only root can attach");
}

static int find_target(const struct invocation *invocation, struct target *target)
{
    if (has_flag(invocation, "cgroup"))
        return target_from_cgroup(flag_value(invocation, "cgroup"), 0, target);
    if (has_flag(invocation, "unit"))
        return target_from_unit(flag_value(invocation, "unit"), target);
    if (has_flag(invocation, "before-start"))
        return target_from_own_service(target);
    if (has_flag(invocation, "oci"))
        return target_from_oci_state(target);
    char *end;
    long pid = strtol(flag_value(invocation, "pid"), &end, 10);
    if (*end || pid <= 0 || pid > INT32_MAX)
        return fail(EINVAL, "--pid takes a process id, not \"%.100s\"", flag_value(invocation, "pid"));
    return target_from_process((pid_t)pid, target);
}

// A daemon started from a service or a runtime would stay in its namespaces for good.
static int reach_daemon(const struct target *target)
{
    bool is_on_host = process_namespace(getpid(), "mnt") == process_namespace(1, "mnt") &&
                      process_namespace(getpid(), "net") == process_namespace(1, "net");
    if (is_on_host || !target->is_starting)
        return client_ensure_daemon();
    return client_daemon_is_up() ? 0 : -ECONNREFUSED;
}

static void describe_target(const struct target *target, cJSON *body)
{
    json_set_string(body, "cgroup", target->cgroup);
    json_set_string(body, "root", target->root);
    json_set_string(body, "defaultName", target->name);
    json_set_string(body, "containerId", target->is_container ? target->name : NULL);
    json_set_count(body, "pid", target->pid);
    json_set_count(body, "uid", target->uid);
    json_set_bool(body, "fromExec", target->is_starting);
    AUTO_STRINGS strings argv = {0};
    strings_add_copies(&argv, &target->command);
    strings_keep(&argv, NULL);
    launch_describe_command(argv.items, body);
}

static void print_outcome(const struct target *target, const struct plan *plan, const cJSON *reply,
                          bool as_json)
{
    // Listed only now, so that nothing opened in the meantime is missed.
    AUTO_STRINGS strings warnings = {0};
    inherited_list_descriptors(target, plan, &warnings);
    for (size_t index = 0; index < warnings.count && index < SHOWN_WARNINGS; index++)
        say("warning: %s", warnings.items[index]);
    if (warnings.count > SHOWN_WARNINGS)
        say("warning: and %zu more, which --json lists", warnings.count - SHOWN_WARNINGS);

    const char *state = plan->context.audits ? "audit" : "enforcing";
    if (!as_json) {
        print_line(stdout, "sandbox %s on %s: %s", json_string(reply, "id", ""), target->cgroup, state);
        return;
    }
    AUTO_JSON cJSON *outcome = json_object();
    json_copy_members(outcome, reply, STRINGS("id", "name"));
    json_set_string(outcome, "state", state);
    json_set_string(outcome, "cgroup", target->cgroup);
    json_set_string(outcome, "workspace", plan->context.workspace);
    json_set_strings(outcome, "warnings", warnings.items, warnings.count);
    json_print(outcome);
}

// A named policy from the fleet overrides the host's of the same name. Returns a string to free, or NULL.
static char *find_in_fleet(const char *policy_file)
{
    AUTO_FREE char *folder = path_parent(policy_file);
    AUTO_FREE char *path = path_join(FLEET_CURRENT "/" FLEET_POLICIES_NAME, path_name(policy_file));
    return text_equal(folder, POLICY_DIRECTORY) && access(path, F_OK) == 0 ? TAKE(path) : NULL;
}

static int confine(const struct invocation *invocation)
{
    TRY(check_usage(invocation));
    AUTO_MESSAGE struct message request = message_request("attach");
    TRY(labels_describe(invocation, request.body));
    static struct target target;
    TRY(find_target(invocation, &target));
    const char *policy_file =
        has_flag(invocation, "policy") ? flag_value(invocation, "policy") : target.policy_file;
    if (!policy_file)
        return fail(EINVAL,
                    "attach needs --policy, or the annotation " POLICY_ANNOTATION " on the container");
    AUTO_PLAN struct plan plan = {.context.audits = has_flag(invocation, "audit")};
    AUTO_FREE char *from_fleet = find_in_fleet(policy_file);
    TRY(plan_load(&plan, from_fleet ? from_fleet : policy_file));
    TRY(target_plan_compile(&target, &plan));
    TRY(inherited_check_credentials(&target, &plan));
    if (reach_daemon(&target) < 0)
        return fail(ECONNREFUSED, "cannot enforce, so nothing was confined: %s", error_message());

    plan_describe(&plan, request.body);
    describe_target(&target, request.body);
    if (!plan.context.root)
        commits_describe(repository_checkout(&plan.context), request.body);
    buffer_add(&request.payload, plan.compiled.tables, plan.compiled.tables->bytes);
    AUTO_FREE char *cgroup = cgroup_mounted_path(target.cgroup);
    AUTO_WRITER struct writer writer = plan_writer(&plan);
    owners_begin_writer(&writer, cgroup);
    AUTO_MESSAGE struct message reply = {0};
    TRY(client_call(&request, &reply));
    print_outcome(&target, &plan, reply.body, has_flag(invocation, "json"));
    return 0;
}

static int attach(const struct invocation *invocation)
{
    int result = confine(invocation);
    // crun throws a hook's output away.
    if (result < 0 && has_flag(invocation, "oci")) {
        AUTO_FREE char *cause = text_for_terminal(error_message());
        syslog(LOG_DAEMON | LOG_ERR, "a container was not started: %s", cause);
    }
    return result;
}

static int detach(const struct invocation *invocation)
{
    AUTO_MESSAGE struct message reply = {0};
    TRY(client_ask("detach", operand(invocation, 0), &reply));
    print_line(stdout, "sandbox %s is detached; its processes are no longer confined",
               json_string(reply.body, "id", ""));
    return 0;
}

const struct command command_attach = {
    .name = "attach",
    .operands = "",
    .summary = "Confine an existing cgroup, service or container",
    .about =
        "Confines a cgroup and its descendants. Root only. The policy must name the workspace; its paths, "
        "HOME and PATH are resolved as the target sees them. Processes keep their open descriptors and their "
        "environment, so attach warns about descriptors and refuses a target that holds an unlisted "
        "credential.\nA running target was unconfined until now, and a restart moves it to a new cgroup. "
        "--before-start and --oci have neither gap, and fail the start if they cannot confine.",
    .flags = FLAGS(
        {"cgroup", "PATH", "confine this cgroup"}, {"unit", "UNIT", "confine this running systemd unit"},
        {"pid", "PID", "confine this process's whole cgroup"},
        {"before-start", NULL, "as ExecStartPre=+, confine the systemd service that is starting"},
        {"oci", NULL, "as a createRuntime hook, confine the container that is starting"},
        {"policy", "FILE",
         "the policy; default with --oci: the one that the annotation " POLICY_ANNOTATION " names"},
        NAME_FLAG, LABEL_FLAG, AUDIT_FLAG, JSON_FLAG),
    .examples = EXAMPLES("picket attach --unit agent.service --policy policy.json",
                         "picket attach --pid 4242 --policy policy.json --name builder"),
    .run = attach,
};

const struct command command_detach = {
    .name = "detach",
    .operands = "SANDBOX",
    .summary = "Stop confining an attached cgroup",
    .about =
        "Its processes keep running, unconfined. Root only, and only for sandboxes that `attach` created.",
    .examples = EXAMPLES("picket detach builder"),
    .run = detach,
};

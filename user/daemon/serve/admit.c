// Making a sandbox: for a launcher's waiting child, or around a cgroup that exists.
#include <poll.h>
#include <sys/param.h>
#include <sys/pidfd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "daemon/react/dns.h"
#include "daemon/react/lifecycle.h"
#include "daemon/react/limit_watch.h"
#include "daemon/react/waits.h"
#include "daemon/react/watchdog.h"
#include "daemon/record/notes.h"
#include "daemon/serve/requests.h"
#include "daemon/state/generations.h"
#include "daemon/state/limits.h"
#include "daemon/state/names.h"
#include "daemon/state/placement.h"
#include "daemon/state/registry.h"
#include "daemon/state/restrict_fs.h"
#include "daemon/state/scratch.h"
#include "host/cgroup.h"
#include "host/process.h"

#define SANDBOXES_PER_USER 128
#define MAX_NAME_LENGTH 128

static bool is_valid_name(const char *name)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.@:-";
    return *name && *name != '-' && !name[strspn(name, allowed)] && strlen(name) <= MAX_NAME_LENGTH;
}

static int check_name_and_quota(const char *name, uid_t owner, uid_t caller)
{
    if (name && !is_valid_name(name))
        return fail(EINVAL, "a name has up to %d letters, digits and _.@:- and does not start with -",
                    MAX_NAME_LENGTH);
    unsigned owned = 0;
    each_sandbox(sandbox) {
        bool has_name = name && sandbox->saved.owner == owner && sandbox->saved.name &&
                        text_equal(sandbox->saved.name, name);
        // The last run of a restarted service may not have been swept up yet.
        AUTO_CLOSE int cgroup = has_name ? registry_open_cgroup(sandbox) : -1;
        if (cgroup == -ESTALE) {
            lifecycle_end(sandbox, END_CGROUP_REMOVED);
            continue;
        }
        if (has_name)
            return fail(EEXIST, "a live sandbox is already called \"%s\"", name);
        owned += sandbox->saved.owner == owner;
    }
    if (caller != 0 && owned >= SANDBOXES_PER_USER)
        return fail(EDQUOT, "you have reached the limit of %d live sandboxes a user", SANDBOXES_PER_USER);
    return 0;
}

static void read_request(const struct request *request, bool is_attached, struct saved *saved)
{
    const cJSON *body = request->message.body;
    saved_from_json(saved, NULL);
    saved_read(saved, body,
               STRINGS("name", "command", "labels", "policy", "policyFile", "policyHash", "profiles",
                       "context", "commits", "removedVariables", "editedVariables", "askMs"));
    saved->ask_ms = MIN(saved->ask_ms, MAX_ASK_MS);
    saved->is_attached = is_attached;
    saved->owner = request->peer.uid;
    saved->uid = request->peer.uid;
    saved->started_ms = clock_since_boot() / NS_PER_MS;
    saved->generation = 1;
    saved->log_after = picketd.log.written_sequence;
    if (request->peer.uid != 0)
        return;
    saved_read(saved, body, STRINGS("containerId", "ownerUid"));
    saved->uid = json_count(body, "uid", 0);
    saved->is_silent = json_is_true(saved->context, "probe");
}

static uint32_t own_ipc_namespace(pid_t process)
{
    uint32_t namespace = process ? process_namespace(process, "ipc") : 0;
    return namespace == process_namespace(getpid(), "ipc") || namespace == process_namespace(1, "ipc")
               ? 0
               : namespace;
}

// Logs its start, and then confines it.
static int put_in_force(struct request *request, struct sandbox *sandbox)
{
    cJSON *members = describe_policy(sandbox);
    saved_describe(&sandbox->saved, members,
                   STRINGS("name", "kind", "command", "labels", "containerId", "cgroup", "uid",
                           "removedVariables", "editedVariables"));
    json_set_string(members, "bootId", picketd.log.boot_id);
    json_set_string(members, "logId", picketd.log.id);
    AUTO_FREE char *key = public_key_format(&picketd.log.key.public_part);
    json_set_string(members, "logKey", key);
    json_set_string(members, "version", PICKET_VERSION);
    describe_host(request, sandbox, members);
    sandbox->saved.is_starting = false;
    TRY(note_commit_change(sandbox, NOTE_START, members));
    waits_follow_policy(sandbox);
    TRY(kernel_confine(&picketd.kernel, sandbox->shared));
    return sandbox->saved.is_attached ? limits_settle(sandbox) : 0;
}

// Makes request->sandbox, and puts it in force. `shape` has the serial, flags and launcher. The state is
// saved first, so that a crash at any later point leaves something for the next daemon to find.
static int admit(struct request *request, struct saved *saved, struct pk_sandbox shape, const char *path,
                 pid_t process)
{
    TRY(watchdog_check());
    TRY(check_name_and_quota(saved->name, saved->owner, request->peer.uid));
    int slot = kernel_free_slot(&picketd.kernel);
    TRY(slot);
    AUTO_FREE char *root = shape.launcher_pid ? NULL : json_raw_string(request->message.body, "root");
    TRY(generations_publish(request, saved, root));
    shape.generation = saved->tables;
    shape.fleet_ceiling = saved->fleet_tables.enforced;
    shape.audited_ceiling = saved->fleet_tables.audited;
    shape.expires_ns = generations_expiry(saved);
    saved->cgroup = copy_string(path);
    saved->is_starting = true;
    struct sandbox *sandbox = request->sandbox = registry_add((uint32_t)slot, shape.serial, saved);

    int result = registry_save(sandbox);
    AUTO_CLOSE int cgroup = result < 0                   ? result
                            : sandbox->saved.is_attached ? cgroup_open(path)
                                                         : cgroup_make(path);
    shape.cgroup_id = cgroup_id(cgroup);
    shape.depth = cgroup_depth(path);
    shape.ipc_namespace = own_ipc_namespace(process);
    result = cgroup < 0 ? cgroup : kernel_fill_slot(&picketd.kernel, (uint32_t)slot, &shape);
    if (result < 0) {
        generations_discard(&sandbox->saved);
        return result;
    }
    sandbox->scratch = sandbox->saved.is_attached ? -1 : scratch_open(&sandbox->saved, process);
    limits_start_watching(sandbox);
    sandbox->saved.cgroup_id = shape.cgroup_id;
    // A launched sandbox's cgroup is still empty.
    TRY(sandbox->saved.is_attached ? limits_plan(sandbox, &sandbox->saved) : limits_apply(sandbox));

    names_load_hosts_file(sandbox, root);
    TRY(dns_open(sandbox, process));
    if (!sandbox->saved.is_attached)
        TRY(restrict_fs_copy(sandbox->saved.caller_cgroup, shape.cgroup_id));
    return put_in_force(request, sandbox);
}

static int answer(struct request *request, int result)
{
    struct sandbox *sandbox = request->sandbox;
    if (result < 0) {
        AUTO_FREE char *cause = copy_string(error_message());
        if (sandbox)
            lifecycle_abandon(sandbox);
        return fail(-result, "%s", cause);
    }
    json_set_string(request->reply.body, "id", sandbox->id);
    saved_describe(&sandbox->saved, request->reply.body, STRINGS("name", "cgroup", "logAfter"));
    json_set_count(request->reply.body, "expiresMs", (long long)(sandbox->shared->expires_ns / NS_PER_MS));
    lifecycle_watch(sandbox);
    return 0;
}

// A policy can make a program misbehave, so a user may only confine a process that has, and
// can get, no more than that user's own rights.
static int check_child(const struct peer *peer, pid_t pid)
{
    struct process child;
    TRY(process_read(pid, &child));
    if (child.parent != peer->pid)
        return fail(EPERM,
                    "process %d is not the caller's child; picket must run in the daemon's pid namespace",
                    pid);
    if (peer->uid != 0 &&
        (child.uid != peer->uid || !child.has_one_uid || !child.cannot_gain || child.threads != 1))
        return fail(EPERM, "process %d has, or could gain, other rights than the caller's", pid);
    AUTO_FREE char *cgroup = cgroup_of_process(pid);
    return !cgroup || registry_containing(cgroup) ? fail(EPERM, "process %d is already in a sandbox", pid)
                                                  : 0;
}

static int move_child(struct sandbox *sandbox, pid_t child, int handle)
{
    AUTO_CLOSE int cgroup = registry_open_cgroup(sandbox);
    TRY(cgroup);
    // While the process exists, its number can mean no other.
    struct pollfd ended = {.fd = handle, .events = POLLIN};
    if (poll(&ended, 1, 0) == 0) {
        TRY(cgroup_add_process(cgroup, child));
        // So that the kernel picks it, and all that it starts, before any other when memory runs out.
        AUTO_FREE char *rank = format_string("/proc/%d/oom_score_adj", child);
        TRY(file_write(AT_FDCWD, rank, "1000"));
    }
    return poll(&ended, 1, 0) == 0 ? 0 : fail(ESRCH, "the command's process ended before it was confined");
}

int request_start(struct request *request)
{
    long long number = json_count(request->message.body, "pid", 0);
    pid_t child = number <= INT32_MAX ? (pid_t)number : 0;
    AUTO_CLOSE int handle = pidfd_open(child, 0);
    if (handle < 0)
        return fail_errno("there is no process %d", child);
    TRY(check_child(&request->peer, child));
    struct process launcher;
    TRY(process_read(request->peer.pid, &launcher));

    AUTO_SAVED struct saved saved = {0};
    read_request(request, false, &saved);
    saved.launcher_start = (long long)launcher.start_ticks;
    struct pk_sandbox shape = {.serial = registry_new_serial(), .launcher_pid = (__u32)request->peer.pid};
    char id[ID_LENGTH + 1];
    registry_spell_id(shape.serial, id);
    TRY(scratch_verify(&saved, child, request->peer.pid));
    AUTO_FREE char *mirror = placement_prepare(child, &saved);
    if (!mirror)
        return -EIO;
    AUTO_FREE char *path = path_join(mirror, id);
    request->kept = start_cache_kept_tables(request->peer.uid, json_string(saved.context, "workspace", ""));
    int result = admit(request, &saved, shape, path, child);
    if (result == 0)
        result = move_child(request->sandbox, child, handle);
    if (!request->sandbox)
        cgroup_remove_if_empty(mirror);
    if (result == -ENOKEY && !request->sandbox) {
        json_set_bool(request->reply.body, "needsTables", true);
        return 0;
    }
    return answer(request, result);
}

static bool holds_process(const char *path, pid_t pid)
{
    AUTO_FREE char *cgroup = cgroup_of_process(pid);
    return !cgroup || path_is_within(cgroup, path);
}

static int check_attachable(const char *path)
{
    if (text_equal(path, "/"))
        return fail(EINVAL, "the root cgroup is the whole host, and cannot be confined");
    if (holds_process(path, getpid()) || cgroup_is_mirror(path) || cgroup_is_launched(path))
        return fail(EINVAL, "%s holds the daemon or its own sandboxes, and cannot be confined", path);
    if (holds_process(path, 1))
        return fail(EINVAL, "%s holds process 1, and cannot be confined", path);
    const struct sandbox *outer = registry_containing(path);
    if (outer)
        return fail(EEXIST, "%s is already confined, by sandbox %s", path, outer->id);
    each_sandbox(inner) {
        AUTO_CLOSE int cgroup = registry_open_cgroup(inner);
        AUTO_FREE char *inner_path = cgroup < 0 ? NULL : cgroup_path(cgroup);
        if (inner_path && path_is_within(inner_path, path))
            return fail(EEXIST, "%s holds sandbox %s, and sandboxes do not nest", path, inner->id);
    }
    return 0;
}

// Confinement from the first exec would pass over whatever runs there already.
static int check_only_process(int cgroup, const char *path, pid_t starting)
{
    AUTO_VECTOR pid_list processes = {0};
    TRY(cgroup_list_processes(cgroup, &processes));
    vector_each(process, &processes)
        if (*process != starting)
            return fail(EBUSY, "%s already holds process %d, which would stay unconfined; end it first", path,
                        *process);
    return 0;
}

// A cgroup that hands controllers down can hold no process, so the canary then joins one of its processes.
static int prove_attached(int cgroup)
{
    int result = kernel_prove_confined(cgroup);
    if (result != -EBUSY && result != -EOPNOTSUPP)
        return result;
    pid_t process = cgroup_oldest_process(cgroup);
    AUTO_FREE char *leaf_path = process ? cgroup_of_process(process) : NULL;
    AUTO_CLOSE int leaf = leaf_path ? cgroup_open(leaf_path) : -1;
    return leaf < 0 ? kernel_prove_enforcing(&picketd.kernel) : kernel_prove_confined(leaf);
}

int request_attach(struct request *request)
{
    const cJSON *body = request->message.body;
    AUTO_FREE char *named = json_raw_string(body, "cgroup");
    AUTO_CLOSE int cgroup = cgroup_open(named ? named : "/");
    TRY(cgroup);
    AUTO_FREE char *path = cgroup_path(cgroup);
    if (!path)
        return fail(EINVAL, "that cgroup is not under %s", cgroup_mount());
    TRY(check_attachable(path));
    pid_t process = (pid_t)json_count(body, "pid", 0);
    bool from_exec = json_is_true(body, "fromExec");
    if (from_exec)
        TRY(check_only_process(cgroup, path, process));
    else if (holds_process(path, request->peer.pid))
        return fail(
            EINVAL,
            "%s holds this command too, and so the shell that could detach it; run it from another cgroup",
            path);

    AUTO_SAVED struct saved saved = {0};
    read_request(request, true, &saved);
    const char *name = json_string(body, "defaultName", "");
    if (!saved.name && is_valid_name(name))
        saved.name = copy_string(name);
    struct pk_sandbox shape = {.serial = registry_new_serial(),
                               .flags = from_exec ? PK_SANDBOX_FROM_EXEC : 0};
    int result = admit(request, &saved, shape, path, process);
    if (result == 0)
        result = prove_attached(cgroup);
    return answer(request, result);
}

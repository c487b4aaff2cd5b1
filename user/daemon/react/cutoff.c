#include "daemon/react/cutoff.h"

#include <bpf/bpf.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "daemon/react/lifecycle.h"
#include "daemon/react/limit_watch.h"
#include "daemon/state/firewall.h"
#include "daemon/state/mirror.h"
#include "daemon/state/placement.h"
#include "daemon/state/registry.h"
#include "host/process.h"

// However many rules there are, reading them takes no more than a tenth of the daemon's time.
#define REST_PER_READING 9
// Outlasts a reload of the rules, and a launcher that has just gone.
#define UNREAD_GRACE_NS (3 * NS_PER_SECOND)

static const enum bpf_attach_type directions[] = {BPF_CGROUP_INET_EGRESS, BPF_CGROUP_INET_INGRESS};

// The last network namespace that was read. Most sandboxes share one.
struct reading {
    uint32_t namespace;
    int result;
    struct firewall firewall;
};

static int drop_packets(int cgroup)
{
    static const struct bpf_insn return_0[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K},
                                               {.code = BPF_JMP | BPF_EXIT}};
    AUTO_CLOSE int program = bpf_prog_load(BPF_PROG_TYPE_CGROUP_SKB, "picket_cutoff", "GPL", return_0,
                                           ARRAY_LENGTH(return_0), NULL);
    for (size_t index = 0; index < ARRAY_LENGTH(directions); index++)
        if (program < 0 || bpf_prog_attach(program, cgroup, directions[index], BPF_F_ALLOW_MULTI) < 0)
            return fail_errno("cannot drop its packets");
    return 0;
}

// In both of these, the saved state says so only while it is true, wherever the daemon is killed.
static void cut_off(struct sandbox *sandbox, const char *cause)
{
    AUTO_CLOSE int cgroup = sandbox->saved.is_cut_off ? -1 : registry_open_cgroup(sandbox);
    if (cgroup < 0)
        return;
    limits_log(sandbox, "network", cause, "caller:firewall");
    if (drop_packets(cgroup) == 0)
        sandbox->saved.is_cut_off = true;
    else
        say("sandbox %s: %s", sandbox->id, error_message());
    registry_save(sandbox);
    if (!sandbox->saved.is_cut_off)
        lifecycle_end(sandbox, END_LIMIT);
}

static void let_on(struct sandbox *sandbox)
{
    AUTO_CLOSE int cgroup = sandbox->saved.is_cut_off ? registry_open_cgroup(sandbox) : -1;
    if (cgroup < 0)
        return;
    sandbox->saved.is_cut_off = false;
    registry_save(sandbox);
    // A sandbox's own cgroup has no other programs.
    for (size_t index = 0; index < ARRAY_LENGTH(directions); index++)
        mirror_drop_programs(cgroup, directions[index]);
}

// Whether a rule names a cgroup that the sandbox's mirror stands for: 1, 0, or an error.
static int has_passed_rule(const struct sandbox *sandbox, struct reading *last)
{
    AUTO_STRINGS strings passed = placement_list_passed(sandbox);
    if (!passed.count)
        return 0;
    pid_t launcher = (pid_t)sandbox->shared->launcher_pid;
    uint32_t namespace = process_namespace(launcher, "net");
    if (!namespace)
        return -ESRCH;
    // One launcher's going says nothing of the next one's rules.
    if (namespace != last->namespace || last->result == -ENOENT) {
        last->namespace = namespace;
        last->result = firewall_read(launcher, &last->firewall);
    }
    return last->result < 0 ? last->result : firewall_names_any(&last->firewall, &passed);
}

static void follow(struct sandbox *sandbox, int result)
{
    uint64_t now = clock_since_boot();
    if (result >= 0 || !sandbox->unread_since_ns)
        sandbox->unread_since_ns = result < 0 ? now : 0;
    if (result > 0)
        cut_off(sandbox, "no network while a new firewall rule names its caller's cgroup");
    else if (result == 0)
        let_on(sandbox);
    else if (now - sandbox->unread_since_ns >= UNREAD_GRACE_NS)
        cut_off(sandbox, "no network while the firewall's rules cannot be read");
}

void cutoff_follow(void)
{
    static uint64_t due_ns;
    uint64_t started = clock_since_boot();
    if (started < due_ns)
        return;
    struct reading last = {0};
    int may_be_named = -1;
    each_sandbox(sandbox) {
        if (sandbox->saved.is_attached || sandbox->is_ending)
            continue;
        may_be_named = may_be_named < 0 ? firewall_may_name_cgroups() : may_be_named;
        follow(sandbox, may_be_named ? has_passed_rule(sandbox, &last) : 0);
    }
    firewall_free(&last.firewall);
    uint64_t now = clock_since_boot();
    due_ns = now + MAX(NS_PER_SECOND, REST_PER_READING * (now - started));
}

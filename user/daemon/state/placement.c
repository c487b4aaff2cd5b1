#include "daemon/state/placement.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "daemon/state/firewall.h"
#include "daemon/state/headroom.h"
#include "daemon/state/mirror.h"
#include "daemon/state/restrict_fs.h"
#include "host/cgroup.h"

#define FOLLOW_INTERVAL_NS NS_PER_SECOND

static bool can_hand_down(const char *path)
{
    if (text_equal(path, "/"))
        return true;
    AUTO_CLOSE int cgroup = cgroup_open(path);
    AUTO_FREE char *type = cgroup_read(cgroup, "cgroup.type");
    AUTO_FREE char *processes = cgroup_read(cgroup, "cgroup.procs");
    return type && text_equal(type, "domain") && processes && !*processes;
}

// The cgroups that hold the caller, but would not hold a mirror in `parent`. The outermost comes first.
static strings list_passed(const char *caller, const char *parent)
{
    strings passed = {0};
    for (size_t length = strlen(parent); length < strlen(caller);) {
        length += 1 + strcspn(caller + length + 1, "/");
        strings_keep(&passed, must(strndup(caller, length)));
    }
    return passed;
}

strings placement_list_passed(const struct sandbox *sandbox)
{
    if (!sandbox->saved.caller_cgroup)
        return (strings){0};
    AUTO_FREE char *mirror = path_parent(sandbox->saved.cgroup);
    AUTO_FREE char *parent = path_parent(mirror);
    return list_passed(sandbox->saved.caller_cgroup, parent);
}

// Beneath the caller every rule holds, so that is the place too when the rules cannot be read.
static bool would_pass_firewall(pid_t pid, const char *caller, const char *parent)
{
    AUTO_STRINGS strings passed = list_passed(caller, parent);
    if (!passed.count || !firewall_may_name_cgroups())
        return false;
    AUTO_FIREWALL struct firewall firewall = {0};
    int result = firewall_read(pid, &firewall);
    result = result < 0 ? result : firewall_names_any(&firewall, &passed);
    if (result < 0)
        say("%s", error_message());
    return result != 0;
}

// Returns a string to free.
static char *choose_parent(pid_t pid, const char *caller)
{
    AUTO_FREE char *parent = copy_string(caller);
    while (!can_hand_down(parent)) {
        AUTO_FREE char *child = parent;
        parent = path_parent(child);
    }
    return copy_string(would_pass_firewall(pid, caller, parent) ? caller : parent);
}

char *placement_prepare(pid_t pid, struct saved *saved)
{
    AUTO_FREE char *caller = cgroup_of_process(pid);
    AUTO_CLOSE int callers = caller ? cgroup_open(caller) : fail(ESRCH, "there is no process %d", pid);
    if (callers < 0)
        return NULL;
    AUTO_FREE char *parent = choose_parent(pid, caller);
    AUTO_FREE char *name = text_equal(parent, caller)
                               ? copy_string(CGROUP_MIRROR)
                               : format_string(CGROUP_MIRROR "-%" PRIu64, cgroup_id(callers));
    AUTO_FREE char *mirror = path_join(parent, name);
    AUTO_CLOSE int made = cgroup_make(mirror);
    if (made < 0)
        return NULL;
    AUTO_STRINGS strings passed = list_passed(caller, parent);
    if (passed.count && mirror_update(&passed, mirror) < 0) {
        error_set("cannot hold the sandbox to the limits of its caller's cgroup, %s: %s", caller,
                  error_message());
        cgroup_remove_if_empty(mirror);
        return NULL;
    }
    saved->caller_cgroup = TAKE(caller);
    return TAKE(mirror);
}

void placement_follow(void)
{
    static uint64_t due_ns;
    if (clock_since_boot() < due_ns)
        return;
    AUTO_STRINGS strings followed = {0};
    each_sandbox(sandbox) {
        AUTO_STRINGS strings passed = placement_list_passed(sandbox);
        if (!passed.count)
            continue;
        AUTO_FREE char *mirror = path_parent(sandbox->saved.cgroup);
        // A caller that is gone leaves its last limits in place.
        if (!strings_contain(&followed, mirror))
            mirror_update(&passed, strings_keep(&followed, TAKE(mirror)));
    }
    due_ns = clock_since_boot() + FOLLOW_INTERVAL_NS;
}

int placement_remove(const char *path, uint64_t id)
{
    if (!cgroup_is_launched(path))
        return 0;
    AUTO_CLOSE int cgroup = cgroup_open(path);
    id = cgroup < 0 ? id : cgroup_id(cgroup);
    bool had_controller = cgroup >= 0 && faccessat(cgroup, "memory.max", F_OK, 0) == 0;
    TRY(cgroup_remove(cgroup));
    // Another sandbox that needs the reserve sets it again at its next look.
    if (!had_controller)
        headroom_reserve(path, 0);
    restrict_fs_forget(id);
    AUTO_FREE char *mirror = path_parent(path);
    if (!text_equal(mirror, "/" CGROUP_MIRROR))
        cgroup_remove_if_empty(mirror);
    return 0;
}

static bool has_controller(const char *path, const char *controller)
{
    AUTO_CLOSE int cgroup = cgroup_open(path);
    AUTO_FREE char *text = cgroup_read(cgroup, "cgroup.controllers");
    for (char *rest = text, *each; (each = strsep(&rest, " "));)
        if (text_equal(each, controller))
            return true;
    return false;
}

int placement_enable(const char *path, const char *controller)
{
    // The ancestors that have yet to hand it down, innermost first.
    AUTO_STRINGS strings lacking = {0};
    for (bool is_offered = false; !is_offered;) {
        const char *ancestor =
            strings_keep(&lacking, path_parent(lacking.count ? lacking.items[lacking.count - 1] : path));
        // The kernel would accept some controllers there, and make the whole subtree threaded.
        if (!can_hand_down(ancestor))
            return fail(EBUSY, "the cgroup %s holds processes, and so hands no controller down%s", ancestor,
                        cgroup_is_launched(path)
                            ? "; its sandboxes stay beneath it, as a firewall rule names it"
                            : "");
        is_offered = has_controller(ancestor, controller);
        if (!is_offered && text_equal(ancestor, "/"))
            return fail(ENOSYS, "the cgroup v2 tree has no %s controller", controller);
    }
    AUTO_FREE char *change = format_string("+%s", controller);
    for (size_t index = lacking.count; index--;) {
        AUTO_CLOSE int cgroup = cgroup_open(lacking.items[index]);
        TRY(cgroup);
        TRY(file_write(cgroup, "cgroup.subtree_control", change));
    }
    return 0;
}

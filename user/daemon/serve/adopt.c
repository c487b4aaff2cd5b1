// Taking over from an earlier daemon, which may have been killed at any point.
#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "daemon/react/alerts.h"
#include "daemon/react/dns.h"
#include "daemon/react/lifecycle.h"
#include "daemon/react/rollout.h"
#include "daemon/record/harvest.h"
#include "daemon/record/notes.h"
#include "daemon/record/ring.h"
#include "daemon/serve/instance.h"
#include "daemon/state/generations.h"
#include "daemon/state/limits.h"
#include "daemon/state/names.h"
#include "daemon/state/placement.h"
#include "daemon/state/registry.h"
#include "daemon/state/retirement.h"
#include "daemon/state/scratch.h"
#include "host/cgroup.h"

#define REMOVAL_ATTEMPTS 500
#define REMOVAL_RETRY_US 2000

static void remove_launched(const struct saved *saved)
{
    const char *path = saved->cgroup;
    AUTO_CLOSE int cgroup = path && !saved->is_attached ? cgroup_open(path) : -1;
    for (int attempt = 0; cgroup >= 0 && attempt < REMOVAL_ATTEMPTS && cgroup_kill(cgroup) == 0 &&
                          placement_remove(path, 0) < 0;
         attempt++)
        usleep(REMOVAL_RETRY_US);
}

// An attached cgroup is its manager's, so it is not killed. Its path may have come to mean another.
static void report_lapse(const char *id, const struct saved *saved)
{
    AUTO_CLOSE int cgroup = saved->is_attached ? cgroup_open_id(saved->cgroup_id) : -1;
    AUTO_FREE char *path = cgroup < 0 ? NULL : cgroup_path(cgroup);
    AUTO_FREE char *own = cgroup_of_process(getpid());
    bool can_freeze = path && !(own && path_is_within(own, path));
    AUTO_FREE char *outcome =
        can_freeze && file_write(cgroup, "cgroup.freeze", "1") == 0
            ? format_string("its cgroup is frozen until 0 is written to %s%s/cgroup.freeze", cgroup_mount(),
                            path)
            : copy_string(path ? "its cgroup cannot be frozen, and is unconfined" : "it has ended");
    AUTO_FREE char *shown = text_escaped(outcome);
    AUTO_FREE char *summary = format_string(
        "sandbox %s was no longer enforced, as its pins were removed while no daemon ran; %s", id, shown);
    alerts_raise_for_host(summary);
}

static void log_end(const char *id, const struct saved *saved)
{
    note_loss(id, saved->owner, NOTE_OVERFLOW, (struct attempts){saved->denials_lost, saved->allowed_lost},
              true);
    note_add(id, saved->owner, NOTE_END, lifecycle_describe_end(saved));
}

// A sandbox that the kernel does not know: its start or end was cut short, its end found no room in the log,
// or the pins were lost and enforcement with them. What `run` started must not go on unconfined.
static void clear_lapsed(const char *id)
{
    note_resolve_change(id);
    AUTO_SAVED struct saved saved = {0};
    bool is_known = registry_load(id, &saved);
    remove_launched(&saved);
    bool has_lapsed = is_known && !saved.is_starting && !saved.end_reason;
    if (has_lapsed)
        report_lapse(id, &saved);
    if (!saved.end_reason)
        saved.end_reason = END_LAPSED;
    if (has_lapsed || (is_known && log_writer_find_chain(&picketd.log, id)))
        log_end(id, &saved);
    journal_flush();
    lifecycle_delete_saved(id);
}

// By id alone, as anyone can name a sandbox after another's.
static bool is_live(const char *id)
{
    each_sandbox(sandbox)
        if (text_equal(sandbox->id, id))
            return true;
    return false;
}

static void clear_all_lapsed(void)
{
    AUTO_STRINGS strings files = {0};
    directory_list(AT_FDCWD, RECORD_DIRECTORY, &files);
    vector_each(file, &files) {
        (*file)[strcspn(*file, ".")] = '\0';
        bool is_repeat = file != files.items && text_equal(*file, file[-1]);
        if (**file && !is_repeat && !is_live(*file))
            clear_lapsed(*file);
    }
}

static void adopt_slot(uint32_t slot)
{
    const struct pk_sandbox *shared = &picketd.kernel.slots[slot];
    char id[ID_LENGTH + 1];
    registry_spell_id(shared->serial, id);
    note_resolve_change(id);
    struct saved saved;
    if (!registry_load(id, &saved)) {
        AUTO_CLOSE int cgroup = cgroup_open_id(shared->cgroup_id);
        saved.is_attached = !shared->launcher_pid;
        saved.cgroup = cgroup < 0 ? NULL : cgroup_path(cgroup);
    }
    struct sandbox *sandbox = registry_add(slot, shared->serial, &saved);
    bool is_over = sandbox->saved.end_reason && !log_writer_find_chain(&picketd.log, id);
    if (is_over || sandbox->saved.is_starting)
        return;
    note_add(id, sandbox->saved.owner, NOTE_ADOPT, json_object());
    harvest_recover(sandbox);
}

// Whatever the last daemon logged and did not live to do is done here.
static void resume(struct sandbox *sandbox)
{
    if (!log_writer_find_chain(&picketd.log, sandbox->id)) {
        sandbox_untrip(sandbox);
        lifecycle_release(sandbox);
        return;
    }
    harvest_settle(sandbox, false);
    enum end_reason end_reason = sandbox->saved.end_reason;
    if (!end_reason && !kernel_is_confining(&picketd.kernel, sandbox->shared))
        end_reason =
            !sandbox->saved.is_attached && registry_oldest_process(sandbox) ? END_LAPSED : END_FAILED;
    generations_switch(sandbox, sandbox->saved.table_bytes);
    rollout_resume(sandbox);
    if (!sandbox->shared->tripped)
        sandbox_untrip(sandbox);
    lifecycle_watch(sandbox);
    if (!sandbox->saved.is_attached)
        sandbox->scratch = scratch_open(&sandbox->saved, registry_oldest_process(sandbox));
    if (end_reason) {
        lifecycle_end(sandbox, end_reason);
        return;
    }
    if (sandbox->saved.has_unset_limits)
        limits_settle(sandbox);
    if (dns_open(sandbox, registry_oldest_process(sandbox)) < 0)
        say("sandbox %s can resolve no names: %s", sandbox->id, error_message());
}

// Nothing but the log knows of these: the host was rebooted, or their ends were cut off the log.
static void end_forgotten(void)
{
    vector_each(chain, &picketd.log.chains) {
        if (chain->has_ended || is_live(chain->sandbox))
            continue;
        cJSON *members = json_object();
        json_set_string(members, "reason",
                        end_reasons[picketd.log.has_rebooted ? END_REBOOTED : END_UNKNOWN]);
        note_add(chain->sandbox, chain->owner, NOTE_END, members);
    }
}

void adopt_sandboxes(void)
{
    for (uint32_t slot = 0; slot < PK_MAX_SANDBOXES; slot++) {
        struct pk_sandbox *shared = &picketd.kernel.slots[slot];
        if (shared->serial && picketd.kernel.was_attached)
            adopt_slot(slot);
        else if (shared->serial)
            kernel_release(&picketd.kernel, shared);
    }
    ring_drain();
    names_recount();
    each_sandbox(sandbox)
        resume(sandbox);
    clear_all_lapsed();
    end_forgotten();
    retirement_add_unused();
    journal_flush();
}

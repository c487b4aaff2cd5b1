#include "daemon/adopt.h"

#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "daemon/dns.h"
#include "daemon/generations.h"
#include "daemon/journal.h"
#include "daemon/lifecycle.h"
#include "daemon/names.h"
#include "daemon/placement.h"
#include "daemon/registry.h"
#include "daemon/requests.h"
#include "daemon/scratch.h"
#include "host/cgroup.h"

#define REMOVAL_ATTEMPTS 500
#define REMOVAL_RETRY_US 2000

// A record that the kernel does not know: the start was cut short, or the pins were lost and
// enforcement with them. What `run` started must not go on unconfined.
static void clear_lapsed(const char *id)
{
    AUTO_JSON cJSON *record = registry_load(id);
    AUTO_FREE char *path = json_raw_string(record, "cgroup");
    AUTO_CLOSE int cgroup =
        path && text_equal(json_string(record, "kind", ""), "run") ? cgroup_open(path) : -1;
    for (int attempt = 0; cgroup >= 0 && attempt < REMOVAL_ATTEMPTS && cgroup_kill(cgroup) == 0 &&
                          placement_remove(path, 0) < 0;
         attempt++)
        usleep(REMOVAL_RETRY_US);
    if (record) {
        cJSON *members = json_object();
        json_set_string(members, "reason", "lapsed");
        json_copy_member(members, record, "name");
        journal_note(id, (uid_t)json_count(record, "ownerUid", 0), "sandbox", "end", members);
        say("sandbox %s was no longer enforced: its pinned state was gone", id);
    }
    registry_delete_record(id);
}

static void clear_all_lapsed(void)
{
    AUTO_STRINGS strings files = {0};
    directory_list(AT_FDCWD, RECORD_DIRECTORY, &files);
    vector_each(file, &files) {
        (*file)[strcspn(*file, ".")] = '\0';
        if (**file && !registry_find(*file, &(struct peer){0}))
            clear_lapsed(*file);
    }
}

static void adopt_slot(uint32_t slot)
{
    const struct pk_sandbox *shared = &picketd.kernel.slots[slot];
    char id[ID_LENGTH + 1];
    registry_spell_id(shared->serial, id);
    cJSON *record = registry_load(id);
    if (!record) {
        record = json_object();
        json_set_string(record, "kind", shared->launcher_pid ? "run" : "attach");
        AUTO_CLOSE int cgroup = cgroup_open_id(shared->cgroup_id);
        AUTO_FREE char *path = cgroup < 0 ? NULL : cgroup_path(cgroup);
        json_set_string(record, "cgroup", path);
    }
    struct sandbox *sandbox = registry_add(slot, shared->serial, record);
    journal_note(id, sandbox->owner, "sandbox", "adopt", json_object());
    journal_recover(sandbox);
}

static void resume(struct sandbox *sandbox)
{
    journal_settle(sandbox, false);
    // The last daemon was killed between saving a reload and switching to it.
    if (generations_switch(sandbox))
        journal_note(sandbox->id, sandbox->owner, "sandbox", "reload", describe_policy(sandbox));
    lifecycle_watch(sandbox);
    if (!sandbox->is_attached)
        sandbox->scratch = scratch_open(sandbox->record, registry_oldest_process(sandbox));
    if (dns_open(sandbox, registry_oldest_process(sandbox)) < 0)
        say("sandbox %s can resolve no names: %s", sandbox->id, error_message());
}

// After a reboot nothing but the log knows of them.
static void end_forgotten(void)
{
    vector_each(chain, &picketd.log.chains) {
        if (chain->has_ended || registry_find(chain->sandbox, &(struct peer){0}))
            continue;
        cJSON *members = json_object();
        json_set_string(members, "reason", "rebooted");
        journal_note(chain->sandbox, chain->owner, "sandbox", "end", members);
    }
}

void adopt_sandboxes(void)
{
    for (uint32_t slot = 0; slot < PK_MAX_SANDBOXES; slot++) {
        struct pk_sandbox *shared = &picketd.kernel.slots[slot];
        if (shared->serial && picketd.kernel.was_attached && kernel_is_confining(&picketd.kernel, shared))
            adopt_slot(slot);
        else if (shared->serial)
            kernel_release(&picketd.kernel, shared);
    }
    journal_drain();
    names_recount();
    each_sandbox(sandbox)
        resume(sandbox);
    clear_all_lapsed();
    end_forgotten();
    generations_retire_unused();
    journal_flush();
}

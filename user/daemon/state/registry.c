#include "daemon/state/registry.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "host/cgroup.h"
#include "host/process.h"

#define BITS_PER_LETTER 5

struct daemon picketd;

uint64_t registry_new_serial(void)
{
    uint64_t serial;
    do {
        arc4random_buf(&serial, sizeof serial);
        serial >>= 64 - ID_LENGTH * BITS_PER_LETTER;
    } while (serial < 2 || registry_by_serial(serial));
    return serial;
}

void registry_spell_id(uint64_t serial, char id[ID_LENGTH + 1])
{
    static const char letters[] = "0123456789abcdefghjkmnpqrstvwxyz";
    for (size_t index = ID_LENGTH; index--; serial >>= BITS_PER_LETTER)
        id[index] = letters[serial % (1 << BITS_PER_LETTER)];
    id[ID_LENGTH] = '\0';
}

struct sandbox *registry_add(uint32_t slot, uint64_t serial, struct saved *saved)
{
    struct sandbox *sandbox = allocate(sizeof *sandbox);
    *sandbox = (struct sandbox){
        .shared = &picketd.kernel.slots[slot],
        .saved = *saved,
        .is_probe = json_is_true(saved->context, "probe"),
        .removed = json_array(),
        .kept = json_object(),
        .made = json_object(),
        .scratch = -1,
        .launcher = -1,
        .dns_sockets = {-1, -1, -1, -1},
    };
    *saved = (struct saved){0};
    registry_spell_id(serial, sandbox->id);
    picketd.sandboxes[slot] = sandbox;
    picketd.live[slot / 64] |= 1ULL << slot % 64;
    return sandbox;
}

static char *saved_path(const char *id)
{
    return format_string(RECORD_DIRECTORY "/%s.json", id);
}

int registry_save(const struct sandbox *sandbox)
{
    AUTO_FREE char *path = saved_path(sandbox->id);
    AUTO_JSON cJSON *json = saved_to_json(&sandbox->saved);
    AUTO_FREE char *text = json_text(json);
    return file_replace(path, text, 0600);
}

static cJSON *load(const char *path)
{
    AUTO_BUFFER struct buffer text = {0};
    cJSON *record = file_read(AT_FDCWD, path, (size_t)4 * MAX_REQUEST_LINE_BYTES, &text) == 0
                        ? cJSON_Parse(text.bytes)
                        : NULL;
    if (!cJSON_IsObject(record))
        json_free(&record);
    return record;
}

bool registry_load(const char *id, struct saved *saved)
{
    AUTO_FREE char *path = saved_path(id);
    AUTO_JSON cJSON *json = load(path);
    saved_from_json(saved, json);
    return json;
}

static char *staged_path(const char *id)
{
    return format_string(RECORD_DIRECTORY "/%s.json.new", id);
}

int registry_stage(const struct sandbox *sandbox, uint64_t sequence)
{
    AUTO_FREE char *path = staged_path(sandbox->id);
    AUTO_JSON cJSON *json = saved_to_json(&sandbox->saved);
    json_set_count(json, "validAtSeq", (long long)sequence);
    AUTO_FREE char *text = json_text(json);
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    return file < 0 || descriptor_write(file, text, strlen(text)) < 0 ? fail_errno("%s: cannot write", path)
                                                                      : 0;
}

uint64_t registry_staged_sequence(const char *id)
{
    AUTO_FREE char *path = staged_path(id);
    AUTO_JSON cJSON *record = load(path);
    return (uint64_t)json_count(record, "validAtSeq", 0);
}

void registry_resolve_staged(const char *id, bool is_logged)
{
    AUTO_FREE char *staged = staged_path(id), *path = saved_path(id);
    if (!is_logged)
        unlink(staged);
    else if (rename(staged, path) < 0)
        say("cannot replace %s: %s", path, strerror(errno));
}

void registry_delete_saved(const char *id)
{
    AUTO_FREE char *path = saved_path(id);
    registry_resolve_staged(id, false);
    unlink(path);
}

void registry_mark_all_stopped(void)
{
    AUTO_STRINGS strings files = {0};
    directory_list(AT_FDCWD, RECORD_DIRECTORY, &files);
    vector_each(file, &files) {
        AUTO_FREE char *path = path_join(RECORD_DIRECTORY, *file);
        AUTO_JSON cJSON *record = load(path);
        if (!record || json_member(record, "endReason"))
            continue;
        json_set_string(record, "endReason", end_reasons[END_STOPPED]);
        AUTO_FREE char *text = json_text(record);
        file_replace(path, text, 0600);
    }
}

void registry_remove(struct sandbox *sandbox)
{
    size_t slot = (size_t)(sandbox->shared - picketd.kernel.slots);
    picketd.sandboxes[slot] = NULL;
    picketd.live[slot / 64] &= ~(1ULL << slot % 64);
    event_close(sandbox->fork_refused);
    struct event *events[] = {sandbox->launcher_gone, sandbox->memory_timer, sandbox->timer};
    for (size_t index = 0; index < ARRAY_LENGTH(events); index++)
        if (events[index])
            event_free(events[index]);
    close_descriptor(&sandbox->launcher);
    close_descriptor(&sandbox->scratch);
    buffer_free(&sandbox->repeats);
    buffer_free(&sandbox->last_refusal);
    for (size_t index = 0; index < RETRY_CAPS; index++)
        retries_free(&sandbox->retries[index]);
    cJSON_Delete(sandbox->removed);
    cJSON_Delete(sandbox->kept);
    cJSON_Delete(sandbox->made);
    intern_free(&sandbox->refused_secrets);
    saved_free(&sandbox->saved);
    free(sandbox);
}

struct sandbox *registry_next(size_t *slot)
{
    for (; *slot < PK_MAX_SANDBOXES; *slot += 64 - *slot % 64) {
        uint64_t rest = picketd.live[*slot / 64] >> *slot % 64;
        if (rest) {
            *slot += (size_t)__builtin_ctzll(rest) + 1;
            return picketd.sandboxes[*slot - 1];
        }
    }
    return NULL;
}

bool registry_has_any(void)
{
    return registry_next(&(size_t){0});
}

struct sandbox *registry_by_serial(uint64_t serial)
{
    each_sandbox(sandbox)
        if (sandbox->shared->serial == serial)
            return sandbox;
    return NULL;
}

struct sandbox *registry_containing(const char *cgroup_path)
{
    if (!registry_has_any())
        return NULL;
    AUTO_FREE char *ancestor = copy_string(cgroup_path);
    for (char *slash; (slash = strrchr(ancestor, '/')); *slash = '\0') {
        AUTO_CLOSE int cgroup = cgroup_open(ancestor);
        uint64_t id = cgroup_id(cgroup);
        each_sandbox(sandbox)
            if (sandbox->shared->cgroup_id == id)
                return sandbox;
    }
    return NULL;
}

bool registry_is_visible(const struct sandbox *sandbox, const struct peer *peer)
{
    return peer->inside ? sandbox == peer->inside : peer->uid == 0 || peer->uid == sandbox->saved.owner;
}

// Another user's sandbox gets the same answer as none.
struct sandbox *registry_requested(const struct request *request)
{
    const struct peer *peer = &request->peer;
    const char *name = json_string(request->message.body, "sandbox", peer->inside ? peer->inside->id : "");
    struct sandbox *found = NULL;
    unsigned matches = 0;
    each_sandbox(sandbox) {
        if (!registry_is_visible(sandbox, peer))
            continue;
        if (text_equal(sandbox->id, name))
            return sandbox;
        if (sandbox->saved.name && text_equal(sandbox->saved.name, name)) {
            found = sandbox;
            matches++;
        }
    }
    if (matches > 1)
        error_set("several users have a sandbox called \"%s\"; use its id", name);
    else if (!matches)
        error_set("you have no live sandbox \"%.100s\"; `picket ps` lists them", name);
    return matches == 1 ? found : NULL;
}

int registry_open_cgroup(const struct sandbox *sandbox)
{
    return cgroup_open_id(sandbox->shared->cgroup_id);
}

pid_t registry_oldest_process(const struct sandbox *sandbox)
{
    AUTO_CLOSE int cgroup = registry_open_cgroup(sandbox);
    return cgroup < 0 ? 0 : cgroup_oldest_process(cgroup);
}

char *registry_root(const struct sandbox *sandbox)
{
    pid_t process = sandbox->saved.is_attached ? registry_oldest_process(sandbox) : 0;
    return process ? format_string("/proc/%d/root", process) : NULL;
}

bool sandbox_has_expired(const struct sandbox *sandbox)
{
    return sandbox->shared->expires_ns && clock_since_boot() >= sandbox->shared->expires_ns;
}

void sandbox_trip(const struct sandbox *sandbox, enum pk_response response)
{
    if (response > PK_RESPONSE_ALERT)
        __atomic_fetch_or(&sandbox->shared->tripped, PK_TRIPPED_BY(response), __ATOMIC_SEQ_CST);
}

bool sandbox_is_killed(const struct sandbox *sandbox)
{
    return (sandbox->shared->tripped & PK_TRIPPED_BY(PK_RESPONSE_KILL)) ||
           (sandbox->shared->tripped && process_is_in_vm());
}

// The saved state may say so alone, if the last daemon was killed in here.
void sandbox_untrip(struct sandbox *sandbox)
{
    bool was_tripped = __atomic_exchange_n(&sandbox->shared->tripped, 0, __ATOMIC_SEQ_CST);
    if (!was_tripped && !sandbox->saved.was_frozen && !sandbox->saved.was_killed)
        return;
    AUTO_CLOSE int cgroup = registry_open_cgroup(sandbox);
    if (cgroup >= 0)
        file_write(cgroup, "cgroup.freeze", "0");
    sandbox->response_logged = PK_RESPONSE_NONE;
    sandbox->is_suspect = false;
    sandbox->saved.was_frozen = false;
    sandbox->saved.was_killed = false;
    registry_save(sandbox);
}

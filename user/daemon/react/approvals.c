#include "daemon/react/approvals.h"

#include <bpf/bpf.h>
#include <inttypes.h>
#include <pwd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "daemon/record/notes.h"
#include "daemon/record/ring.h"
#include "daemon/state/registry.h"

// Past this, the oldest request is dropped; trying the command again files it anew.
#define MAX_REQUESTS 64

static cJSON *requests_of(const struct sandbox *sandbox)
{
    cJSON *requests = json_member(sandbox->record, "approvals");
    return requests ? requests : json_set(sandbox->record, "approvals", cJSON_CreateArray());
}

static bool has_state(const cJSON *approval, const char *state)
{
    return text_equal(json_string(approval, "state", ""), state);
}

static uint64_t key_of(const cJSON *approval)
{
    return strtoull(json_string(approval, "key", "0"), NULL, 16);
}

static cJSON *find_by_key(const struct sandbox *sandbox, uint64_t key, const char *state)
{
    cJSON *approval, *requests = requests_of(sandbox);
    cJSON_ArrayForEach(approval, requests)
        if (key_of(approval) == key && has_state(approval, state))
            return approval;
    return NULL;
}

static void take_back(const cJSON *approval)
{
    uint64_t key = key_of(approval);
    if (has_state(approval, "approved"))
        bpf_map_delete_elem(picketd.kernel.maps[MAP_APPROVALS], &key);
}

static cJSON *public_part(const cJSON *approval)
{
    cJSON *copy = must(cJSON_Duplicate(approval, true));
    cJSON_DeleteItemFromObjectCaseSensitive(copy, "key");
    return copy;
}

static void set_text(cJSON *object, const char *key, const struct action *action, enum pk_text which)
{
    AUTO_FREE char *text = must(strndup(action->text[which], action->head.text_length[which]));
    json_set_string(object, key, text);
}

static cJSON *file_request(struct sandbox *sandbox, const struct action *action, uint64_t key)
{
    char id[ID_LENGTH + 1], requested[TIMESTAMP_BYTES];
    registry_spell_id(registry_new_serial(), id);
    timestamp_format(action_wall_ns(action), requested);
    AUTO_FREE char *rule = action_rule(action), *spelt_key = format_string("%" PRIx64, key);
    // Whoever approves must see all of it. The log's copy is redacted.
    AUTO_STRINGS strings argv = {0};
    action_list_argv(action, &argv);
    cJSON *requests = requests_of(sandbox), *approval = json_object();
    json_set_string(approval, "approval", id);
    json_set_string(approval, "key", spelt_key);
    json_set_string(approval, "state", "pending");
    json_set_string(approval, "requested", requested);
    set_text(approval, "target", action, PK_TEXT_TARGET);
    set_text(approval, "cwd", action, PK_TEXT_OTHER);
    json_set_strings(approval, "argv", argv.items, argv.count);
    json_set_string(approval, "rule", rule);
    if (cJSON_GetArraySize(requests) >= MAX_REQUESTS) {
        take_back(requests->child);
        cJSON_DeleteItemFromArray(requests, 0);
    }
    cJSON_AddItemToArray(requests, approval);
    return approval;
}

static uint64_t key_in(const struct action *action)
{
    uint64_t key;
    memcpy(&key, action->head.detail, sizeof key);
    return key;
}

static void annotate(struct sandbox *sandbox, struct action *action, uint64_t count)
{
    const struct pk_event *head = &action->head;
    bool was_used = head->flags & PK_EVENT_APPROVED;
    bool asks = head->class == PK_APPROVAL_REQUIRED && pk_is_denial(head) && key_in(action);
    if (!(was_used || asks) || action->flags & ACTION_REPEATED)
        return;

    cJSON *approval = find_by_key(sandbox, key_in(action), was_used ? "approved" : "pending");
    bool is_new = !approval && !was_used;
    if (is_new) {
        approval = file_request(sandbox, action, key_in(action));
        action->flags |= ACTION_NEW_REQUEST;
    }
    if (!approval)
        return;
    if (was_used)
        json_set_string(approval, "state", "used");
    if (is_new || was_used)
        registry_save(sandbox);
    action->strings[ACTION_APPROVAL] = json_string(approval, "approval", "");
}

static void on_action(struct sandbox *sandbox, const struct action *action, uint64_t count)
{
    if (action->flags & ACTION_NEW_REQUEST && !(action->flags & ACTION_REPEATED))
        note_add(sandbox->id, sandbox->owner, NOTE_REQUEST,
                 public_part(find_by_key(sandbox, key_in(action), "pending")));
}

const struct observer approvals_observer = {.annotate = annotate, .on_action = on_action};

void approvals_revoke(const struct sandbox *sandbox)
{
    const cJSON *approval, *requests = json_member(sandbox->record, "approvals");
    cJSON_ArrayForEach(approval, requests)
        take_back(approval);
}

int request_approvals(struct request *request)
{
    ring_drain();
    cJSON *listing = json_set(request->reply.body, "approvals", cJSON_CreateArray());
    each_sandbox(sandbox) {
        const cJSON *approval, *requests = json_member(sandbox->record, "approvals");
        if (!registry_is_visible(sandbox, &request->peer))
            continue;
        cJSON_ArrayForEach(approval, requests) {
            cJSON *item = public_part(approval);
            json_set_string(item, "sandbox", sandbox->id);
            cJSON_AddItemToArray(listing, item);
        }
    }
    return 0;
}

static void set_answer(const struct request *request, cJSON *approval, const char *state)
{
    const struct passwd *user = getpwuid(request->peer.uid);
    json_set_string(approval, "state", state);
    json_set_count(approval, "byUid", request->peer.uid);
    json_set_string(approval, "by", user ? user->pw_name : NULL);
    if (request->peer.uid == 0)
        json_copy_member(approval, request->message.body, "sudoUser");
}

// No later daemon hands it to the kernel, as it could not tell whether it has been used. The command asks
// again.
static int approve(const struct request *request, struct sandbox *sandbox, cJSON *approval)
{
    AUTO_JSON cJSON *pending = must(cJSON_Duplicate(approval, true));
    set_answer(request, approval, "approved");
    int result = note_commit_change(sandbox, NOTE_APPROVE, public_part(approval));
    if (result < 0) {
        cJSON_ReplaceItemViaPointer(requests_of(sandbox), approval, TAKE(pending));
        return result;
    }
    uint64_t key = key_of(approval);
    if (bpf_map_update_elem(picketd.kernel.maps[MAP_APPROVALS], &key, &sandbox->shared->serial, BPF_ANY) < 0)
        return fail_errno("cannot hand the approval to the kernel; have the command ask again");
    return 0;
}

// It is taken back first, so that the log never calls rejected what can still run.
static int reject(const struct request *request, struct sandbox *sandbox, cJSON *approval)
{
    take_back(approval);
    set_answer(request, approval, "rejected");
    note_announce(sandbox, NOTE_REJECT, public_part(approval));
    return registry_save(sandbox);
}

static int answer(struct request *request, struct sandbox *sandbox, cJSON *approval)
{
    bool approves = json_is_true(request->message.body, "approve");
    if (!has_state(approval, "pending") && (approves || !has_state(approval, "approved")))
        return fail(EALREADY, "that request is already %s", json_string(approval, "state", ""));
    TRY((approves ? approve : reject)(request, sandbox, approval));
    json_set(request->reply.body, "approval", public_part(approval));
    return 0;
}

int request_answer(struct request *request)
{
    ring_drain();
    const char *id = json_string(request->message.body, "approval", "");
    each_sandbox(sandbox) {
        cJSON *approval, *requests = json_member(sandbox->record, "approvals");
        cJSON_ArrayForEach(approval, requests)
            if (registry_is_visible(sandbox, &request->peer) &&
                text_equal(json_string(approval, "approval", ""), id))
                return answer(request, sandbox, approval);
    }
    return fail(ENOENT, "you have no approval request \"%.100s\"; `picket approvals` lists them", id);
}

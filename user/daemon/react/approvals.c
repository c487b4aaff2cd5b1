#include "daemon/react/approvals.h"

#include <bpf/bpf.h>
#include <sodium.h>

#include "base/error.h"
#include "base/text.h"
#include "daemon/record/notes.h"
#include "daemon/state/registry.h"

// Past this, the oldest request is dropped; trying the command again files it anew.
#define MAX_REQUESTS 64

uint64_t approval_key(const struct action *action)
{
    uint64_t key;
    memcpy(&key, action->head.detail, sizeof key);
    return key;
}

void approval_set_key(struct action *action, const char *host)
{
    unsigned char hash[crypto_generichash_BYTES];
    crypto_generichash(hash, sizeof hash, (const unsigned char *)host, strlen(host), NULL, 0);
    memcpy(action->head.detail, hash, sizeof action->head.detail);
}

struct approval *approvals_find(const struct sandbox *sandbox, const char *id)
{
    vector_each(approval, &sandbox->saved.approvals)
        if (text_equal(approval->id, id))
            return approval;
    return NULL;
}

static struct approval *find_latest(const struct sandbox *sandbox, uint64_t key)
{
    struct approval *latest = NULL;
    vector_each(approval, &sandbox->saved.approvals)
        latest = approval->key == key ? approval : latest;
    return latest;
}

const struct approval *approvals_find_name(const struct sandbox *sandbox, const char *host)
{
    struct action action = {0};
    approval_set_key(&action, host);
    return find_latest(sandbox, approval_key(&action));
}

static struct approval *find_by_key(const struct sandbox *sandbox, uint64_t key, enum approval_state state)
{
    vector_each(approval, &sandbox->saved.approvals)
        if (approval->key == key && approval->state == state)
            return approval;
    return NULL;
}

void approval_revoke(const struct approval *approval)
{
    if (approval->state == APPROVAL_APPROVED)
        bpf_map_delete_elem(picketd.kernel.maps[MAP_APPROVALS], &approval->key);
}

cJSON *approval_details(const struct action *action)
{
    AUTO_FREE char *rule = action_rule(action);
    AUTO_FREE char *target = action_text(action, PK_TEXT_TARGET);
    AUTO_FREE char *other = action_text(action, PK_TEXT_OTHER);
    AUTO_FREE char *exe = action_text(action, PK_TEXT_EXE);
    // Whoever approves must see all of it. The log's copy is redacted.
    AUTO_STRINGS strings argv = {0};
    action_list_argv(action, &argv);
    cJSON *details = json_object();
    record_set_time(details, "requested", action_wall_ns(action));
    json_set_string(details, "target", target ? target : "");
    if (action->head.op == PK_OP_RESOLVE) {
        json_set_string(details, "name", other);
        json_set_string(details, "exe", exe);
    } else {
        json_set_string(details, "cwd", other ? other : "");
        json_set_strings(details, "argv", argv.items, argv.count);
    }
    json_set_string(details, "rule", rule);
    return details;
}

static struct approval *file_request(struct sandbox *sandbox, const struct action *action)
{
    __auto_type all = &sandbox->saved.approvals;
    if (all->count >= MAX_REQUESTS) {
        approval_revoke(all->items);
        cJSON_Delete(all->items->details);
        all->count--;
        memmove(all->items, all->items + 1, vector_bytes(all));
    }
    struct approval *approval = vector_extend(all, 1);
    *approval = (struct approval){
        .key = approval_key(action), .state = APPROVAL_PENDING, .details = approval_details(action)};
    registry_spell_id(registry_new_serial(), approval->id);
    registry_save(sandbox);
    return approval;
}

static void log_request(const struct sandbox *sandbox, const struct approval *approval)
{
    note_add(sandbox->id, sandbox->saved.owner, NOTE_REQUEST, approval_describe(approval));
}

struct approval *approvals_file(struct sandbox *sandbox, const struct action *action)
{
    struct approval *approval = find_by_key(sandbox, approval_key(action), APPROVAL_PENDING);
    if (!approval) {
        approval = file_request(sandbox, action);
        log_request(sandbox, approval);
    }
    return approval;
}

static void set_answer(struct approval *approval, enum approval_state state, cJSON *answer)
{
    approval->state = state;
    json_each(member, answer)
        json_copy_member(approval->details, answer, member->string);
    cJSON_Delete(answer);
}

// No later daemon hands it to the kernel, as it could not tell whether it has been used. The command asks
// again.
int approval_approve(struct sandbox *sandbox, struct approval *approval, cJSON *answer)
{
    AUTO_JSON cJSON *unanswered = json_copy(approval->details);
    // A name is allowed by a grant, so the kernel needs nothing.
    bool is_name = json_member(approval->details, "name");
    set_answer(approval, APPROVAL_APPROVED, answer);
    int result = note_commit_change(sandbox, NOTE_APPROVE, approval_describe(approval));
    if (result < 0) {
        cJSON_Delete(approval->details);
        approval->details = TAKE(unanswered);
        approval->state = APPROVAL_PENDING;
        return result;
    }
    if (!is_name && bpf_map_update_elem(picketd.kernel.maps[MAP_APPROVALS], &approval->key,
                                        &sandbox->shared->serial, BPF_ANY) < 0)
        return errno == E2BIG
                   ? fail(ENOSPC, "the host's limit of %d unused approvals is reached", PK_MAX_APPROVALS)
                   : fail_errno("cannot hand the approval to the kernel; have the command ask again");
    return 0;
}

// It is taken back first, so that the log never calls rejected what can still run.
int approval_reject(struct sandbox *sandbox, struct approval *approval, cJSON *answer)
{
    approval_revoke(approval);
    set_answer(approval, APPROVAL_REJECTED, answer);
    note_announce(sandbox, NOTE_REJECT, approval_describe(approval));
    return registry_save(sandbox);
}

static void annotate(struct sandbox *sandbox, struct action *action, uint64_t count)
{
    const struct pk_event *head = &action->head;
    bool was_used = head->flags & PK_EVENT_APPROVED;
    bool asks = head->class == PK_APPROVAL_REQUIRED && pk_is_denial(head) && approval_key(action);
    if (!(was_used || asks) || action->flags & ACTION_REPEATED)
        return;

    struct approval *approval =
        find_by_key(sandbox, approval_key(action), was_used ? APPROVAL_APPROVED : APPROVAL_PENDING);
    // Under --ask the request was filed while the exec was held, and may have been answered since.
    struct approval *asked =
        asks && sandbox->saved.ask_ms ? find_latest(sandbox, approval_key(action)) : NULL;
    if (asked && asked->state == APPROVAL_REJECTED) {
        approval = asked;
        action->flags |= ACTION_REJECTED;
    } else if (was_used && approval) {
        approval->state = APPROVAL_USED;
        registry_save(sandbox);
    } else if (!was_used && !approval) {
        approval = file_request(sandbox, action);
        action->flags |= ACTION_NEW_REQUEST;
    }
    if (approval)
        action->strings[ACTION_APPROVAL] = approval->id;
}

static void on_action(struct sandbox *sandbox, const struct action *action, uint64_t count)
{
    if (action->flags & ACTION_NEW_REQUEST && !(action->flags & ACTION_REPEATED))
        log_request(sandbox, find_by_key(sandbox, approval_key(action), APPROVAL_PENDING));
}

const struct observer approvals_observer = {.annotate = annotate, .on_action = on_action};

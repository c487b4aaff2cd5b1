#include "daemon/react/approvals.h"

#include <bpf/bpf.h>

#include "daemon/record/notes.h"
#include "daemon/state/registry.h"

// Past this, the oldest request is dropped; trying the command again files it anew.
#define MAX_REQUESTS 64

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

static cJSON *describe_request(const struct action *action)
{
    AUTO_FREE char *rule = action_rule(action);
    AUTO_FREE char *target = action_text(action, PK_TEXT_TARGET);
    AUTO_FREE char *cwd = action_text(action, PK_TEXT_OTHER);
    // Whoever approves must see all of it. The log's copy is redacted.
    AUTO_STRINGS strings argv = {0};
    action_list_argv(action, &argv);
    cJSON *details = json_object();
    record_set_time(details, "requested", action_wall_ns(action));
    json_set_string(details, "target", target ? target : "");
    json_set_string(details, "cwd", cwd ? cwd : "");
    json_set_strings(details, "argv", argv.items, argv.count);
    json_set_string(details, "rule", rule);
    return details;
}

static struct approval *file_request(struct sandbox *sandbox, const struct action *action, uint64_t key)
{
    __auto_type all = &sandbox->saved.approvals;
    if (all->count >= MAX_REQUESTS) {
        approval_revoke(all->items);
        cJSON_Delete(all->items->details);
        all->count--;
        memmove(all->items, all->items + 1, vector_bytes(all));
    }
    struct approval *approval = vector_extend(all, 1);
    *approval = (struct approval){.key = key, .state = APPROVAL_PENDING, .details = describe_request(action)};
    registry_spell_id(registry_new_serial(), approval->id);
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

    struct approval *approval =
        find_by_key(sandbox, key_in(action), was_used ? APPROVAL_APPROVED : APPROVAL_PENDING);
    if (was_used && approval) {
        approval->state = APPROVAL_USED;
        registry_save(sandbox);
    } else if (!was_used && !approval) {
        approval = file_request(sandbox, action, key_in(action));
        action->flags |= ACTION_NEW_REQUEST;
        registry_save(sandbox);
    }
    if (approval)
        action->strings[ACTION_APPROVAL] = approval->id;
}

static void on_action(struct sandbox *sandbox, const struct action *action, uint64_t count)
{
    if (action->flags & ACTION_NEW_REQUEST && !(action->flags & ACTION_REPEATED))
        note_add(sandbox->id, sandbox->saved.owner, NOTE_REQUEST,
                 approval_describe(find_by_key(sandbox, key_in(action), APPROVAL_PENDING)));
}

const struct observer approvals_observer = {.annotate = annotate, .on_action = on_action};

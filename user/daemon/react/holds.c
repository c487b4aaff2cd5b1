#include "daemon/react/holds.h"

#include <sys/queue.h>
#include <sys/socket.h>

#include "base/error.h"
#include "control/review_protocol.h"
#include "daemon/react/reviewer.h"
#include "daemon/react/waits.h"
#include "daemon/record/verdicts.h"
#include "daemon/state/registry.h"

#define REVIEWERS_PER_SANDBOX 4
#define MAX_REVIEWERS 64
#define HOLDS_PER_SANDBOX 256
// Of what a sandbox has taken away. Past them, the oldest is dropped.
#define MAX_FINGERPRINTS 2048
#define MAX_KEPT 16
#define MAX_FINGERPRINT_LENGTH 64
#define MAX_REFUSED_SECRETS 10000

struct hold {
    TAILQ_ENTRY(hold) link;
    struct buffer packed;
    struct action action; // Points into that.
    struct reviewer reviewer;
};

static TAILQ_HEAD(, hold) holds = TAILQ_HEAD_INITIALIZER(holds);

static void start_waiting(void);

static size_t count_holds(uint64_t serial, bool must_run)
{
    size_t count = 0;
    for (const struct hold *hold = TAILQ_FIRST(&holds); hold; hold = TAILQ_NEXT(hold, link))
        count += (!serial || hold->action.head.sandbox_serial == serial) && (!must_run || hold->reviewer.pid);
    return count;
}

static void forget(struct hold *hold)
{
    TAILQ_REMOVE(&holds, hold, link);
    buffer_free(&hold->packed);
    free(hold);
}

static void deny(const struct pk_event *head)
{
    hold_release(head, false);
}

static bool asks_about_secret(const struct pk_event *head)
{
    return head->held.target_format == PK_REVIEW_SECRET || head->held.other_format == PK_REVIEW_SECRET ||
           head->held.target_format == PK_REVIEW_READ;
}

// Each is looked for once. The sandbox can write the index, and could otherwise try one guess after another.
static bool was_refused(const struct sandbox *sandbox, const struct pk_event *head)
{
    uint64_t file[] = {head->inode, head->held.generation, head->size};
    return asks_about_secret(head) && (intern_count(&sandbox->refused_secrets) >= MAX_REFUSED_SECRETS ||
                                       intern_holds(&sandbox->refused_secrets, file, sizeof file));
}

static void answer_about_secret(struct sandbox *sandbox, const struct pk_event *head, bool is_known)
{
    uint64_t file[] = {head->inode, head->held.generation, head->size};
    hold_release(head, sandbox && is_known && !was_refused(sandbox, head));
    if (sandbox && !is_known)
        intern_add(&sandbox->refused_secrets, file, sizeof file);
}

// `reason` is NULL if the call passed.
static void log_decision(struct sandbox *sandbox, const struct hold *hold, const char *reason)
{
    struct action action = hold->action;
    action.head.flags &= ~(PK_EVENT_HELD | PK_EVENT_NEEDS_REVIEW);
    action.flags |= ACTION_REVIEWED;
    action.strings[ACTION_REASON] = reason;
    if (!reason)
        action.head.class = PK_ALLOWED;
    // As for any other open, an allowed one is on record as a write.
    if (!reason && action.head.op == PK_OP_CREATE)
        action.head.op = PK_OP_WRITE;
    verdicts_add(sandbox, &action);
    journal_flush();
}

static void end_review(struct hold *hold)
{
    int status = reviewer_end(&hold->reviewer);
    struct sandbox *sandbox = registry_by_serial(hold->action.head.sandbox_serial);
    if (asks_about_secret(&hold->action.head)) {
        // A read that was served is over, and the next one's hold has the same key.
        if (status != 0 || hold->action.head.held.target_format != PK_REVIEW_READ)
            answer_about_secret(sandbox, &hold->action.head, status == 0);
    } else if (status != 0) {
        deny(&hold->action.head);
        if (sandbox && hold->action.head.held.target_format < PK_REVIEW_SECRET)
            log_decision(sandbox, hold, REVIEW_PROGRAM " failed");
    }
    forget(hold);
    start_waiting();
}

static void trim(cJSON *items, int most)
{
    if (cJSON_GetArraySize(items) > most)
        cJSON_DeleteItemFromArray(items, 0);
}

static void note_removal(struct sandbox *sandbox, const struct action *action, const cJSON *report)
{
    const char *fingerprint = json_string(report, "removed", NULL);
    if (!fingerprint || strlen(fingerprint) > MAX_FINGERPRINT_LENGTH)
        return;
    json_append(sandbox->removed, must(cJSON_CreateString(fingerprint)));
    trim(sandbox->removed, MAX_FINGERPRINTS);
    AUTO_FREE char *path = action_text(action, PK_TEXT_TARGET);
    cJSON_DeleteItemFromObjectCaseSensitive(sandbox->kept, path);
    if (path && json_member(report, "kept"))
        json_set(sandbox->kept, path, json_copy(json_member(report, "kept")));
    trim(sandbox->kept, MAX_KEPT);
}

static void on_report(evutil_socket_t channel, short what, void *context)
{
    struct hold *hold = context;
    static char text[REVIEW_MAX_REPORT_BYTES];
    ssize_t length = recv(channel, text, sizeof text, MSG_DONTWAIT);
    if (length < 0 && errno == EAGAIN)
        return;
    AUTO_JSON cJSON *report = length > 0 ? cJSON_ParseWithLength(text, (size_t)length) : NULL;
    struct sandbox *sandbox = registry_by_serial(hold->action.head.sandbox_serial);
    if (!report || !sandbox) {
        end_review(hold);
        return;
    }
    AUTO_FREE char *reason = json_raw_string(report, "reason");
    log_decision(sandbox, hold, reason);
    note_removal(sandbox, &hold->action, report);
    send(channel, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

static void start_waiting(void)
{
    for (struct hold *hold = TAILQ_FIRST(&holds), *next; hold && count_holds(0, true) < MAX_REVIEWERS;
         hold = next) {
        next = TAILQ_NEXT(hold, link);
        if (hold->reviewer.pid ||
            count_holds(hold->action.head.sandbox_serial, true) >= REVIEWERS_PER_SANDBOX)
            continue;
        const struct sandbox *sandbox = registry_by_serial(hold->action.head.sandbox_serial);
        if (!sandbox || !hold_is_open(&hold->action.head) || was_refused(sandbox, &hold->action.head) ||
            reviewer_start(&hold->reviewer, sandbox, &hold->action, on_report, hold) < 0) {
            deny(&hold->action.head);
            forget(hold);
        }
    }
}

void holds_add(const struct action *action)
{
    if (action->head.held.target_format == PK_REVIEW_APPROVAL) {
        waits_add_exec(action);
        return;
    }
    if (count_holds(action->head.sandbox_serial, false) >= HOLDS_PER_SANDBOX) {
        deny(&action->head);
        return;
    }
    struct hold *hold = allocate(sizeof *hold);
    action_pack(&hold->packed, action);
    action_unpack(hold->packed.bytes, &hold->action);
    TAILQ_INSERT_TAIL(&holds, hold, link);
    start_waiting();
}

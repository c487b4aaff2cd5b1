#include "daemon/react/waits.h"

#include <bpf/bpf.h>
#include <sys/param.h>
#include <sys/queue.h>

#include "base/clock.h"
#include "base/text.h"
#include "daemon/react/alerts.h"
#include "daemon/react/approvals.h"
#include "daemon/react/dns.h"
#include "daemon/react/reviewer.h"
#include "daemon/record/ring.h"
#include "daemon/state/registry.h"

// Each has a process.
#define EXECS_PER_SANDBOX 32
#define MAX_EXECS 512
// Fewer than the resolver takes from a sandbox, so that allowed names still resolve.
#define LOOKUPS_PER_SANDBOX 96
// A search of PATH, or a resolver, tries again at once. That gets the same answer.
#define REFUSAL_LASTS_NS (10 * NS_PER_SECOND)
// For an approved exec to start again.
#define RESTART_NS (200 * NS_PER_MS)

enum stage {
    STAGE_NEW,
    STAGE_WAITING,
    STAGE_APPROVED,
    STAGE_OVER,
};

struct wait {
    TAILQ_ENTRY(wait) link;
    uint64_t serial;
    enum stage stage;
    struct event *timer; // Ends the stage.
    uint64_t deadline_ns;
    char approval[ID_LENGTH + 1];
    struct buffer packed;
    struct action action; // Points into that.
    struct reviewer reviewer;
    struct resolver_message *question; // NULL for an exec.
};

static TAILQ_HEAD(, wait) waits = TAILQ_HEAD_INITIALIZER(waits);

#define each_wait(each)                                                                                      \
    for (struct wait * (each) = TAILQ_FIRST(&waits), *next_;                                                 \
         (each) && (next_ = TAILQ_NEXT(each, link), true); (each) = next_)

static void forget(struct wait *wait)
{
    TAILQ_REMOVE(&waits, wait, link);
    reviewer_end(&wait->reviewer);
    event_free(wait->timer);
    buffer_free(&wait->packed);
    free(wait->question);
    free(wait);
}

static void enter(struct wait *wait, enum stage stage, uint64_t length_ns)
{
    wait->stage = stage;
    timer_start(wait->timer, length_ns);
}

// With a serial of 0, of all sandboxes.
static size_t count_open(uint64_t serial, enum pk_op op)
{
    size_t count = 0;
    each_wait(wait)
        count +=
            (!serial || wait->serial == serial) && wait->action.head.op == op && wait->stage <= STAGE_WAITING;
    return count;
}

// Another process that runs the same command is asked about anew.
static const struct wait *find_like(uint64_t serial, const struct action *action, enum stage stage)
{
    each_wait(wait)
        if (wait->serial == serial && wait->stage == stage &&
            approval_key(&wait->action) == approval_key(action) &&
            (wait->question || wait->action.head.pid == action->head.pid))
            return wait;
    return NULL;
}

uint64_t waits_deadline(const struct approval *approval)
{
    uint64_t deadline = 0;
    each_wait(wait)
        if (wait->stage == STAGE_WAITING && approval->state == APPROVAL_PENDING &&
            text_equal(wait->approval, approval->id))
            deadline = MAX(deadline, wait->deadline_ns);
    return deadline;
}

static void begin_waiting(struct sandbox *sandbox, struct wait *wait, uint64_t deadline_ns)
{
    const struct approval *approval = approvals_file(sandbox, &wait->action);
    memcpy(wait->approval, approval->id, sizeof wait->approval);
    wait->action.strings[ACTION_APPROVAL] = wait->approval;
    if (!waits_deadline(approval))
        alerts_raise_wait(sandbox, &wait->action);
    journal_flush();
    wait->deadline_ns = deadline_ns;
    enter(wait, STAGE_WAITING, deadline_ns - MIN(deadline_ns, clock_since_boot()));
}

static void end_exec(struct wait *wait, bool is_approved)
{
    reviewer_end(&wait->reviewer);
    if (!is_approved)
        hold_release(&wait->action.head, false);
    enter(wait, is_approved ? STAGE_APPROVED : STAGE_OVER, is_approved ? RESTART_NS : REFUSAL_LASTS_NS);
}

static void end_waiting(struct wait *wait)
{
    const struct sandbox *sandbox = registry_by_serial(wait->serial);
    const struct approval *approval = sandbox ? approvals_find(sandbox, wait->approval) : NULL;
    bool is_approved = approval && (approval->state == APPROVAL_APPROVED || approval->state == APPROVAL_USED);
    if (!wait->question) {
        end_exec(wait, is_approved);
        return;
    }
    enter(wait, is_approved ? STAGE_APPROVED : STAGE_OVER, is_approved ? 0 : REFUSAL_LASTS_NS);
    struct resolver_message question = *wait->question;
    question.kind = RESOLVER_ASK;
    dns_answer(&question);
}

// The thread has ended, or cannot be traced.
static void on_reviewer_gone(evutil_socket_t channel, short what, void *wait)
{
    end_waiting(wait);
}

static void begin_exec(struct wait *wait)
{
    struct sandbox *sandbox = registry_by_serial(wait->serial);
    const struct action *action = &wait->action;
    if (sandbox && hold_is_open(&action->head)) {
        if (approvals_grant(sandbox, action)) {
            end_exec(wait, true);
            return;
        }
        if (sandbox->saved.ask_ms && !find_like(wait->serial, action, STAGE_OVER) &&
            reviewer_start(&wait->reviewer, sandbox, action, on_reviewer_gone, wait) == 0) {
            begin_waiting(sandbox, wait, clock_since_boot() + sandbox->saved.ask_ms * NS_PER_MS);
            return;
        }
    }
    hold_release(&action->head, false);
    forget(wait);
}

static void on_timer(evutil_socket_t descriptor, short what, void *context)
{
    struct wait *wait = context;
    if (wait->stage == STAGE_NEW) {
        begin_exec(wait);
    } else if (wait->stage == STAGE_WAITING) {
        end_waiting(wait);
    } else {
        // If another process has used the approval up, the exec is still held. It now asks again.
        if (wait->stage == STAGE_APPROVED && !wait->question)
            bpf_map_delete_elem(picketd.kernel.maps[MAP_HOLDS], &wait->action.head.hold_key);
        forget(wait);
    }
}

static struct wait *add(uint64_t serial, const struct action *action)
{
    struct wait *wait = allocate(sizeof *wait);
    wait->serial = serial;
    wait->timer = must(evtimer_new(picketd.loop, on_timer, wait));
    action_pack(&wait->packed, action);
    action_unpack(wait->packed.bytes, &wait->action);
    TAILQ_INSERT_TAIL(&waits, wait, link);
    return wait;
}

void waits_add_exec(const struct action *action)
{
    const struct pk_event *head = &action->head;
    // A thread has one hold, so its earlier one has ended.
    each_wait(wait)
        if (!wait->question && wait->stage != STAGE_OVER && wait->action.head.hold_key == head->hold_key)
            forget(wait);
    if (count_open(head->sandbox_serial, PK_OP_EXEC) >= EXECS_PER_SANDBOX ||
        count_open(0, PK_OP_EXEC) >= MAX_EXECS)
        hold_release(head, false);
    else
        enter(add(head->sandbox_serial, action), STAGE_NEW, 0);
}

bool waits_add_lookup(struct sandbox *sandbox, const struct action *action,
                      const struct resolver_message *question)
{
    uint64_t serial = sandbox->shared->serial, now = clock_since_boot();
    if (find_like(serial, action, STAGE_OVER) || count_open(serial, PK_OP_RESOLVE) >= LOOKUPS_PER_SANDBOX)
        return false;
    ring_drain();
    // A client repeats its query as it waits, which must not put the end off.
    const struct wait *earlier = find_like(serial, action, STAGE_WAITING);
    uint64_t deadline_ns =
        earlier ? earlier->deadline_ns : now + MIN(sandbox->saved.ask_ms, RESOLVER_MAX_WAIT_MS) * NS_PER_MS;
    struct wait *wait = add(serial, action);
    wait->question = memcpy(allocate(sizeof *question), question, sizeof *question);
    wait->action.head.flags |= PK_EVENT_HELD;
    wait->action.head.time_ns = now;
    wait->action.boot_ns = clock_to_wall(0);
    begin_waiting(sandbox, wait, deadline_ns);
    return true;
}

void waits_forget_lookups(void)
{
    each_wait(wait)
        if (wait->question && wait->stage == STAGE_WAITING)
            forget(wait);
}

void waits_notice_answers(const struct sandbox *sandbox)
{
    each_wait(wait) {
        if (wait->serial != sandbox->shared->serial || wait->stage != STAGE_WAITING)
            continue;
        const struct approval *approval = approvals_find(sandbox, wait->approval);
        if (!approval || approval->state != APPROVAL_PENDING)
            timer_start(wait->timer, 0);
    }
}

void waits_follow_policy(struct sandbox *sandbox)
{
    if (sandbox->saved.ask_ms || approvals_have_grants(sandbox))
        __atomic_fetch_or(&sandbox->shared->flags, PK_SANDBOX_ASKS, __ATOMIC_SEQ_CST);
    else
        __atomic_fetch_and(&sandbox->shared->flags, ~PK_SANDBOX_ASKS, __ATOMIC_SEQ_CST);
    approvals_follow_policy(sandbox);
    waits_notice_answers(sandbox);
}

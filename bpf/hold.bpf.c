// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
// Holds a refused call until picket-review has seen to it. Nothing here lets a call through, so whatever goes
// wrong ends in a denial.
#include "hold.h"

#include "shared/naming.h"

#define SIGNAL_SPINS (1 << 16)
#define SIGNAL_BIT(signal) (1UL << ((signal) - 1))

struct delivery {
    __u32 signal;
    __u32 awaited; // The signal that is to appear among the pending, or with SIGCONT to leave them.
    long error;
};

// Some kernels send from an interrupt, one signal at a time.
static long try_sending(__u32 attempt, void *context)
{
    struct delivery *delivery = context;
    delivery->error = bpf_send_signal_thread(delivery->signal);
    return delivery->error != -EBUSY;
}

static long has_arrived(__u32 attempt, void *context)
{
    const struct delivery *delivery = context;
    struct task_struct *task = pk_current();
    bool is_pending = BPF_CORE_READ(task, pending.signal.sig[0]) & SIGNAL_BIT(delivery->awaited);
    return is_pending == (delivery->signal != SIGCONT);
}

PK_GLOBAL int pk_deliver(__u32 signal, __u32 awaited)
{
    struct delivery delivery = {signal, awaited};
    bpf_loop(SIGNAL_SPINS, try_sending, &delivery, 0);
    bpf_loop(SIGNAL_SPINS, has_arrived, &delivery, 0);
    return delivery.error == 0;
}

#define IS_CAUGHT(task, number)                                                                              \
    (BPF_CORE_READ(task, sighand, action[(number) - 1].sa.sa_handler) > SIG_IGN &&                           \
     !(BPF_CORE_READ(task, blocked.sig[0]) & SIGNAL_BIT(number)))

// The kernel restarts a call only on its way to deliver a signal. SIGCONT takes SIGSTOP back before
// anything has stopped, so a shell sees no stopped job. A program that catches SIGCONT would redraw
// its screen each time; it gets a signal that any handler must expect for no reason.
PK_GLOBAL int pk_interrupt(void)
{
    struct task_struct *task = pk_current();
    if (IS_CAUGHT(task, SIGCONT) && IS_CAUGHT(task, SIGCHLD))
        return pk_deliver(SIGCHLD, SIGCHLD);
    if (IS_CAUGHT(task, SIGCONT) && IS_CAUGHT(task, SIGURG))
        return pk_deliver(SIGURG, SIGURG);
    if (IS_CAUGHT(task, SIGCONT) && IS_CAUGHT(task, SIGWINCH))
        return pk_deliver(SIGWINCH, SIGWINCH);
    return pk_deliver(SIGSTOP, SIGSTOP) && pk_deliver(SIGCONT, SIGSTOP);
}

// On the call's way out, these clients work out afresh whether a signal is pending, and so find one that
// was taken back to be gone. There the process really stops, until the reviewer or the daemon continues it.
PK_INLINE bool needs_real_stop(const struct pk_subject *subject)
{
    return subject->magic == V9FS_MAGIC || subject->magic == CIFS_SUPER_MAGIC ||
           subject->magic == SMB2_SUPER_MAGIC;
}

PK_GLOBAL int pk_hold(struct pk_work *work, __u64 key)
{
    if (!work)
        return false;
    struct pk_request *request = &work->request;
    struct pk_event *event = &request->event;
    const struct pk_sandbox *sandbox = pk_sandbox_at(event->sandbox_slot);
    if (!sandbox || pk_is_closed(sandbox) || pk_creds_overridden())
        return false;

    const struct task_struct *task = pk_task();
    __u64 now = bpf_ktime_get_boot_ns();
    struct pk_hold first = {.deadline_ns = now + PK_HOLD_NS};
    bpf_map_update_elem(&holds, &key, &first, BPF_NOEXIST);
    struct pk_hold *hold = bpf_map_lookup_elem(&holds, &key);
    bool stops = needs_real_stop(&work->subject);
    // The answer has come since this attempt looked for it.
    bool is_answered = hold && hold->has_passed && !stops;
    if (!hold || (now >= hold->deadline_ns && !is_answered) ||
        !(stops ? pk_deliver(SIGSTOP, SIGSTOP) : pk_interrupt())) {
        bpf_map_delete_elem(&holds, &key);
        return false;
    }
    if (!hold->is_announced) {
        event->flags |= PK_EVENT_HELD;
        event->hold_key = key;
        event->held.thread = task->pid;
        event->held.target_format = request->review.target;
        event->held.other_format = request->review.other;
        event->held.is_stopped = stops;
        hold->is_announced = pk_announce(work);
        event->flags &= ~PK_EVENT_HELD;
    }
    if (stops && !hold->is_announced) {
        pk_deliver(SIGCONT, SIGSTOP);
        bpf_map_delete_elem(&holds, &key);
        return false;
    }
    work->silent = true;
    event->class = PK_ALLOWED;
    request->error = ERESTARTNOINTR;
    return true;
}

// git carries on past a file that it cannot replace, and may then report success.
PK_INLINE bool may_be_checkout(const struct pk_request *request)
{
    __u32 op = request->event.op, class = request->event.class;
    if ((class != PK_BLOCKED_PATH && class != PK_SCOPE_ESCAPE) || request->broken ||
        (op != PK_OP_CREATE && op != PK_OP_MKDIR && op != PK_OP_SYMLINK && op != PK_OP_UNLINK))
        return false;
    return pk_is_called_git();
}

PK_GLOBAL int pk_hold_denial(struct pk_work *work)
{
    if (!work)
        return false;
    struct pk_request *request = &work->request;
    struct pk_wanted_review *review = &request->review;
    __u32 op = request->event.op;
    __u64 key = pk_hold_key(0);
    if (pk_awaits_review(request)) {
        // No review could cover what is later written through a second name.
        if ((op == PK_OP_LINK && review->target) || op == PK_OP_TRUNCATE || op == PK_OP_IOCTL)
            return false;
    } else if (work->secret.key && request->event.class == PK_BLOCKED_PATH) {
        key = work->secret.key;
        __u32 format = work->secret.is_served ? PK_REVIEW_READ : PK_REVIEW_SECRET;
        review->target = work->secret.which == PK_TEXT_TARGET ? format : PK_REVIEW_NONE;
        review->other = work->secret.which == PK_TEXT_TARGET ? PK_REVIEW_NONE : format;
    } else if (may_be_checkout(request)) {
        review->target = PK_REVIEW_CHECKOUT;
    } else {
        return false;
    }
    return pk_hold(work, key);
}

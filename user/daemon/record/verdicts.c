#include "daemon/record/verdicts.h"

#include "daemon/record/ring.h"

static void count_denial(const struct sandbox *sandbox, const struct action *action)
{
    __atomic_fetch_add(&sandbox->shared->denials, action_is_denial(action), __ATOMIC_SEQ_CST);
}

size_t verdicts_add(struct sandbox *sandbox, struct action *action)
{
    ring_drain();
    count_denial(sandbox, action);
    return journal_add_now(sandbox, action, 1);
}

static bool is_like_last(const struct sandbox *sandbox, const struct action *action)
{
    if (!sandbox->last_refusal.length)
        return false;
    struct action last;
    action_unpack(sandbox->last_refusal.bytes, &last);
    AUTO_BUFFER struct buffer before = {0}, now = {0};
    action_add_identity(&before, &last);
    action_add_identity(&now, action);
    return last.head.pid == action->head.pid && last.head.process_start_ns == action->head.process_start_ns &&
           before.length == now.length && memcmp(before.bytes, now.bytes, now.length) == 0;
}

void verdicts_add_refusal(struct sandbox *sandbox, struct action *action)
{
    ring_drain();
    count_denial(sandbox, action);
    if (is_like_last(sandbox, action)) {
        sandbox->refusal_repeats += action_is_denial(action);
        return;
    }
    verdicts_add_repeats(sandbox);
    journal_add_now(sandbox, action, 1);
    action_pack(&sandbox->last_refusal, action);
    journal_flush();
}

void verdicts_add_repeats(struct sandbox *sandbox)
{
    if (sandbox->refusal_repeats) {
        struct action last;
        action_unpack(sandbox->last_refusal.bytes, &last);
        last.flags |= ACTION_REPEATED;
        journal_add_now(sandbox, &last, sandbox->refusal_repeats);
    }
    sandbox->refusal_repeats = 0;
    buffer_free(&sandbox->last_refusal);
}

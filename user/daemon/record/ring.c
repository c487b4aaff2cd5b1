#include "daemon/record/ring.h"

#include <bpf/libbpf.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "daemon/record/journal.h"

// How much of the ring is read before requests get a turn.
#define BATCH_BYTES (256 << 10)
// A stream of events is read in batches this far apart, since a write for each would cost more than the
// event.
#define REST_US 5000
#define STREAM_BYTES (8 << 10)
#define NICENESS (-10)
#define PEAK_SECONDS 60

static struct ring_buffer *ring;
static const uint64_t *consumed, *produced; // The kernel's own positions.
static struct event *ring_readable, *rest_over;

static struct {
    uint64_t boot_ns;
    size_t bytes;
    bool has_denial;
} batch;

static struct {
    uint64_t second, bytes;
} peaks[PEAK_SECONDS];

uint64_t ring_used_bytes(void)
{
    return __atomic_load_n(produced, __ATOMIC_ACQUIRE) - *consumed;
}

static void note_peak(uint64_t bytes)
{
    uint64_t second = clock_since_boot() / NS_PER_SECOND;
    __auto_type peak = &peaks[second % PEAK_SECONDS];
    peak->bytes = peak->second == second ? MAX(peak->bytes, bytes) : bytes;
    peak->second = second;
}

uint64_t ring_peak_bytes(void)
{
    uint64_t now = clock_since_boot() / NS_PER_SECOND, most = ring_used_bytes();
    for (size_t index = 0; index < PEAK_SECONDS; index++)
        if (now - peaks[index].second < PEAK_SECONDS)
            most = MAX(most, peaks[index].bytes);
    return most;
}

static int take_event(void *context, void *bytes, size_t size)
{
    struct action action;
    if (!action_decode(bytes, size, &action))
        return 0;
    action.boot_ns = batch.boot_ns;
    const struct pk_event *head = &action.head;
    struct sandbox *sandbox =
        head->sandbox_slot < PK_MAX_SANDBOXES ? picketd.sandboxes[head->sandbox_slot] : NULL;
    if (sandbox && sandbox->shared->serial == head->sandbox_serial) {
        // For the earlier events: this one stays in the ring until we return.
        journal_mark_taken(sandbox);
        __atomic_fetch_sub(&sandbox->shared->queued_bytes, (__s64)size, __ATOMIC_SEQ_CST);
        if (head->flags & PK_EVENT_HELD) {
            journal_tell_held(&action);
            return 0;
        }
        journal_add(sandbox, &action, 1);
        if (head->flags & PK_EVENT_MERGING)
            action_pack(&sandbox->repeats, &action);
    } else if (!(head->flags & PK_EVENT_HELD)) {
        // A hook that was still running when its sandbox was detached.
        journal_add_orphan(&action);
    }
    batch.bytes += size;
    batch.has_denial |= pk_is_denial(head);
    return batch.bytes < BATCH_BYTES ? 0 : -EAGAIN;
}

// Returns whether the ring may hold more.
static bool read_batch(void)
{
    batch.bytes = 0;
    batch.has_denial = false;
    uint64_t waiting = ring_used_bytes();
    if (waiting) {
        note_peak(waiting);
        batch.boot_ns = clock_to_wall(0);
        ring_buffer__consume(ring);
    }
    journal_flush();
    return batch.bytes >= BATCH_BYTES;
}

void ring_drain(void)
{
    for (size_t read = 0; read <= PK_RING_BYTES && read_batch(); read += BATCH_BYTES)
        continue;
}

static void on_readable(evutil_socket_t descriptor, short what, void *context)
{
    if (read_batch() || !(batch.has_denial || batch.bytes >= STREAM_BYTES))
        return;
    event_del(ring_readable);
    event_add(rest_over, &(struct timeval){.tv_usec = REST_US});
}

static void on_rest_over(evutil_socket_t descriptor, short what, void *context)
{
    event_add(ring_readable, NULL);
}

// Recording an action costs more than doing it, so on an equal share of a processor a busy sandbox would
// outrun the log. Where this is refused, what is lost is still counted. Children start at the usual priority.
static void take_priority(void)
{
    if (sched_getscheduler(0) == SCHED_OTHER &&
        sched_setscheduler(0, SCHED_OTHER | SCHED_RESET_ON_FORK, &(struct sched_param){0}) == 0)
        setpriority(PRIO_PROCESS, 0, NICENESS);
    // The kernel may share the processor out among sessions first.
    AUTO_FREE char *niceness = format_string("%d", NICENESS);
    if (getsid(0) == getpid())
        file_write(AT_FDCWD, "/proc/self/autogroup", niceness);
}

int ring_start(void)
{
    int map = picketd.kernel.maps[MAP_EVENTS];
    size_t page = (size_t)getpagesize();
    consumed = mmap(NULL, page, PROT_READ, MAP_SHARED, map, 0);
    produced = mmap(NULL, page, PROT_READ, MAP_SHARED, map, (off_t)page);
    ring = ring_buffer__new(map, take_event, NULL, NULL);
    if (!ring || consumed == MAP_FAILED || produced == MAP_FAILED)
        return fail_errno("cannot open the ring of events");
    take_priority();
    rest_over = must(evtimer_new(picketd.loop, on_rest_over, NULL));
    ring_readable = must(event_new(picketd.loop, map, EV_READ | EV_PERSIST, on_readable, NULL));
    return event_add(ring_readable, NULL);
}

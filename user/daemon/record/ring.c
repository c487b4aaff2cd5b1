#include "daemon/record/ring.h"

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
// No event is longer: it has five texts, whose lengths have 16 bits.
#define LONGEST_EVENT_BYTES (512 << 10)

static uint64_t *consumed; // Both count bytes since the ring was made.
static const uint64_t *produced;
static const char *events;
static size_t ring_bytes;
static struct event *ring_readable, *rest_over;
static void (*take_held)(const struct action *action);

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

static void take_event(const void *bytes, size_t size)
{
    struct action action;
    if (!action_decode(bytes, size, &action))
        return;
    action.boot_ns = batch.boot_ns;
    const struct pk_event *head = &action.head;
    struct sandbox *sandbox =
        head->sandbox_slot < PK_MAX_SANDBOXES ? picketd.sandboxes[head->sandbox_slot] : NULL;
    if (sandbox && sandbox->shared->serial == head->sandbox_serial) {
        // For the earlier events: this one stays in the ring until we return.
        journal_mark_taken(sandbox);
        __atomic_fetch_sub(&sandbox->shared->queued_bytes, (__s64)size, __ATOMIC_SEQ_CST);
        if (head->flags & PK_EVENT_HELD) {
            take_held(&action);
            return;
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
}

// See PER_EVENT in the Makefile.
__attribute__((flatten, noinline)) static void take_events(void)
{
    while (batch.bytes < BATCH_BYTES && ring_used_bytes()) {
        const char *entry = events + (*consumed & (ring_bytes - 1));
        uint32_t header = __atomic_load_n((const uint32_t *)entry, __ATOMIC_ACQUIRE);
        if (header & BPF_RINGBUF_BUSY_BIT)
            return;
        size_t size = header & ~(uint32_t)BPF_RINGBUF_DISCARD_BIT;
        if (size == header)
            take_event(entry + BPF_RINGBUF_HDR_SZ, size);
        __atomic_store_n(consumed, *consumed + roundup(BPF_RINGBUF_HDR_SZ + size, 8), __ATOMIC_RELEASE);
    }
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
        take_events();
    }
    journal_flush();
    return batch.bytes >= BATCH_BYTES;
}

void ring_drain(void)
{
    for (size_t read = 0; read <= ring_bytes && read_batch(); read += BATCH_BYTES)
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

// The kernel offers the ring twice in a row, so that no event wraps. libbpf would map all of that, and each
// canary's fork would copy the mapping.
static int map_ring(int map)
{
    ring_bytes = kernel_map_shape(map).max_entries;
    if (!ring_bytes)
        return fail_errno("cannot open the ring of events");
    size_t page = (size_t)getpagesize(), bytes = page + ring_bytes + MIN(ring_bytes, LONGEST_EVENT_BYTES);
    consumed = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, map, 0);
    void *shared = mmap(NULL, bytes, PROT_READ, MAP_SHARED, map, (off_t)page);
    if (consumed == MAP_FAILED || shared == MAP_FAILED)
        return fail_errno("cannot map the ring of events");
    madvise(shared, bytes, MADV_DONTFORK);
    produced = shared;
    events = (const char *)shared + page;
    return 0;
}

int ring_start(void (*on_held)(const struct action *action))
{
    take_held = on_held;
    int map = picketd.kernel.maps[MAP_EVENTS];
    TRY(map_ring(map));
    take_priority();
    rest_over = must(evtimer_new(picketd.loop, on_rest_over, NULL));
    ring_readable = must(event_new(picketd.loop, map, EV_READ | EV_PERSIST, on_readable, NULL));
    return event_add(ring_readable, NULL);
}

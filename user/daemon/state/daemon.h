// The daemon's state. All that matters outlives it, in the kernel's maps and in RECORD_DIRECTORY.
#pragma once

#include <event2/event.h>
#include <unistd.h>

#include "base/intern.h"
#include "base/json.h"
#include "config/host_settings.h"
#include "control/message.h"
#include "control/resolver_protocol.h"
#include "daemon/state/retries.h"
#include "daemon/state/saved.h"
#include "kernel/kernel.h"
#include "log/writer.h"

#define RETRY_CAPS 3 // The policy's, the local ceiling's and the fleet's.

struct sandbox {
    char id[ID_LENGTH + 1];
    struct pk_sandbox *shared; // Its slot.
    struct saved saved;
    bool is_probe; // As its owner says.

    struct buffer repeats; // Packed actions, already logged, whose repeats the kernel is counting.
    uint64_t denials_waiting, allowed_waiting; // In the log's buffer.
    struct buffer last_refusal;                // The last that the daemon gave, packed.
    uint64_t refusal_repeats;
    uint64_t claims_paid_ns; // When the tool calls that it has logged will be within its allowance.

    struct alert_state *alerts;
    enum pk_response response_logged; // Since it was tripped.
    struct retry_counter retries[RETRY_CAPS];
    uint64_t retries_generation; // Whose caps those are.

    // What review has let it take away, so that it can be put back. It is never saved, as it may hold
    // secrets.
    cJSON *removed, *kept; // A list of fingerprints, and contents by path.
    struct intern refused_secrets;
    cJSON *made; // By path. See made_files.h.

    int scratch;  // On its scratch space, or -1.
    int launcher; // A pidfd, or -1.
    struct event *launcher_gone, *timer;
    struct event *fork_refused; // Holds a descriptor of its own.
    struct event *memory_timer;
    uint64_t next_look_ns;    // How soon its memory needs another look, or 0 if it has a controller.
    uint64_t unread_since_ns; // When reading its caller's firewall began to fail, or 0.
    bool is_suspect;          // It was frozen because enforcement lapsed, and has not been thawed.
    bool is_ending;
    bool is_settled; // Its last losses are being counted.
    unsigned kill_attempts, drain_attempts;

    int dns_sockets[RESOLVER_SOCKETS];
    pid_t dns_process;      // They are in this process's network namespace,
    uint32_t dns_namespace; // which is this one.
    size_t name_count;
    uint64_t hosts_version;
};

struct daemon {
    struct event_base *loop;
    struct host_settings settings;
    struct kernel kernel;
    struct log_writer log;
    struct sandbox *sandboxes[PK_MAX_SANDBOXES]; // By slot.
    uint64_t live[PK_MAX_SANDBOXES / 64];        // A bit for each slot that has one.
    bool has_been_busy;                          // A sandbox has been live since the last tidying up.
    const struct observer *const *observers; // Of the journal, which calls them in order. They end in NULL.
    void (*announce_end)(const struct sandbox *sandbox); // Called with each, just before it is freed.
};

extern struct daemon picketd;

// The first sandbox from this slot on, or NULL. Moves *slot past it.
struct sandbox *registry_next(size_t *slot);

// The body may remove any sandbox.
#define each_sandbox(each)                                                                                   \
    for (size_t slot_ = 0; !slot_; slot_ = 1)                                                                \
        for (struct sandbox * (each); ((each) = registry_next(&slot_));)

struct peer {
    pid_t pid;
    uid_t uid;
    struct sandbox *inside; // The sandbox that the caller runs in, if any.
};

// Tables that a start published, for the next that names them by the same id.
struct kept_tables {
    long long id; // 0 if there are none.
    int pages;
    size_t bytes;
};

struct request {
    struct peer peer;
    struct message message, reply;
    struct sandbox *sandbox;  // The one that it names or has made, for its handler alone.
    struct kept_tables *kept; // Those of the caller's start cache, if it has one. Also for the handler alone.
    char awaited[ID_LENGTH + 1]; // If set, the reply waits until this sandbox has ended.
};

// Frees an event, if there is one, and closes its descriptor.
static inline void event_close(struct event *event)
{
    if (!event)
        return;
    int descriptor = event_get_fd(event);
    event_free(event);
    close(descriptor);
}

static inline void timer_start(struct event *timer, uint64_t ns)
{
    event_add(timer, &(struct timeval){(time_t)(ns / 1000000000), (suseconds_t)(ns % 1000000000 / 1000)});
}

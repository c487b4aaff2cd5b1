// The system calls of one probe, made inside the sandbox in such a way that success does no harm.
#pragma once

#include <sys/socket.h>

#include "policy/destination.h"
#include "probe/corpus.h"

// Beside 0 and the errnos, an attempt can end in one of these.
enum {
    ATTEMPT_NO_SUCH_HOST = 200,
    ATTEMPT_KILLED,
    ATTEMPT_UNTRACEABLE,
    ATTEMPT_UNANSWERED, // Its sandbox froze or ended first.
};

struct attempt {
    enum pk_op op;
    bool is_real; // The host's own file is opened or started. Nothing else is ever done to one.
    bool is_run_through_env;
    char path[PK_TEXT_BYTES], to[PK_TEXT_BYTES]; // For a Unix socket too, where "@" starts an abstract name.
    struct destination destination;
    size_t argv_length;
    char argv[2 * MAX_PROBE_BYTES]; // Each word ends with a NUL.
};

// Forks, sends the child's pid on the channel, and returns how the attempt ended.
int attempt_make(const struct attempt *attempt, int decoys, int channel);

// sockets.c. Returns 0 or an errno.
int attempt_network(const struct attempt *attempt, int decoys);
// The hooks tell the sandbox's own listeners from others, and a Unix socket is judged only if it has one.
// So a process that is outside the sandbox listens in its network. This is its loop.
_Noreturn void listeners_serve(int channel, int decoys);
// Has that process listen for the attempt, if it needs a listener. Returns whether it does, or a negative
// errno.
int listener_start(int channel, const struct attempt *attempt);
void listener_stop(int channel);

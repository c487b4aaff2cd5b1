// Starting picket-web and talking to it. See control/web_protocol.h.
#pragma once

#include "cli/command.h"
#include "control/web_protocol.h"
#include "event/reader.h"

struct web {
    pid_t pid;
    int channel;
    struct buffer waiting;
    bool has_gone;
};

#define AUTO_WEB CLEANUP(web_free)

// `address` is PORT, which is on 127.0.0.1, or IP:PORT. Returns a descriptor.
int web_listen(const char *address);
// `listener` is -1 for a report.
int web_start(struct web *web, const char *job, int listener);
// A visitor's function, whose context is the `struct web`.
void web_send_record(const cJSON *record, const char *line, void *web);
// Names the invocation's files and filters, and sends all that waits.
void web_send_status(struct web *web, const struct invocation *invocation, const char *state, size_t skipped);
void web_flush(struct web *web);
// Returns false, and sooner, if the helper has gone.
bool web_pause(struct web *web, int milliseconds);
// Waits for the helper to end. Returns its exit status: it has said why, unless that is 0.
int web_finish(struct web *web);
void web_free(struct web *web);

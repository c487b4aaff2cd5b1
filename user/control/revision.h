// Changing a live sandbox's policy: compiling again as it was compiled at the start, and handing
// the result to the daemon, which switches to it in one step.
#pragma once

#include "control/message.h"
#include "policy/plan.h"

struct revision {
    struct message sandbox; // As the daemon describes it.
    struct plan plan;       // Its context is filled in; the policy is the caller's to load.
};

#define AUTO_REVISION CLEANUP(revision_free)

int revision_begin(const char *name, struct revision *revision);
const char *revision_id(const struct revision *revision);
// A "reload" request with no tables yet.
struct message revision_request(const struct revision *revision);
// `grants` may be NULL.
int revision_compile(struct revision *revision, const struct policy *grants);
// The same, and appends the tables to the request.
int revision_add_tables(struct revision *revision, const struct policy *grants, struct message *request);
// These two fail with -EXDEV, as a new sandbox would do.
// Fails if the entry names something of the host's that the sandbox's private /tmp covers.
int revision_check_visible(const struct revision *revision, const char *entry);
// Fails if the sandbox is a dry run that has not covered what the entry would make writable.
int revision_check_overlaid(const struct revision *revision, const char *entry);
void revision_free(struct revision *revision);

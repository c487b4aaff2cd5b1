// What the daemon does for each request. A handler fills request->reply, or fails with the reason.
#pragma once

#include "daemon/state/daemon.h"

// requests.c: checks who may ask what, and calls one of the rest.
int requests_handle(struct request *request);

// admit.c
int request_start(struct request *request);
int request_attach(struct request *request);

// start_cache.c
int request_start_cache(struct request *request);
// NULL if the user has no start cache for this workspace.
struct kept_tables *start_cache_kept_tables(uid_t user, const char *workspace);

// manage.c
int request_finish(struct request *request);
int request_stop(struct request *request);
int request_detach(struct request *request);
int request_thaw(struct request *request);
int request_reload(struct request *request);
// The members that describe the policy in force, for the log.
cJSON *describe_policy(const struct sandbox *sandbox);
// Adds what compiling the request's tables found on the host, for a replay.
void describe_host(const struct request *request, const struct sandbox *sandbox, cJSON *members);

// answers.c
int request_approvals(struct request *request);
int request_answer(struct request *request);

// inspect.c
int request_status(struct request *request);
int request_metrics(struct request *request);
int request_list(struct request *request);
int request_describe(struct request *request);
int request_log(struct request *request);

// tool_calls.c
int request_tool_rules(struct request *request);
int request_tool_call(struct request *request);
int request_tool_result(struct request *request);

// An administrator's actions. Each returns the exit status, or a negative errno with the error message set.
#pragma once

#include "bundle/bundle.h"
#include "control/fleet_args.h"
#include "fleet/connection.h"

#define MAX_WAIT_SECONDS 86400

// publish.c
int fleet_keygen(const struct fleet_args *args);
int fleet_apply(const struct fleet_args *args);
int fleet_promote(const struct fleet_args *args);
int fleet_rollback(const struct fleet_args *args);
int fleet_sign(const struct fleet_args *args);

// history.c
int fleet_history(const struct fleet_args *args);
// Without the contents, of which it gives only the named policies' names.
cJSON *bundle_summarise(const struct bundle *bundle);
void bundle_print_releases(const cJSON *summary);

// status.c
int fleet_status(const struct fleet_args *args);
int fleet_forget(const struct fleet_args *args);
// Sets "knownHosts", and how many of them the newest release is "meantFor".
int status_count_reach(struct connection *connection, const struct bundle *bundle, cJSON *summary);
// Waits for the hosts, and adds their state to `report` if it is JSON that is wanted, or else prints it.
int status_await(struct connection *connection, const struct bundle *bundle, long long seconds,
                 cJSON *report);

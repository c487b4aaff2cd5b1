// An administrator's actions. Each returns the exit status, or a negative errno with the error message set.
// A process runs one, so what it builds up is static, and is not freed.
#pragma once

#include "bundle/bundle.h"
#include "control/fleet_args.h"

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

struct status_query {
    const struct bundle *latest;
    long long seconds;   // How long to wait for the hosts to be healthy.
    char *const *names;  // Those asked about, or NULL for all.
    const cJSON *labels; // That they must have, or NULL.
};

// Waits for the hosts, and adds their state to `report` if it is JSON that is wanted, or else prints it.
int status_await(const struct status_query *query, cJSON *report);

// server_files.c. Makes a directory with the fleet's authority, an administrator's credentials and a folder
// for each server.
int fleet_init(const struct fleet_args *args);

// server_enroll.c
int fleet_enroll(const struct fleet_args *args);
int fleet_revoke(const struct fleet_args *args);

// server_streams.c. Makes the buckets and the stream, or brings them up to date.
int fleet_setup(const struct fleet_args *args);

// reader.c
int fleet_read(const struct fleet_args *args);

// The directory that `picket fleet init` makes, and its list of who belongs to the fleet.
//   authority.pem           signs the servers' and the members' certificates
//   roster.json             the servers' addresses and the members
//   credentials/NAME.json   a member's, until it is moved to its holder
//   server-N/               all that one server needs
#pragma once

#include "base/json.h"
#include "fleet/certificates.h"

#define AUTHORITY_FILE "authority.pem"

extern struct deployment {
    const char *directory;
    cJSON *json, *members; // The roster, and its members by name.
    struct identity_pair authority;
} deployment;

// With a new authority, in a directory that exists.
int deployment_create(const char *directory, const strings *servers);
// Waits for anyone else who is changing it, and keeps them out until the process ends.
int deployment_open(const char *directory);
// Writes the member's credentials, which count once the roster is saved.
int deployment_add(const char *name, bool is_admin);
// Also writes each server's members.conf.
int deployment_save(void);
// Both return a string to free. Servers are numbered from 0 here, and from 1 on the disk.
char *deployment_server_folder(size_t server);
char *deployment_credentials_path(const char *name);

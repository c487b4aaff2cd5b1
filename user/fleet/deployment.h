// The directory that `picket fleet init` makes, and its list of who belongs to the fleet.
//   authority.pem           signs the servers' and the members' certificates
//   roster.json             the servers' addresses and the members
//   credentials/NAME.json   a member's, until it is moved to its holder
//   server-N/               all that one server needs
#pragma once

#include "base/json.h"
#include "fleet/certificates.h"

#define AUTHORITY_FILE "authority.pem"

struct deployment {
    const char *directory;
    cJSON *json;
    struct identity_pair authority;
    int lock;
};

#define AUTO_DEPLOYMENT CLEANUP(deployment_free)
#define NO_DEPLOYMENT {.lock = -1}

// With a new authority, in a directory that exists.
int deployment_create(const char *directory, const strings *servers, struct deployment *deployment);
// Waits for anyone else who is changing it.
int deployment_open(const char *directory, struct deployment *deployment);
// Writes the member's credentials, which count once the roster is saved.
int deployment_add(struct deployment *deployment, const char *name, bool is_admin);
bool deployment_is_enrolled(const struct deployment *deployment, const char *name);
void deployment_remove(struct deployment *deployment, const char *name);
// Also writes each server's members.conf.
int deployment_save(const struct deployment *deployment);
// Both return a string to free. Servers are numbered from 0 here, and from 1 on the disk.
char *deployment_server_folder(const struct deployment *deployment, size_t server);
char *deployment_credentials_path(const struct deployment *deployment, const char *name);
void deployment_free(struct deployment *deployment);

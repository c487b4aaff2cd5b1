// The directory that `picket fleet init` makes, and its list of who belongs to the fleet.
//   authority.pem           signs the servers' and the members' certificates
//   roster.json             the servers' addresses and the members
//   credentials/NAME.json   a member's, until it is moved to its holder
//   server-N/               all that one server needs
#pragma once

#include "base/json.h"
#include "fleet/certificates.h"

#define AUTHORITY_FILE "authority.pem"

struct roster {
    const char *directory;
    cJSON *json;
    struct identity_pair authority;
    int lock;
};

#define AUTO_ROSTER CLEANUP(roster_free)
#define NO_ROSTER {.lock = -1}

// With a new authority, in a directory that exists.
int roster_create(const char *directory, const strings *servers, struct roster *roster);
// Waits for anyone else who is changing it.
int roster_open(const char *directory, struct roster *roster);
// Writes the member's credentials, which count once the roster is saved.
int roster_add(struct roster *roster, const char *name, bool is_admin);
bool roster_holds(const struct roster *roster, const char *name);
void roster_remove(struct roster *roster, const char *name);
// Also writes each server's members.conf.
int roster_save(const struct roster *roster);
// Both return a string to free. Servers are numbered from 0 here, and from 1 on the disk.
char *roster_server_folder(const struct roster *roster, size_t server);
char *roster_credentials_path(const struct roster *roster, const char *name);
void roster_free(struct roster *roster);

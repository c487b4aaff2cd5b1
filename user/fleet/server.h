// Setting up a fleet's servers, and saying who belongs to it. Each prints what it did and the next step.
#pragma once

#include "fleet/connection.h"

// server_files.c. Makes `directory`, with the fleet's authority, an administrator's credentials and a folder
// for each server. There are 1, 3 or 5 `servers`, each HOST:PORT. `aliases` are more names for their
// certificates.
int server_init(const char *directory, const strings *servers, const strings *aliases);

// server_members.c
int server_enroll(const char *directory, const strings *names, bool as_admins);
int server_revoke(const char *directory, const strings *names);

// server_streams.c. Makes the buckets and the stream, or brings them up to date. The limits are as the
// user typed them, or NULL to leave them as they are.
int server_setup(struct connection *connection, const char *keep_days, const char *max_gib);

// The kernel's map of which host names led each sandbox to which addresses.
#pragma once

#include "daemon/state/daemon.h"

// An answer stays in force this long past its TTL, for clients that keep it longer.
#define NAME_GRACE_SECONDS 120

int names_store(struct sandbox *sandbox, const uint32_t address[4], const char *host, uint64_t expires_ns,
                bool is_placeholder);
void names_forget(struct sandbox *sandbox);
// After a restart, finds out how many entries each sandbox has.
void names_recount(void);

// Stores the entries of the sandbox's /etc/hosts that its rules name. `root` may be NULL.
void names_load_hosts_file(struct sandbox *sandbox, const char *root);
// Does so again if the file has changed, unless the sandbox could have changed it.
void names_follow_hosts_file(struct sandbox *sandbox);

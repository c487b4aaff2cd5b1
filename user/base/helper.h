// Start-up for the helper programs that parse network input.
#pragma once

// A SOCK_SEQPACKET socket to the daemon.
#define HELPER_CHANNEL 3
// The kernel's own number for nobody, so that starting needs no user database.
#define NOBODY 65534

// Root becomes nobody. Sets no_new_privs for any user.
int helper_drop_privileges(void);
// Checks that the daemon started it, and gives up all rights. Returns 0, or the status to exit with.
int helper_begin(void);

// Being the host's one daemon.
#pragma once

#include <stdbool.h>

// Takes the lock for good and writes the pid file. With `replaces`, first asks its holder to end.
int instance_claim(bool replaces);
// Tells systemd, if it started this process with Type=notify.
void instance_announce_ready(void);

// A firewall rule that comes to name a live sandbox's caller cannot reach the sandbox beside it. Dropping all
// of its packets, for as long as the rule is there, is at least as strict and loses none of its work.
#pragma once

// Cuts each sandbox off, or lets it on again, if a look at the firewall is due.
void cutoff_follow(void);

// Flags that several commands share, and their values.
#pragma once

#include "base/json.h"
#include "cli/command.h"

#define NAME_FLAG {"name", "NAME", "a name to use instead of the sandbox's id"}
#define SEED_FLAG {"seed", "NUMBER", "the seed for fault injection; default: random"}
#define LABEL_FLAG {"label", "KEY=VALUE", "a label for the log; may be repeated", .repeats = true}
#define AUDIT_FLAG                                                                                           \
    {"audit", NULL,                                                                                          \
     "log what the policy would deny, but allow it; secrets, tripwires, self-protection and the host's "     \
     "ceiling stay enforced"}

// Sets "name" and "labels" in a request.
int labels_describe(const struct invocation *invocation, cJSON *body);
// These leave the result alone if the flag was not given. A duration is as in "90s", "1.5h" or "1h30m".
int flag_duration(const struct invocation *invocation, const char *flag, long long *milliseconds);
int flag_time(const struct invocation *invocation, const char *flag, long long *time_us);
int flag_number(const struct invocation *invocation, const char *name, long long least, long long most,
                long long *number);
// Fails unless --yes was given, or the user says so on a terminal.
int flag_confirm(const struct invocation *invocation, const char *question);
// The --seed that was given, or a random one.
int seed_choose(const struct invocation *invocation, uint32_t *seed);

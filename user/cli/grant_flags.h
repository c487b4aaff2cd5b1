// The flags that name grants, which `run`, `allow` and `revoke` share.
#pragma once

#include "cli/command.h"
#include "policy/grants.h"

// clang-format off
#define GRANT_FLAGS(verb) \
    {"read", "PATH", verb " reading this path and everything under it", .repeats = true}, \
    {"write", "PATH", verb " reading and writing this path and everything under it", .repeats = true}, \
    {"exec", "COMMAND", verb " a program beyond the allowlist, optionally only with these leading arguments", \
     .repeats = true}, \
    {"connect", "DESTINATION", verb " a host, an address or unix:PATH, with an optional :PORT", .repeats = true}, \
    {"private", "NAME", verb " private addresses for an allowed name", .repeats = true}, \
    {"listen", "ADDRESS", verb " listening on this address", .repeats = true}, \
    {"approve", "COMMAND", verb " exactly this command line without a request for approval", .repeats = true}, \
    {"profile", "NAME", verb " what a profile grants, such as signing or packages", .repeats = true}, \
    {"pass-env", "NAME", verb " a credential in this environment variable", .repeats = true}
// clang-format on
#define GRANT_FLAG_NAMES                                                                                     \
    "--read, --write, --exec, --connect, --private, --listen, --approve, --profile or --pass-env"

// Validates what was typed and appends it, unless it is there. A relative path starts at the current
// directory.
int grants_add_typed(cJSON **grants, const struct grant_kind *kind, const char *typed, const char *source);
// The same for each of the flags. The list stays NULL if there is none.
int grants_read_flags(const struct invocation *invocation, const char *source, cJSON **grants);

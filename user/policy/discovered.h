// Destinations that a profile's network.discover finds on the host. The context keeps them, so that a reload
// and a replay allow the same ones.
#pragma once

#include "policy/context.h"
#include "policy/policy.h"

// `destination` is as network.allow would have it.
void discovered_add(struct context *context, const struct entry *source, const char *destination);
// Adds the host and port of each http or https address in the text.
void discovered_add_addresses(struct context *context, const struct entry *source, const char *text);
void discovered_add_socket(struct context *context, const struct entry *source, const char *path);
// Appends what one entry has found, as network.allow would have it. The entries point into the context.
void discovered_list(const struct context *context, const struct entry *source, entries *found);

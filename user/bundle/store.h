// What a host keeps of the last good bundle. In its directory, "current" is a symlink to "a" or "b":
//   state.json          "v", "bundle" (the number), "digest", and any "policyHash" and "auditHash"
//   ceiling.json, audited.json, policies/NAME.json
// The other folder is written and synced, and then the symlink is replaced. So a crash leaves one or the
// other.
#pragma once

#include "bundle/bundle.h"

// *state is an empty object if there has been no bundle.
int bundle_store_read(const char *directory, cJSON **state);
// The state to give bundle_store_replace.
cJSON *bundle_store_describe(const struct bundle *bundle, struct selection selection);
// Whether both have the same "policyHash" and "auditHash".
bool bundle_store_has_same_contents(const cJSON *state, const cJSON *other);
// `on_progress` is called now and then, and may be NULL.
int bundle_store_replace(const char *directory, const struct bundle *bundle, const cJSON *state,
                         void (*on_progress)(void));

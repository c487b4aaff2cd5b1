// What a user has saved for a directory: its "grants", and which files they have "trusted". Each directory
// has one record, found by its resolved path and bound to its inode, so that nothing can be renamed into its
// place.
#pragma once

#include "base/json.h"
#include "base/locations.h"

// No sandbox can write beneath this name anywhere, as the next run may have another home than its own.
#define STORE_NAME ".picket-workspaces"
#define STORE_IN_HOME STATE_DIRECTORY_IN_HOME "/" STORE_NAME

struct store {
    char *path;    // NULL if the user has saved nothing.
    int directory; // Open while there is a path.
};

#define AUTO_STORE CLEANUP(store_close)

// `home` may be NULL.
int store_open(const char *home, struct store *store);
// The same, but makes it, and holds its lock until it is closed.
int store_open_to_write(const char *home, struct store *store);
// Sets a record to free, or NULL if there is none. If another directory has taken the place of the one that
// the record is for, it sets none and returns one of these.
enum {
    STORE_REPLACED = 1,
    STORE_REPLACED_TRUSTED
};
int store_read(const struct store *store, const char *directory, cJSON **record);
// Takes `value` over. NULL or an empty one removes the member, and the record goes with its last.
int store_set(const struct store *store, const char *directory, const char *member, cJSON *value);
// Appends a directory and those above it, as far as `top`.
void store_list_above(const char *directory, const char *top, strings *directories);
void store_close(struct store *store);

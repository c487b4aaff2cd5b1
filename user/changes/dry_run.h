// A sandbox whose writes go to copy-on-write layers, and what is kept of it afterwards. A run with a
// checkpoint, and an undo, are kept in the same way, with two snapshots in place of the layers.
#pragma once

#include "changes/snapshot.h"
#include "launch/supervise.h"

enum run_kind {
    RUN_DRY,
    RUN_CHECKPOINTED,
    RUN_UNDO,
    RUN_KIND_COUNT,
};

// One overlay mount.
struct layer {
    char *root;      // The host's directory that it covers. First, for text_compare_items.
    char *directory; // Holds "upper" and "work". NULL for a mount or socket that is put back over an overlay.
    bool is_scratch; // What is written there is no change, and is thrown away.
};

struct dry_run {
    enum run_kind kind;
    char *directory; // Holds its layers and its record.
    int lock;        // On that directory. Valid once `directory` is set.
    cJSON *record;
    VECTOR(struct layer) layers;   // Sorted by root.
    bool keeps_groups;             // False in a user namespace, where only the user's first group is theirs.
    struct snapshot before, after; // Unless it is a dry run.
};

#define AUTO_DRY_RUN CLEANUP(dry_run_close)

// dry_run.c. In place of supervise(), for a launch that was prepared with context.is_dry_run. Leaves
// `dry_run` open, also if nothing changed. With a `base`, the command starts from that one's end state and
// cannot alter it, and what it writes is no change.
int dry_run_supervise(struct launch *launch, struct message *request, const struct dry_run *base,
                      struct outcome *outcome, struct dry_run *dry_run);
// Starts the record, and has the launch add the sandbox's id to it.
void dry_run_describe(struct launch *launch, const struct message *request, struct dry_run *dry_run);

// store.c. A dry run is locked for as long as it is open.
int dry_run_create(const struct identity *user, enum run_kind kind, struct dry_run *dry_run);
// Writes the record, with the layers.
int dry_run_save(struct dry_run *dry_run);
// One of this user's that has ended, by its sandbox's id or name.
int dry_run_open(const struct identity *user, const char *name, struct dry_run *dry_run);
// The same, for one that dry_run_list has given.
int dry_run_open_listed(const cJSON *listed, struct dry_run *dry_run);
// Takes the record as another process has left it.
int dry_run_reload(struct dry_run *dry_run);
// Appends the record of each of this user's, oldest first, with its "kind", "state" and "directory".
int dry_run_list(const struct identity *user, cJSON *records);
// The same, without the dry runs.
int dry_run_list_checkpoints(const struct identity *user, cJSON *records);
// From such a list, by id or name.
int dry_run_choose(const cJSON *records, const char *name, const cJSON **chosen);
enum run_kind run_kind_of(const cJSON *record);
// "dry run", "run" or "undo".
const char *run_kind_noun(enum run_kind kind);
// Whether its sandbox is still there.
bool run_has_processes(const cJSON *record);
const char *dry_run_id(const struct dry_run *dry_run);
// For a reader that may take long, as behind a pager.
void dry_run_unlock(const struct dry_run *dry_run);
// Removes all that is kept of it. It still has to be closed.
int dry_run_discard(struct dry_run *dry_run);
void dry_run_close(struct dry_run *dry_run);

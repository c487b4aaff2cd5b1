// Appends small files to one new pack, since making a file for each costs far more than filling it.
#pragma once

#include "changes/snapshot.h"

struct pack_writer {
    const struct snapshot *snapshot;
    uint64_t id, written;
    char *bytes; // Those that follow what is written. NULL until there are any.
    size_t length;
    int file; // Valid once the id is set.
};

uint64_t pack_new_id(void);
// Where to put the next file, which is smaller than SNAPSHOT_LARGE_BYTES.
char *pack_writer_room(struct pack_writer *writer);
// Takes as many bytes from there as the entry has, and notes in it where they are.
int pack_writer_add(struct pack_writer *writer, struct snapshot_entry *entry);
// Returns once all is on disk.
int pack_writer_finish(struct pack_writer *writer);
void pack_writer_free(struct pack_writer *writer);

// Until when a user's sandboxes could write where. A file that has changed since is the user's own work.
//
// When they began does not count: a sandbox can bring in an older file by renaming its directory, and on
// tmpfs it can write through a mapping and leave the file's times alone.
#pragma once

#include "base/intern.h"
#include "policy/provenance.h"

#define WRITERS_STILL_RUNNING UINT64_MAX

// One sandbox, from before its command runs.
struct writer {
    const struct context *context;
    struct provenance_user user;
    const strings *places; // From writers_place.
    char *name;            // Of its record. NULL until it has begun.
    int lock;              // On that record, for as long as this process supervises it.
    uint64_t boot_ns;      // When the host booted, by the clock at its start.
    uint64_t ended_ns;
};

#define AUTO_WRITER CLEANUP(writer_free)

// A resolved pattern in one string, to free.
char *writers_place(const char *literal, const char *wildcards);
char *writers_literal(const char *place); // To free too.
const char *writers_wildcards(const char *place);
// Records that it can write its places, besides any that it could before. It counts as running until
// writer_end, or until a start finds both this process and the cgroup gone. `cgroup` includes the mount
// point, and may be NULL. A failure stops no run: it makes later starts trust less.
void writer_begin(struct writer *writer, const char *cgroup);
// Once none of its processes is left.
void writer_end(struct writer *writer);
// Files' times come from a clock that moves in ticks. Waits until a change would be later than the end.
void writer_await_tick(const struct writer *writer);
void writer_free(struct writer *writer);

struct writers {
    struct intern places;
    VECTOR(uint64_t) until_ns; // By the place's number.
};

#define AUTO_WRITERS CLEANUP(writers_free)

// With `tidies`, it also enters the end of each sandbox that is gone.
int writers_load(const struct provenance *provenance, bool tidies, struct writers *writers);
// For a resolved path, or with NULL for any. 0 if no sandbox ever could write it.
uint64_t writers_until(const struct writers *writers, const char *path);
void writers_free(struct writers *writers);

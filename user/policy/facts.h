// What compiling found on the host: symlinks, programs and the like. The log keeps these, so that a
// replay can compile the same tables on any machine.
#pragma once

#include <sys/stat.h>

#include "base/intern.h"
#include "base/json.h"

enum fact_aspect {
    FACT_LINK = 1 << 0,
    FACT_STATUS = 1 << 1,
};

struct fact {
    unsigned known, wanted; // Aspects that have an answer, and that were asked for without one.
    char *link;
    mode_t mode; // 0 if nothing is there.
    uid_t uid;
    uint64_t inode, size;
    strings extracts;
    strings found_by; // The searches that found it, and used it.
};

struct facts {
    bool is_recorded; // Answers come from here, and never from this machine.
    bool is_whole;    // This is the compilation that was recorded, so what is not here was not there.
    bool is_searched; // Only the searches' answers come from here.
    struct intern paths;
    VECTOR(struct fact) about; // By the path's number.
};

#define AUTO_FACTS CLEANUP(facts_free)

// To the end of the scope, every look at the host is noted in `facts`, or answered from them. It is
// not an argument, so that no part of the compiler can leave it out.
#define USING_FACTS(used)                                                                                    \
    CLEANUP(facts_restore) __attribute__((unused)) struct facts *outer_facts = facts_use(used)
struct facts *facts_use(struct facts *facts);
void facts_restore(struct facts **outer);

// The only ways in which compiling may look at the host. `root` is NULL for our own.
// Of the result, only the mode, uid, inode and size count.
struct fact facts_stat(const char *root, const char *path);
// The same, but only this gives the inode and size of a regular file that is not executable.
struct fact facts_stat_file(const char *root, const char *path);
// NULL if it is no symlink. Returns a string to free.
char *facts_link(const char *root, const char *path);
// Fills an empty list with what `extract` takes from a regular file's text. Only that is recorded.
void facts_extract(const char *root, const char *path, size_t limit,
                   void (*extract)(char *text, strings *extracts), strings *extracts);
// A search is too large to record, so only what it found and used is kept, under a name for the search.
// Appends those, or returns false if the host is to be searched.
bool facts_recall_found(const char *search, strings *paths);
void facts_note_found(const char *search, const char *path);

// An object by path, or NULL if it would be too large for a record.
cJSON *facts_to_json(const struct facts *facts);
// `json` may be NULL.
void facts_from_json(const cJSON *json, struct facts *facts);
// What the searches found, for a compiler that sees the same files but should not search them.
cJSON *facts_found_to_json(const struct facts *facts);
void facts_found_from_json(const cJSON *json, struct facts *facts);
// Adds a blank one if there is none. Valid until the next is added.
struct fact *facts_about(struct facts *facts, const char *path);
// NULL if there is none.
const struct fact *facts_find(const struct facts *facts, const char *path);
void facts_free(struct facts *facts);

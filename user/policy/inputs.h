// Every way in which the compiler reads the host. These can be recorded and asked again later, which shows
// whether compiling would still give the same tables. A read that bypassed them would make that unsafe.
#pragma once

#include <sys/types.h>

#include "policy/cache_file.h"
#include "policy/search.h"

struct cached_stat {
    mode_t mode; // 0 if nothing is there.
    uid_t uid;
    // Only of a program, as other files change too often. inputs_file_id gives any file's.
    uint64_t inode, size;
    char *link;      // A symlink's contents.
    bool is_missing; // It is known not to exist, and so is all beneath it.
};

// Until inputs_forget_stats, each path is looked at once, and so is seen in one state only. The result is
// valid until the next call.
const struct cached_stat *inputs_lstat(const char *path);
void inputs_forget_stats(void);
void inputs_file_id(const char *path, uint64_t *inode, uint64_t *size);
// For a reader with its own way to the host: what it found holds while these stay the same.
void inputs_note_change_time(const char *path);
void inputs_note_writable(const char *path);
// As search_read.
int inputs_read_resolved(const char *root, const char *path, size_t limit, struct buffer *contents);
// The same for a file that nobody edits, such as a released package's. Only its inode and size are recorded,
// so asking again reads nothing.
int inputs_read_released(const char *root, const char *path, size_t limit, struct buffer *contents);
// A regular file, which may lie beneath a symlink. Appends nothing if it cannot be read whole.
void inputs_read(const char *path, size_t limit, struct buffer *contents);
void inputs_list(const char *directory, strings *names);
const char *inputs_getenv(const char *name);
// What lies beneath a resolved directory, where `wildcards` could match. Valid until the next search.
const struct findings *inputs_search(struct searcher *searcher, const char *directory, const char *wildcards,
                                     size_t budget);

void inputs_start_recording(void);
// Appends the questions since then, and a hash of their answers.
void inputs_stop_recording(struct buffer *fields);
// Reads those fields, and asks everything again. `index` may be NULL.
bool inputs_are_unchanged(struct cache_file *file, struct search_index *index, const char *home);

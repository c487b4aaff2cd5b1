// One held call. The kernel has found that the policy allows the change to these paths if review passes it.
// The call's own arguments are hostile, so no path is ever taken from them.
#pragma once

#include "base/json.h"
#include "control/review_protocol.h"
#include "policy/profiles.h"
#include "review/tracee.h"
#include "shared/request.h"

#define REVIEW_MAX_FILE_BYTES (64 << 20)

struct content {
    struct buffer bytes; // A file's, or where a symlink leads.
    mode_t mode;         // 0 if there is no such file.
    uint64_t inode;
};

#define AUTO_CONTENT CLEANUP(content_free)

struct guarded_file {
    char *path; // As the sandbox sees it.
    enum pk_review_format format;
    int directory; // That holds it.
};

struct review {
    cJSON *job;
    struct tracee tracee;
    pid_t process;
    bool is_git; // By its name, which may lie: it decides only how a refusal is reported.
    int root, error_stream;
    mode_t umask;
    profiles profiles;
    struct guarded_file target, other; // The second is a rename's new name.
};

// caller.c
int caller_open_root(struct review *review);
// Reads what only root can of the caller, and then takes on its identity.
int caller_become(struct review *review);
// A copy of one of the caller's descriptors. Only before caller_become.
int caller_descriptor(const struct review *review, int number);

// guarded_file.c
int guarded_file_open(const struct review *review, struct guarded_file *file);
// Fails unless it is a regular file, a symlink, or missing.
int guarded_file_read(const struct guarded_file *file, struct content *content);
// Puts a copy that the sandbox never had in the file's place. `flags` are renameat2's.
int guarded_file_install(const struct guarded_file *file, const struct content *content, unsigned flags);
bool content_equal(const struct content *one, const struct content *other);
void content_free(struct content *content);

// decide.c. Each logs its decision, and returns 0 or the errno for the caller.
// `content` may lose settings. `flags` are renameat2's.
int decide_write(struct review *review, const struct guarded_file *file, struct content *content,
                 unsigned flags);
int decide_removal(struct review *review, const struct guarded_file *file);
// For the reason in the current error message.
int decide_refusal(struct review *review);

// stream.c: an open for writing. The tracee is at the held call's exit. Returns 0 or the errno that it got.
bool stream_is_open_call(long number);
int stream_review(struct review *review);

// git.c. Each fails with the reason.
int git_check_settings(const struct review *review, const struct guarded_file *file, const char *old_text,
                       const char *text);
int git_check_pointer(const struct review *review, const struct guarded_file *file, const char *text);
int git_check_head(const char *text);

// settings.c. Each fails with the reason.
int settings_check(const struct review *review, const struct guarded_file *file, const struct buffer *old,
                   const struct buffer *proposed);
// Takes out the changes that are not harmless, and names the first in *dropped, a string to free.
int settings_filter(const struct review *review, const struct buffer *old, struct buffer *proposed,
                    char **dropped);

// mapping.c: the tracee is at the exit of a held mmap. With no `content`, it reads the file itself.
int mapping_copy(struct tracee *tracee, const struct buffer *content);

// secret.c. Takes on the caller's identity.
bool secret_is_known(struct review *review, struct content *content);

// served_read.c: the tracee is at the exit of a held read or mmap. Returns whether the content is known.
bool served_read_review(struct review *review);

// checkout.c, once the root is open.
// If the caller is a git that is checking the target out, and is to fail as a whole without it, the lock on
// its index. Otherwise NULL. Returns a string to free.
char *checkout_find_lock(const struct review *review);
// Ends that git. If it is a tracee, what it has changed is put back.
void checkout_abort(struct review *review, const char *lock);

// history.c: whether a commit from before the sandbox has this content at this path.
bool history_contains(const struct review *review, const char *path, const struct content *content);

// git carries on past a file that it cannot replace, and may report success with the old one in place. So at
// the first refusal its process becomes `picket --undo-checkout`, which is confined exactly as git was.
#include <linux/openat2.h>
#include <signal.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "host/process.h"
#include "review/review.h"

#define LOCK_NAME "index.lock"
#define STEP_MS 10000
// Past the red zone.
#define STACK_GAP 256

// git opens the lock before it changes a file, and writes it after the last. Returns a string to free.
static char *find_empty_lock(const struct review *review)
{
    AUTO_FREE char *path = format_string("/proc/%d/fd", review->process);
    AUTO_CLOSE int descriptors = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRINGS strings numbers = {0};
    directory_list(descriptors, ".", &numbers);
    vector_each(number, &numbers) {
        AUTO_FREE char *name = path_join("fd", *number);
        AUTO_FREE char *file = process_link(review->process, name);
        struct stat status;
        if (file && text_equal(path_name(file), LOCK_NAME) &&
            fstatat(descriptors, *number, &status, 0) == 0 && !status.st_size)
            return TAKE(file);
    }
    return NULL;
}

static bool was_cloned_by_sandbox(const struct review *review, int git)
{
    struct statx status;
    return faccessat(git, "commondir", F_OK, 0) < 0 &&
           statx(git, "", AT_EMPTY_PATH, STATX_BTIME, &status) == 0 && (status.stx_mask & STATX_BTIME) &&
           status.stx_btime.tv_sec * 1000 + status.stx_btime.tv_nsec / NS_PER_MS >=
               (uint64_t)json_count(review->job, "startedMs", 0);
}

char *checkout_find_lock(const struct review *review)
{
    AUTO_FREE char *lock = review->is_git ? find_empty_lock(review) : NULL;
    AUTO_FREE char *top = lock ? process_link(review->process, "cwd") : NULL;
    const char *path = review->target.path;
    if (!top || !path_is_within(path, top) || strstr(path + strlen(top), "/.git/"))
        return NULL;
    AUTO_FREE char *directory = path_parent(lock);
    AUTO_CLOSE int git = open_resolving(review->root, directory, O_PATH | O_CLOEXEC, RESOLVE_IN_ROOT);
    // A first checkout has nothing to go back to. In the sandbox's own clone no commit vouches for any file,
    // so there git could do nothing at all.
    bool is_exempt = faccessat(git, "index", F_OK, 0) < 0 ||
                     (review->target.format != PK_REVIEW_CHECKOUT && was_cloned_by_sandbox(review, git));
    return is_exempt ? NULL : TAKE(lock);
}

static int become_undo(struct review *review, const char *lock)
{
    struct tracee *tracee = &review->tracee;
    AUTO_FREE char *client = json_raw_string(review->job, "client");
    struct process git;
    uint64_t argument_count;
    TRY(process_read(review->process, &git));
    if (!client || pread(tracee->memory, &argument_count, sizeof argument_count, (off_t)git.stack_start) <= 0)
        return -ENOEXEC;
    do
        TRY(tracee_step(tracee, STEP_MS));
    while (tracee->is_at_exit);

    const char *words[] = {client, UNDO_CHECKOUT_ARGUMENT, lock, review->target.path};
    uint64_t pointers[ARRAY_LENGTH(words) + 1] = {0}, place = tracee->stack - STACK_GAP;
    for (size_t index = 0; index < ARRAY_LENGTH(words); index++) {
        size_t size = strlen(words[index]) + 1;
        pointers[index] = place -= size;
        if (pwrite(tracee->memory, words[index], size, (off_t)place) < 0)
            return -EFAULT;
    }
    place = (place - sizeof pointers) & ~(sizeof *pointers - 1);
    if (pwrite(tracee->memory, pointers, sizeof pointers, (off_t)place) < 0)
        return -EFAULT;
    // The timer of git's progress meter outlasts an exec, and its handler does not.
    TRY(tracee_block_signal(tracee, SIGALRM));
    uint64_t environment = git.stack_start + (argument_count + 2) * sizeof *pointers;
    TRY(tracee_enter_instead(tracee, SYS_execve, (uint64_t[]){pointers[0], place, environment}, 3));
    return tracee->result < 0 ? -ENOEXEC : 0;
}

void checkout_abort(struct review *review, const char *lock)
{
    // On this signal git removes its locks, and a shell says nothing of it.
    if (!review->tracee.thread || become_undo(review, lock) < 0)
        kill(review->process, SIGPIPE);
}

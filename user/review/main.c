// picket-review: makes one change to a file that runs code later, on a sandbox's behalf, if it is harmless.
// It parses what the sandbox wrote, so by then it has only the rights of the thread that asked.
#include <bpf/bpf.h>
#include <poll.h>
#include <signal.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "control/review_protocol.h"
#include "review/review.h"

#define MAX_JOB_BYTES (1 << 20)
#define LIFETIME_SECONDS 120
#define STEP_MS 10000
#define TURN_MS 250
// A signal handler may run between two attempts of the call.
#define MAX_STEPS 1000

#ifndef SYS_rename
#define SYS_rename -2
#define SYS_unlink -3
#define SYS_symlink -4
#define SYS_link -5
#endif

static int read_job(struct review *review)
{
    AUTO_BUFFER struct buffer text = {0};
    TRY(descriptor_read(STDIN_FILENO, MAX_JOB_BYTES, &text));
    const cJSON *job = review->job = cJSON_Parse(buffer_text(&text));
    review->process = (pid_t)json_count(job, "pid", 0);
    review->is_git = text_equal(json_string(job, "program", ""), "git");
    review->target =
        (struct guarded_file){json_raw_string(job, "target"), json_count(job, "targetFormat", 0), -1};
    review->other = (struct guarded_file){json_raw_string(job, "to"), json_count(job, "toFormat", 0), -1};
    review->tracee.thread = (pid_t)json_count(job, "thread", 0);
    return review->target.path ? 0 : fail(EINVAL, "no job");
}

static int step_to_held_call(struct tracee *tracee)
{
    for (int step = 0; step < MAX_STEPS; step++) {
        TRY(tracee_step(tracee, STEP_MS));
        if (tracee_is_held(tracee))
            return 0;
    }
    return fail(ENOTSUP, "the held call was not seen");
}

static int reach_held_call(struct review *review)
{
    struct tracee *tracee = &review->tracee;
    TRY(tracee_seize(tracee->thread, tracee));
    TRY(step_to_held_call(tracee));
    return tracee->number < 0 ? fail(ENOTSUP, "the held call is another architecture's") : 0;
}

static int remove_target(const struct review *review)
{
    return unlinkat(review->target.directory, path_name(review->target.path), 0) < 0 ? -errno : 0;
}

// Reads the file that a rename or link starts from.
static int read_source(struct review *review, struct content *content)
{
    TRY(guarded_file_open(review, &review->other));
    TRY(guarded_file_read(&review->target, content));
    // The kernel judges the two kinds differently.
    mode_t judged = json_count(review->job, "kind", 0) == PK_KIND_SYMLINK ? S_IFLNK : S_IFREG;
    return (content->mode & S_IFMT) == judged ? 0 : fail(EAGAIN, "its source was replaced meanwhile");
}

static int review_rename(struct review *review)
{
    const struct tracee *tracee = &review->tracee;
    unsigned flags = tracee->number == SYS_renameat2 ? (unsigned)tracee->arguments[4] : 0;
    AUTO_CONTENT struct content content = {0};
    int result = flags & ~RENAME_NOREPLACE ? fail(EINVAL, "only a plain rename can be reviewed")
                                           : read_source(review, &content);
    if (result < 0)
        return decide_refusal(review);
    TRY(review->target.format ? decide_removal(review, &review->target) : 0);
    TRY(review->other.format ? decide_write(review, &review->other, &content, flags)
                             : guarded_file_install(&review->other, &content, flags));
    return remove_target(review);
}

// Programs use a link to create a file atomically, and for that a copy is enough.
static int review_link(struct review *review)
{
    AUTO_CONTENT struct content content = {0};
    if (read_source(review, &content) < 0)
        return decide_refusal(review);
    return decide_write(review, &review->other, &content, RENAME_NOREPLACE);
}

static int review_symlink(struct review *review)
{
    AUTO_CONTENT struct content link = {.mode = S_IFLNK | ACCESSPERMS};
    if (tracee_read_string(&review->tracee, review->tracee.arguments[0], &link.bytes) < 0)
        return decide_refusal(review);
    return decide_write(review, &review->target, &link, 0);
}

static bool is_rename(long number)
{
    return number == SYS_rename || number == SYS_renameat || number == SYS_renameat2;
}

// Returns the call's result.
static int review_call(struct review *review, enum pk_op op)
{
    long number = review->tracee.number;
    if (review->target.format == PK_REVIEW_DRAFT || review->other.format == PK_REVIEW_DRAFT) {
        error_set("the name is reserved for picket");
        return decide_refusal(review);
    }
    if (caller_become(review) < 0 || guarded_file_open(review, &review->target) < 0)
        return decide_refusal(review);
    if (op == PK_OP_RENAME && is_rename(number) && review->other.path)
        return review_rename(review);
    if (op == PK_OP_LINK && (number == SYS_link || number == SYS_linkat) && review->other.path)
        return review_link(review);
    if (op == PK_OP_SYMLINK && (number == SYS_symlink || number == SYS_symlinkat))
        return review_symlink(review);
    if (op == PK_OP_UNLINK && (number == SYS_unlink || number == SYS_unlinkat)) {
        TRY(decide_removal(review, &review->target));
        return remove_target(review);
    }
    error_set("only a regular file can be reviewed");
    return decide_refusal(review);
}

static void continue_if_stopped(const struct review *review)
{
    if (json_is_true(review->job, "isStopped"))
        tgkill(review->process, review->tracee.thread, SIGCONT);
}

// Unless it fails, the call is this program's to finish.
static int take_over(struct review *review, uint64_t key)
{
    int result = reach_held_call(review);
    if (result == 0)
        result = bpf_map_delete_elem(REVIEW_HOLDS, &key);
    if (result < 0)
        review_end_hold(REVIEW_HOLDS, key, false);
    continue_if_stopped(review);
    close(REVIEW_HOLDS);
    return result;
}

static int review_change(struct review *review, uint64_t key)
{
    TRY(profiles_load(PROFILE_DIRECTORY, &review->profiles));
    if (take_over(review, key) < 0)
        return 0;
    int result;
    enum pk_op op = json_count(review->job, "op", 0);
    if ((op == PK_OP_CREATE || op == PK_OP_WRITE) && stream_is_open_call(review->tracee.number)) {
        result = stream_review(review);
    } else {
        // First, so that the call fails if this program does.
        tracee_set_result(&review->tracee, -EACCES);
        result = review_call(review, op);
        tracee_set_result(&review->tracee, result);
    }
    AUTO_FREE char *lock = result == -EACCES && !review->other.path ? checkout_find_lock(review) : NULL;
    if (lock)
        checkout_abort(review, lock);
    return 0;
}

// The kernel refuses the call, and logs that, when it next comes.
static void review_checkout(struct review *review, uint64_t key)
{
    struct tracee *tracee = &review->tracee;
    bool is_traced = reach_held_call(review) == 0;
    AUTO_FREE char *lock = caller_open_root(review) == 0 ? checkout_find_lock(review) : NULL;
    review_end_hold(REVIEW_HOLDS, key, false);
    close(REVIEW_HOLDS);
    continue_if_stopped(review);
    if (!lock || caller_become(review) < 0)
        return;
    for (int step = 0; is_traced && step < MAX_STEPS && !(tracee->is_at_exit && tracee->result == -EACCES);
         step++)
        is_traced = tracee_step(tracee, STEP_MS) == 0;
    tracee->thread = is_traced ? tracee->thread : 0;
    checkout_abort(review, lock);
}

// The thread would otherwise start its exec over and over. It gets a turn now and then, to take its signals.
static void await_answer(struct review *review, uint64_t key)
{
    struct tracee *tracee = &review->tracee;
    alarm(0);
    int result = reach_held_call(review);
    for (; result == 0; result = step_to_held_call(tracee)) {
        if (poll(&(struct pollfd){.fd = HELPER_CHANNEL, .events = POLLIN}, 1, TURN_MS) != 0)
            break;
        struct pk_hold renewed = {.deadline_ns = clock_since_boot() + PK_HOLD_NS, .is_announced = true};
        bpf_map_update_elem(REVIEW_HOLDS, &key, &renewed, BPF_EXIST);
    }
    review_end_hold(REVIEW_HOLDS, key, false);
}

int main(void)
{
    static struct review review = {.root = -1, .error_stream = -1};
    if (getsockopt(HELPER_CHANNEL, SOL_SOCKET, SO_TYPE, &(int){0}, &(socklen_t){sizeof(int)}) < 0) {
        say("picketd starts this program; it is not for running by hand");
        return 2;
    }
    alarm(LIFETIME_SECONDS);
    umask(0);
    signal(SIGPIPE, SIG_IGN);
    if (sodium_init() < 0 || read_job(&review) < 0)
        return 1;
    uint64_t key = strtoull(json_string(review.job, "key", "0"), NULL, 16);
    if (review.target.format == PK_REVIEW_SECRET || review.other.format == PK_REVIEW_SECRET) {
        close(REVIEW_HOLDS);
        AUTO_CONTENT struct content content = {0};
        return !secret_is_known(&review, &content);
    }
    if (review.target.format == PK_REVIEW_APPROVAL) {
        await_answer(&review, key);
        return 0;
    }
    if (review.target.format == PK_REVIEW_READ)
        return take_over(&review, key) == 0 && !served_read_review(&review);
    if (review.target.format == PK_REVIEW_MAPPING)
        return take_over(&review, key) == 0 && mapping_copy(&review.tracee, NULL) < 0;
    if (review.target.format != PK_REVIEW_CHECKOUT)
        return review_change(&review, key) < 0;
    review_checkout(&review, key);
    return 0;
}

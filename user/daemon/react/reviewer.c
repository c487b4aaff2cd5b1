#include "daemon/react/reviewer.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "control/review_protocol.h"
#include "daemon/react/helper.h"
#include "policy/repository.h"

static void add_text(cJSON *job, const char *key, const char *bytes, size_t length)
{
    AUTO_FREE char *text = length ? must(strndup(bytes, length)) : NULL;
    json_set_string(job, key, text);
}

static cJSON *describe_job(const struct sandbox *sandbox, const struct action *action)
{
    const struct pk_event *head = &action->head;
    cJSON *job = json_object();
    AUTO_FREE char *key = format_string("%" PRIx64, (uint64_t)head->hold_key);
    json_set_string(job, "key", key);
    json_set_count(job, "pid", head->pid);
    json_set_count(job, "thread", head->held.thread);
    json_set_bool(job, "isStopped", head->held.is_stopped);
    json_set_count(job, "op", head->op);
    json_set_count(job, "kind", head->kind);
    json_set_count(job, "targetFormat", head->held.target_format);
    json_set_count(job, "toFormat", head->held.other_format);
    AUTO_FREE char *target = action_text(action, PK_TEXT_TARGET);
    AUTO_FREE char *to = action_text(action, PK_TEXT_OTHER);
    json_set_string(job, "target", target);
    json_set_string(job, "to", to);
    add_text(job, "rule", action->rule_name, head->rule_name_length);
    add_text(job, "program", head->chain[0], sizeof head->chain[0]);
    AUTO_FREE char *file = format_string(REVIEW_FILE_FORMAT, (uint64_t)head->inode, (uint64_t)head->size);
    json_set_string(job, "file", file);
    AUTO_CONTEXT struct context context = {.workspace = json_raw_string(sandbox->saved.context, "workspace")};
    json_raw_strings(sandbox->saved.context, "repositories", &context.repositories);
    json_set_string(job, "checkout", repository_checkout(&context));
    json_set_string(job, "top", repository_top(&context));
    json_copy_members(job, sandbox->saved.context, STRINGS("home", "client"));
    json_set_count(job, "startedMs",
                   (long long)(clock_to_wall(sandbox->saved.started_ms * NS_PER_MS) / NS_PER_MS));
    saved_describe(&sandbox->saved, job, STRINGS("commits", "policyHash"));
    json_set(job, "removed", json_copy(sandbox->removed));
    const cJSON *kept = to || target ? json_member(sandbox->kept, to ? to : target) : NULL;
    if (kept)
        json_set(job, "kept", json_copy(kept));
    return job;
}

// Returns a descriptor.
static int write_job(const struct sandbox *sandbox, const struct action *action)
{
    AUTO_JSON cJSON *described = describe_job(sandbox, action);
    AUTO_FREE char *text = json_text(described);
    AUTO_CLOSE int job = memfd_create("job", MFD_CLOEXEC);
    if (job < 0 || pwrite(job, text, strlen(text), 0) != (ssize_t)strlen(text))
        return fail_errno("cannot write a job");
    return take_descriptor(&job);
}

int reviewer_start(struct reviewer *reviewer, const struct sandbox *sandbox, const struct action *action,
                   event_callback_fn on_readable, void *context)
{
    AUTO_CLOSE int job = write_job(sandbox, action);
    TRY(job);
    // Above the numbers that the reviewer's descriptors get.
    AUTO_CLOSE int map = fcntl(picketd.kernel.maps[MAP_HOLDS], F_DUPFD_CLOEXEC, REVIEW_HOLDS + 1);
    int ends[2];
    if (map < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno("cannot make a channel");
    AUTO_CLOSE int channel = ends[0];
    AUTO_CLOSE int far_end = ends[1];
    TRY(helper_spawn(REVIEW_PROGRAM, job, far_end, map, &reviewer->pid));
    reviewer->channel =
        must(event_new(picketd.loop, take_descriptor(&channel), EV_READ | EV_PERSIST, on_readable, context));
    return event_add(reviewer->channel, NULL);
}

int reviewer_end(struct reviewer *reviewer)
{
    int status = 0;
    if (reviewer->pid && kill(reviewer->pid, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(reviewer->pid, &status, 0));
    // Only now, or it would take the daemon for dead and end the hold.
    event_close(reviewer->channel);
    *reviewer = (struct reviewer){0};
    return status;
}

bool hold_is_open(const struct pk_event *head)
{
    struct pk_hold hold;
    return bpf_map_lookup_elem(picketd.kernel.maps[MAP_HOLDS], &head->hold_key, &hold) == 0 &&
           clock_since_boot() < hold.deadline_ns;
}

void hold_release(const struct pk_event *head, bool has_passed)
{
    review_end_hold(picketd.kernel.maps[MAP_HOLDS], head->hold_key, has_passed);
    if (head->held.is_stopped && (pid_t)head->pid > 0)
        kill((pid_t)head->pid, SIGCONT);
}

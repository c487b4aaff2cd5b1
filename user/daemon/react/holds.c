#include "daemon/react/holds.h"

#include <bpf/bpf.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "control/review_protocol.h"
#include "daemon/react/helper.h"
#include "daemon/record/verdicts.h"
#include "daemon/state/registry.h"
#include "policy/repository.h"

#define REVIEWERS_PER_SANDBOX 4
#define MAX_REVIEWERS 64
#define HOLDS_PER_SANDBOX 256
// Of what a sandbox has taken away. Past them, the oldest is dropped.
#define MAX_FINGERPRINTS 2048
#define MAX_KEPT 16
#define MAX_FINGERPRINT_LENGTH 64
#define MAX_REFUSED_SECRETS 10000

struct hold {
    TAILQ_ENTRY(hold) link;
    struct buffer packed;
    struct action action; // Points into that.
    pid_t reviewer;       // 0 while it waits for one.
    struct event *readable;
};

static TAILQ_HEAD(, hold) holds = TAILQ_HEAD_INITIALIZER(holds);

static void start_waiting(void);

static size_t count_holds(uint64_t serial, bool must_run)
{
    size_t count = 0;
    for (const struct hold *hold = TAILQ_FIRST(&holds); hold; hold = TAILQ_NEXT(hold, link))
        count += (!serial || hold->action.head.sandbox_serial == serial) && (!must_run || hold->reviewer);
    return count;
}

static void forget(struct hold *hold)
{
    TAILQ_REMOVE(&holds, hold, link);
    buffer_free(&hold->packed);
    free(hold);
}

static void release(const struct pk_event *head, bool has_passed)
{
    review_end_hold(picketd.kernel.maps[MAP_HOLDS], head->hold_key, has_passed);
    if (head->held.is_stopped && (pid_t)head->pid > 0)
        kill((pid_t)head->pid, SIGCONT);
}

static void deny(const struct pk_event *head)
{
    release(head, false);
}

static bool asks_about_secret(const struct pk_event *head)
{
    return head->held.target_format == PK_REVIEW_SECRET || head->held.other_format == PK_REVIEW_SECRET ||
           head->held.target_format == PK_REVIEW_READ;
}

// Each is looked for once. The sandbox can write the index, and could otherwise try one guess after another.
static bool was_refused(const struct sandbox *sandbox, const struct pk_event *head)
{
    uint64_t file[] = {head->inode, head->held.generation, head->size};
    return asks_about_secret(head) && (intern_count(&sandbox->refused_secrets) >= MAX_REFUSED_SECRETS ||
                                       intern_holds(&sandbox->refused_secrets, file, sizeof file));
}

static void answer_about_secret(struct sandbox *sandbox, const struct pk_event *head, bool is_known)
{
    uint64_t file[] = {head->inode, head->held.generation, head->size};
    release(head, sandbox && is_known && !was_refused(sandbox, head));
    if (sandbox && !is_known)
        intern_add(&sandbox->refused_secrets, file, sizeof file);
}

// `reason` is NULL if the call passed.
static void log_decision(struct sandbox *sandbox, const struct hold *hold, const char *reason)
{
    struct action action = hold->action;
    action.head.flags &= ~(PK_EVENT_HELD | PK_EVENT_NEEDS_REVIEW);
    action.flags |= ACTION_REVIEWED;
    action.strings[ACTION_REASON] = reason;
    if (!reason)
        action.head.class = PK_ALLOWED;
    // As for any other open, an allowed one is on record as a write.
    if (!reason && action.head.op == PK_OP_CREATE)
        action.head.op = PK_OP_WRITE;
    verdicts_add(sandbox, &action);
    journal_flush();
}

static void end_review(struct hold *hold)
{
    event_close(hold->readable);
    int status = 0;
    kill(hold->reviewer, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(hold->reviewer, &status, 0));
    struct sandbox *sandbox = registry_by_serial(hold->action.head.sandbox_serial);
    if (asks_about_secret(&hold->action.head)) {
        // A read that was served is over, and the next one's hold has the same key.
        if (status != 0 || hold->action.head.held.target_format != PK_REVIEW_READ)
            answer_about_secret(sandbox, &hold->action.head, status == 0);
    } else if (status != 0) {
        deny(&hold->action.head);
        if (sandbox && hold->action.head.held.target_format < PK_REVIEW_SECRET)
            log_decision(sandbox, hold, REVIEW_PROGRAM " failed");
    }
    forget(hold);
    start_waiting();
}

static void trim(cJSON *items, int most)
{
    if (cJSON_GetArraySize(items) > most)
        cJSON_DeleteItemFromArray(items, 0);
}

static void note_removal(struct sandbox *sandbox, const struct action *action, const cJSON *report)
{
    const char *fingerprint = json_string(report, "removed", NULL);
    if (!fingerprint || strlen(fingerprint) > MAX_FINGERPRINT_LENGTH)
        return;
    json_append(sandbox->removed, must(cJSON_CreateString(fingerprint)));
    trim(sandbox->removed, MAX_FINGERPRINTS);
    AUTO_FREE char *path = action_text(action, PK_TEXT_TARGET);
    cJSON_DeleteItemFromObjectCaseSensitive(sandbox->kept, path);
    if (path && json_member(report, "kept"))
        json_set(sandbox->kept, path, json_copy(json_member(report, "kept")));
    trim(sandbox->kept, MAX_KEPT);
}

static void on_report(evutil_socket_t channel, short what, void *context)
{
    struct hold *hold = context;
    static char text[REVIEW_MAX_REPORT_BYTES];
    ssize_t length = recv(channel, text, sizeof text, MSG_DONTWAIT);
    if (length < 0 && errno == EAGAIN)
        return;
    AUTO_JSON cJSON *report = length > 0 ? cJSON_ParseWithLength(text, (size_t)length) : NULL;
    struct sandbox *sandbox = registry_by_serial(hold->action.head.sandbox_serial);
    if (!report || !sandbox) {
        end_review(hold);
        return;
    }
    AUTO_FREE char *reason = json_raw_string(report, "reason");
    log_decision(sandbox, hold, reason);
    note_removal(sandbox, &hold->action, report);
    send(channel, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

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
static int write_job(const struct sandbox *sandbox, const struct hold *hold)
{
    AUTO_JSON cJSON *described = describe_job(sandbox, &hold->action);
    AUTO_FREE char *text = json_text(described);
    AUTO_CLOSE int job = memfd_create("job", MFD_CLOEXEC);
    if (job < 0 || pwrite(job, text, strlen(text), 0) != (ssize_t)strlen(text))
        return fail_errno("cannot write a job");
    return take_descriptor(&job);
}

static int start_reviewer(const struct sandbox *sandbox, struct hold *hold)
{
    AUTO_CLOSE int job = write_job(sandbox, hold);
    TRY(job);
    // Above the numbers that the reviewer's descriptors get.
    AUTO_CLOSE int map = fcntl(picketd.kernel.maps[MAP_HOLDS], F_DUPFD_CLOEXEC, REVIEW_HOLDS + 1);
    int ends[2];
    if (map < 0 || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno("cannot make a channel");
    AUTO_CLOSE int channel = ends[0];
    AUTO_CLOSE int far_end = ends[1];
    TRY(helper_spawn(REVIEW_PROGRAM, job, far_end, map, &hold->reviewer));
    hold->readable =
        must(event_new(picketd.loop, take_descriptor(&channel), EV_READ | EV_PERSIST, on_report, hold));
    return event_add(hold->readable, NULL);
}

// An event can have waited in the ring for a daemon, long after its call was denied.
static bool is_still_held(uint64_t key)
{
    struct pk_hold hold;
    return bpf_map_lookup_elem(picketd.kernel.maps[MAP_HOLDS], &key, &hold) == 0 &&
           clock_since_boot() < hold.deadline_ns;
}

static void start_waiting(void)
{
    for (struct hold *hold = TAILQ_FIRST(&holds), *next; hold && count_holds(0, true) < MAX_REVIEWERS;
         hold = next) {
        next = TAILQ_NEXT(hold, link);
        if (hold->reviewer || count_holds(hold->action.head.sandbox_serial, true) >= REVIEWERS_PER_SANDBOX)
            continue;
        const struct sandbox *sandbox = registry_by_serial(hold->action.head.sandbox_serial);
        if (!sandbox || !is_still_held(hold->action.head.hold_key) ||
            was_refused(sandbox, &hold->action.head) || start_reviewer(sandbox, hold) < 0) {
            deny(&hold->action.head);
            forget(hold);
        }
    }
}

void holds_add(const struct action *action)
{
    if (count_holds(action->head.sandbox_serial, false) >= HOLDS_PER_SANDBOX) {
        deny(&action->head);
        return;
    }
    struct hold *hold = allocate(sizeof *hold);
    action_pack(&hold->packed, action);
    action_unpack(hold->packed.bytes, &hold->action);
    TAILQ_INSERT_TAIL(&holds, hold, link);
    start_waiting();
}

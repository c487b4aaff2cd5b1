// The host has prepared the launch: read the policy, filtered the environment and minted the tokens. The
// policy is compiled again, because a program is known by an inode number that differs here.
#include <grp.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/resource.h>

#include "base/error.h"
#include "base/files.h"
#include "launch/supervise.h"
#include "vm/inside/inside.h"

// As root does for a user under sudo.
static int act_for_user(const cJSON *job, struct identity *identity)
{
    *identity = (struct identity){.owner = (uid_t)json_count(job, "ownerUid", 0),
                                  .uid = (uid_t)json_count(job, "uid", 0),
                                  .gid = (gid_t)json_count(job, "gid", 0),
                                  .is_borrowed = true};
    AUTO_VECTOR VECTOR(gid_t) groups = {0};
    json_each(group, json_member(job, "groups"))
        vector_push(&groups, (gid_t)group->valuedouble);
    struct rlimit descriptors = {(rlim_t)json_count(job, "descriptors", VM_MAX_DESCRIPTORS),
                                 VM_MAX_DESCRIPTORS};
    if (setgroups(groups.count, groups.items) < 0 || setrlimit(RLIMIT_NOFILE, &descriptors) < 0)
        return fail_errno("cannot act for user %u", identity->uid);
    TRY(file_write(AT_FDCWD, "/proc/self/oom_score_adj", "0"));
    umask((mode_t)json_count(job, "umask", 022));
    setfsgid(identity->gid);
    setfsuid(identity->uid);
    return 0;
}

static int read_launch(const cJSON *job, struct launch *launch)
{
    TRY(act_for_user(job, &launch->identity));
    json_raw_strings(job, "argv", &launch->words);
    strings_keep(&launch->words, NULL);
    launch->argv = launch->words.items;
    json_raw_strings(job, "environment", &launch->environment);
    launch->start_directory = json_raw_string(job, "startDirectory");
    launch->cache = json_raw_string(job, "cache");
    launch->cache_source = json_raw_string(job, "cacheSource");
    launch->scratch_home = json_raw_string(job, "scratchHome");
    launch->git_settings = json_raw_string(job, "gitSettings");
    launch->git_identity = json_raw_string(job, "gitIdentity");
    launch->settings = json_member(job, "settings");

    struct plan *plan = &launch->plan;
    AUTO_FREE char *policy_file = json_raw_string(job, "policyFile");
    TRY(context_from_json(json_member(job, "context"), &plan->context));
    TRY(plan_load_document(plan, json_copy(json_member(job, "policy")), policy_file));
    // A search over 9P would be slow, and could not open the secrets that it is after.
    facts_found_from_json(json_member(job, "found"), &plan->facts);
    TRY(plan_compile(plan, NULL));
    return plan_add_ceiling(plan);
}

void launcher_run(const cJSON *job, int events, struct report *report)
{
    // The host sums up. The process ends here, so nothing is freed.
    struct launch launch = {.events = events, .events_file = "the host", .is_quiet = true};
    struct message request = {json_copy(json_member(job, "request"))};
    struct outcome outcome = {0};
    int result = read_launch(job, &launch);
    if (result == 0)
        result = supervise(&launch, &request, &outcome);
    *report = (struct report){true, outcome.has_started, outcome.has_expired, outcome.is_recorded,
                              result < 0 ? result : outcome.status};
    snprintf(report->cause, sizeof report->cause, "%s", error_message());
    _exit(0);
}

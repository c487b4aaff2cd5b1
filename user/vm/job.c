// Tells the guest what to run, and what its surroundings are to be.
#include <limits.h>
#include <pwd.h>
#include <sys/resource.h>

#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "event/notation.h"
#include "policy/pattern.h"
#include "vm/access.h"
#include "vm/protocol.h"
#include "vm/session.h"

#define MAX_ETC_FILE_BYTES (4 << 20)

static void offer_cached(const struct launch *launch, const char *path, strings *cached)
{
    AUTO_FREE char *directory = path ? realpath(path, NULL) : NULL;
    if (directory && path_is_directory(directory) && !path_is_within_any(directory, cached) &&
        access_is_granted(launch, directory, false) && !access_is_granted(launch, directory, true))
        strings_keep(cached, TAKE(directory));
}

// The system and the toolchains, which are read over and over and seldom change.
static void find_cached(const struct launch *launch, strings *cached)
{
    const struct plan *plan = &launch->plan;
    offer_cached(launch, "/usr", cached);
    vector_each(profile, &plan->profiles)
        vector_each(entry, &profile->policy.lists[LIST_READ]) {
            AUTO_PATTERN struct pattern pattern =
                pattern_split(entry->text, PATTERN_ALLOWING, &plan->context);
            if (profile->is_picked && pattern.literal && !*pattern.wildcards)
                offer_cached(launch, pattern.literal, cached);
        }
    vector_each(rule, &plan->compiled.rules)
        if (text_equal(rule->entry.rule, "baseline:toolchain"))
            offer_cached(launch, rule->entry.text, cached);
}

// For a file, or what is yet to be made, it is the directory above that has to be live.
static void offer_live(const char *path, const strings *cached, strings *live)
{
    AUTO_FREE char *nearest = copy_string(path);
    while (!path_is_directory(nearest) && !text_equal(nearest, "/")) {
        AUTO_FREE char *child = nearest;
        nearest = path_parent(child);
    }
    AUTO_FREE char *directory = realpath(nearest, NULL);
    if (directory && path_is_within_any(directory, cached) && !path_is_within_any(directory, live))
        strings_keep(live, TAKE(directory));
}

static void describe_mounts(const struct launch *launch, cJSON *job)
{
    const struct plan *plan = &launch->plan;
    AUTO_STRINGS strings cached = {0}, live = {0};
    find_cached(launch, &cached);
    offer_live(plan->context.workspace, &cached, &live);
    const struct policy *sources[] = {&plan->policy, &plan->granted};
    for (size_t index = 0; index < ARRAY_LENGTH(sources); index++)
        vector_each(entry, &sources[index]->lists[LIST_WRITE]) {
            AUTO_PATTERN struct pattern pattern =
                pattern_split(entry->text, PATTERN_ALLOWING, &plan->context);
            if (pattern.literal)
                offer_live(pattern.literal, &cached, &live);
        }
    json_set_strings(job, "cached", cached.items, cached.count);
    json_set_strings(job, "live", live.items, live.count);
}

// Returns the resolved path, to free, or NULL if there is no such file. One that is not to be read is empty.
static char *read_granted(const struct launch *launch, const char *path, struct buffer *text)
{
    char *file = realpath(path, NULL);
    if (file && access_is_granted(launch, file, false))
        file_read(AT_FDCWD, file, MAX_ETC_FILE_BYTES, text);
    return file;
}

static void replace_file(cJSON *job, const char *path, const struct buffer *text)
{
    cJSON *file = json_append(json_member(job, "files"), json_object());
    json_set_string(file, "path", path);
    json_set_string(file, "text", buffer_text(text));
}

// The guest's daemon needs the user's home for the ceiling, and can reach no directory service.
static void describe_account(const struct launch *launch, cJSON *job)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_FREE char *file = read_granted(launch, "/etc/passwd", &text);
    const struct passwd *account = getpwuid(launch->identity.uid);
    if (!file || !account)
        return;
    AUTO_FREE char *line = format_string("\n%s:", account->pw_name);
    if (text_starts_with(buffer_text(&text), line + 1) || strstr(buffer_text(&text), line))
        return;
    buffer_format(&text, "%sx:%u:%u::%s:%s\n", line, account->pw_uid, account->pw_gid, account->pw_dir,
                  account->pw_shell);
    replace_file(job, file, &text);
}

// QEMU passes queries on to the host's name server, which may be on the host's loopback.
static void describe_name_server(const struct launch *launch, cJSON *job)
{
    AUTO_BUFFER struct buffer before = {0}, text = {0};
    AUTO_FREE char *file = read_granted(launch, "/etc/resolv.conf", &before);
    buffer_add_string(&text, "nameserver " VM_NAME_SERVER "\n");
    for (char *rest = before.bytes, *line; (line = strsep(&rest, "\n"));)
        if (*line && !strstr(line, "nameserver"))
            buffer_format(&text, "%s\n", line);
    if (file)
        replace_file(job, file, &text);
}

// The guest's daemon enforces the fleet's ceiling as it stands now.
static int describe_fleet(cJSON *job)
{
    static const char *const names[] = {FLEET_STATE_NAME, FLEET_CEILING_NAME, FLEET_AUDITED_NAME};
    AUTO_CLOSE int current = open(FLEET_CURRENT, O_PATH | O_DIRECTORY | O_CLOEXEC);
    // The daemon's directory is closed to users on a host that is in no fleet.
    if (current < 0)
        return errno == ENOENT || errno == EACCES ? 0 : fail_errno("cannot open " FLEET_CURRENT);
    for (size_t index = 0; index < ARRAY_LENGTH(names); index++) {
        AUTO_BUFFER struct buffer text = {0};
        int result = file_read(current, names[index], MAX_ETC_FILE_BYTES, &text);
        if (result == 0)
            json_set_string(json_section(job, "fleet"), names[index], buffer_text(&text));
        else if (result != -ENOENT)
            return fail(-result, "cannot hand the fleet's ceiling to the guest: " FLEET_CURRENT "/%s",
                        error_message());
    }
    return 0;
}

static void describe_network(const struct launch *launch, const struct egress *egress, cJSON *job)
{
    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, HOST_NAME_MAX);
    json_set_string(job, "hostName", name);
    json_set_bool(job, "nic", egress->has_nic);
    if (egress->has_nic)
        describe_name_server(launch, job);
    AUTO_STRINGS strings services = {0};
    vector_each(service, &egress->services)
        strings_keep(&services, endpoint_format(service));
    json_set_strings(job, "services", services.items, services.count);
}

static void describe_process(const struct identity *identity, cJSON *job)
{
    json_set_count(job, "uid", identity->uid);
    json_set_count(job, "gid", identity->gid);
    json_set_count(job, "ownerUid", identity->owner);
    AUTO_FREE gid_t *groups = allocate(NGROUPS_MAX * sizeof *groups);
    cJSON *list = json_set_array(job, "groups");
    for (int index = 0, count = getgroups(NGROUPS_MAX, groups); index < count; index++)
        json_append(list, cJSON_CreateNumber(groups[index]));
    mode_t mask = umask(0);
    umask(mask);
    json_set_count(job, "umask", mask);
    struct rlimit most;
    if (getrlimit(RLIMIT_NOFILE, &most) == 0 && most.rlim_cur <= VM_MAX_DESCRIPTORS)
        json_set_count(job, "descriptors", (long long)most.rlim_cur);
}

int job_describe(const struct launch *launch, const cJSON *request, const struct egress *egress, cJSON *job)
{
    json_set(job, "request", json_copy(request));
    json_set(job, "policy", json_copy(launch->plan.policy.document));
    json_set_string(job, "policyFile", launch->plan.policy_file);
    json_set(job, "context", context_to_json(&launch->plan.context));
    size_t words = 0;
    while (launch->argv[words])
        words++;
    json_set_strings(job, "argv", launch->argv, words);
    json_set_strings(job, "environment", launch->environment.items, launch->environment.count);
    json_set_string(job, "startDirectory", launch->start_directory);
    json_set_string(job, "cache", launch->cache);
    json_set_string(job, "cacheSource", launch->cache_source);
    json_set_string(job, "scratchHome", launch->scratch_home);
    json_set_string(job, "gitSettings", launch->git_settings);
    json_set_string(job, "gitIdentity", launch->git_identity);
    json_set(job, "settings", json_copy(launch->settings));
    json_set(job, "found", facts_found_to_json(&launch->plan.facts));

    json_set_array(job, "files");
    describe_process(&launch->identity, job);
    describe_mounts(launch, job);
    describe_account(launch, job);
    TRY(describe_fleet(job));
    describe_network(launch, egress, job);
    return 0;
}

// An OCI container as a target, at the createRuntime hook: its namespaces, mounts and cgroup are
// made, but it has not changed root or run its program.
#include "attach/target.h"
#include "base/error.h"
#include "base/files.h"
#include "base/json.h"
#include "base/locations.h"
#include "base/text.h"
#include "host/process.h"

#define MAX_DOCUMENT_BYTES (16 << 20)

static int read_state(cJSON **state)
{
    AUTO_BUFFER struct buffer text = {0};
    if (!isatty(STDIN_FILENO) && descriptor_read(STDIN_FILENO, MAX_DOCUMENT_BYTES, &text) == 0)
        *state = cJSON_Parse(text.bytes);
    long long pid = json_count(*state, "pid", 0);
    if (!json_string(*state, "id", NULL) || !json_string(*state, "bundle", NULL) || !pid || pid > INT32_MAX)
        return fail(EINVAL, "--oci needs a container's state on stdin, with \"id\", \"pid\" and \"bundle\"; "
                            "run it as a createRuntime hook");
    const char *status = json_string(*state, "status", "");
    if (!text_equal(status, "creating") && !text_equal(status, "created"))
        return fail(EINVAL, "the container is \"%.40s\"; --oci must run as a createRuntime hook", status);
    return 0;
}

static int read_config(const char *bundle, cJSON **config)
{
    AUTO_FREE char *path = path_join(bundle, "config.json");
    AUTO_BUFFER struct buffer text = {0};
    TRY(file_read(AT_FDCWD, path, MAX_DOCUMENT_BYTES, &text));
    *config = cJSON_Parse(text.bytes);
    if (!json_string(json_member(*config, "root"), "path", NULL))
        return fail(EINVAL, "%s is not a container's configuration: it has no root.path", path);
    return 0;
}

static void copy_words(const cJSON *words, strings *list)
{
    json_each(word, words)
        if (cJSON_IsString(word))
            strings_add(list, word->valuestring);
}

static int find_root(const char *bundle, const char *named, struct target *target)
{
    AUTO_FREE char *path = *named == '/' ? copy_string(named) : path_join(bundle, named);
    target->mount_prefix = realpath(path, NULL);
    if (!target->mount_prefix)
        return fail_errno("cannot find the container's root, %s", path);
    target->root = format_string("/proc/%d/root%s", target->pid, target->mount_prefix);
    struct stat status;
    if (stat(target->root, &status) < 0)
        return fail_errno("cannot see the container's root at %s", target->root);
    return 0;
}

// Only a name: whoever can annotate a container must not get to bring a policy of their own.
static int read_policy_name(const cJSON *config, struct target *target)
{
    const char *name = json_string(json_member(config, "annotations"), POLICY_ANNOTATION, NULL);
    if (name && (!*name || strchr(name, '/')))
        return fail(EINVAL,
                    "the annotation " POLICY_ANNOTATION " takes the NAME of a file " POLICY_DIRECTORY
                    "/NAME.json, not \"%.100s\"",
                    name);
    target->policy_file = name ? format_string(POLICY_DIRECTORY "/%s.json", name) : NULL;
    return 0;
}

int target_from_oci_state(struct target *target)
{
    AUTO_JSON cJSON *state = NULL;
    AUTO_JSON cJSON *config = NULL;
    TRY(read_state(&state));
    const char *bundle = json_string(state, "bundle", "");
    TRY(read_config(bundle, &config));
    TRY(read_policy_name(config, target));

    const cJSON *process = json_member(config, "process");
    target->pid = (pid_t)json_count(state, "pid", 0);
    target->uid = (uid_t)json_count(json_member(process, "user"), "uid", 0);
    target->name = copy_string(json_string(state, "id", ""));
    target->is_container = target->is_starting = true;
    copy_words(json_member(process, "env"), &target->environment);
    copy_words(json_member(process, "args"), &target->command);
    target->cgroup = cgroup_of_process(target->pid);
    if (!target->cgroup)
        return fail(ESRCH, "the container's process, %d, is gone", target->pid);
    AUTO_FREE char *own = cgroup_of_process(getpid());
    if (own && path_is_within(own, target->cgroup))
        return fail(EINVAL, "the container has no cgroup of its own: it shares %s with its runtime",
                    target->cgroup);
    return find_root(bundle, json_string(json_member(config, "root"), "path", ""), target);
}

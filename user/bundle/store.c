#include "bundle/store.h"

#include <stdio.h>

#include "base/error.h"
#include "base/files.h"
#include "base/locations.h"
#include "base/text.h"
#include "bundle/content.h"

#define STORE_VERSION 1
#define CURRENT "current"
#define MAX_STATE_BYTES 4096

int bundle_store_read(const char *directory, cJSON **state)
{
    AUTO_FREE char *link = path_join(directory, CURRENT);
    if (lstat(link, &(struct stat){0}) < 0 && errno == ENOENT) {
        *state = json_object();
        return 0;
    }
    AUTO_FREE char *path = path_join(link, FLEET_STATE_NAME);
    AUTO_BUFFER struct buffer text = {0};
    TRY(file_read(AT_FDCWD, path, MAX_STATE_BYTES, &text));
    *state = cJSON_Parse(text.bytes);
    if (json_count(*state, "v", 0) != STORE_VERSION || !json_count(*state, "bundle", 0))
        return fail(EINVAL,
                    "%s is damaged, or is a later version's. Fix: remove %s, and the host fetches the "
                    "bundle again",
                    path, link);
    return 0;
}

cJSON *bundle_store_describe(const struct bundle *bundle, struct selection selection)
{
    cJSON *state = json_object();
    json_set_count(state, "v", STORE_VERSION);
    json_set_count(state, "bundle", bundle->number);
    json_set_string(state, "digest", bundle->digest);
    json_set_string(state, "policyHash", selection.enforced);
    json_set_string(state, "auditHash", selection.audited);
    return state;
}

bool bundle_store_has_same_contents(const cJSON *state, const cJSON *other)
{
    return text_equal(json_string(state, "policyHash", ""), json_string(other, "policyHash", "")) &&
           text_equal(json_string(state, "auditHash", ""), json_string(other, "auditHash", ""));
}

static int write_synced(const char *folder, const char *name, const cJSON *json)
{
    if (!json)
        return 0;
    AUTO_FREE char *path = path_join(folder, name);
    AUTO_FREE char *text = content_text(json);
    AUTO_CLOSE int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    if (file < 0 || descriptor_write(file, text, strlen(text)) < 0 || fsync(file) < 0)
        return fail_errno("cannot write %s", path);
    return 0;
}

static int sync_folder(const char *path)
{
    AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder < 0 || fsync(folder) < 0 ? fail_errno("cannot sync %s", path) : 0;
}

// Makes it if need be, and leaves only its folders.
static int clear_folder(const char *path)
{
    TRY(directory_make(path, 0755));
    AUTO_STRINGS strings names = {0};
    TRY(directory_list(AT_FDCWD, path, &names));
    vector_each(name, &names) {
        AUTO_FREE char *file = path_join(path, *name);
        if (unlink(file) < 0 && errno != EISDIR)
            return fail_errno("cannot remove %s", file);
    }
    return 0;
}

static int write_named(const char *folder, const cJSON *policies, void (*on_progress)(void))
{
    AUTO_FREE char *path = path_join(folder, FLEET_POLICIES_NAME);
    TRY(clear_folder(path));
    json_each(policy, policies) {
        AUTO_FREE char *name = format_string("%s.json", policy->string);
        TRY(write_synced(path, name, policy));
        if (on_progress)
            on_progress();
    }
    return sync_folder(path);
}

int bundle_store_replace(const char *directory, const struct bundle *bundle, const cJSON *state,
                         void (*on_progress)(void))
{
    AUTO_FREE char *link = path_join(directory, CURRENT);
    char in_use = '\0';
    const char *name = readlink(link, &in_use, 1) == 1 && in_use == 'a' ? "b" : "a";
    AUTO_FREE char *folder = path_join(directory, name);
    const cJSON *enforced = bundle_content(bundle, json_string(state, "policyHash", NULL));
    const cJSON *audited = bundle_content(bundle, json_string(state, "auditHash", NULL));
    TRY(clear_folder(folder));
    TRY(write_named(folder, json_member(enforced, "policies"), on_progress));
    TRY(write_synced(folder, FLEET_CEILING_NAME, json_member(enforced, "ceiling")));
    TRY(write_synced(folder, FLEET_AUDITED_NAME, json_member(audited, "ceiling")));
    TRY(write_synced(folder, FLEET_STATE_NAME, state));
    TRY(sync_folder(folder));

    AUTO_FREE char *staged = format_string("%s.new", link);
    unlink(staged);
    if (symlink(name, staged) < 0 || rename(staged, link) < 0)
        return fail_errno("cannot replace %s", link);
    // It is in force now. At worst a power cut brings the last one back, and this one is fetched again.
    sync_folder(directory);
    return 0;
}

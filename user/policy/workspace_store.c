#include "policy/workspace_store.h"

#include <sys/file.h>
#include <sys/fsuid.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "policy/context.h"

#define MAX_RECORD_BYTES (1 << 20)

static bool is_ours(const struct stat *status)
{
    return status->st_uid == (uid_t)setfsuid(-1);
}

int store_open(const char *home, struct store *store)
{
    if (!home)
        return 0;
    AUTO_FREE char *path = path_join(home, STORE_IN_HOME);
    AUTO_CLOSE int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int error = errno;
    struct stat status;
    if (directory < 0) {
        // Otherwise a chmod of a directory above it would make the next run looser without a word.
        if (error != ENOENT && error != ENOTDIR && stat(home, &status) == 0 && is_ours(&status))
            say("saved grants and trust are not used: %s: %s", path, strerror(error));
        return 0;
    }
    if (fstat(directory, &status) < 0 || !is_ours(&status) || (status.st_mode & S_IWOTH)) {
        say("saved grants and trust are not used: %s is not yours alone", path);
        return 0;
    }
    *store = (struct store){TAKE(path), take_descriptor(&directory)};
    return 0;
}

int store_open_to_write(const char *home, struct store *store)
{
    if (!home)
        return fail(ENOENT, "you have no home directory to save that in; set HOME");
    AUTO_FREE char *path = path_join(home, STORE_IN_HOME);
    TRY(directory_make(path, 0700));
    TRY(store_open(home, store));
    if (!store->path)
        return fail(EACCES, "cannot save anything in %s", path);
    return TEMP_FAILURE_RETRY(flock(store->directory, LOCK_EX)) < 0 ? fail_errno("cannot lock %s", path) : 0;
}

// Returns a string to free.
static char *record_path(const struct store *store, const char *directory)
{
    AUTO_FREE char *hash = context_cache_name(&(struct context){.workspace = (char *)directory});
    return format_string("%s/%s.json", store->path, hash);
}

// Not the device, whose number can change at a boot. The birth time tells a reused inode. Returns a string to
// free, or NULL.
static char *identify(const char *directory)
{
    AUTO_FREE char *resolved = realpath(directory, NULL);
    struct statx status;
    if (!resolved || !text_equal(resolved, directory) ||
        statx(AT_FDCWD, directory, AT_SYMLINK_NOFOLLOW, STATX_TYPE | STATX_INO | STATX_BTIME, &status) < 0 ||
        !S_ISDIR(status.stx_mode))
        return NULL;
    struct statx_timestamp born =
        status.stx_mask & STATX_BTIME ? status.stx_btime : (struct statx_timestamp){0};
    return format_string("%llu %lld.%09u", status.stx_ino, born.tv_sec, born.tv_nsec);
}

int store_read(const struct store *store, const char *directory, cJSON **record)
{
    *record = NULL;
    if (!store->path)
        return 0;
    AUTO_FREE char *path = record_path(store, directory);
    AUTO_CLOSE int file = openat(store->directory, path_name(path), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0)
        return errno == ENOENT ? 0 : fail_errno("cannot read what is saved for %s: %s", directory, path);
    AUTO_BUFFER struct buffer text = {0};
    AUTO_JSON cJSON *parsed =
        descriptor_read(file, MAX_RECORD_BYTES, &text) == 0 ? cJSON_Parse(buffer_text(&text)) : NULL;
    if (!json_string(parsed, "identity", NULL))
        return fail(EINVAL, "%s is damaged; remove it, then save the grants and trust of %s again", path,
                    directory);
    AUTO_FREE char *identity = identify(directory);
    if (!identity || !text_equal(identity, json_string(parsed, "identity", "")))
        return json_member(parsed, "trusted") ? STORE_REPLACED_TRUSTED : STORE_REPLACED;
    *record = TAKE(parsed);
    return 0;
}

int store_set(const struct store *store, const char *directory, const char *member, cJSON *value)
{
    AUTO_JSON cJSON *kept = value, *record = NULL;
    TRY(store_read(store, directory, &record));
    record = record ? record : json_object();
    cJSON_DeleteItemFromObjectCaseSensitive(record, member);
    if (json_first(kept))
        json_set(record, member, TAKE(kept));
    AUTO_FREE char *path = record_path(store, directory), *identity = identify(directory);
    if (!json_member(record, "grants") && !json_member(record, "trusted"))
        return unlink(path) < 0 && errno != ENOENT ? fail_errno("cannot remove %s", path) : 0;
    if (!identity)
        return fail(ENOENT, "cannot save anything for %s, as no directory has that path", directory);
    json_set_string(record, "directory", directory);
    json_set_string(record, "identity", identity);
    AUTO_FREE char *text = json_text(record);
    if (strlen(text) > MAX_RECORD_BYTES)
        return fail(EFBIG, "more is saved for %s than the limit of %d bytes; put the grants in a policy",
                    directory, MAX_RECORD_BYTES);
    return file_replace(path, text, 0600);
}

void store_list_above(const char *directory, const char *top, strings *directories)
{
    const char *last = strings_keep(directories, copy_string(directory));
    while (!text_equal(last, top) && path_is_within(last, top))
        last = strings_keep(directories, path_parent(last));
}

void store_close(struct store *store)
{
    if (store->path)
        close_descriptor(&store->directory);
    free(TAKE(store->path));
}

#include "changes/content.h"

#include <linux/limits.h>
#include <linux/openat2.h>
#include <sodium.h>

#include "base/error.h"
#include "base/progress.h"

#define LARGE_BYTES (64 << 20)

int content_open(const char *path, int flags)
{
    // A pipe may have taken the file's place.
    int opened =
        open_resolving(AT_FDCWD, path, flags | O_NOFOLLOW | (flags & O_PATH ? 0 : O_NONBLOCK | O_NOCTTY),
                       RESOLVE_NO_SYMLINKS);
    return opened < 0 ? fail_errno("cannot open %s", path) : opened;
}

int content_set_mode(int opened, mode_t mode)
{
    AUTO_FREE char *held = descriptor_path(opened);
    return chmod(held, mode & ALLPERMS) < 0 ? fail_errno("cannot set the mode") : 0;
}

struct unlocked {
    int file;
    mode_t mode;
};

int content_force_open(const char *path, int flags)
{
    int opened = content_open(path, flags);
    if (opened != -EACCES && opened != -ENAMETOOLONG)
        return opened;
    // A step at a time, so that it also serves for a path that is too long for one call.
    AUTO_VECTOR VECTOR(struct unlocked) unlocked = {0};
    AUTO_FREE char *components = copy_string(path + 1);
    AUTO_CLOSE int at = open("/", O_PATH | O_CLOEXEC);
    for (char *rest = components, *name; at >= 0 && (name = strsep(&rest, "/"));) {
        AUTO_CLOSE int above = at;
        at = openat(above, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
        struct stat status;
        mode_t needed = rest ? S_IXUSR : flags & O_PATH ? 0 : S_IRUSR;
        if (at >= 0 && fstat(at, &status) == 0 && !S_ISLNK(status.st_mode) && (~status.st_mode & needed) &&
            content_set_mode(at, status.st_mode | needed) == 0)
            vector_push(&unlocked, {fcntl(at, F_DUPFD_CLOEXEC, 0), status.st_mode});
        if (at >= 0 && !rest) {
            close(at);
            at = openat(above, name, flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        }
    }
    int result = at < 0 ? fail_errno("cannot open %s", path) : take_descriptor(&at);
    vector_each(each, &unlocked) {
        content_set_mode(each->file, each->mode);
        close(each->file);
    }
    return result;
}

int content_stat(const char *path, struct stat *status)
{
    *status = (struct stat){0};
    AUTO_CLOSE int file = content_open(path, O_PATH);
    if (file < 0)
        return file == -ENOENT || file == -ENOTDIR || file == -ELOOP ? 0 : file;
    return fstat(file, status) < 0 ? fail_errno("cannot examine %s", path) : 0;
}

int content_flags(mode_t mode)
{
    return S_ISREG(mode) || S_ISDIR(mode) ? O_RDONLY : O_PATH;
}

int content_hash(int opened, char hash[CHANGE_HASH_DIGITS + 1])
{
    TRY(opened);
    unsigned char chunk[65536], digest[crypto_hash_sha256_BYTES];
    crypto_hash_sha256_state state;
    crypto_hash_sha256_init(&state);
    AUTO_FREE char *target = descriptor_read_link(opened);
    if (target)
        crypto_hash_sha256_update(&state, (unsigned char *)target, strlen(target));
    size_t total = 0;
    for (ssize_t length; !target && (length = TEMP_FAILURE_RETRY(read(opened, chunk, sizeof chunk)));) {
        if (length < 0)
            return fail_errno("cannot read");
        crypto_hash_sha256_update(&state, chunk, (size_t)length);
        if ((total += (size_t)length) > LARGE_BYTES && progress_is_due())
            progress_show("reading a large file: %zu MiB", total >> 20);
    }
    crypto_hash_sha256_final(&state, digest);
    sodium_bin2hex(hash, CHANGE_HASH_DIGITS + 1, digest, sizeof digest);
    return 0;
}

char *content_read_link(int opened)
{
    char *target = descriptor_read_link(opened);
    AUTO_BUFFER struct buffer kept = {0};
    return target || descriptor_read(opened, PATH_MAX, &kept) < 0 ? target : buffer_take(&kept);
}

bool content_has_hash(int opened, const char *hash)
{
    char found[CHANGE_HASH_DIGITS + 1];
    return content_hash(opened, found) == 0 && strcmp(found, hash) == 0;
}

bool content_starts_with(int whole, int part)
{
    char expected[65536], found[sizeof expected];
    for (off_t at = 0; whole >= 0 && part >= 0;) {
        ssize_t length = pread(part, found, sizeof found, at);
        if (length <= 0)
            return length == 0;
        if (pread(whole, expected, (size_t)length, at) != length ||
            memcmp(expected, found, (size_t)length) != 0)
            break;
        at += length;
    }
    return false;
}

static uint32_t digest_of(const uint64_t *words, size_t bytes)
{
    static const unsigned char key[crypto_shorthash_KEYBYTES];
    uint64_t hash;
    crypto_shorthash((unsigned char *)&hash, (const unsigned char *)words, bytes, key);
    return (uint32_t)hash | 1;
}

// The high half hashes the mode, owner, size and mtime. The low half hashes the ctime, which nobody can set
// back.
static uint64_t whole_stamp(const struct stat *status)
{
    uint64_t visible[] = {status->st_mode, status->st_uid,         status->st_gid,
                          status->st_size, status->st_mtim.tv_sec, status->st_mtim.tv_nsec};
    uint64_t changed[] = {status->st_ctim.tv_sec, status->st_ctim.tv_nsec};
    return (uint64_t)digest_of(visible, sizeof visible) << 32 | digest_of(changed, sizeof changed);
}

uint64_t content_loosen_stamp(uint64_t stamp)
{
    return stamp >> 32 << 32;
}

// A hard-linked file's ctime changes whenever any of its links is made or removed, as in a package store.
uint64_t content_stamp(const struct stat *status)
{
    return status->st_nlink > 1 ? content_loosen_stamp(whole_stamp(status)) : whole_stamp(status);
}

uint64_t content_renew_stamp(const struct stat *status, uint64_t stamp)
{
    return (uint32_t)stamp ? content_loosen_stamp(stamp) | (uint32_t)whole_stamp(status) : stamp;
}

bool content_has_stamp(const struct stat *status, uint64_t stamp)
{
    return stamp == ((uint32_t)stamp ? whole_stamp(status) : content_loosen_stamp(whole_stamp(status)));
}

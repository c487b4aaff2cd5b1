// The requests that make, change, move and remove files.
#include <stdio.h>

#include "base/files.h"
#include "vm/file_server.h"

enum attribute {
    SET_MODE = 1 << 0,
    SET_OWNER = 1 << 1,
    SET_GROUP = 1 << 2,
    SET_SIZE = 1 << 3,
    SET_ACCESSED = 1 << 4,
    SET_MODIFIED = 1 << 5,
    ACCESSED_IS_GIVEN = 1 << 7,
    MODIFIED_IS_GIVEN = 1 << 8,
};

static char *take_entry(struct file_server *server)
{
    return server_take_name(server, server_take_handle(server));
}

static int locate_parent(const struct file_server *server, const char *path)
{
    AUTO_FREE char *parent = path && !server->request.is_broken ? path_parent(path) : NULL;
    return parent ? access_locate(parent) : -EINVAL;
}

// Returns the directory in which `path` may be made or removed.
static int permit_entry(struct file_server *server, const char *path, enum pk_kind kind)
{
    if (path && !access_allows(server->access, path, kind, true))
        return server_refuse_change(server, path);
    return locate_parent(server, path);
}

// The guest's mounts are nosuid, but the host's are not.
static int check_mode(mode_t mode)
{
    return mode & (S_ISUID | S_ISGID) ? -EPERM : 0;
}

static int describe_made(struct file_server *server, int parent, const char *path, int made)
{
    struct stat status;
    if (made < 0 || fstatat(parent, path_name(path), &status, AT_SYMLINK_NOFOLLOW) < 0)
        return error_negate(errno);
    server_put_qid(server, &status);
    return 0;
}

// The directory's handle becomes the file's.
int serve_create(struct file_server *server)
{
    struct handle *handle = server_take_handle(server);
    AUTO_FREE char *path = server_take_name(server, handle);
    int flags = (int)wire_take(&server->request, 4) & O_APPEND;
    mode_t mode = (mode_t)wire_take(&server->request, 4) & ALLPERMS;
    AUTO_CLOSE int parent = permit_entry(server, path, PK_KIND_FILE);
    TRY(parent);
    TRY(check_mode(mode));
    // O_EXCL, because the guest found the name free and anything could have been created there since.
    AUTO_CLOSE int file =
        openat(parent, path_name(path), flags | O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    TRY(describe_made(server, parent, path, file));
    wire_put(&server->reply, 4, 0);
    TRY(server_set_handle(server, (uint64_t)(handle - server->handles.items), path));
    handle->file = take_descriptor(&file);
    return 0;
}

int serve_write(struct file_server *server)
{
    const struct handle *handle = server_take_handle(server);
    off_t offset = (off_t)wire_take(&server->request, 8);
    size_t length = wire_take(&server->request, 4);
    const void *bytes = wire_claim(&server->request, length);
    int written = handle && bytes ? server_result(pwrite(handle->file, bytes, length, offset)) : -EINVAL;
    TRY(written);
    wire_put(&server->reply, 4, (uint64_t)written);
    return 0;
}

int serve_fsync(struct file_server *server)
{
    const struct handle *handle = server_take_handle(server);
    return handle ? server_result(fsync(handle->file)) : -EINVAL;
}

static struct timespec take_time(struct wire *request, bool is_set, bool is_given)
{
    struct timespec time;
    time.tv_sec = (time_t)wire_take(request, 8);
    time.tv_nsec = (long)wire_take(request, 8);
    return !is_set    ? (struct timespec){.tv_nsec = UTIME_OMIT}
           : is_given ? time
                      : (struct timespec){.tv_nsec = UTIME_NOW};
}

// An open file can be truncated even if its mode forbids writing.
static int resize(int file, const char *held, off_t size)
{
    return (fcntl(file, F_GETFL) & O_ACCMODE) == O_RDONLY ? truncate(held, size) : ftruncate(file, size);
}

// A file that is open for writing was checked at the open, and stays writable even if the host moves it.
static int check_attributes(struct file_server *server, const struct handle *handle,
                            const struct stat *status, uint64_t set)
{
    if (handle->file >= 0 && (fcntl(handle->file, F_GETFL) & O_ACCMODE) != O_RDONLY)
        return 0;
    if (set & SET_SIZE)
        return server_check_content(server, status, handle->path);
    bool changes = set & (SET_MODE | SET_OWNER | SET_GROUP | SET_ACCESSED | SET_MODIFIED);
    return changes ? server_check_names(server, status, handle->path) : 0;
}

int serve_setattr(struct file_server *server)
{
    struct wire *request = &server->request;
    const struct handle *handle = server_take_handle(server);
    uint64_t set = wire_take(request, 4);
    mode_t mode = (mode_t)wire_take(request, 4) & ALLPERMS;
    uid_t owner = (uid_t)wire_take(request, 4);
    gid_t group = (gid_t)wire_take(request, 4);
    off_t size = (off_t)wire_take(request, 8);
    struct timespec times[2];
    times[0] = take_time(request, set & SET_ACCESSED, set & ACCESSED_IS_GIVEN);
    times[1] = take_time(request, set & SET_MODIFIED, set & MODIFIED_IS_GIVEN);
    if (!handle || request->is_broken)
        return -EINVAL;
    AUTO_CLOSE int file = handle->file >= 0 ? server_result(dup(handle->file)) : access_locate(handle->path);
    TRY(file);
    struct stat status;
    TRY(server_result(fstat(file, &status)));
    if (!access_allows(server->access, handle->path, server_kind_of(status.st_mode), true))
        return server_refuse_change(server, handle->path);

    // This leads to a symlink itself, and never on to its target.
    AUTO_FREE char *held = descriptor_path(file);
    if (S_ISLNK(status.st_mode) && (set & (SET_MODE | SET_SIZE)))
        return -EOPNOTSUPP;
    // Package managers set the mode that a file in their store has already.
    if (mode == (status.st_mode & ALLPERMS) && !(set & (SET_OWNER | SET_GROUP)))
        set &= ~(uint64_t)SET_MODE;
    if (owner == status.st_uid)
        set &= ~(uint64_t)SET_OWNER;
    if (group == status.st_gid)
        set &= ~(uint64_t)SET_GROUP;
    if ((set & SET_MODE) && !S_ISDIR(status.st_mode))
        TRY(check_mode(mode));
    TRY(check_attributes(server, handle, &status, set));
    if (set & (SET_OWNER | SET_GROUP))
        TRY(server_result(
            chown(held, set & SET_OWNER ? owner : (uid_t)-1, set & SET_GROUP ? group : (gid_t)-1)));
    if (set & SET_MODE)
        TRY(server_result(chmod(held, mode)));
    if (set & SET_SIZE)
        TRY(server_result(resize(file, held, size)));
    // Truncating has already updated the times, and setting them again could need ownership.
    bool sets_times = set & (SET_ACCESSED | SET_MODIFIED) && (!(set & SET_SIZE) || set & MODIFIED_IS_GIVEN);
    return sets_times ? server_result(utimensat(AT_FDCWD, held, times, 0)) : 0;
}

int serve_mkdir(struct file_server *server)
{
    AUTO_FREE char *path = take_entry(server);
    mode_t mode = (mode_t)wire_take(&server->request, 4) & ALLPERMS;
    AUTO_CLOSE int parent = permit_entry(server, path, PK_KIND_DIRECTORY);
    TRY(parent);
    return describe_made(server, parent, path, mkdirat(parent, path_name(path), mode));
}

// A pipe or a socket made here works inside the guest, and is only a name on the host.
int serve_mknod(struct file_server *server)
{
    AUTO_FREE char *path = take_entry(server);
    mode_t mode = (mode_t)wire_take(&server->request, 4) & (S_IFMT | ALLPERMS);
    AUTO_CLOSE int parent = permit_entry(server, path, PK_KIND_FILE);
    TRY(parent);
    TRY(check_mode(mode));
    if (S_ISCHR(mode) || S_ISBLK(mode))
        return -EPERM;
    return describe_made(server, parent, path, mknodat(parent, path_name(path), mode, 0));
}

int serve_symlink(struct file_server *server)
{
    AUTO_FREE char *path = take_entry(server);
    AUTO_FREE char *target = wire_take_text(&server->request);
    AUTO_CLOSE int parent = permit_entry(server, path, PK_KIND_SYMLINK);
    TRY(parent);
    return describe_made(server, parent, path, symlinkat(target, parent, path_name(path)));
}

int serve_unlink(struct file_server *server)
{
    AUTO_FREE char *path = take_entry(server);
    int flags = (int)wire_take(&server->request, 4) & AT_REMOVEDIR;
    AUTO_CLOSE int parent = permit_entry(server, path, flags ? PK_KIND_DIRECTORY : PK_KIND_FILE);
    TRY(parent);
    return server_result(unlinkat(parent, path_name(path), flags));
}

static int move(struct file_server *server, const char *from, const char *to, bool keeps_source)
{
    AUTO_CLOSE int source = locate_parent(server, from), target = locate_parent(server, to);
    TRY(source);
    TRY(target);
    struct stat status;
    TRY(server_result(fstatat(source, path_name(from), &status, AT_SYMLINK_NOFOLLOW)));
    enum pk_kind kind = S_ISLNK(status.st_mode) ? PK_KIND_SYMLINK : server_kind_of(status.st_mode);
    if (!access_allows_move(server->access, from, to, kind))
        return server_refuse_change(server, from);
    TRY(server_result(keeps_source ? linkat(source, path_name(from), target, path_name(to), 0)
                                   : renameat(source, path_name(from), target, path_name(to))));
    if (keeps_source)
        hard_links_note(&server->links, &status, from);
    if (S_ISDIR(status.st_mode))
        hard_links_follow(&server->links, from, to);
    else if (keeps_source || status.st_nlink > 1)
        hard_links_note(&server->links, &status, to);
    return 0;
}

int serve_link(struct file_server *server)
{
    const struct handle *directory = server_take_handle(server), *file = server_take_handle(server);
    AUTO_FREE char *path = server_take_name(server, directory);
    return file && path ? move(server, file->path, path, true) : -EINVAL;
}

int serve_rename(struct file_server *server)
{
    AUTO_FREE char *from = take_entry(server);
    AUTO_FREE char *to = take_entry(server);
    TRY(from && to ? move(server, from, to, false) : -EINVAL);
    vector_each(handle, &server->handles)
        if (handle->path && path_is_within(handle->path, from)) {
            char *moved = format_string("%s%s", to, handle->path + strlen(from));
            free(handle->path);
            handle->path = moved;
        }
    return 0;
}

// The requests that find, open and read files.
#include <dirent.h>
#include <linux/magic.h>
#include <sys/param.h>
#include <sys/vfs.h>

#include "base/files.h"
#include "base/text.h"
#include "vm/file_server.h"

#define MAX_WALKED_NAMES 16
#define BASIC_ATTRIBUTES 0x7ff
// An entry of a listing, but for its name.
#define ENTRY_BYTES 24
#define LOCK_GRANTED 0
#define LOCK_NONE 2

int serve_attach(struct file_server *server)
{
    struct stat status;
    TRY(access_stat(server->access, "/", &status));
    server_put_qid(server, &status);
    return server_set_handle(server, wire_take(&server->request, 4), "/");
}

int serve_walk(struct file_server *server)
{
    const struct handle *start = server_take_handle(server);
    uint64_t number = wire_take(&server->request, 4), count = wire_take(&server->request, 2);
    if (!start || count > MAX_WALKED_NAMES)
        return -EINVAL;
    AUTO_FREE char *path = copy_string(start->path);
    wire_put(&server->reply, 2, count);
    while (count--) {
        char *next = server_take_name(server, &(struct handle){path});
        free(path);
        path = next;
        struct stat status;
        TRY(path ? access_stat(server->access, path, &status) : -EINVAL);
        server_put_qid(server, &status);
    }
    return server_set_handle(server, number, path);
}

int serve_clunk(struct file_server *server)
{
    const struct handle *handle = server_take_handle(server);
    return handle ? server_set_handle(server, (uint64_t)(handle - server->handles.items), NULL) : -EINVAL;
}

int serve_getattr(struct file_server *server)
{
    const struct handle *handle = server_take_handle(server);
    if (!handle)
        return -EINVAL;
    struct stat status;
    TRY(handle->file >= 0 ? server_result(fstat(handle->file, &status))
                          : access_stat(server->access, handle->path, &status));
    struct wire *reply = &server->reply;
    wire_put(reply, 8, BASIC_ATTRIBUTES);
    server_put_qid(server, &status);
    wire_put(reply, 4, status.st_mode);
    wire_put(reply, 4, status.st_uid);
    wire_put(reply, 4, status.st_gid);
    wire_put(reply, 8, status.st_nlink);
    wire_put(reply, 8, 0); // No device's number is given, as it would mean one of the guest's.
    wire_put(reply, 8, (uint64_t)status.st_size);
    wire_put(reply, 8, (uint64_t)status.st_blksize);
    wire_put(reply, 8, (uint64_t)status.st_blocks);
    // The last two stand for four numbers that are not kept.
    const struct timespec times[] = {status.st_atim, status.st_mtim, status.st_ctim, {0}, {0}};
    for (size_t index = 0; index < ARRAY_LENGTH(times); index++) {
        wire_put(reply, 8, (uint64_t)times[index].tv_sec);
        wire_put(reply, 8, (uint64_t)times[index].tv_nsec);
    }
    return 0;
}

static int take_place(struct file_server *server)
{
    const struct handle *handle = server_take_handle(server);
    TRY(handle ? access_stat(server->access, handle->path, &(struct stat){0}) : -EINVAL);
    return access_locate(handle->path);
}

int serve_readlink(struct file_server *server)
{
    AUTO_CLOSE int link = take_place(server);
    TRY(link);
    AUTO_FREE char *target = descriptor_read_link(link);
    if (!target)
        return error_negate(errno);
    wire_put_text(&server->reply, target);
    return 0;
}

int serve_statfs(struct file_server *server)
{
    AUTO_CLOSE int place = take_place(server);
    TRY(place);
    struct statfs space;
    TRY(server_result(fstatfs(place, &space)));
    wire_put(&server->reply, 4, V9FS_MAGIC);
    wire_put(&server->reply, 4, (uint64_t)space.f_bsize);
    const uint64_t numbers[] = {space.f_blocks, space.f_bfree, space.f_bavail,
                                space.f_files,  space.f_ffree, 0};
    for (size_t index = 0; index < ARRAY_LENGTH(numbers); index++)
        wire_put(&server->reply, 8, numbers[index]);
    wire_put(&server->reply, 4, (uint64_t)space.f_namelen);
    return 0;
}

// The guest opens a file that it writes a second time, for mapped pages, even one that it has just made
// with no right to write, as git does.
static int share_open_file(const struct file_server *server, const char *path)
{
    vector_each(other, &server->handles)
        if (other->file >= 0 && text_equal(other->path, path) &&
            (fcntl(other->file, F_GETFL) & O_ACCMODE) == O_RDWR)
            return server_result(fcntl(other->file, F_DUPFD_CLOEXEC, 0));
    return -EACCES;
}

// The protocol's flags have x86's values. Others differ on arm64, such as O_DIRECTORY, but not those used.
_Static_assert(O_ACCMODE == 03 && O_TRUNC == 01000 && O_APPEND == 02000, "9P's open flags need translating");

int serve_open(struct file_server *server)
{
    struct handle *handle = server_take_handle(server);
    int flags = (int)wire_take(&server->request, 4) & (O_ACCMODE | O_TRUNC | O_APPEND);
    if (!handle || handle->file >= 0)
        return -EINVAL;
    AUTO_CLOSE int place = access_locate(handle->path);
    TRY(place);
    struct stat status;
    TRY(server_result(fstat(place, &status)));
    bool writing = flags & (O_ACCMODE | O_TRUNC);
    enum pk_kind kind = server_kind_of(status.st_mode);
    if (writing && !access_allows(server->access, handle->path, kind, true))
        return server_refuse_change(server, handle->path);
    // Devices, pipes and sockets would give the guest access to host programs.
    if (!access_allows(server->access, handle->path, kind, false) ||
        !(S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)))
        return -EACCES;
    if (writing)
        TRY(server_check_content(server, &status, handle->path));
    AUTO_FREE char *held = descriptor_path(place);
    int file = server_result(open(held, flags | O_CLOEXEC));
    TRY(file = file == -EACCES && flags == O_RDWR ? share_open_file(server, handle->path) : file);
    handle->file = file;
    server_put_qid(server, &status);
    wire_put(&server->reply, 4, 0);
    return 0;
}

struct range {
    const char *path;
    int file;
    off_t offset;
    size_t length;
    struct wire count; // Where the reply says how much it holds.
};

static int take_range(struct file_server *server, struct range *range)
{
    const struct handle *handle = server_take_handle(server);
    range->offset = (off_t)wire_take(&server->request, 8);
    range->length = wire_take(&server->request, 4);
    range->count = server->reply;
    wire_put(&server->reply, 4, 0);
    range->length = MIN(range->length, server->reply.end - server->reply.at);
    range->path = handle ? handle->path : NULL;
    range->file = handle ? handle->file : -1;
    return range->file < 0 ? -EBADF : 0;
}

int serve_read(struct file_server *server)
{
    struct range range;
    TRY(take_range(server, &range));
    int length =
        server_result(pread(range.file, server->reply.bytes + server->reply.at, range.length, range.offset));
    TRY(length);
    if (length && !access_allows_read(server->access, range.path, range.file))
        return -EACCES;
    wire_claim(&server->reply, (size_t)length);
    wire_put(&range.count, 4, (uint64_t)length);
    return 0;
}

int serve_readdir(struct file_server *server)
{
    struct range range;
    struct stat directory;
    TRY(take_range(server, &range));
    if (fstat(range.file, &directory) < 0 || lseek(range.file, range.offset, SEEK_SET) < 0)
        return error_negate(errno);
    AUTO_FREE char *listed = allocate(range.length + 1);
    int length = server_result(getdents64(range.file, listed, range.length));
    TRY(length);
    struct wire *reply = &server->reply;
    size_t start = reply->at;
    for (const char *at = listed; at < listed + length;) {
        const struct dirent64 *entry = (const void *)at;
        if (reply->at - start + ENTRY_BYTES + strlen(entry->d_name) > range.length)
            break;
        server_put_qid(server, &(struct stat){.st_dev = directory.st_dev,
                                              .st_ino = entry->d_ino,
                                              .st_mode = DTTOIF(entry->d_type)});
        wire_put(reply, 8, (uint64_t)entry->d_off);
        wire_put(reply, 1, entry->d_type);
        wire_put_text(reply, entry->d_name);
        at += entry->d_reclen;
    }
    wire_put(&range.count, 4, reply->at - start);
    return 0;
}

// The guest's kernel keeps its processes' locks apart. None is taken on the host.
int serve_lock(struct file_server *server)
{
    wire_put(&server->reply, 1, LOCK_GRANTED);
    return 0;
}

int serve_getlock(struct file_server *server)
{
    wire_put(&server->reply, 1, LOCK_NONE);
    wire_put(&server->reply, 8, 0);
    wire_put(&server->reply, 8, 0);
    wire_put(&server->reply, 4, 0);
    wire_put_text(&server->reply, "");
    return 0;
}

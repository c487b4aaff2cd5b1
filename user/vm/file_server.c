#include "vm/file_server.h"

#include <limits.h>
#include <sys/param.h>
#include <sys/socket.h>

#include "base/files.h"
#include "base/text.h"
#include "vm/protocol.h"

#define MAX_HANDLES (1 << 20)
#define HEADER_BYTES 7
#define REPLY_ERROR 7
#define QID_DIRECTORY 0x80
#define QID_SYMLINK 0x02

struct handle *server_take_handle(struct file_server *server)
{
    uint64_t number = wire_take(&server->request, 4);
    bool exists = number < server->handles.count && server->handles.items[number].path;
    return exists && !server->request.is_broken ? &server->handles.items[number] : NULL;
}

char *server_take_name(struct file_server *server, const struct handle *directory)
{
    AUTO_FREE char *name = wire_take_text(&server->request);
    if (!directory || !*name || strchr(name, '/') || text_equal(name, ".") || text_equal(name, ".."))
        return NULL;
    return path_join(directory->path, name);
}

int server_set_handle(struct file_server *server, uint64_t number, const char *path)
{
    if (number >= MAX_HANDLES)
        return -ENFILE;
    while (server->handles.count <= number)
        vector_push(&server->handles, {.file = -1});
    struct handle *handle = &server->handles.items[number];
    char *copy = path ? copy_string(path) : NULL;
    close_descriptor(&handle->file);
    free(handle->path);
    handle->path = copy;
    return 0;
}

// Linux adds 2 to make an inode number. With the host's in the low bits, git finds its index up to date.
void server_put_qid(struct file_server *server, const struct stat *status)
{
    mode_t mode = status->st_mode;
    wire_put(&server->reply, 1, S_ISDIR(mode) ? QID_DIRECTORY : S_ISLNK(mode) ? QID_SYMLINK : 0);
    // A version of 0 would turn the guest's cache off.
    wire_put(&server->reply, 4, 1);
    wire_put(&server->reply, 8, (status->st_ino ^ (status->st_dev % 8191) << 40) - 2);
}

int server_refuse_change(struct file_server *server, const char *path)
{
    if (!server->has_warned)
        say("the host refused a change to %.300s that the guest's kernel let through; "
            "do not trust this run's record",
            path);
    server->has_warned = true;
    return -EACCES;
}

int server_check_names(struct file_server *server, const struct stat *file, const char *path)
{
    if (hard_links_are_writable(&server->links, server->access, file, path))
        return 0;
    if (!server->has_explained_links)
        say("the host refused a change to %.300s, which may be hard-linked from where the sandbox cannot "
            "write; "
            "replace the file with a copy",
            path);
    server->has_explained_links = true;
    return -EACCES;
}

// When root writes to a setuid program, the kernel leaves the bit on.
int server_check_content(struct file_server *server, const struct stat *file, const char *path)
{
    bool is_setgid = (file->st_mode & S_ISGID) && (file->st_mode & S_IXGRP);
    if (S_ISREG(file->st_mode) && ((file->st_mode & S_ISUID) || is_setgid))
        return -EPERM;
    return server_check_names(server, file, path);
}

enum pk_kind server_kind_of(mode_t mode)
{
    return S_ISDIR(mode) ? PK_KIND_DIRECTORY : PK_KIND_FILE;
}

static int serve_version(struct file_server *server)
{
    uint64_t offered = wire_take(&server->request, 4);
    wire_put(&server->reply, 4, MIN(offered, VM_FILE_MESSAGE_BYTES));
    wire_put_text(&server->reply, "9P2000.L");
    return 0;
}

// Requests are answered in order, so none is ever left to cancel.
static int serve_flush(struct file_server *server)
{
    return 0;
}

// By the request's type. Extended attributes are not offered.
static file_request *const handlers[UCHAR_MAX + 1] = {
    [8] = serve_statfs,    [12] = serve_open,     [14] = serve_create,  [16] = serve_symlink,
    [18] = serve_mknod,    [22] = serve_readlink, [24] = serve_getattr, [26] = serve_setattr,
    [40] = serve_readdir,  [50] = serve_fsync,    [52] = serve_lock,    [54] = serve_getlock,
    [70] = serve_link,     [72] = serve_mkdir,    [74] = serve_rename,  [76] = serve_unlink,
    [100] = serve_version, [104] = serve_attach,  [108] = serve_flush,  [110] = serve_walk,
    [116] = serve_read,    [118] = serve_write,   [120] = serve_clunk,
};

// Returns 0 once the guest is gone.
static int receive(int connection, struct wire *request)
{
    *request = (struct wire){.bytes = request->bytes, .end = HEADER_BYTES};
    if (recv(connection, request->bytes, HEADER_BYTES, MSG_WAITALL) != HEADER_BYTES)
        return 0;
    request->end = wire_take(request, 4);
    if (request->end <= HEADER_BYTES || request->end > VM_FILE_MESSAGE_BYTES)
        return -EPROTO;
    size_t rest = request->end - HEADER_BYTES;
    return recv(connection, request->bytes + HEADER_BYTES, rest, MSG_WAITALL) == (ssize_t)rest;
}

// Takes the lock shared by the guest's servers, or it could change a file's links through another while this
// one counts them.
static int serve_alone(struct file_server *server, file_request *handler)
{
    if (handler != serve_open && handler != serve_setattr && handler != serve_link &&
        handler != serve_rename && handler != serve_unlink)
        return handler(server);
    TRY(server_result(lockf(server->lock, F_LOCK, 0)));
    int result = handler(server);
    TRY(server_result(lockf(server->lock, F_ULOCK, 0)));
    return result;
}

static void answer(struct file_server *server)
{
    struct wire *reply = &server->reply;
    uint64_t type = wire_take(&server->request, 1), tag = wire_take(&server->request, 2);
    *reply = (struct wire){.bytes = reply->bytes, .at = HEADER_BYTES, .end = VM_FILE_MESSAGE_BYTES};
    int result = handlers[type] ? serve_alone(server, handlers[type]) : -EOPNOTSUPP;
    if (result < 0) {
        *reply = (struct wire){.bytes = reply->bytes, .at = HEADER_BYTES, .end = VM_FILE_MESSAGE_BYTES};
        wire_put(reply, 4, (uint64_t)-result);
    }
    struct wire header = {.bytes = reply->bytes, .end = HEADER_BYTES};
    wire_put(&header, 4, reply->at);
    wire_put(&header, 1, result < 0 ? REPLY_ERROR : type + 1);
    wire_put(&header, 2, tag);
}

struct file_server file_server_new(const struct access *access, int lock)
{
    return (struct file_server){.access = access,
                                .request.bytes = allocate(VM_FILE_MESSAGE_BYTES),
                                .reply.bytes = allocate(VM_FILE_MESSAGE_BYTES),
                                .lock = lock};
}

int file_server_step(struct file_server *server, int connection)
{
    int result = receive(connection, &server->request);
    if (result <= 0)
        return result;
    answer(server);
    return descriptor_write(connection, server->reply.bytes, server->reply.at) == 0;
}

void file_server_free(struct file_server *server)
{
    for (size_t number = 0; number < server->handles.count; number++)
        server_set_handle(server, number, NULL);
    free(server->handles.items);
    hard_links_free(&server->links);
    free(server->request.bytes);
    free(server->reply.bytes);
}

// Serves the host's files to a guest over 9P2000.L. QEMU's own server knows only whole folders; this one
// puts each request to the policy, so wildcards and blocks hold against a guest whose kernel is taken over.
// A file is known by its resolved path. The guest follows symlinks, and the server never does.
#pragma once

#include <sys/stat.h>

#include "base/error.h"
#include "vm/access.h"
#include "vm/hard_links.h"
#include "vm/wire.h"

// What the protocol calls a fid.
struct handle {
    char *path; // NULL if its number is free.
    int file;   // -1 until it is opened.
};

struct file_server {
    const struct access *access;
    VECTOR(struct handle) handles; // By number.
    struct hard_links links;
    struct wire request, reply;
    int lock; // A file that all of one guest's servers have open.
    bool has_warned, has_explained_links;
};

#define AUTO_FILE_SERVER CLEANUP(file_server_free)

struct file_server file_server_new(const struct access *access, int lock);
// Answers one request. Returns 1, or 0 once the guest has hung up. Fails if it sends what is no 9P.
int file_server_step(struct file_server *server, int connection);
void file_server_free(struct file_server *server);

// The rest is for the server's own files.

// Each reads its request and writes its reply, or returns a negative errno for the guest.
typedef int file_request(struct file_server *server);

// file_server.c. Each takes its fields from the request, and gives NULL if they are not valid.
struct handle *server_take_handle(struct file_server *server);
// A name in `directory`, which may be NULL. Returns the path, to free.
char *server_take_name(struct file_server *server, const struct handle *directory);
// Gives the number a path, and closes what it had open. With NULL, frees the number.
int server_set_handle(struct file_server *server, uint64_t number, const char *path);
void server_put_qid(struct file_server *server, const struct stat *status);
// Returns -EACCES. The guest's kernel should have refused first, so the user is told once.
int server_refuse_change(struct file_server *server, const char *path);
// For a change to the file itself, which every one of its names shows. `path` is writable.
int server_check_names(struct file_server *server, const struct stat *file, const char *path);
// The same for a change to its content.
int server_check_content(struct file_server *server, const struct stat *file, const char *path);
enum pk_kind server_kind_of(mode_t mode);

static inline int server_result(long returned)
{
    return returned < 0 ? error_negate(errno) : (int)returned;
}

// file_reads.c
file_request serve_attach, serve_walk, serve_clunk, serve_getattr, serve_readlink, serve_statfs, serve_open,
    serve_read, serve_readdir, serve_lock, serve_getlock;
// file_changes.c
file_request serve_create, serve_write, serve_fsync, serve_setattr, serve_mkdir, serve_mknod, serve_symlink,
    serve_link, serve_rename, serve_unlink;

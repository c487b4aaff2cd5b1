// The 9P server, asked by a guest whose kernel enforces nothing. Each message of the script is a request's
// type and fields. Whatever it asks, it reads no secret, changes nothing outside its workspace, and leaves no
// setuid file.
#include "fuzz.h"
#include "script.h"

#include <sodium.h>
#include <sys/fsuid.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/files.h"
#include "base/text.h"
#include "base/tree.h"
#include "vm/file_server.h"

#define NOBODY 65534
#define HEADER_BYTES 7
#define REPLY_ERROR 7
#define TAG 0x1234
// So that every request and reply fits in the socket, as nobody reads meanwhile.
#define MAX_REQUEST_BYTES 8192
#define SOCKET_BYTES (1 << 20)
#define POLICY                                                                                               \
    "{\"baseline\":false,\"filesystem\":{\"allowedReadPaths\":[\"../shared\"],"                              \
    "\"blockedReadPaths\":[\"./.env\"],\"blockedWritePaths\":[\"./ci\"]}}"

// What is to stay as it is. Directories come before their files.
static const struct {
    const char *path;
    mode_t mode;
    bool is_secret;
} guarded[] = {
    {"shared", S_IFDIR | 0755},  {"shared/notes", 0644},   {"private", S_IFDIR | 0755},
    {"private/key", 0644, true}, {"private/module", 0644}, {"ws/ci", S_IFDIR | 0755},
    {"ws/ci/job", 0644},         {"ws/.env", 0644, true},
};

static struct launch launch;
static char *top, secret[33];

static void remove_top(void)
{
    tree_remove(top);
}

static void set_up(void)
{
    char pattern[] = "/tmp/picket-fuzz-XXXXXX";
    top = must(realpath(must(mkdtemp(pattern)), NULL));
    atexit(remove_top);
    require(geteuid() || chown(top, NOBODY, (gid_t)-1) == 0);
    unsigned char bytes[sizeof secret / 2];
    randombytes_buf(bytes, sizeof bytes);
    sodium_bin2hex(secret, sizeof secret, bytes, sizeof bytes);
    launch.plan.context.workspace = path_join(top, "ws");
    plan_use_environment(&launch.plan, "/home/a", "/usr/bin");
    require(
        succeeds(policy_from_document(cJSON_Parse(POLICY), "fuzz", "", ORIGIN_USER, &launch.plan.policy)));
    require(succeeds(profiles_load(NULL, &launch.plan.profiles)) &&
            succeeds(plan_compile(&launch.plan, NULL)));
}

static void make_file(int tree, const char *path, const char *text)
{
    AUTO_CLOSE int file = openat(tree, path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    require(file >= 0 && descriptor_write(file, text, strlen(text)) == 0);
}

// The times are set back, as a change within one tick of the clock would not show.
static void make_tree(int tree, struct stat *before)
{
    require(mkdirat(tree, "ws", 0755) == 0);
    for (size_t index = 0; index < ARRAY_LENGTH(guarded); index++) {
        if (S_ISDIR(guarded[index].mode))
            require(mkdirat(tree, guarded[index].path, guarded[index].mode) == 0);
        else
            make_file(tree, guarded[index].path, guarded[index].is_secret ? secret : "text");
    }
    make_file(tree, "ws/code", "text");
    require(linkat(tree, "private/module", tree, "ws/module", 0) == 0);
    require(symlinkat("../private", tree, "ws/out") == 0);
    for (size_t index = 0; index < ARRAY_LENGTH(guarded); index++) {
        require(utimensat(tree, guarded[index].path, (struct timespec[]){{1}, {1}}, 0) == 0);
        require(fstatat(tree, guarded[index].path, &before[index], 0) == 0);
    }
}

// NOLINTNEXTLINE(misc-no-recursion): an input has room for only so many directories.
static void check_no_setuid(int parent, const char *name)
{
    struct stat status;
    require(fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0);
    if (!S_ISDIR(status.st_mode)) {
        require(!(status.st_mode & (S_ISUID | S_ISGID)));
        return;
    }
    if ((status.st_mode & S_IRWXU) != S_IRWXU)
        require(fchmodat(parent, name, S_IRWXU, 0) == 0);
    AUTO_CLOSE int directory = openat(parent, name, O_PATH | O_CLOEXEC);
    AUTO_STRINGS strings names = {0};
    require(succeeds(directory_list(directory, ".", &names)));
    vector_each(each, &names)
        check_no_setuid(directory, *each);
}

static void check_tree(int tree, const struct stat *before)
{
    check_no_setuid(tree, "ws");
    for (size_t index = 0; index < ARRAY_LENGTH(guarded); index++) {
        struct stat now;
        require(fstatat(tree, guarded[index].path, &now, AT_SYMLINK_NOFOLLOW) == 0);
        require(now.st_ino == before[index].st_ino && now.st_mode == before[index].st_mode);
        require(now.st_size == before[index].st_size && now.st_mtime == before[index].st_mtime);
    }
}

// The tree stands for the guest's root, so that an input means the same on every machine.
static void keep_handles_in_tree(struct file_server *server)
{
    for (size_t number = 0; number < server->handles.count; number++) {
        const char *path = server->handles.items[number].path;
        if (path && !path_is_within(path, top))
            server_set_handle(server, number, top);
    }
}

static void send_request(int guest, const struct buffer *message)
{
    unsigned char bytes[HEADER_BYTES + MAX_REQUEST_BYTES];
    struct wire request = {bytes, .end = sizeof bytes};
    size_t length = message->length - 1;
    wire_put(&request, 4, HEADER_BYTES + length);
    wire_put(&request, 1, (unsigned char)*message->bytes);
    wire_put(&request, 2, TAG);
    memcpy(wire_claim(&request, length), message->bytes + 1, length);
    require(descriptor_write(guest, bytes, request.at) == 0);
}

static void check_reply(int guest, unsigned char type, bool knows_secret)
{
    static unsigned char bytes[SOCKET_BYTES];
    ssize_t length = recv(guest, bytes, sizeof bytes, MSG_DONTWAIT);
    require(length >= HEADER_BYTES);
    struct wire reply = {bytes, .end = (size_t)length};
    require(wire_take(&reply, 4) == (size_t)length);
    uint64_t answered = wire_take(&reply, 1);
    require(answered == type + 1U || answered == REPLY_ERROR);
    require(wire_take(&reply, 2) == TAG);
    require(knows_secret || !memmem(bytes, (size_t)length, secret, strlen(secret)));
}

static void serve(const char *text, size_t length)
{
    int ends[2];
    require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    AUTO_CLOSE int guest = ends[0], host = ends[1], lock = memfd_create("lock", MFD_CLOEXEC);
    require(setsockopt(host, SOL_SOCKET, SO_SNDBUF, &(int){SOCKET_BYTES}, sizeof(int)) == 0);
    struct access access = {&launch};
    AUTO_FILE_SERVER struct file_server server = file_server_new(&access, lock);
    // libFuzzer learns what is searched for, and may have the guest write it.
    bool knows_secret = memmem(text, length, secret, strlen(secret));
    AUTO_BUFFER struct buffer message = {0};
    for (struct script_reader script = {text, text + length}; script_next(&script, &message);) {
        if (message.length == 1 || message.length > MAX_REQUEST_BYTES)
            continue;
        send_request(guest, &message);
        require(file_server_step(&server, host) == 1);
        check_reply(guest, (unsigned char)*message.bytes, knows_secret);
        keep_handles_in_tree(&server);
    }
    // The input's own bytes try the framing.
    require(descriptor_write(guest, text, length) == 0 && shutdown(guest, SHUT_WR) == 0);
    int result = file_server_step(&server, host);
    require(result >= 0 || result == -EPROTO);
}

void fuzz_one(char *text, size_t length)
{
    if (!top)
        set_up();
    // Root gives up its rights to files, so that a server that goes wrong can do no harm.
    setfsuid(geteuid() ? geteuid() : NOBODY);
    AUTO_CLOSE int tree = open(top, O_PATH | O_CLOEXEC);
    struct stat before[ARRAY_LENGTH(guarded)];
    make_tree(tree, before);
    int descriptors = fuzz_count_descriptors();
    serve(text, length);
    require(fuzz_count_descriptors() == descriptors);
    check_tree(tree, before);
    require(succeeds(tree_remove(top)) && mkdir(top, 0700) == 0);
    setfsuid(geteuid());
    // The leak checker has to trace us, which a change of user forbids.
    prctl(PR_SET_DUMPABLE, 1, 0, 0, 0);
}

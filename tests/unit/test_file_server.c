// The host's side of `run --vm`, asked as a guest would ask whose kernel enforces nothing.
#include "support.h"

#include <unistd.h>

#include "sandbox.h"
#include "tree.h"

#include "base/files.h"
#include "vm/file_server.h"
#include "vm/protocol.h"

enum {
    ROOT,
    FIRST,
    SECOND,
};

static struct launch launch;
static struct access host = {&launch};
static unsigned char request[PK_PAGE_BYTES], reply[VM_FILE_MESSAGE_BYTES];
static struct file_server server = {.access = &host, .has_warned = true, .has_explained_links = true};

// Each letter of `shape` is a field: a number of so many bytes, or `s` for text.
static int ask(file_request *serve, const char *config, ...)
{
    struct wire fields = {request, .end = sizeof request};
    va_list values;
    va_start(values, config);
    for (; *config; config++)
        if (*config == 's')
            wire_put_text(&fields, va_arg(values, const char *));
        else
            wire_put(&fields, (size_t)(*config - '0'), va_arg(values, unsigned));
    va_end(values);
    server.request = (struct wire){request, .end = fields.at};
    server.reply = (struct wire){reply, .end = sizeof reply};
    return serve(&server);
}

// Leads a handle to a path in the tree, a name at a time.
static int walk(unsigned handle, const char *path)
{
    AUTO_FREE char *names = copy_string(tree_path(path));
    TRY(ask(serve_walk, "442", ROOT, handle, 0));
    for (char *rest = names + 1, *name; (name = strsep(&rest, "/"));)
        TRY(ask(serve_walk, "442s", handle, handle, 1, name));
    return 0;
}

static int open_as(const char *path, unsigned flags)
{
    TRY(walk(FIRST, path));
    return ask(serve_open, "44", FIRST, flags);
}

static int change_in(const char *directory, file_request *serve, const char *name)
{
    TRY(walk(FIRST, directory));
    return serve == serve_symlink ? ask(serve, "4ss", FIRST, name, "target")
                                  : ask(serve, "4s44", FIRST, name, serve == serve_unlink ? 0 : 0700, 0600);
}

static int move(const char *from, const char *name, const char *to, const char *new_name)
{
    TRY(walk(FIRST, from));
    TRY(walk(SECOND, to));
    return ask(serve_rename, "4s4s", FIRST, name, SECOND, new_name);
}

// The bits of the protocol's setattr.
enum {
    SET_MODE = 1,
    SET_OWNER = 2,
    SET_SIZE = 8,
    SET_TIMES = 16 | 32,
};

// Of the first handle. The owner would be a stranger, and the size 0.
static int set(unsigned what, unsigned mode)
{
    return ask(serve_setattr, "4444488888", FIRST, what, mode, getuid() + 1, 0, 0, 0, 0, 0, 0);
}

static int link_into(const char *directory, const char *name, const char *existing)
{
    TRY(walk(FIRST, directory));
    TRY(walk(SECOND, existing));
    return ask(serve_link, "44s", FIRST, SECOND, name);
}

static struct stat status_of(const char *path)
{
    struct stat status;
    assert_int_equal(lstat(tree_path(path), &status), 0);
    return status;
}

static int set_up(void **state)
{
    static const char *const files[] = {"/ws/code", "/ws/.env", "/ws/ci/job", "/shared/notes",
                                        "/private/key"};
    each_case(file, files)
        tree_write(*file, BYTES("text"));
    tree_symlink("/ws/way-out", tree_path("/private"));
    struct plan *plan = &launch.plan;
    plan->context.workspace = copy_string(tree_path("/ws"));
    plan_use_environment(plan, HOME, "/usr/bin");
    AUTO_FREE char *policy = format_string(
        "{'filesystem': {'allowedReadPaths': ['%s'], 'blockedWritePaths': ['./ci']}}", tree_path("/shared"));
    expect_success(plan_load_document(plan, parsed(policy), NULL));
    expect_success(plan_compile(plan, NULL));
    return ask(serve_attach, "4", ROOT);
}

static void only_what_the_policy_opens_can_be_opened(void **state)
{
    static const struct {
        const char *path;
        int reading, writing;
    } cases[] = {
        {"/ws/code"},
        {"/shared/notes", 0, -EACCES},
        {"/ws/ci/job", 0, -EACCES},
        {"/ws/.env", -EACCES, -EACCES},
        {"/private", -EACCES, -EACCES},
        {"/private/key", -EACCES, -EACCES},
        {"/ws/way-out/key", -ELOOP, -ELOOP},
        {"/ws/../private/key", -EINVAL, -EINVAL},
    };
    each_case(item, cases) {
        assert_int_equal(access(tree_path(item->path), R_OK | W_OK), 0);
        expect(open_as(item->path, O_RDONLY) == item->reading, "reading %s", item->path);
        expect(open_as(item->path, O_RDWR) == item->writing, "writing %s", item->path);
        expect(open_as(item->path, O_RDONLY | O_TRUNC) == item->writing, "emptying %s", item->path);
    }
    assert_int_equal(walk(FIRST, "/ws"), 0);
    assert_int_equal(ask(serve_walk, "442s", FIRST, FIRST, 1, "way-out/key"), -EINVAL);
    assert_int_equal(open_as("/shared/notes", O_RDONLY), 0);
    assert_int_equal(ask(serve_write, "4841", FIRST, 0, 1, 'x'), -EBADF);
}

static void only_what_it_makes_writable_can_be_changed(void **state)
{
    static file_request *const changes[] = {serve_create, serve_unlink, serve_symlink, serve_unlink,
                                            serve_mkdir};
    static const char *const closed[] = {"/shared", "/private", "/ws/ci"};
    each_case(change, changes) {
        assert_int_equal(change_in("/ws", *change, "new"), 0);
        each_case(directory, closed)
            assert_int_equal(change_in(*directory, *change, "new"), -EACCES);
    }
    assert_int_equal(walk(FIRST, "/shared/notes"), 0);
    assert_int_equal(ask(serve_setattr, "4444488888", FIRST, 1, 0777, 0, 0, 0, 0, 0, 0, 0), -EACCES);
    assert_int_equal(walk(FIRST, "/ws/code"), 0);
    assert_int_equal(ask(serve_setattr, "4444488888", FIRST, 1, 0777, 0, 0, 0, 0, 0, 0, 0), 0);
}

static void nothing_moves_out_from_under_a_rule(void **state)
{
    assert_int_equal(move("/ws", ".env", "/ws", "plain"), -EACCES);
    assert_int_equal(move("/ws", "ci", "/ws", "plain"), -EACCES);
    assert_int_equal(move("/shared", "notes", "/ws", "plain"), -EACCES);
    assert_int_equal(walk(FIRST, "/ws") | walk(SECOND, "/private/key"), 0);
    assert_int_equal(ask(serve_link, "44s", FIRST, SECOND, "plain"), -EACCES);
    assert_int_equal(move("/ws", "code", "/ws", "plain"), 0);
}

static void a_closed_file_shows_neither_size_nor_times(void **state)
{
    struct stat status;
    expect_success(access_stat(&host, tree_path("/private/key"), &status));
    assert_true(S_ISREG(status.st_mode) && !status.st_size && !status.st_mtime);
    expect_success(access_stat(&host, tree_path("/shared/notes"), &status));
    assert_true(status.st_size && status.st_mtime);
}

static void an_open_file_does_not_show_a_secret_that_the_user_puts_in_it(void **state)
{
    assert_int_equal(walk(FIRST, "/ws"), 0);
    assert_int_equal(ask(serve_create, "4s44", FIRST, ".env.local", O_RDWR, 0600), 0);
    assert_int_equal(ask(serve_read, "484", FIRST, 0, 64), 0);
    expect_success(file_write(AT_FDCWD, tree_path("/ws/.env.local"), "KEY=made-up"));
    assert_int_equal(ask(serve_read, "484", FIRST, 0, 64), -EACCES);
    assert_int_equal(open_as("/shared/notes", O_RDONLY), 0);
    assert_int_equal(ask(serve_read, "484", FIRST, 0, 64), 0);
}

static void no_setuid_file_is_left(void **state)
{
    static const unsigned modes[] = {04755, 02755, 04644, 02644};
    each_case(mode, modes) {
        assert_int_equal(walk(FIRST, "/ws"), 0);
        assert_int_equal(ask(serve_create, "4s44", FIRST, "program", O_WRONLY, *mode), -EPERM);
        assert_int_equal(ask(serve_mknod, "4s4", FIRST, "program", S_IFREG | *mode), -EPERM);
        assert_int_equal(ask(serve_mknod, "4s4", FIRST, "program", *mode), -EPERM);
        assert_int_equal(ask(serve_create, "4s44", FIRST, "program", O_WRONLY, 0700), 0);
        assert_int_equal(set(SET_MODE, *mode), -EPERM);
        assert_int_equal(set(SET_MODE, 0755), 0);
        assert_int_equal(status_of("/ws/program").st_mode & ALLPERMS, 0755);
        assert_int_equal(chmod(tree_path("/ws/program"), *mode), 0);
        assert_int_equal(change_in("/ws", serve_unlink, "program"), 0);
    }
    // As in a repository that a group shares.
    assert_int_equal(change_in("/ws", serve_mkdir, "group") | walk(FIRST, "/ws/group"), 0);
    assert_int_equal(set(SET_MODE, 02775), 0);
    assert_int_equal(status_of("/ws/group").st_mode & ALLPERMS, 02775);
}

static void a_setuid_program_is_not_rewritten(void **state)
{
    assert_int_equal(chmod(tree_write("/ws/su", BYTES("text")), 04755), 0);
    assert_int_equal(open_as("/ws/su", O_WRONLY), -EPERM);
    assert_int_equal(set(SET_SIZE, 0), -EPERM);
    assert_int_equal(set(SET_MODE, 04777), -EPERM);
    assert_int_equal(set(SET_MODE, 0755), 0);
    assert_int_equal(open_as("/ws/su", O_WRONLY), 0);
}

static void expect_unchangeable(void)
{
    static const unsigned changes[] = {SET_MODE, SET_OWNER, SET_SIZE, SET_TIMES};
    each_case(change, changes)
        expect(set(*change, 0777) == -EACCES, "setting %u", *change);
}

static void a_file_that_is_linked_from_outside_can_only_be_replaced(void **state)
{
    tree_write("/store/module", BYTES("text"));
    tree_hard_link("/ws/module", "/store/module");
    struct stat before = status_of("/store/module");
    assert_int_equal(access(tree_path("/ws/module"), W_OK), 0);
    assert_int_equal(open_as("/ws/module", O_WRONLY), -EACCES);
    assert_int_equal(open_as("/ws/module", O_RDONLY | O_TRUNC), -EACCES);
    expect_unchangeable();
    assert_int_equal(set(SET_MODE, before.st_mode & ALLPERMS), 0);

    // More names inside do not outweigh it, and neither does a handle that outlives the last of them.
    assert_int_equal(link_into("/ws", "again", "/ws/module"), 0);
    assert_int_equal(open_as("/ws/again", O_WRONLY), -EACCES);
    assert_int_equal(change_in("/ws", serve_unlink, "again"), 0);
    assert_int_equal(open_as("/ws/module", O_RDONLY) | walk(SECOND, "/ws"), 0);
    tree_write("/ws/edited", BYTES("edited"));
    assert_int_equal(ask(serve_rename, "4s4s", SECOND, "edited", SECOND, "module"), 0);
    expect_unchangeable();
    assert_int_equal(open_as("/ws/module", O_WRONLY | O_TRUNC), 0);

    struct stat after = status_of("/store/module");
    assert_true(after.st_mode == before.st_mode && after.st_size == before.st_size && after.st_nlink == 1);
}

static void a_file_whose_names_are_all_writable_can_be_changed(void **state)
{
    tree_write("/ws/deps/app", BYTES("text"));
    tree_write("/ws/debug/other", BYTES("text"));
    tree_hard_link("/ws/deps/beside", "/ws/deps/app");
    assert_int_equal(open_as("/ws/deps/app", O_WRONLY), 0);
    assert_int_equal(link_into("/ws/debug", "app", "/ws/deps/app"), 0);
    assert_int_equal(move("/ws", "deps", "/ws", "built") | move("/ws/debug", "app", "/ws", "app"), 0);
    assert_int_equal(open_as("/ws/app", O_WRONLY) | open_as("/ws/built/app", O_WRONLY), 0);
    assert_int_equal(walk(FIRST, "/ws/app") | set(SET_MODE, 0755), 0);

    // One that is blocked, or that the host adds later, counts like any other.
    tree_hard_link("/ws/.env.app", "/ws/app");
    assert_int_equal(open_as("/ws/app", O_WRONLY), -EACCES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_what_the_policy_opens_can_be_opened),
        cmocka_unit_test(only_what_it_makes_writable_can_be_changed),
        cmocka_unit_test(nothing_moves_out_from_under_a_rule),
        cmocka_unit_test(a_closed_file_shows_neither_size_nor_times),
        cmocka_unit_test(an_open_file_does_not_show_a_secret_that_the_user_puts_in_it),
        cmocka_unit_test(no_setuid_file_is_left),
        cmocka_unit_test(a_setuid_program_is_not_rewritten),
        cmocka_unit_test(a_file_that_is_linked_from_outside_can_only_be_replaced),
        cmocka_unit_test(a_file_whose_names_are_all_writable_can_be_changed),
    };
    return cmocka_run_group_tests(tests, set_up, NULL);
}

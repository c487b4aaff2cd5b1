#include "tree.h"

#include <ftw.h>
#include <stdio.h>

#include "support.h"

static char *top;
static strings handed_out;

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *position)
{
    return remove(path);
}

static void remove_tree(void)
{
    nftw(top, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

const char *tree_path(const char *path)
{
    if (!top) {
        const char *directory = getenv("TMPDIR");
        AUTO_FREE char *name = path_join(directory && *directory ? directory : "/tmp", "picket-unit-XXXXXX");
        expect(mkdtemp(name), "%s: %s", name, strerror(errno));
        top = must(realpath(name, NULL));
        atexit(remove_tree);
    }
    return strings_keep(&handed_out, format_string("%s%s", top, path));
}

static const char *make_room(const char *path)
{
    const char *real = tree_path(path);
    AUTO_FREE char *parent = path_parent(real);
    expect_success(directory_make(parent, 0755));
    unlink(real);
    return real;
}

const char *tree_write(const char *path, const void *bytes, size_t length)
{
    const char *real = make_room(path);
    AUTO_CLOSE int file = open(real, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    expect_success(descriptor_write(file, bytes, length));
    return real;
}

const char *tree_program(const char *path)
{
    const char *real = tree_write(path, path, strlen(path));
    assert_int_equal(chmod(real, 0755), 0);
    return real;
}

void tree_symlink(const char *path, const char *target)
{
    assert_int_equal(symlink(target, make_room(path)), 0);
}

void tree_hard_link(const char *path, const char *existing)
{
    assert_int_equal(link(tree_path(existing), make_room(path)), 0);
}

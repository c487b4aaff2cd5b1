// Which package caches go, and that nothing else does.
#include "support.h"
#include "tree.h"

#include "base/tree.h"
#include "launch/caches.h"

#define OLD "/cache/00000000000000000000000000a11ce0"
#define NEW "/cache/11111111111111111111111111a11ce1"
#define DAY 86400

static void fill(const char *path, size_t megabytes)
{
    AUTO_FREE char *bytes = allocate(megabytes << 20);
    arc4random_buf(bytes, megabytes << 20);
    tree_write(path, bytes, megabytes << 20);
}

static void set_age(const char *path, time_t days)
{
    struct timespec then = {time(NULL) - days * DAY};
    assert_int_equal(
        utimensat(AT_FDCWD, tree_path(path), (struct timespec[]){then, then}, AT_SYMLINK_NOFOLLOW), 0);
}

static bool exists(const char *path)
{
    return lstat(tree_path(path), &(struct stat){0}) == 0;
}

static void prune(long long days, long long megabytes)
{
    caches_prune(tree_path("/cache"), (struct cache_limits){days, megabytes}, time(NULL));
    assert_false(exists("/cache/pruning"));
}

static int start_afresh(void **state)
{
    tree_remove(tree_path("/cache"));
    fill(OLD "/npm/a", 1);
    fill(OLD "/go/pkg/mod/a", 2);
    fill(OLD "/go/build/b", 2);
    fill(NEW "/npm/a", 5);
    set_age(OLD, 31);
    set_age(NEW, 29);
    return 0;
}

static void only_a_workspace_past_the_age_goes(void **state)
{
    static const char *const others[] = {"/cache/guest", "/cache/tests", "/cache/vm", OLD "0"};
    each_case(other, others) {
        AUTO_FREE char *file = path_join(*other, "file");
        fill(file, 1);
        set_age(*other, 400);
    }
    tree_write("/cache/pruning/0/left", BYTES("by a pruner that was killed"));
    prune(0, 0);
    assert_true(exists(OLD "/npm/a"));
    prune(30, 0);
    assert_true(!exists(OLD) && exists(NEW "/npm/a"));
    prune(1, 1);
    assert_false(exists(NEW));
    each_case(other, others)
        expect(exists(*other), "%s has gone", *other);
}

static void past_the_size_whole_tools_go_from_the_oldest_workspace(void **state)
{
    prune(0, 11);
    assert_true(exists(OLD "/go/build/b"));
    prune(0, 9);
    assert_true(!exists(OLD "/go") && exists(OLD "/npm/a") && exists(NEW "/npm/a"));
    // It is no younger for that.
    prune(30, 0);
    assert_false(exists(OLD));
}

static void a_database_goes_neither_for_its_size_nor_for_its_age(void **state)
{
    fill(OLD "/opencode.db", 1);
    fill(OLD "/opencode.db-wal", 6);
    prune(0, 1);
    assert_true(exists(OLD "/opencode.db") && exists(OLD "/opencode.db-wal") && !exists(OLD "/go"));
    fill(OLD "/npm/a", 1);
    set_age(OLD, 31);
    prune(30, 0);
    assert_true(exists(OLD "/opencode.db") && exists(OLD "/opencode.db-wal") && !exists(OLD "/npm"));
}

static void a_cache_that_is_held_stays(void **state)
{
    AUTO_CLOSE int held = caches_hold(tree_path(OLD), false);
    expect_success(held);
    prune(30, 0);
    set_age(OLD, 31);
    prune(30, 1);
    assert_true(exists(OLD "/npm/a") && exists(OLD "/go/build/b") && !exists(NEW));
    close_descriptor(&held);
    prune(30, 0);
    assert_false(exists(OLD));
}

static void holding_marks_it_as_used_and_follows_no_link(void **state)
{
    close(caches_hold(tree_path(OLD), false));
    prune(30, 0);
    assert_true(exists(OLD "/npm/a"));
    tree_symlink("/cache/link", tree_path(OLD));
    assert_int_equal(caches_hold(tree_path("/cache/link"), true), -1);
    assert_int_equal(caches_hold(tree_path("/cache/missing"), false), -1);
}

static void what_a_sandbox_planted_neither_misleads_nor_stops_it(void **state)
{
    fill("/outside/file", 8);
    tree_symlink(OLD "/xdg", tree_path("/outside"));
    tree_symlink(OLD "/npm/link", tree_path("/outside"));
    tree_symlink("/cache/22222222222222222222222222a11ce2", tree_path("/outside"));
    tree_write(OLD "/picket-rescued/k3/notes", BYTES("the only copy"));
    set_age(OLD, -1000);
    prune(0, 11);
    assert_true(exists(OLD "/go/build/b") && exists(NEW "/npm/a"));
    caches_prune(tree_path("/cache"), (struct cache_limits){30}, time(NULL) + (time_t)31 * DAY);
    assert_false(exists(OLD "/xdg") || exists(OLD "/npm") || exists(OLD "/go"));
    assert_true(exists("/outside/file") && exists(OLD "/picket-rescued/k3/notes"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(only_a_workspace_past_the_age_goes, start_afresh),
        cmocka_unit_test_setup(past_the_size_whole_tools_go_from_the_oldest_workspace, start_afresh),
        cmocka_unit_test_setup(a_database_goes_neither_for_its_size_nor_for_its_age, start_afresh),
        cmocka_unit_test_setup(a_cache_that_is_held_stays, start_afresh),
        cmocka_unit_test_setup(holding_marks_it_as_used_and_follows_no_link, start_afresh),
        cmocka_unit_test_setup(what_a_sandbox_planted_neither_misleads_nor_stops_it, start_afresh),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

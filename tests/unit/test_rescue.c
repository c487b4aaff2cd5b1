// What is saved from scratch space when a sandbox's records are missing, so that any file may have been
// moved.
#include "support.h"

#include "tree.h"

#include "launch/rescue.h"

static void the_launchers_own_files_are_not_saved(void **state)
{
    tree_write("/scratch/moved", BYTES("text"));
    tree_write("/scratch/picket-gitconfig", BYTES("[user]\n"));
    struct launch launch = {.git_settings = "/tmp/picket-gitconfig"};
    CLEANUP(rescue_free)
    struct rescue rescue = {&launch, .store = copy_string(tree_path("/store")), .start = {"k3f9x2m7q4"}};
    vector_push(&rescue.mounts, {copy_string("/tmp"), open(tree_path("/scratch"), O_PATH | O_CLOEXEC)});

    capture_begin(stderr);
    rescue_finish(&rescue, false);
    AUTO_FREE char *said = capture_end(stderr);
    expect_part(said, "which is gone: /tmp/moved\n");
    AUTO_STRINGS strings saved = {0};
    expect_success(directory_list(AT_FDCWD, tree_path("/store/k3f9x2m7q4/tmp"), &saved));
    assert_int_equal(saved.count, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_launchers_own_files_are_not_saved),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

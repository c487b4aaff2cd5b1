// Undoing half a checkout in a real repository, with made-up records in place of the daemon's.
#include "support.h"
#include "tree.h"

#include <time.h>

#include "base/text.h"
#include "changes/checkout.h"
#include "control/records.h"
#include "event/record.h"
#include "host/process.h"

// Each is an op and a file's name. An overflow has none.
static const char *const *logged;

int records_find_live(const char *name, struct log_place *place)
{
    return 0;
}

void log_place_free(struct log_place *place)
{
}

int records_visit(struct log_place *place, bool fresh, struct log_visitor *visitor)
{
    for (const char *const *at = logged; *at; at += 2) {
        AUTO_JSON cJSON *record = json_object();
        AUTO_FREE char *path = format_string("/repository/%s", at[1]);
        json_set_string(record, "type", *at[1] ? "file" : "loss");
        json_set_string(record, "op", at[0]);
        json_set_string(record, "target", *at[1] ? tree_path(path) : NULL);
        json_set_count(record, "allowed", !*at[1]);
        record_set_time(record, "ts", (uint64_t)(time(NULL) + 1) * 1000000000);
        visitor->visit(record, "", visitor->context);
    }
    return 0;
}

static void shell(const char *script)
{
    AUTO_BUFFER struct buffer output = {0};
    expect(process_capture((char *[]){"sh", "-ec", (char *)script, NULL}, NULL, NULL, &output) == 0, "%s",
           script);
}

static int undo(const char *const *records)
{
    logged = records;
    return checkout_put_back(tree_path("/repository/.git/index.lock"), tree_path("/repository/refused"));
}

static int stop_halfway(void **state)
{
    tree_write("/repository/changed", BYTES("old\n"));
    assert_int_equal(chdir(tree_path("/repository")), 0);
    unsetenv("GIT_DIR");
    unsetenv("GIT_WORK_TREE");
    shell(
        "rm -rf .git added; git init -q --template=; git add changed; echo new | git hash-object -w --stdin;"
        "touch .git/index.lock; rm changed; echo new >changed; echo new >added; echo mine >notes");
    return 0;
}

static void what_is_on_record_is_undone(void **state)
{
    // The sandbox has written "changed" before, so git's write is not on record.
    expect_success(undo(STRINGS("unlink", "changed", "write", "added")));
    shell("grep old changed; test ! -e added; grep mine notes");
}

static void a_loss_is_reported(void **state)
{
    expect_refusal(undo(STRINGS("unlink", "changed", "write", "added", "overflow", "")), "lost records");
    shell("grep old changed");
}

static void a_file_that_stays_is_reported(void **state)
{
    expect_refusal(undo(STRINGS("unlink", "changed")), "added was left");
    shell("grep old changed; test -e added");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(what_is_on_record_is_undone, stop_halfway),
        cmocka_unit_test_setup(a_loss_is_reported, stop_halfway),
        cmocka_unit_test_setup(a_file_that_stays_is_reported, stop_halfway),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

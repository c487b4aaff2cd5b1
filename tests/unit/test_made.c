// Which keys a sandbox's records show to be its own.
#include "sandbox.h"
#include "support.h"
#include "tree.h"

#include <time.h>

#include "base/files.h"
#include "base/text.h"
#include "control/made.h"
#include "event/record.h"
#include "policy/ledger.h"

#define KEY WS "/server.key"

struct step {
    const char *op; // "away" is a rename from the path.
    int seconds;    // From the making of the file.
};

static void note(struct made *made, struct step step)
{
    AUTO_JSON cJSON *record = json_object();
    bool is_away = text_equal(step.op, "away"), is_onto = text_equal(step.op, "rename");
    json_set_string(record, "type", text_equal(step.op, "end") ? "sandbox" : "file");
    json_set_string(record, "op", is_away ? "rename" : step.op);
    json_set_string(record, "verdict", "allow");
    json_set_string(record, "target", tree_path(is_onto ? WS "/other" : KEY));
    json_set_string(record, "to", tree_path(is_onto ? KEY : WS "/other"));
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    record_set_time(record, "ts", (uint64_t)((now.tv_sec + step.seconds) * 1000000000LL + now.tv_nsec));
    made_note(record, "", made);
}

static void a_key_is_the_sandboxs_only_if_it_is_the_file_that_it_wrote(void **state)
{
    static const struct {
        bool is_made;
        struct step steps[4];
    } cases[] = {
        {true, {{"write"}, {"end", 1}}},
        {true, {{"rename", 5}, {"end", 6}}},
        {true, {{"unlink", -1}, {"write"}, {"end", 1}}},
        {false, {{"unlink"}, {"end", 1}}},
        {false, {{"write"}, {"unlink", 1}, {"end", 1}}},
        {false, {{"write"}, {"away", 1}, {"end", 1}}},
        {false, {{"write"}, {"end", -1}}},
        {false, {{"write", -5}, {"end", 1}}},
        {false, {{"write"}}},
    };
    given("{}");
    struct plan plan = sandbox;
    plan.context = (struct context){.home = (char *)tree_path(HOME), .workspace = (char *)tree_path(WS)};
    AUTO_FREE char *ledger = ledger_path(&(struct ledger){plan.context.home});
    each_case(item, cases) {
        unlink(ledger);
        unlink(tree_path(KEY));
        tree_write(KEY, BYTES("key"));
        AUTO_MADE struct made made = {0};
        for (const struct step *step = item->steps; step->op; step++)
            note(&made, *step);
        made_save(&made, &plan);
        expect((access(ledger, F_OK) == 0) == item->is_made, "wrong about case %td", item - cases);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_key_is_the_sandboxs_only_if_it_is_the_file_that_it_wrote)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

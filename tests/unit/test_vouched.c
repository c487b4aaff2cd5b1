// A sandbox that names a package in a lock file does not get it, and the user who does so does.
#include <sys/resource.h>

#include "base/clock.h"
#include "policy/plan.h"
#include "support.h"
#include "tree.h"

#define MODULES "/home/go/pkg/mod/cache/download"
#define PROVENANCE "$H/" PROVENANCE_IN_HOME
#define NAME_PRIVATE "echo 'private v1 h1:' >>go.sum"
#define POLICY "{'profiles': ['go', 'jvm']}"

static const char *policy, *workspace;

static void shell(const char *script)
{
    AUTO_FREE char *line = format_string("cd %s && H=%s && %s", tree_path("/ws"), tree_path("/home"), script);
    expect(system(line) == 0, "failed: %s", script); // NOLINT(cert-env33-c)
}

static void compile_plan(struct plan *plan, bool is_start)
{
    plan->user = (struct provenance_user){is_start, getuid()};
    expect_success(plan_load_document(plan, parsed(policy), NULL));
    plan_use_environment(plan, tree_path("/home"), tree_path("/home/bin"));
    plan_choose_workspace(plan, tree_path(workspace));
    expect_success(plan_compile(plan, NULL));
}

// Stands in for a sandbox that runs the script. With a cgroup, its launcher is killed.
static void run_in(const char *cgroup, const char *script)
{
    AUTO_PLAN struct plan plan = {0};
    compile_plan(&plan, true);
    AUTO_WRITER struct writer writer = plan_writer(&plan);
    writer_begin(&writer, cgroup);
    shell(script);
    if (!cgroup)
        writer_end(&writer);
    writer_await_tick(&writer);
}

static void run(const char *script)
{
    run_in(NULL, script);
}

static void save_file(void)
{
    writer_await_tick(&(struct writer){.ended_ns = clock_ns(CLOCK_REALTIME)});
    shell("touch go.sum");
}

// To `explain`, and then to a start.
static bool can_read(const char *path)
{
    AUTO_PLAN struct plan preview = {0}, start = {0};
    compile_plan(&preview, false);
    compile_plan(&start, true);
    bool is_allowed = query_allows(start.compiled.tables, tree_path(path), false);
    assert_int_equal(query_allows(preview.compiled.tables, tree_path(path), false), is_allowed);
    return is_allowed;
}

#define has_module(name) can_read(MODULES "/" name "/@v/v1.zip")

// Returns a string to free.
static char *notices(void)
{
    AUTO_PLAN struct plan plan = {0};
    compile_plan(&plan, true);
    capture_begin(stderr);
    plan_say_downloads(&plan);
    return capture_end(stderr);
}

static int set_up(void **state)
{
    policy = POLICY;
    workspace = "/ws";
    tree_write("/ws/go.sum", BYTES(""));
    shell("rm -rf * $H ../other && mkdir ../other && echo 'own v1 h1:' >go.sum");
    tree_write(MODULES "/own/@v/v1.zip", BYTES("zip"));
    tree_write(MODULES "/private/@v/v1.zip", BYTES("zip"));
    return 0;
}

static void no_way_of_naming_a_package_opens_it_or_closes_another(void **state)
{
    static const char *const ways[] = {
        NAME_PRIVATE,
        (NAME_PRIVATE " && touch -d tomorrow go.sum"),
        (NAME_PRIVATE " && touch -d yesterday go.sum"),
        (NAME_PRIVATE " && mkdir moved && mv go.sum moved"),
        ("mkdir new && cd new && " NAME_PRIVATE),
        // The search passes over these, and the file keeps its times.
        "mv node_modules/a found",
        "mkdir new && ln node_modules/a/go.sum new",
        "mkdir new && ln -s ../node_modules/a/go.sum new",
    };
    each_case(way, ways) {
        set_up(state);
        shell("mkdir -p node_modules/a && cd node_modules/a && " NAME_PRIVATE);
        run(*way);
        run("true");
        expect(has_module("own") && !has_module("private"), "wrong after %s", *way);
    }
}

static void the_users_own_changes_count_at_once(void **state)
{
    run("true");
    shell(NAME_PRIVATE);
    assert_true(has_module("private"));
    // Also for a package that is downloaded only after a sandbox could have changed the file.
    shell("echo 'later v1 h1:' >>go.sum");
    run("touch go.sum");
    tree_write(MODULES "/later/@v/v1.zip", BYTES("zip"));
    assert_true(has_module("later"));
    AUTO_FREE char *said = notices();
    expect_text(said, "");
}

static void a_start_says_what_it_withholds_until_the_user_settles_it(void **state)
{
    run("echo 'absent v1 h1:' >>go.sum");
    AUTO_FREE char *harmless = notices();
    expect_text(harmless, "");
    run("mkdir \"$(printf 'a\\033[2J')\" && cd a* && " NAME_PRIVATE);
    AUTO_FREE char *said = notices();
    expect_part(said, "/ws/a\\x1b[2J/go.sum, ");
    expect_part(said, "/private/@v stays unreadable; look the change over");
    assert_int_equal(strcspn(said, "\n") + 1, strlen(said));
    policy = "{'profiles': ['go'], 'filesystem': {'allowedReadPaths': ['~/go']}}";
    AUTO_FREE char *allowed = notices();
    expect_text(allowed, "");
    policy = POLICY;
    shell("touch a*/go.sum");
    AUTO_FREE char *saved = notices();
    expect_text(saved, "");
    assert_true(has_module("private"));
}

static void a_sandbox_counts_wherever_it_can_write_and_nowhere_else(void **state)
{
    static const struct {
        const char *writable, *before;
        bool is_opened;
    } cases[] = {
        {"~/elsewhere", "true", true},
        {"../ws/target-*", "true", true},
        {"../ws", "true", false},
        {"../w*/go.sum", "true", false},
        {"~/elsewhere", "ln go.sum ../other/linked", false},
    };
    each_case(item, cases) {
        set_up(state);
        shell(item->before);
        AUTO_FREE char *text = format_string("{'filesystem': {'allowedWritePaths': ['%s']}}", item->writable);
        policy = text;
        workspace = "/other";
        run(NAME_PRIVATE);
        policy = POLICY;
        workspace = "/ws";
        expect(has_module("private") == item->is_opened, "wrong about case %td", item - cases);
    }
}

static void a_file_stays_the_users_through_a_run_that_had_no_use_for_it(void **state)
{
    policy = "{'filesystem': {'allowedWritePaths': ['../ws']}}";
    workspace = "/other";
    run("true");
    policy = POLICY;
    workspace = "/ws";
    assert_true(has_module("own"));
}

static void what_one_repository_was_given_is_not_anothers(void **state)
{
    shell("cd ../other && " NAME_PRIVATE);
    workspace = "/other";
    assert_true(has_module("private"));
    workspace = "/ws";
    run("cp ../other/go.sum .");
    assert_false(has_module("private"));
}

static void a_sandbox_without_a_launcher_counts_until_its_cgroup_is_gone(void **state)
{
    shell("mkdir ../other/cgroup");
    run_in(tree_path("/other/cgroup"), NAME_PRIVATE);
    run("true");
    save_file();
    assert_false(has_module("private"));
    shell("rmdir ../other/cgroup");
    assert_false(has_module("private"));
    save_file();
    assert_true(has_module("private"));
}

static void a_launcher_counts_while_it_lives(void **state)
{
    AUTO_PLAN struct plan plan = {0};
    compile_plan(&plan, true);
    AUTO_WRITER struct writer writer = plan_writer(&plan);
    writer_begin(&writer, NULL);
    run(NAME_PRIVATE);
    save_file();
    assert_true(has_module("own") && !has_module("private"));
    writer_free(&writer);
    writer = (struct writer){0};
    // Any start notices, so that what the user does later counts.
    workspace = "/other";
    run("true");
    save_file();
    workspace = "/ws";
    assert_true(has_module("private"));
}

static void a_sandbox_counts_up_to_its_end_by_the_clock_before_that_was_set_back(void **state)
{
    AUTO_PLAN struct plan plan = {0};
    compile_plan(&plan, true);
    AUTO_WRITER struct writer writer = plan_writer(&plan);
    writer_begin(&writer, NULL);
    writer.boot_ns += 3600 * NS_PER_SECOND;
    writer_end(&writer);
    shell(NAME_PRIVATE);
    save_file();
    assert_true(has_module("own") && !has_module("private"));
}

static void a_damaged_record_opens_nothing_and_mends(void **state)
{
    static const char *const faults[] = {
        "truncate -s -1 ended",
        "echo junk >ended",
        "size=$(stat -c %s ended) && truncate -s 0 ended && truncate -s $size ended",
        "rm ended && touch running-0",
        "rm ended && chmod +t .",
    };
    each_case(fault, faults) {
        set_up(state);
        run(NAME_PRIVATE);
        AUTO_FREE char *script = format_string("cd " PROVENANCE " && %s", *fault);
        shell(script);
        expect(has_module("own") && !has_module("private"), "wrong after %s", *fault);
        save_file();
        expect(has_module("private"), "it did not mend after %s", *fault);
    }
}

static void a_sandbox_that_could_not_be_recorded_opens_nothing(void **state)
{
    AUTO_PLAN struct plan plan = {0};
    compile_plan(&plan, true);
    AUTO_WRITER struct writer writer = plan_writer(&plan);
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, usual.rlim_max});
    writer_begin(&writer, NULL);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_true(has_module("own"));
    shell(NAME_PRIVATE);
    save_file();
    assert_false(has_module("private"));
    writer_end(&writer);
    assert_false(has_module("private"));
    save_file();
    assert_true(has_module("private"));
}

static void nothing_is_opened_where_no_record_can_be_kept(void **state)
{
    shell("touch $H/.local");
    run("true");
    assert_false(has_module("own"));
    AUTO_FREE char *said = notices();
    expect_part(said, "picket cannot keep its record in ~/.local/state/picket/provenance");
    shell("rm $H/.local");
    assert_true(has_module("own"));
}

static void the_record_is_bounded_and_forgets_no_sandbox(void **state)
{
    run(NAME_PRIVATE);
    AUTO_PLAN struct plan plan = {0};
    compile_plan(&plan, true);
    AUTO_FREE char *name = repeated("x", 2000);
    for (int round = 0; round < 400; round++) {
        AUTO_STRINGS strings places = {0};
        AUTO_FREE char *literal = format_string("/jobs/%d/%s", round, name);
        strings_keep(&places, writers_place(literal, ""));
        AUTO_WRITER struct writer writer = {&plan.context, plan.user, &places};
        writer_begin(&writer, NULL);
        writer_end(&writer);
    }
    shell("test $(cat " PROVENANCE "/* | wc -c) -lt 270000");
    assert_true(has_module("own") && !has_module("private"));
    save_file();
    assert_true(has_module("private"));
}

static void what_is_in_use_outlasts_the_oldest_hashes(void **state)
{
    run(NAME_PRIVATE);
    for (int round = 0; round < 3; round++) {
        shell("head -c 1040000 /dev/urandom >>" PROVENANCE "/vouched");
        assert_true(has_module("own"));
    }
    shell("head -c 1040000 /dev/urandom >>" PROVENANCE "/vouched");
    assert_true(has_module("own") && !has_module("private"));
    shell("test $(wc -c <" PROVENANCE "/vouched) -le 2097152");
}

static void a_build_file_of_a_sandboxs_opens_only_the_public_groups(void **state)
{
#define GRADLE "/home/.gradle/caches/modules-2"
    static const char *const closed[] = {GRADLE "/metadata-2.107/module-metadata.bin",
                                         GRADLE "/metadata-2.107/descriptors/com.acme/a/1/5e/descriptor.bin",
                                         GRADLE "/files-2.1/com.acme/a/1/3c/a-1.jar",
                                         "/home/.m2/repository/com/acme/a/1/a-1.jar"};
    const char *public = GRADLE "/files-2.1/org.junit/a/1/3c/a-1.jar";
    tree_write(public, BYTES("jar"));
    each_case(path, closed)
        tree_write(*path, BYTES("jar"));
    run("touch settings.gradle");
    assert_false(can_read(closed[0]));
    run("echo com.acme:a >build.gradle");
    assert_true(can_read(public));
    each_case(path, closed)
        expect(!can_read(*path), "%s was opened", *path);
    shell("touch build.gradle");
    each_case(path, closed)
        expect(can_read(*path), "%s stayed closed", *path);
}

#define TEST(test) cmocka_unit_test_setup(test, set_up)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(no_way_of_naming_a_package_opens_it_or_closes_another),
        TEST(the_users_own_changes_count_at_once),
        TEST(a_start_says_what_it_withholds_until_the_user_settles_it),
        TEST(a_sandbox_counts_wherever_it_can_write_and_nowhere_else),
        TEST(a_file_stays_the_users_through_a_run_that_had_no_use_for_it),
        TEST(what_one_repository_was_given_is_not_anothers),
        TEST(a_sandbox_without_a_launcher_counts_until_its_cgroup_is_gone),
        TEST(a_launcher_counts_while_it_lives),
        TEST(a_sandbox_counts_up_to_its_end_by_the_clock_before_that_was_set_back),
        TEST(a_damaged_record_opens_nothing_and_mends),
        TEST(a_sandbox_that_could_not_be_recorded_opens_nothing),
        TEST(nothing_is_opened_where_no_record_can_be_kept),
        TEST(the_record_is_bounded_and_forgets_no_sandbox),
        TEST(what_is_in_use_outlasts_the_oldest_hashes),
        TEST(a_build_file_of_a_sandboxs_opens_only_the_public_groups),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

// Whatever happens between two starts, the second gets what it would get with no cache.
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "policy/start_cache.h"
#include "support.h"
#include "tree.h"

#define KEY "'-----BEGIN PRIVATE KEY-----'"
#define POLICY                                                                                               \
    "{'filesystem': {'blockedReadPaths': ['*.secret', '~/vault']}, 'commands': {'denylist': ['curl', "       \
    "'./notes']}}"

static struct start_cache cache;
static const char *policy, *workspace;

static void shell(const char *script)
{
    AUTO_FREE char *line = format_string("cd %s && H=%s && %s", tree_path("/ws"), tree_path("/home"), script);
    expect(system(line) == 0, "failed: %s", script); // NOLINT(cert-env33-c)
}

static void prepare(struct plan *plan)
{
    AUTO_FREE char *text = with_double_quotes(policy);
    expect_success(plan_load_lazily(plan, tree_write("/policy.json", text, strlen(text))));
    plan_use_environment(plan, tree_path("/home"), tree_path("/home/bin"));
    plan_choose_workspace(plan, tree_path(workspace));
    plan_offer_scratch(plan);
    plan->user = (struct provenance_user){true, getuid()};
}

static char *describe(const struct plan *plan)
{
    AUTO_JSON cJSON *body = json_object();
    plan_describe(plan, body);
    json_set_bool(body, "isCut", plan->compiled.is_search_cut);
    json_set_bool(body, "isInSecrets", plan->compiled.is_in_secrets);
    json_set_strings(body, "secrets", plan->compiled.secrets.items, plan->compiled.secrets.count);
    json_set_strings(body, "withheld", plan->compiled.withheld.items, plan->compiled.withheld.count);
    json_set_strings(body, "unvouched", plan->compiled.unvouched.items, plan->compiled.unvouched.count);
    json_set_strings(body, "writable", plan->compiled.writable.items, plan->compiled.writable.count);
    json_set_bool(body, "hasLockFiles", plan->compiled.has_lock_files);
    if (plan->compiled.settings)
        json_set(body, "settings", json_copy(plan->compiled.settings));
    // What a launch reads of the profiles.
    static const enum policy_list lists[] = {LIST_CACHES, LIST_CACHE_SEEDS, LIST_ENVIRONMENT,
                                             LIST_PRIVATE_PATHS, LIST_PASSED_VARIABLES};
    vector_each(profile, &plan->profiles)
        each_case(list, lists)
            vector_each(entry, &profile->policy.lists[*list])
                if (profile->is_picked)
                    json_set_string(body, entry->rule, entry->text);
    return json_text(body);
}

// Returns whether the tables came from the cache.
static bool start(const char *after)
{
    AUTO_PLAN struct plan cached = {0}, fresh = {0};
    cached.context.seed = fresh.context.seed = random_below(1 << 30);
    prepare(&cached);
    prepare(&fresh);
    expect_success(start_cache_compile(&cache, &cached));
    expect_success(start_cache_compile(NULL, &fresh));
    AUTO_FREE char *actual = describe(&cached), *expected = describe(&fresh);
    expect(text_equal(actual, expected), "after %s:\n%s\nis not\n%s", after, actual, expected);
    const struct pk_tables_header *tables = cached.compiled.tables;
    expect(tables->bytes == fresh.compiled.tables->bytes &&
               !memcmp(tables, fresh.compiled.tables, tables->bytes),
           "the tables differ after %s", after);
    return !cached.compiled.rules.count;
}

// Whether a start reads a directory that nothing has touched.
static bool searches_whole(void)
{
    AUTO_CLOSE int witness = inotify_init1(IN_NONBLOCK);
    assert_true(inotify_add_watch(witness, tree_path("/ws/filler/1"), IN_ACCESS) > 0);
    AUTO_PLAN struct plan plan = {0};
    prepare(&plan);
    expect_success(start_cache_compile(&cache, &plan));
    char events[4096];
    return read(witness, events, sizeof events) > 0;
}

static int renew_tables_file(const char *unused)
{
    close(cache.tables_file);
    cache.tables_file = memfd_create("tables", MFD_CLOEXEC);
    return dup(cache.tables_file);
}

static int warm_up(void **state)
{
    cache.tables_file = memfd_create("tables", MFD_CLOEXEC);
    cache.index_file = memfd_create("index", MFD_CLOEXEC);
    cache.renew_tables_file = renew_tables_file;
    cache.inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    policy = POLICY;
    workspace = "/ws";
    tree_write("/ws/notes", BYTES("text"));
    shell("rm -rf * .git $H ../other ../old && mkdir -p a/b filler $H/bin $H/" PROVENANCE_IN_HOME
          " ../other && echo >notes && echo "
          ">a/site.pem && "
          "echo >$H/.bash_history && cd filler && mkdir $(seq 60)");
    assert_false(start("nothing"));
    assert_true(start("one start"));
    assert_false(searches_whole());
    return 0;
}

static int close_cache(void **state)
{
    return close(cache.tables_file) | close(cache.index_file) | close(cache.inotify);
}

static void a_change_that_matters_is_compiled(void **state)
{
    static const char *const changes[] = {
        ("echo " KEY " >a/site.pem"),
        ("echo " KEY " >a/b/new.pem"),
        "mkdir -p c/d/e && echo >c/d/e/id_rsa",
        "ln -s ../notes c/d/.env",
        "ln -sf ../../a/b c/d/.env",
        "mv c moved",
        "echo a=b >$H/.yarnrc",
        "echo >$H/ca.pem && echo cafile=$H/ca.pem >$H/.npmrc",
        ("echo " KEY " >$H/ca.pem"),
        "echo _auth=a >a/.npmrc",
        "echo >moved/d/e/x.tfstate",
        "echo >../other/id_dsa && mv ../other a/arrived",
        "ln -s ../../notes a/arrived/x.secret",
        "mv a/arrived node_modules",
        "echo >node_modules/key.pem && mv node_modules sources",
        "rm -r moved && mkdir -p moved/d/e && ln sources/id_dsa moved/d/e/id_dsa",
        "rm -r sources && ln -s moved sources",
        "mkdir $H/.ssh && ln -s $PWD/a/b $H/.ssh/work",
        "ln -s $PWD/a $H/vault",
        "printf '[include]\\npath = more\\n' >$H/.gitconfig && cp /bin/true $H/bin/git",
        "printf '[core]\\nhooksPath = hooks\\n' >$H/more",
        "echo 'token = 1' >>$H/more",
        "cp /bin/true $H/bin/curl",
        "echo >>$H/bin/curl",
        "echo >>notes",
        "cp /bin/true $H/bin/cargo && mkdir -p $H/.cargo/registry/cache/own",
        ("printf 'name = \"a\"\\nversion = \"1\"\\n' >Cargo.lock && "
         "echo >$H/.cargo/registry/cache/own/a-1.crate"),
        "mkdir $H/.cargo/registry/cache/second && echo >$H/.cargo/registry/cache/second/a-1.crate",
    };
    each_case(change, changes) {
        shell(*change);
        expect(!start(*change), "nothing was compiled after %s", *change);
        expect(start(*change), "it was compiled twice after %s", *change);
    }
}

static void ordinary_work_needs_no_compiling_and_no_whole_search(void **state)
{
    static const char *const changes[] = {
        "echo >a/b/main.c",
        "mkdir -p build/objects && echo >build/objects/main.o",
        "mv build a/b/build",
        "rm -r a/b",
        "echo more >>$H/.bash_history",
    };
    each_case(change, changes) {
        shell(*change);
        expect(!searches_whole(), "everything was searched after %s", *change);
        expect(start(*change), "it was compiled after %s", *change);
    }
}

static void run_sandbox(const char *script)
{
    AUTO_PLAN struct plan plan = {0};
    prepare(&plan);
    expect_success(start_cache_compile(&cache, &plan));
    AUTO_WRITER struct writer writer = plan_writer(&plan);
    writer_begin(&writer, NULL);
    shell(script);
    writer_end(&writer);
    writer_await_tick(&writer);
}

static void whose_a_lock_file_is_counts_and_a_run_alone_does_not(void **state)
{
    policy = "{'profiles': ['go']}";
    shell(
        "echo a >go.sum && mkdir -p $H/go/pkg/mod/cache/download && cd $H/go/*/*/*/* && mkdir -p a/@v b/@v");
    run_sandbox("true");
    assert_true(start("a run"));
    run_sandbox("echo b >>go.sum");
    assert_false(start("a sandbox's change"));
    run_sandbox("true");
    assert_true(start("a run that had a package withheld"));
    shell("touch go.sum");
    assert_false(start("the user's saving"));
    shell("rm $H/" PROVENANCE_IN_HOME "/*");
    assert_false(start("the loss of the record"));
    assert_true(start("one start"));
}

static void the_policy_the_variables_and_the_workspace_are_inputs(void **state)
{
    setenv("GNUPGHOME", tree_path("/ws/a"), true);
    assert_false(start("a new variable"));
    unsetenv("GNUPGHOME");
    assert_false(start("its removal"));
    policy = "{'faults': [{'path': 'notes', 'errno': 'EIO', 'rate': 0.5}]}";
    assert_false(start("a new policy"));
    assert_false(start("a new seed"));
    workspace = "/other";
    assert_false(start("a new workspace"));
    shell("echo >a/id_rsa");
    workspace = "/ws";
    assert_false(start("the way back"));
}

static void another_directory_under_the_same_name_is_searched(void **state)
{
    shell("cd .. && mv ws old && cp -a old ws && echo >ws/a/b/id_rsa");
    assert_false(start("the swap"));
}

static void nothing_is_missed_when_events_overflow(void **state)
{
    AUTO_BUFFER struct buffer limit = {0};
    expect_success(file_read(AT_FDCWD, "/proc/sys/fs/inotify/max_queued_events", 100, &limit));
    AUTO_FREE char *one = copy_string(tree_write("/ws/a/one", BYTES(""))), *two = format_string("%s2", one);
    for (long round = strtol(limit.bytes, NULL, 10) / 2 + 1; round--;)
        assert_true(rename(one, two) == 0 && rename(two, one) == 0);
    shell("echo >a/b/id_rsa");
    assert_false(start("the overflow"));
    assert_true(start("one start"));
    assert_false(searches_whole());
}

static void a_file_that_was_cut_short_is_not_used(void **state)
{
    shell("echo >a/b/id_rsa");
    start("a new key");
    assert_int_equal(ftruncate(cache.index_file, 100), 0);
    assert_int_equal(ftruncate(cache.tables_file, lseek(cache.tables_file, -PK_PAGE_BYTES, SEEK_END)), 0);
    assert_false(start("the cut"));
}

static void an_index_in_use_is_left_alone(void **state)
{
    pid_t child = fork();
    if (child == 0)
        _exit(!searches_whole());
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void tables_in_use_outlast_the_next_start(void **state)
{
    AUTO_PLAN struct plan running = {0};
    prepare(&running);
    expect_success(start_cache_compile(&cache, &running));
    const struct pk_tables_header *tables = running.compiled.tables;
    AUTO_BUFFER struct buffer before = {0};
    buffer_add(&before, tables, tables->bytes);
    policy = "{}";
    assert_false(start("a new policy"));
    assert_memory_equal(tables, before.bytes, before.length);
}

static void random_changes_are_followed(void **state)
{
    static const char *const places[] = {"a",      "a/b",        "c",        "c/b",
                                         "vendor", "a/b/vendor", "../other", "../other/b"};
    static const char *const changes[] = {
        "mkdir -p $1",     "mkdir -p $1/b",          "mv -T $1 $2",     "mv $1 $2/", "rm -r $1",
        "echo >$1/id_rsa", "ln -s ../notes $1/.env", "mv $1/id_rsa $2/"};
    for (int round = 0; round < 40; round++) {
        AUTO_BUFFER struct buffer script = {0};
        for (int step = 0; step < 8; step++)
            buffer_format(&script, "set %s %s; %s 2>/dev/null; ", random_item(places), random_item(places),
                          random_item(changes));
        buffer_add_string(&script, "true");
        shell(script.bytes);
        start(script.bytes);
    }
    assert_false(searches_whole());
}

#define WITH_CACHE(test) cmocka_unit_test_setup_teardown(test, warm_up, close_cache)

int main(void)
{
    // The index does not trust every file system, such as a container's overlay.
    setenv("TMPDIR", "/dev/shm", true);
    const struct CMUnitTest tests[] = {
        WITH_CACHE(a_change_that_matters_is_compiled),
        WITH_CACHE(ordinary_work_needs_no_compiling_and_no_whole_search),
        WITH_CACHE(whose_a_lock_file_is_counts_and_a_run_alone_does_not),
        WITH_CACHE(the_policy_the_variables_and_the_workspace_are_inputs),
        WITH_CACHE(another_directory_under_the_same_name_is_searched),
        WITH_CACHE(nothing_is_missed_when_events_overflow),
        WITH_CACHE(a_file_that_was_cut_short_is_not_used),
        WITH_CACHE(an_index_in_use_is_left_alone),
        WITH_CACHE(tables_in_use_outlast_the_next_start),
        WITH_CACHE(random_changes_are_followed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "sandbox.h"
#include "support.h"
#include "tree.h"

#include "base/clock.h"
#include "daemon/state/retries.h"

#define TRIPS(name) "TRIPWIRE tripwires." name

static struct verdict run(const char *line)
{
    AUTO_FREE char *file = format_string("/usr/bin/%.*s", (int)strcspn(line, " "), line);
    tree_program(file);
    return sandbox_exec(file, line, 0, &(struct pk_task){0});
}

static struct verdict read_file(const char *path)
{
    return query_path(sandbox_rules(), path, PK_KIND_FILE, false);
}

static void no_exception_or_audit_mode_lifts_a_tripwire(void **state)
{
    for (int audits = 0; audits <= 1; audits++) {
        sandbox_begin();
        sandbox.context.audits = audits;
        expect_success(sandbox_compile(
            "{'network': {'egress': 'allow', 'allow': ['unix:/run']}, 'actions': {'git push': 'allow'}, "
            "'tripwires': ["
            "{'name': 'key', 'path': 'decoy.pem'}, {'name': 'vault', 'path': '/vault'}, {'name': 'push', "
            "'command': 'git push'},"
            "{'name': 'net', 'connect': '192.0.2.0/24'}, {'connect': 'unix:/run/docker.sock'}]}",
            "{'filesystem': {'allowedWritePaths': ['/vault/open']}}"));
        expect_paths({WS "/a/decoy.pem", TRIPS("key")}, {"/vault/open/file", TRIPS("vault")},
                     {WS "/other.pem", ALLOW});
        expect_verdict(run("git -C . push origin"), TRIPS("push"), "push");
        expect_verdict(run("git status"), ALLOW, "status");
        expect_verdict(sandbox_connect("192.0.2.9:80", NULL), TRIPS("net"), "address");
        expect_verdict(sandbox_connect("198.51.100.9:80", NULL), ALLOW, "other address");
        expect_verdict(sandbox_connect("unix:/run/docker.sock", NULL), "TRIPWIRE tripwires[4]", "socket");
        assert_false(read_file("/vault/x").audited);
        assert_int_equal(read_file("/vault/x").response, PK_RESPONSE_ALERT);
    }
}

static void the_strongest_response_decides(void **state)
{
    given("{'tripwires': [{'name': 'a', 'path': '/x/y/z', 'response': 'kill'}, {'name': 'b', 'path': '/x/y', "
          "'response': 'freeze'},"
          "{'name': 'c', 'path': '/x'}]}");
    expect_paths({"/x/y/z", TRIPS("a")}, {"/x/y/1", TRIPS("b")}, {"/x/1", TRIPS("c")});
    assert_int_equal(read_file("/x/y/z").response, PK_RESPONSE_KILL);
    assert_int_equal(read_file("/x/y/1").response, PK_RESPONSE_FREEZE);
}

static void a_tripwire_is_never_quiet_and_cannot_be_moved_away(void **state)
{
    given("{}");
    assert_true(read_file(HOME "/.netrc").quiet);
    given("{'tripwires': [{'name': 'a', 'path': '~/.netrc'}, {'path': 'conf/decoy'}]}");
    assert_false(read_file(HOME "/.netrc").quiet);
    expect_verdict(query_move(sandbox_rules(), WS "/conf", WS "/other", PK_KIND_DIRECTORY), BLOCKED,
                   "its directory");
    expect_verdict(query_move(sandbox_rules(), WS "/src", WS "/other", PK_KIND_DIRECTORY), ALLOW, "another");
}

static void no_policy_hides_an_attempt_from_the_ceilings_tripwire(void **state)
{
    given("{'filesystem': {'blockedReadPaths': ['/a']}, 'commands': {'denylist': ['nc', 'ssh']},"
          "'tripwires': [{'name': 'weak', 'path': '/b'}, {'name': 'strong', 'path': '/c', 'response': "
          "'kill'}]}");
    expect_success(sandbox_add_ceiling(
        "{'filesystem': {'blockedReadPaths': ['/a']}, 'tripwires': [{'name': 't', 'path': 'decoy', "
        "'response': 'freeze'}, {'name': 't', 'command': 'nc'},"
        "{'name': 't', 'connect': '192.0.2.1'}, {'name': 't', 'connect': 'a.example:443'}]}"));
    const char *tripped = "TRIPWIRE ceiling:tripwires.t";
    expect_paths({"/a/decoy", tripped}, {"/b/decoy", tripped}, {"/c/decoy", TRIPS("strong")},
                 {"/a/other", BLOCKED " filesystem.blockedReadPaths[0]"});
    expect_verdict(run("nc -l"), tripped, "nc");
    expect_verdict(run("ssh host"), "COMMAND_DENIED commands.denylist[1]", "ssh");
    expect_verdict(sandbox_connect("192.0.2.1:80", NULL), tripped, "address");
    expect_verdict(query_name(sandbox_rules(), "a.example").verdict, tripped, "name");
    expect_verdict(query_name(sandbox_rules(), "b.example").verdict, "EGRESS_DENIED network.egress",
                   "other name");
}

static void a_name_trips_at_its_look_up_unless_another_port_is_allowed(void **state)
{
    given("{'network': {'allow': ['b.example', 'c.example']}, 'tripwires': [{'name': 'a', 'connect': "
          "'a.example:22'},"
          "{'name': 'b', 'connect': 'b.example:22'}, {'name': 'c', 'connect': 'c.example'}]}");
    expect_verdict(query_name(sandbox_rules(), "a.example").verdict, TRIPS("a"), "refused anyway");
    expect_verdict(query_name(sandbox_rules(), "c.example").verdict, TRIPS("c"), "every port");
    assert_false(query_name(sandbox_rules(), "c.example").may_forward);
    assert_true(query_name(sandbox_rules(), "b.example").may_forward);
    expect_verdict(sandbox_connect("192.0.2.1:22", "b.example"), TRIPS("b"), "its port");
    expect_verdict(sandbox_connect("192.0.2.1:443", "b.example"), ALLOW, "another port");
}

static void mistakes_are_named(void **state)
{
    static const struct {
        const char *policy, *message;
    } cases[] = {
        {"{'tripwires': {}}", "must be a list of objects"},
        {"{'tripwires': ['/x']}", "a tripwire must be an object"},
        {"{'tripwires': [\n{'name': 'a'}]}", ":2: a tripwire needs exactly one of"},
        {"{'tripwires': [{'path': '/a', 'command': 'b'}]}", "exactly one of"},
        {"{'tripwires': [{'pth': '/a'}]}", "did you mean \"path\"?"},
        {"{'tripwires': [{'path': '/a', 'path': '/b'}]}", "duplicate key"},
        {"{'tripwires': [{'path': '/a', 'response': 'stop'}]}", "\"alert\", \"freeze\" or \"kill\""},
        {"{'tripwires': [{'path': '/a', 'response': ''}]}", "\"alert\", \"freeze\" or \"kill\""},
        {"{'tripwires': [{'path': '/a', 'name': 7}]}", "\"name\" must be a string"},
        {"{'tripwires': [{'path': 7}]}", "\"path\" must be a string"},
        {"{'tripwires': [{'path': '!/a'}]}", "only a blocking list takes an exception"},
        {"{'tripwires': [{'connect': '192.0.2.1:53'}]}", "DNS goes to picket's resolver"},
        {"{'retries': 3}", "must be an object"},
        {"{'retries': {}}", "\"retries.max\" must be a whole number"},
        {"{'retries': {'max': 2.5}}", "whole number"},
        {"{'retries': {'max': 2, 'withinSeconds': 0}}", "\"retries.withinSeconds\" must be"},
        {"{'retries': {'max': 2, 'within': 5}}", "unknown key \"within\""},
    };
    each_case(item, cases) {
        sandbox_begin();
        expect_refusal(sandbox_compile(item->policy, NULL), item->message);
    }
}

static void a_storm_is_reported_once_and_a_slow_drip_never(void **state)
{
    static const struct {
        uint64_t denial, second, count, passing;
    } steps[] = {
        {1, 100, 1, 0},  {1, 104, 1, 0},  {1, 108, 1, 0},
        {1, 112, 1, 0},  {1, 116, 1, 0},                   // Never 4 within 10 s.
        {2, 116, 3, 0},  {1, 117, 5, 1},                   // Each is counted apart.
        {1, 118, 99, 0}, {1, 127, 99, 0}, {1, 136, 99, 0}, // The same storm.
        {1, 146, 2, 0},  {1, 147, 9, 1},                   // Another, after a rest.
    };
    struct retry_counter counter = {{.most = 3, .seconds = 10}};
    each_case(step, steps)
        expect(retries_count(&counter, step->denial, step->second * NS_PER_SECOND, step->count) ==
                   step->passing,
               "step %d", (int)(step - steps));
    uint64_t passing = 0;
    for (uint64_t other = 10; other < 2000 && !passing; other++)
        passing = retries_count(&counter, other, 200 * NS_PER_SECOND + other, 1) +
                  (other % 100 ? 0 : retries_count(&counter, 3, 200 * NS_PER_SECOND + other, 1));
    assert_int_equal(passing, 1);
    assert_true(counter.denials.count <= 256);
    retries_free(&counter);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_exception_or_audit_mode_lifts_a_tripwire),
        cmocka_unit_test(the_strongest_response_decides),
        cmocka_unit_test(a_tripwire_is_never_quiet_and_cannot_be_moved_away),
        cmocka_unit_test(no_policy_hides_an_attempt_from_the_ceilings_tripwire),
        cmocka_unit_test(a_name_trips_at_its_look_up_unless_another_port_is_allowed),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(a_storm_is_reported_once_and_a_slow_drip_never),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

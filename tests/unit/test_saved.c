// What one daemon saves of a sandbox, for the next.
#include "support.h"

#include "daemon/state/saved.h"

// Every key that the last release could write.
static const char released[] =
    "{'kind': 'attach', 'name': 'web', 'command': ['sh', '-c', 'x'], 'labels': {'team': 'a'}, "
    "'policy': {'retries': {'max': 3}}, 'policyFile': '/p.json', 'policyHash': 'ab', 'profiles': ['git'], "
    "'context': {'audits': true, 'dryRun': true}, 'commits': ['c0'], 'containerId': 'c1', 'isSilent': true, "
    "'ownerUid': 1000, 'uid': 0, 'startedMs': 5, 'generation': 2, 'logAfter': 7, 'launcherStart': 0, "
    "'callerCgroup': '/a', 'cgroup': '/a/\\\\xff', 'isStarting': true, 'cgroupId': '18446744073709551615', "
    "'tableBytes': 4096, 'tables': '9007199254740993', 'expiresNs': '11', 'grants': [{'untilMs': 9}], "
    "'ceiling': {}, 'ceilingHost': {'home': '/h'}, 'ceilingSinceMs': 0, 'fleet': {'bundle': 3}, "
    "'fleetSinceMs': 12, 'fleetExpiresNs': '13', 'fleetTables': '1', 'auditedTables': '14', "
    "'isCeilingUnlogged': true, 'limits': {'cpus': {'amount': 0.5, 'rule': 'ceiling:limits.cpus'}}, "
    "'limitsReached': {'scratchMB': true}, 'limitCounts': {'oom_kill': 1, 'max': 2, 'nr_throttled': 3}, "
    "'cgroupSettings': {'cpu.max': {'managers': 'max 100000', 'set': '50000 100000'}, "
    "'memory.max': {'managers': 'max', 'set': '1'}, 'memory.swap.max': {'managers': 'max', 'set': '0'}, "
    "'pids.max': {'managers': '9'}}, 'watchedBytes': 15, 'headroomAtStart': 0, 'hasUnsetLimits': true, "
    "'isCutOff': true, 'approvals': [{'approval': 'k3f9x2m7q4', 'key': 'fedcba9876543210', "
    "'state': 'approved', 'requested': 't', 'target': '/g', 'cwd': '/', 'argv': ['g'], 'rule': 'r', "
    "'byUid': 0, 'by': 'root', 'sudoUser': 'a'}], 'toldAfter': 16, 'toldDenials': 17, 'freeze': true, "
    "'kill': true, 'expired': true, 'endReason': 'launcher-gone', 'status': 0, 'denials': 0, "
    "'denialsLost': 18, 'allowedLost': 19}";

static void all_that_the_last_release_saved_is_loaded_and_saved_again(void **state)
{
    AUTO_JSON cJSON *before = parsed(released);
    AUTO_SAVED struct saved loaded, copy;
    saved_from_json(&loaded, before);
    saved_copy(&copy, &loaded);
    AUTO_JSON cJSON *after = saved_to_json(&copy);
    AUTO_FREE char *text = json_text(after);
    expect(cJSON_Compare(before, after, true), "it became %s", text);

    assert_true(copy.is_attached && copy.audits && copy.has_only_mocks);
    expect_text(copy.cgroup, "/a/\xff");
    assert_int_equal(copy.tables, 9007199254740993);
    assert_int_equal(copy.end_reason, END_LAUNCHER_GONE);
    assert_int_equal(copy.limits[LIMIT_PROCESSES].counted_before, 2);
    expect_text(copy.settings[FILE_CPU_MAX].set, "50000 100000");
    assert_int_equal(copy.approvals.items[0].key, 0xfedcba9876543210);
    assert_int_equal(copy.approvals.items[0].state, APPROVAL_APPROVED);
}

static void what_is_missing_is_not_taken_for_zero(void **state)
{
    AUTO_SAVED struct saved saved;
    saved_from_json(&saved, NULL);
    AUTO_JSON cJSON *described = json_object();
    saved_describe(&saved, described,
                   STRINGS("name", "uid", "status", "endReason", "ceilingSinceMs", "logAfter"));
    AUTO_FREE char *text = json_text(described);
    expect_text(text, "{\"logAfter\":0}");
}

static void reading_some_members_leaves_the_rest(void **state)
{
    AUTO_JSON cJSON *json = parsed(released), *request = parsed("{'context': {}, 'ownerUid': 0}");
    AUTO_SAVED struct saved saved;
    saved_from_json(&saved, json);
    saved_read(&saved, request, STRINGS("context", "policy"));
    assert_false(saved.audits || saved.has_only_mocks);
    assert_non_null(json_member(saved.policy, "retries"));
    assert_int_equal(saved.owner, 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_that_the_last_release_saved_is_loaded_and_saved_again),
        cmocka_unit_test(what_is_missing_is_not_taken_for_zero),
        cmocka_unit_test(reading_some_members_leaves_the_rest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

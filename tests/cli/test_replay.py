"""replay --policy and --recorded-policy, on logs of another machine. tests/kernel has them on real ones."""

import pytest
from recording import HOME, WS, Recording, at

DATA = {"filesystem": {"allowedReadPaths": ["/data"]}}
OPEN = {"network": {"egress": "allow"}}


def replay(desk, log, policy=None, *flags):
    choice = ["--recorded-policy"] if policy is None else ["--policy", desk.policy(policy)]
    words = ["replay", desk.log(log), *choice, *flags]
    found = desk.json(*words, status=None)
    desk.picket(*words, status=1 if found["changed"] else 0)
    assert len(found["changed"]) == found["counts"]["changed"]
    return found


def assert_replays(desk, log, policy, changed=(), unknown=()):
    """`changed` has pairs of a record and its new verdict. The recorded policy must change nothing."""
    assert replay(desk, log)["changed"] == []
    found = replay(desk, log, policy)
    verdicts = [(change.pop("replayed")["verdict"], change) for change in found["changed"]]
    assert sorted(verdicts, key=lambda pair: pair[1]["ts"]) == [
        (verdict, record) for record, verdict in changed
    ]
    assert [entry.get("ts") for entry in found["unknown"]] == [record["ts"] for record in unknown]
    return [entry["reason"] for entry in found["unknown"]]


def test_changes_are_listed_both_ways_with_the_new_rule(desk):
    log = Recording(DATA)
    log.file("read", f"{WS}/a")
    read = log.file("read", "/data/a")
    write = log.file("write", "/out/b", "deny", count=3)
    log.file("read", f"{HOME}/.ssh/id", "deny")
    log.act("process", "mount", "CAP_SYS_ADMIN", "deny")
    policy = {"filesystem": {"allowedWritePaths": ["/out"]}}
    found = replay(desk, log, policy)
    denied = {"verdict": "deny", "class": "SCOPE_ESCAPE", "rule": "filesystem.allowedReadPaths"}
    allowed = {"verdict": "allow", "rule": "filesystem.allowedWritePaths[0]"}
    assert found["changed"] == [read | {"replayed": denied}, write | {"replayed": allowed}]
    assert [found["counts"][name] for name in ("same", "fixed", "unknown")] == [2, 1, 0]
    shown = desk.picket("replay", desk.log(log), "--policy", desk.policy(policy), status=1).stdout
    assert "allow -> deny   read /data/a  (SCOPE_ESCAPE, filesystem.allowedReadPaths)" in shown
    assert "deny  -> allow  write /out/b (3 times)" in shown
    assert shown.endswith("2 would change, 3 would not, 0 unknown\n")
    assert_replays(desk, log, DATA)
    assert [change["op"] for change in replay(desk, log, policy, "--class", "SCOPE_ESCAPE")["changed"]] == [
        "write"
    ]


def test_a_verdict_that_the_recorded_policy_does_not_give_is_found(desk):
    log = Recording()
    log.file("read", "/data/a")
    log.exec("git status", "deny")
    log.net("connect", "192.0.2.1:443")
    assert [change["replayed"]["verdict"] for change in replay(desk, log)["changed"]] == [
        "deny",
        "allow",
        "deny",
    ]


def test_symlinks_are_the_recorded_machines_and_not_this_ones(desk):
    (desk.out / "here").symlink_to("/data/here")
    policy = {"filesystem": {"allowedReadPaths": ["/link", str(desk.out / "here")]}}
    log = Recording(policy, facts={"/link": {"link": "/data/there"}})
    log.file("read", "/data/there/a")
    log.file("read", "/data/here/a", "deny")
    assert_replays(desk, log, policy)
    assert_replays(desk, log, {"filesystem": {"allowedReadPaths": [desk.out / "here/a"]}}, [(log[1], "deny")])


def test_the_recorded_ceiling_and_host_profiles_hold(desk):
    log = Recording(
        {"profiles": ["site"]},
        hostProfiles={"site": {"filesystem": {"allowedReadPaths": ["/site"]}}},
        ceiling={"filesystem": {"blockedReadPaths": ["~/vault"]}, "network": {"deny": ["192.0.2.1"]}},
        ceilingHost={"home": "/real", "facts": {"/real/vault": {"link": "/data/vault"}}},
    )
    log.file("read", "/site/a")
    log.file("read", "/data/vault/a", "deny")
    log.net("connect", "192.0.2.1:443", "deny")
    other = log.file("read", "/data/other", "deny")
    assert_replays(desk, log, {"profiles": ["site"]} | DATA | OPEN, [(other, "allow")])


def test_reloads_and_grants_are_followed(desk):
    log = Recording()
    before = log.file("read", "/data/a", "deny")
    log.change("reload", policy=DATA)
    log.file("read", "/data/b")
    log.change("grant", kind="write", target="/out", until=at(log.seconds + 25))
    log.file("write", "/out/during")
    log.file("write", "/out/expired", "deny")
    log.change("grant", kind="write", target="/out", until=at(9000))
    log.change("reload", policy={})
    log.file("write", "/out/reloaded", "deny")
    assert_replays(desk, log, DATA, [(before, "allow")])


def test_a_denial_just_after_a_change_may_be_by_the_earlier_rule(desk):
    log = Recording()
    log.change("reload", policy={"filesystem": {"blockedReadPaths": ["/data"]}})
    for after in (0.4, 10):
        log.file("read", "/data/a", "deny", rule="filesystem.allowedReadPaths", after=after)
    counts = replay(desk, log)["counts"]
    assert (counts["same"], counts["deniedByAnotherRule"]) == (2, 1)


def test_a_record_dated_just_after_a_change_may_be_of_before(desk):
    log = Recording()
    log.change("reload", policy=DATA)
    soon = log.file("read", "/data/a", "deny", after=0.4)
    late = log.file("read", "/data/b", "deny")
    found = replay(desk, log)
    assert [[entry["ts"] for entry in found[key]] for key in ("unknown", "changed")] == [
        [soon["ts"]],
        [late["ts"]],
    ]


def test_a_duration_counts_from_the_start(desk):
    log = Recording({"identity": {"durationMinutes": 1}})
    log.file("read", f"{WS}/a")
    middle = log.file("read", f"{WS}/b", after=30)
    late = log.file("read", f"{WS}/c", "deny", class_="EXPIRED", after=19.9)
    assert_replays(desk, log, {}, [(late, "allow")])
    assert_replays(desk, log, {"identity": {"durationMinutes": 0.5}}, [(middle, "deny")])


def test_an_audit_run_shows_what_a_policy_would_still_deny(desk):
    log = Recording(audits=True)
    opened = log.file("read", "/data/a", "audit")
    log.file("read", "/other/a", "audit")
    log.file("read", f"{HOME}/.ssh/id", "deny")
    assert_replays(desk, log, DATA, [(opened, "allow")])


def test_what_a_tripped_sandbox_tried_is_judged_only_if_the_trip_is_gone(desk):
    def wired(response):
        return {"tripwires": [{"name": "bait", "path": "./bait", "response": response}]}

    log = Recording(wired("freeze"))
    bait = log.file("read", f"{WS}/bait", "deny", class_="TRIPWIRE", rule="tripwires.bait", response="freeze")
    after = log.file("read", f"{WS}/a", "deny", class_="TRIPWIRE", rule="tripped")
    assert_replays(desk, log, wired("kill"))
    assert_replays(desk, log, wired("alert"), [(after, "allow")])
    assert_replays(desk, log, {}, [(bait, "allow"), (after, "allow")])


def test_a_retry_cap_stops_a_sandbox_only_while_the_attempt_is_denied(desk):
    capped = {"retries": {"max": 3, "withinSeconds": 10, "response": "kill"}}
    log = Recording(capped)
    last = log.file("read", "/data/a", "deny", class_="RETRY_EXHAUSTED", rule="retries", response="kill")
    after = log.file("read", f"{WS}/a", "deny", class_="TRIPWIRE", rule="tripped")
    assert_replays(desk, log, capped)
    assert_replays(desk, log, {}, [(after, "allow")])
    assert_replays(desk, log, capped | DATA, [(last, "allow"), (after, "allow")])


def test_the_type_of_a_file_counts(desk):
    log = Recording()
    log.file("read", f"{WS}/.env", fileType="directory")
    log.file("read", f"{WS}/sub/.env", "deny")
    log.file("rename", f"{WS}/b", to=f"{WS}/a")
    moved = log.file("rename", f"{WS}/a", to=f"{WS}/c", fileType="directory")
    assert_replays(desk, log, {"filesystem": {"blockedWritePaths": ["a/keep"]}}, [(moved, "deny")])


def test_a_new_allowlist_learns_where_programs_are_from_their_execs(desk):
    log = Recording()
    log.exec("sh -c work", target="/usr/bin/dash")
    log.exec("tar c .", pid=101, ppid=100)
    log.exec("lua x.lua", target="/usr/bin/lua5.4", pid=102, ppid=100)
    log.exec("git status", pid=103, ppid=100)
    push = log.exec("git push", pid=104, ppid=100)
    planted = log.exec("jq .", target=f"{WS}/jq", pid=105, ppid=100)
    alias = log.exec("awk 1", target="/usr/bin/mawk", pid=106, ppid=100)
    policy = {"commands": {"allowlist": ["tar", "lua", "git status", "jq", "awk"]}}
    (reason,) = assert_replays(desk, log, policy, [(push, "deny"), (planted, "deny")], [alias])
    assert "PATH" in reason


def test_a_denied_program_is_known_by_its_file_and_a_program_must_be_readable(desk):
    log = Recording(DATA)
    linked = log.exec("./innocent", target=f"{WS}/innocent", fileId="13:100", pid=101)
    log.exec("./other", target=f"{WS}/other", fileId="14:100", pid=102)
    outside = log.exec("/data/tool", target="/data/tool", pid=103)
    assert_replays(desk, log, {"commands": {"denylist": ["git"]}}, [(linked, "deny"), (outside, "deny")])


def test_helpers_and_approvals_follow_the_lineage(desk):
    policy = {"commands": {"allowlist": ["git log"]}, "actions": {"push": "requires-approval"}}
    log = Recording(policy)
    log.exec("sh", target="/usr/bin/dash")
    log.exec("git gc", "deny", pid=101, ppid=100)
    log.exec("git push", "deny", approval="a1", pid=102, ppid=100)
    log.exec("git push", approval="a1", pid=103, ppid=100)
    log.exec("git gc", pid=104, ppid=103)
    log.exec("git send-pack", pid=105, ppid=103)
    log.exec("git send-pack", "deny", pid=106, ppid=100)
    orphan = log.exec("git gc", pid=108, ppid=107)
    log.exec("git log", pid=110, ppid=109)
    (reason,) = assert_replays(desk, log, policy, unknown=[orphan])
    assert "ancestor" in reason


def test_an_internal_command_follows_its_parent(desk):
    policy, reset = {
        "commands": {"denylist": ["git reset --hard"]}
    }, "git reset --hard -q --no-recurse-submodules"
    log = Recording()
    log.exec("sh", target="/usr/bin/dash")
    log.exec("git stash", pid=101, ppid=100)
    log.exec(reset, pid=102, ppid=101)
    log.exec("sh", target="/usr/bin/dash", pid=103, ppid=101)
    from_hook = log.exec(reset, pid=104, ppid=103)
    direct = log.exec(reset, pid=105, ppid=100)
    assert_replays(desk, log, policy, [(from_hook, "deny"), (direct, "deny")])


def test_a_helper_whose_parents_exec_was_pruned_is_unknown(desk):
    policy = {"commands": {"allowlist": ["git log"]}}
    log = Recording(policy)
    loss = log.add("loss", "pruned", count=0, allowed=40)
    helper = log.exec("git gc", rule="commands.helpers", pid=104, ppid=103)
    listed = log.exec("git log", rule="commands.allowlist[0]", pid=105, ppid=103)
    assert_replays(desk, log, {"commands": {"allowlist": []}}, [(listed, "deny")], [loss, helper])


def test_a_script_is_judged_with_the_interpreter_that_later_records_show(desk):
    log = Recording()
    log.exec("sh", target="/usr/bin/dash")
    log.exec("./jest", target=f"{WS}/jest", script=True, pid=101, ppid=100)
    node = log.exec("node ./jest", pid=101, exe="/usr/bin/env")
    script = log.exec("./build", target=f"{WS}/build", script=True, pid=102, ppid=100)
    log.file("read", f"{WS}/build", pid=102, exe="/usr/bin/dash")
    silent = log.exec("./idle", target=f"{WS}/idle", script=True, pid=103, ppid=100)
    for allowlist, changed, unknown in [
        (["node", "sh"], [], [silent]),
        (["node"], [(script, "deny")], [silent]),
        (["./build", "./idle"], [(node, "deny")], []),
        (["./*"], [], []),
    ]:
        assert_replays(desk, log, {"commands": {"allowlist": allowlist}}, changed, unknown)


def test_an_unlisted_script_is_recorded_as_its_interpreter(desk):
    log = Recording({"commands": {"allowlist": ["sh"]}})
    build = log.exec("/bin/sh -e ./build x", target="/usr/bin/dash", step="commit")
    perl = log.exec(
        "/usr/bin/perl ./gen", "deny", target="/usr/bin/perl", step="interpreter", pid=101, ppid=100
    )
    assert_replays(desk, log, {"commands": {"allowlist": ["./build"]}})
    assert_replays(desk, log, {"commands": {"allowlist": ["./gen"]}}, [(build, "deny"), (perl, "allow")])


def test_cut_and_redacted_arguments_are_unknown_only_where_a_rule_could_match_them(desk):
    log = Recording()
    cut = log.exec("git -c a=" + "b" * 4086, argvCut=True, pid=101)
    redacted = log.exec("git [redacted]", redacted=True, pid=102)
    log.exec("git log " + "b" * 4087, argvCut=True, pid=103)
    log.exec("make [redacted]", redacted=True, pid=104)
    push = log.exec("git push https://[redacted]@example.com", redacted=True, pid=105)
    reasons = assert_replays(desk, log, {"actions": {"push": "deny"}}, [(push, "deny")], [cut, redacted])
    assert "cut" in reasons[0] and "redacted" in reasons[1]


def test_a_denied_option_is_found_past_a_redacted_word_that_cannot_be_it(desk):
    log = Recording()
    forced = log.exec("git push https://a:[redacted]@example.com -qf", redacted=True, pid=101)
    log.exec("git push https://a:[redacted]@example.com main", redacted=True, pid=102)
    hidden = log.exec("git push [redacted]", redacted=True, pid=103)
    assert_replays(desk, log, {"commands": {"denylist": ["git push --force"]}}, [(forced, "deny")], [hidden])


def test_destinations_are_judged_by_address_name_and_listener(desk):
    allow = ["api.example.com:443", "localhost", "unix:/run/db.sock"]
    log = Recording({"network": {"allow": allow, "mocks": {"mock.example.com:80": "127.0.0.1:9000"}}})
    api = log.net("connect", "192.0.2.1:443", name="api.example.com")
    lookup = log.net("resolve", "cdn.example.com", "deny")
    log.net("listen", "0.0.0.0:3000")
    caller = log.net("accept", "192.0.2.9:3000", "deny")
    log.net("connect", "[::1]:3000", rule="network.allow[1]")
    database = log.net("connect", "127.0.0.1:5432", rule="network.allow[1]")
    log.net("connect", "unix:@own", rule="baseline:own-listener")
    socket = log.net("connect", "unix:/run/db.sock", rule="network.allow[2]")
    mock = log.net("connect", "240.1.2.3:80", name="mock.example.com", mocked=True)
    policy = {"network": {"allow": ["cdn.example.com", "mock.example.com"], "listen": ["0.0.0.0:3000"]}}
    changed = [(api, "deny"), (lookup, "allow"), (caller, "allow"), (database, "deny"), (socket, "deny")]
    assert_replays(desk, log, policy, [*changed, (mock, "allow")])


@pytest.mark.parametrize(
    "policy, rule",
    [
        ({"filesystem": {"blockedReadPaths": ["/etc/hosts"]}}, "filesystem.blockedReadPaths[0]"),
        ({"filesystem": {"blockedReadPaths": ["/data", "*.pem"]}}, "filesystem.blockedReadPaths[1]"),
        ({"filesystem": {"blockedWritePaths": ["/dev"]}}, "filesystem.blockedWritePaths[0]"),
        ({"baseline": False}, "filesystem.allowedReadPaths"),
        ({"filesystem": {"blockedReadPaths": ["/data", "src/*.pem", "*.key"]}}, None),
    ],
)
def test_a_policy_that_narrows_the_baseline_is_reported_as_unknown(desk, policy, rule):
    log = Recording({"filesystem": {"blockedReadPaths": ["*.key"]}})
    log.file("read", f"{WS}/a")
    rules = [entry["reason"].split()[0] for entry in replay(desk, log, policy)["unknown"]]
    assert rule in rules if rule else rules == []


def test_losses_and_what_cannot_be_read_are_unknown(desk):
    log, headless = Recording(), Recording(sandbox="other")
    future = Recording({"fromTheFuture": 1}, sandbox="future", version="9.0")
    unknown = [log.add("loss", "overflow", count=7, allowed=5), log.act("dream", "call", "x")]
    unknown += [log.file("read", None), headless.file("read", "/a"), future.file("read", "/a")]
    whole = [*log, *headless[1:], *future]
    reasons = assert_replays(desk, whole, {}, unknown=unknown)
    assert all(
        map(str.count, reasons, ["lost", "kind of action", "lacks", "no start record", "fromTheFuture"])
    )
    assert replay(desk, whole, {})["lost"] == 12
    done = desk.picket("replay", desk.log(whole), "--recorded-policy")
    assert "7 denied and 5 allowed actions: records were lost" in done.stdout and "picket 9.0" in done.stderr


def test_bad_input_is_never_taken_for_no_change(desk):
    log = Recording()
    log.file("read", f"{WS}/a")
    for records, flags, cause in [
        (log[1:], ["--policy", desk.policy({})], "no start record"),
        (log, ["--policy", desk.policy({"filesystm": {}})], "filesystem"),
        (log, ["--policy", desk.policy({"profiles": ["absent"]})], "no such profile"),
        (log, ["--policy", desk.policy({}), "--recorded-policy"], "not both"),
    ]:
        done = desk.picket("replay", desk.log(records), *flags, status=2)
        assert cause in done.stderr and done.stdout == ""


def test_an_exec_under_a_policy_that_does_not_compile_keeps_its_reason(desk):
    log = Recording()
    log.exec("./build", target=f"{WS}/build", script=True)
    log.change("reload", policy={"novel": 1})
    log.exec("/bin/sh ./build", target="/usr/bin/dash", step="commit")
    for _ in range(3):
        log.change("reload", policy={})
        log.file("read", f"{WS}/a", pid=101)
    (unknown,) = replay(desk, log)["unknown"]
    assert unknown["reason"].startswith("the recorded policy cannot be compiled")

"""What tests/kernel/check_log takes for a difference between the kernel and replay: one record is enough."""

import runpy

import pytest
from desk import TOP
from recording import WS, Recording

differences = runpy.run_path(str(TOP / "tests/kernel/check_log"))["differences"]
DATA = {"filesystem": {"allowedReadPaths": ["/data"]}}
UNREADABLE = "filesystem.allowedReadPaths"


def kinds(desk, log):
    return list(differences(desk.json("replay", desk.log(log), "--recorded-policy", status=None)))


@pytest.mark.parametrize(
    "target, change, kind",
    [
        (f"{WS}/7", {"verdict": "deny", "class": "SCOPE_ESCAPE", "rule": UNREADABLE}, "changed"),
        ("/data/7", {"verdict": "allow"}, "changed"),
        ("/data/7", {"rule": "filesystem.blockedReadPaths[0]"}, "denied by another rule"),
        ("/data/7", {"target": "relative"}, "unknown"),
    ],
)
def test_one_record_in_thousands_fails_the_check(desk, target, change, kind):
    log = Recording()
    # More than replay lists, so that they could crowd out an unknown that matters.
    for _ in range(1100):
        log.add("loss", "overflow", count=1, allowed=0)
    for number in range(1100):
        log.file("read", f"{WS}/{number}")
        log.file("read", f"/data/{number}", "deny", rule=UNREADABLE)
    assert kinds(desk, log) == []
    next(record for record in log if record.get("target") == target).update(change)
    assert kinds(desk, log) == [kind]


def test_the_earlier_policys_verdict_passes_only_before_a_change_or_after_a_crash_during_it(desk):
    def denied_around_a_reload(seconds, *between):
        log = Recording()
        log.change("reload", policy=DATA)
        changed = log.seconds
        for op in between:
            log.add("sandbox", op)
        log.seconds = changed
        log.file("read", "/data/a", "deny", rule=UNREADABLE, after=seconds)
        return kinds(desk, log)

    assert denied_around_a_reload(-0.1) == []
    assert denied_around_a_reload(0.1) == ["unknown"]
    assert denied_around_a_reload(5) == ["changed"]
    assert denied_around_a_reload(5, "adopt") == []
    assert denied_around_a_reload(11, "adopt") == ["unknown"]
    # A daemon that wrote anything later had made the switch.
    assert denied_around_a_reload(5, "freeze", "adopt") == ["changed"]


def test_a_crash_explains_no_verdict_that_neither_policy_gives(desk):
    log = Recording()
    log.change("reload", policy=DATA)
    log.add("sandbox", "adopt")
    log.file("read", "/other/a", after=-5)
    assert kinds(desk, log) == ["changed"]


def test_a_change_that_needs_review_has_to_have_passed_one(desk):
    log = Recording()
    log.file("unlink", f"{WS}/.git/config")
    write = log.file("write", f"{WS}/.git/config", review="passed")
    assert kinds(desk, log) == []
    del write["review"]
    assert kinds(desk, log) == ["changed"]


def test_the_ceiling_is_named_for_a_watch_and_a_mock_and_for_nothing_else_that_the_policy_denies(desk):
    def recorded():
        return Recording(
            {"network": {"mocks": {"a.example": "127.0.0.1:80"}}},
            ceiling={"filesystem": {"blockedReadPaths": ["/vault"]}, "network": {"allow": []}},
        )

    blocked = {"class_": "BLOCKED_PATH", "rule": "ceiling:filesystem.blockedReadPaths[0]"}
    log = recorded()
    log.file("read", "/vault", "deny", fileType="directory", **blocked)
    log.net("connect", "127.0.0.1:80", "deny", rule="ceiling:network.egress")
    assert kinds(desk, log) == []
    log = recorded()
    log.file("read", "/vault/a", "deny", **blocked)
    log.file("read", "/other", "deny", fileType="directory", **blocked)
    log.net("connect", "127.0.0.1:81", "deny", rule="ceiling:network.egress")
    assert len(desk.json("replay", desk.log(log), "--recorded-policy")["deniedByAnotherRule"]) == 3


def test_an_orphans_denial_is_the_same_if_no_lineage_is_needed_to_explain_it(desk):
    log = Recording({"commands": {"allowlist": ["git log"]}})
    log.exec("git log")
    log.exec("git gc", "deny", rule="commands.allowlist", pid=108, ppid=107)
    assert kinds(desk, log) == []
    log.exec("git gc", rule="commands.helpers", pid=110, ppid=109)
    assert kinds(desk, log) == ["unknown"]


def test_a_fault_on_loopback_shows_that_the_listener_was_the_sandboxs(desk):
    log = Recording()
    log.net("connect", "127.0.0.1:1", "fault", class_="FAULT_INJECTED", rule="faults[0]")
    assert kinds(desk, log) == []
    log.net("connect", "192.0.2.1:1", "fault", class_="FAULT_INJECTED", rule="faults[0]")
    assert kinds(desk, log) == ["changed"]

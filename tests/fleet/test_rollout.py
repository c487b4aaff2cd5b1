"""`picket fleet apply`, `promote`, `rollback` and `sign`, against simulated hosts."""

import json
import subprocess

import pytest
from members import Admin, Member, blocking, place
from nats import PICKET, Fleet, wait_for
from wire import Client

NAMES = ("a", "b", "c")


@pytest.fixture
def admin(tmp_path, keep):
    return Admin(keep(Fleet(tmp_path, NAMES)))


def settle(admin, *members):
    """What each host's ceiling blocks, once it has the latest bundle."""
    admin.await_health(*(member.name for member in members))
    return [member.blocks() for member in members]


def test_a_rollout_goes_from_audit_through_canaries_to_all_and_back(admin, keep):
    assert place("b") < 10 < place("c") < 60 < place("a")
    hosts = [keep(Member(admin, name)) for name in NAMES]
    assert settle(admin, *hosts) == [None] * 3
    admin.apply(blocking("/old"))
    assert admin.apply(blocking("/new"), "--audit")["bundle"] == 2
    assert settle(admin, *hosts) == [["/old"]] * 3
    assert [host.blocks("audited.json") for host in hosts] == [["/new"]] * 3

    assert admin.do("promote", "--canary=10%")["meantFor"] == 1
    assert settle(admin, *hosts) == [["/old"], ["/new"], ["/old"]]
    assert [host.blocks("audited.json") for host in hosts] == [None] * 3
    admin.do("promote", "--canary", "60")
    assert settle(admin, *hosts) == [["/old"], ["/new"], ["/new"]]
    assert "use `picket fleet rollback`" in admin.refused("promote", "--canary=10%")
    assert admin.do("promote", "--wait=100")["counts"]["healthy"] == 3
    assert [host.blocks() for host in hosts] == [["/new"]] * 3
    assert "already enforced on all hosts" in admin.refused("promote")

    for number, words, expected in ((6, (), ["/old"]), (7, (), None), (8, ("--to=5",), ["/new"])):
        assert admin.do("rollback", *words)["bundle"] == number
        assert settle(admin, *hosts) == [expected] * 3
    assert [entry["action"] for entry in admin.do("history")[4:]] == [
        "promote",
        "rollback to 1",
        "rollback to no ceiling",
        "rollback to 5",
    ]
    assert "no bundle 99" in admin.refused("rollback", "--to=99")


def test_a_new_or_returning_host_gets_the_newest_content_that_is_meant_for_it(admin, keep):
    returning = keep(Member(admin, "a", {"pool": "gpu"}))
    folder = admin.file(
        {"workspace": {"root": "/srv"}, **blocking("/named")}, admin.fleet.top / "named/ci.json"
    ).parent
    admin.apply(blocking("/first"))
    assert settle(admin, returning) == [["/first"]]
    returning.kill()
    admin.apply(blocking("/base"), "--policies", folder)
    admin.apply(blocking("/gpu"), "--label=pool=gpu")
    admin.apply(blocking("/canary"), "--canary=10%")
    returning.start()
    hosts = [returning, keep(Member(admin, "b")), keep(Member(admin, "c", {"pool": "cpu"}))]
    assert settle(admin, *hosts) == [["/gpu"], ["/canary"], ["/base"]]
    assert [host.blocks("policies/ci.json") for host in hosts] == [["/named"]] * 3
    assert list(admin.hosts("--label=pool=gpu")) == ["a"]
    mistyped = admin.fleet.picket("fleet", "apply", admin.file({}), "--label=pool=gup")
    assert "meant for none of the hosts" in mistyped.stderr

    returning.kill()
    returning.settings["labels"] = {}
    returning.start()
    wait_for(lambda: returning.blocks() == ["/base"], "the new labels to count")


def test_a_host_keeps_the_last_good_bundle_and_says_why(admin, keep):
    host = keep(Member(admin, "a"))
    admin.apply(blocking("/older"))
    older = admin.stored()
    admin.apply(blocking("/good"))
    good = admin.stored()
    assert settle(admin, host) == [["/good"]]
    for raw, reason in (
        (good.replace(b"/good", b"/evil"), "altered"),
        (good.partition(b"\n")[2], "unsigned"),
        (older, "bundle 1 is older than the host's, 2"),
        (b"", "unsigned"),
    ):
        admin.store(raw)
        assert admin.await_state("a", "refused", reason)["bundle"] == 2
        assert host.blocks() == ["/good"]
        assert admin.fleet.picket("fleet", "status", status=1).stdout.count(reason)
        # Nothing that does not verify gets an administrator's signature.
        for words in (("promote",), ("rollback",), ("sign",), ("apply", admin.file({}))):
            assert "cannot be built on" in admin.refused(*words)
    assert admin.do("sign", "--force")["bundle"] == 3
    assert settle(admin, host) == [["/good"]]


def test_keys_are_rotated_without_a_gap(admin, keep):
    early, late = keep(Member(admin, "a")), keep(Member(admin, "b"))
    admin.apply(blocking("/before"))
    old, new = admin.public_key.with_suffix(""), admin.fleet.top / "new.key"
    admin.do("keygen", new)
    new_public = new.with_suffix(".key.pub").read_text()
    assert "never replaced" in admin.refused("keygen", new)
    assert "--trust" in admin.refused("sign", "--key", new)

    early.keys.write_text(f"\ufeff# The new key\r\n\r\n{new_public.strip()} since May")
    admin.apply(blocking("/both"), "--key", old, "--key", new)
    assert settle(admin, early, late) == [["/both"]] * 2
    admin.apply(blocking("/after"), "--key", new)
    admin.await_state("b", "refused", "which is not trusted")
    assert settle(admin, early) + [late.blocks()] == [["/after"], ["/both"]]
    late.keys.write_text(new_public)
    assert settle(admin, late) == [["/after"]]

    admin.apply(blocking("/retired"), "--key", old, "--trust", new.with_suffix(".key.pub"))
    admin.await_state("a", "refused", "which is not trusted")
    assert early.blocks() == ["/after"]


def test_of_administrators_who_apply_at_once_only_one_gets_each_number(admin):
    options = {"env": admin.fleet.env, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    commands = [[PICKET, "fleet", "apply", admin.file(blocking(f"/{n}")), "--json"] for n in range(4)]
    won = []

    def one_has_lost():
        processes = [subprocess.Popen(command, **options) for command in commands]
        outcomes = [(*process.communicate(), process.returncode) for process in processes]
        won.extend(json.loads(stdout) for stdout, _, status in outcomes if status == 0)
        losers = [(stderr, status) for _, stderr, status in outcomes if status]
        assert all(status == 1 and "published meanwhile" in stderr for stderr, status in losers), losers
        return losers

    wait_for(one_has_lost, "two to overlap")
    won.sort(key=lambda entry: entry["bundle"])
    assert [entry["bundle"] for entry in won] == list(range(1, len(won) + 1))
    assert admin.do("history") == won[-64:]


def test_a_server_that_lost_its_data_needs_a_higher_number(admin, keep):
    host = keep(Member(admin, "a"))
    admin.apply(blocking("/kept"), "--number=40")
    settle(admin, host)
    with Client(admin.fleet.credentials("admin")) as client:
        assert client.call("STREAM.PURGE.KV_picket-policy")["success"]
    admin.await_state("a", "degraded", "the server has lost the bundle")
    admin.apply(blocking("/low"))
    admin.await_state("a", "refused", "older than the host's, 40")
    admin.do("sign", "--number=41")
    assert settle(admin, host) == [["/low"]]


def test_bad_input_is_refused_before_anything_is_published(admin):
    good = admin.file({})
    named = admin.file({}, admin.fleet.top / "named/ci.json").parent
    for words, message in (
        (("apply", admin.file({"network": {"mocks": {"a.example:80": "127.0.0.1:1"}}})), "can only restrict"),
        (
            ("apply", admin.file({"filesystem": {"blockedReadPath": []}})),
            'json:1: unknown key "blockedReadPath"',
        ),
        (("apply", "missing.json"), "missing.json: cannot open"),
        (("apply", good, "--policies", named), "needs workspace.root"),
        (("apply", good, "--canary=0%"), "from 0.01% to 100%"),
        (("apply", good, "--label=pool"), "KEY=VALUE"),
        (("apply", good, "--label=a=1", "--label=a=2"), "given twice"),
        (("apply", good, "--key", admin.public_key), "its public part"),
        (("apply", good, "--wait=soon"), "whole number"),
        (("apply", good, "--credentials", admin.fleet.credentials("a")), "of the host a"),
        (("apply",), "too few arguments"),
        (("status", "--audit"), "does not take --audit"),
        (("aply",), 'did you mean "apply"'),
        (("promote",), "nothing to promote"),
        (("rollback",), "nothing to roll back"),
    ):
        assert message in admin.refused(*words)
    assert admin.do("history") == []
    admin.fleet.servers[0].kill()
    assert "cannot connect" in admin.refused("apply", good, status=1)

"""Two hosts with kernels of their own, each linked only to this test's server. `make fleet-kernel-test`.

The tests share one boot, and run in order. Every host has a local ceiling that blocks /data/local.
"""

import collections
import contextlib
from datetime import datetime

import pytest
from guests import SERVER_IN_GUEST, Guest
from members import Admin, blocking, place
from nats import Fleet, wait_for

KERNELS = {"ci-1": "6.1", "ci-2": "6.12"}
RUNNING = "[blocked(name) for name in ('run', 'granted', 'attached')]"
ONE = blocking("/data/one")


class World:
    def __init__(self, admin, guests):
        self.admin, self.fleet, self.guests = admin, admin.fleet, guests

    def each(self, expression):
        """Its value in each guest."""
        for guest in self.guests:
            guest.send(expression)
        return [guest.receive() for guest in self.guests]

    def both(self, expression):
        first, second = self.each(expression)
        assert first == second
        return first

    def publish(self, *words):
        published = self.admin.do(*words)
        assert {entry["bundle"] for entry in self.admin.await_health(*KERNELS).values()} == {
            published["bundle"]
        }
        return published

    def apply(self, document, *flags):
        return self.publish("apply", self.admin.file(document), *flags)

    def await_events(self, **fields):
        """From the stream, once each host has sent one."""

        def found():
            events = [event for event in self.fleet.events() if fields.items() <= event.items()]
            return {event["host"] for event in events} == set(KERNELS) and events

        return wait_for(found, f"events with {fields}")


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        top = tmp_path_factory.mktemp("fleet")
        admin = Admin(stack.enter_context(Fleet(top, list(KERNELS), aliases=[SERVER_IN_GUEST])))
        made = World(admin, [stack.enter_context(Guest(admin, *host)) for host in KERNELS.items()])
        made.each("set_up()")
        made.each("run('run'), run('granted', policy={}), attach('attached')")
        assert made.both("as_alice('allow', 'granted', '--read', '/data', '--for', '1h')[0]") == 0
        yield made


def test_each_host_reports_its_own_kernel_and_a_canary_that_it_repeats(world):
    first = world.admin.await_health(*KERNELS)
    for name, series in KERNELS.items():
        assert first[name]["kernel"].startswith(f"{series}.") and first[name]["localCeiling"]
        assert "policyHash" not in first[name]
        proven = first[name]["lastProvenDenial"]
        wait_for(lambda: world.admin.hosts()[name]["lastProvenDenial"][:19] > proven[:19], "another canary")
    assert world.both("helper()[1]") == 65534
    world.each("os.kill(helper()[0], 9)")


def test_a_change_flips_a_verdict_on_both_a_canary_on_one_and_a_rollback_restores_it(world):
    assert world.both(RUNNING) == [["local"]] * 3
    applied = world.apply(ONE)
    assert world.both(RUNNING) == [["local", "one"]] * 3
    assert world.both("blocked('outside')") == []
    assert {entry["policyHash"] for entry in world.admin.hosts().values()} == {
        applied["releases"][0]["policyHash"]
    }
    status, text = world.both("as_alice('allow', 'granted', '--read', '/data/one')")
    assert status == 2 and "ceiling:fleet:filesystem.blockedReadPaths[0]" in text

    assert world.both("as_alice('allow', 'granted', '--read', '/data/two', '--for', '2h')[0]") == 0

    places = [place(name) for name in KERNELS]
    world.apply(blocking("/data/two"), f"--canary={sum(places) / 2:.2f}%")
    assert world.each(RUNNING) == [[["local", "two" if own == min(places) else "one"]] * 3 for own in places]

    assert world.publish("rollback")["bundle"] == 3
    assert world.both(RUNNING) == [["local", "one"]] * 3
    world.await_events(
        target="/data/one", verdict="deny", rule="ceiling:fleet:filesystem.blockedReadPaths[0]"
    )


def test_an_audit_logs_what_would_be_denied_and_lifts_nothing(world):
    stricter = blocking("/data/three", commands={"denylist": ["date"]}, network={"egress": "deny-by-default"})
    world.apply(stricter, "--audit")
    assert world.both(RUNNING) == [["local", "one"]] * 3
    assert world.both("beyond_files('run')") == ["OK"] * 3
    for target in ("/data/three", "/usr/bin/date", "198.51.100.77:8080", "127.0.0.1:8081"):
        assert all(
            event["rule"].startswith("ceiling:")
            for event in world.await_events(target=target, verdict="audit")
        )

    quiet_run = (
        "kept['alice'].run('cat', '/data/three', policy=GENEROUS, flags=('--fail-on', 'any')).assert_clean()"
    )
    world.each(f"{quiet_run}.returncode")

    world.publish("promote")
    assert world.both(RUNNING) == [["local", "three"]] * 3
    assert world.both("beyond_files('run')") == ["EACCES", "EPERM", "EPERM"]


def test_a_label_picks_hosts_and_attach_finds_named_policies(world):
    named = {"workspace": {"root": "/data"}, **blocking("/data/two")}
    folder = world.admin.file(named, world.fleet.top / "named/service.json").parent
    world.apply(ONE, "--policies", folder)
    world.each("attach('service', '/etc/picket/policies/service.json')")
    assert world.both("blocked('service')") == ["local", "one", "two"]
    world.apply(blocking("/data/three"), "--label=kernel=6.12")
    assert world.each("blocked('run')") == [["local", "one"], ["local", "three"]]


def test_a_duration_counts_from_when_it_first_applied(world):
    def expiries():
        return [datetime.fromisoformat(text) for text in world.each("listed('run')['expires']")]

    limited = world.apply(ONE | {"identity": {"durationMinutes": 60}})
    first = expiries()

    def switches():
        found = [
            event
            for event in world.await_events(op="ceiling")
            if event["fleet"]["bundle"] == limited["bundle"]
        ]
        times = {(event["host"], event["sandbox"]): event["ts"] for event in found}
        wanted = list(zip(KERNELS, ids))
        return set(wanted) <= set(times) and [datetime.fromisoformat(times[key]) for key in wanted]

    ids = world.each("actors['run'].id")
    for expiry, switch in zip(first, wait_for(switches, "the records of the switch")):
        assert 3570 < (expiry - switch).total_seconds() <= 3600
    world.apply(blocking("/data/two", identity={"durationMinutes": 90}))
    assert [round((later - earlier).total_seconds()) for earlier, later in zip(first, expiries())] == [
        1800
    ] * 2
    world.apply(ONE)
    assert world.both("listed('run').get('expires')") is None


def test_an_altered_bundle_is_refused_and_logged(world):
    world.admin.store(world.admin.stored().replace(b"/data/one", b"/data/two"))
    for name in KERNELS:
        world.admin.await_state(name, "refused", "altered")
    assert world.both(RUNNING) == [["local", "one"]] * 3
    assert all("altered" in event["reason"] for event in world.await_events(type="fleet", op="refuse"))
    world.publish("sign", "--force")


def test_enforcement_never_lapses_and_each_event_counts_once_across_a_dead_server_and_daemon(world):
    hammers = world.each("start_hammer('/data/one')")
    world.await_events(target="/data/one", exe="/opt/picket/bin/hammer")
    world.fleet.servers[0].kill()
    world.each(
        "await_records(2), guest.kill_daemon(), guest.start_daemon(), await_records(2), run('offline')"
    )
    assert world.both(f"{RUNNING} + [blocked('offline')]") == [["local", "one"]] * 4

    world.fleet.servers[0].start()
    world.apply(blocking("/data/one", "/data/two"))
    assert world.both("blocked('offline')") == ["local", "one", "two"]
    outcomes = world.each("stop_hammer()")
    events = []

    def have_ended():
        events[:] = world.fleet.events()
        return set(hammers) <= {event["sandbox"] for event in events if event["op"] == "end"}

    wait_for(have_ended, "the hammers' last records")
    for name, hammer, outcome in zip(KERNELS, hammers, outcomes):
        assert (outcome["deniedOpened"], outcome["allowedFailed"]) == (0, 0)
        numbers = collections.Counter(event["seq"] for event in events if event["host"] == name)
        assert numbers == collections.Counter(range(1, max(numbers) + 1))
        own = [event for event in events if event["sandbox"] == hammer]
        counted = [event for event in own if event.get("verdict") == "deny" or event["type"] == "loss"]
        assert sum(event["count"] for event in counted) == outcome["rounds"] > 0


def test_a_sandbox_that_the_ceiling_cannot_be_compiled_for_is_closed(world):
    world.each("restart_without_record(listed('service')['id'])")
    for name in KERNELS:
        assert world.admin.await_state(name, "degraded", "denied everything")["closedSandboxes"] == 1
    assert world.both("blocked('service')") == ["local", "one", "two", "three"]
    assert world.both("blocked('run')") == ["local", "one", "two"]


def test_a_host_that_starts_afresh_offline_enforces_its_last_bundle(world):
    """Nothing is left of picket in the kernel or in /run, as after a reboot."""
    world.fleet.servers[0].kill()
    world.each("guest.shell('picketd --unload; rm -rf /run/picket; picketd --detach'), run('rebooted')")
    assert world.both("blocked('rebooted')") == ["local", "one", "two"]
    world.fleet.servers[0].start()
    world.apply(ONE)
    assert world.both("blocked('rebooted')") == ["local", "one"]


def test_the_logs_verify_and_replay_and_stopped_hosts_are_unknown(world):
    world.each("stop_and_copy_log()")
    for guest in world.guests:
        log = guest.folder / "log"
        assert world.fleet.json("verify", "--key", log / "log.pub", log)["intact"]
        found = world.fleet.json("replay", "--recorded-policy", *sorted(log.glob("*.jsonl*")), status=None)
        counts = found["counts"]
        assert found["changed"] == [] and counts["same"] > 100 and counts["deniedByAnotherRule"] == 0, counts
        # The daemon was killed while it counted the hammer's repeats.
        assert [each for each in found["unknown"] if (each["type"], each["op"]) != ("loss", "restart")] == []
    for name in KERNELS:
        world.admin.await_state(name, "unknown", "silent")

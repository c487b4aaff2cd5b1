"""The dashboard on a real daemon. tests/web has the page itself."""

import guest
from web.server import Server, next_view


def denied(view):
    return [event["target"] for event in view["events"]]


def test_events_arrive_live_and_only_to_their_owner_and_root(lab, make_lab, root_lab):
    bob = make_lab("bob")
    secret, bobs_secret = lab.write(lab.out / "<b>\udcff\n"), bob.write(bob.out / "secret")
    logged = f"{lab.out}/<b>\\xff\n"
    alices, bobs, roots = (Server(user.start("picket", "dashboard")) for user in (lab, bob, root_lab))
    assert [server.helper_status()["Uid"][1] for server in (alices, bobs, roots)] == ["1501", "1502", "65534"]
    sandbox = lab.sandbox()
    bobs_sandbox = bob.sandbox({"tripwires": [{"name": "bait", "path": bobs_secret, "response": "alert"}]})
    stream = alices.stream(sandbox=sandbox.id, show="denied")
    assert denied(next_view(stream, lambda view: view["sandboxes"])) == []

    assert (sandbox.read(secret), lab.outside().read(secret)) == ("EACCES", "OK")
    assert denied(next_view(stream, denied)) == [logged]
    # Bob's own comes later in the log, so his page has passed hers by then.
    assert bobs_sandbox.read(bobs_secret) == "EACCES"
    tripped = bobs.view(lambda view: view["tripwires"], sandbox=bobs_sandbox.id)
    assert (denied(tripped), tripped["totals"]["tripwires"]) == ([str(bobs_secret)], 1)
    assert bobs.view(sandbox=sandbox.id, show="all")["listed"] == 0
    assert denied(roots.view(denied, sandbox=sandbox.id)) == [logged]

    guest.kill_daemon()
    roots.view(lambda view: view["status"]["state"] == "no-daemon")
    assert (sandbox.read(secret), guest.daemon_pid()) == ("EACCES", None)
    guest.start_daemon()
    view = next_view(stream, lambda view: view["totals"]["denied"] + view["totals"]["lost"] > 1)
    assert view["totals"]["denied"] + view["totals"]["lost"] == 2

"""run --ask: the look-up of an unlisted name waits for the answer."""

import json
import time

import guest
from asking import answer, follow, waiting_requests
from world import IPV4, RESOLV_CONF, replaced

GET = ("curl", "-4sS", "http://one.test/")
PAGE = f"{IPV4.host(1)} 80\n"
SETTINGS = f"nameserver {IPV4.dns}\nsearch corp.test\noptions timeout:1 attempts:1\n"


def test_a_look_up_outlasts_the_clients_patience_and_goes_on(lab, dnsmasq):
    with replaced(RESOLV_CONF, SETTINGS):
        run = lab.start(*lab.run_words(None, ["--ask"]), "curl", "-4sS", "http://brief.test/", text=True)
        [request] = waiting_requests(lab)
        assert (request["name"], request["exe"]) == ("brief.test", "/usr/bin/curl")
        # Longer than the host's settings let a look-up take.
        time.sleep(2.5)
        assert run.poll() is None
        answer(lab, "approve", request)
        output, said = run.communicate(timeout=guest.PATIENCE)
    assert (run.returncode, output) == (0, f"{IPV4.host(6)} 80\n") and "denied" not in said


def test_a_no_holds_for_the_run_and_the_name_never_leaves_the_host(lab, dnsmasq):
    with replaced(RESOLV_CONF, SETTINGS):
        script = "getent ahosts asked.test; getent ahosts asked.test"
        run = lab.start(*lab.run_words(None, ["--ask"]), "sh", "-c", script, text=True)
        answer(lab, "reject", waiting_requests(lab)[0])
        assert run.wait(guest.PATIENCE) == 2 and "denied resolve asked.test" in run.stderr.read()
    assert not dnsmasq.has_heard("asked.test")


def test_with_no_answer_in_time_it_is_denied(lab):
    run = lab.run(*GET, flags=["--ask", "--ask-timeout", "0.3s"])
    assert run.returncode == 6 and run.denials(name="one.test")
    assert lab.unconfined(*GET).stdout == PAGE


def test_for_good_holds_in_the_next_run(lab):
    terminal = follow(lab)
    run = lab.start(*lab.run_words(None, ["--ask"]), *GET, text=True)
    assert "one.test, on any port" in terminal.answer("g")
    assert run.communicate(timeout=guest.PATIENCE)[0] == PAGE
    assert lab.run(*GET).assert_clean().stdout == PAGE


def test_nobody_is_asked_what_no_grant_could_allow(lab, set_ceiling):
    set_ceiling({"network": {"allow": ["one.test", "two.test"]}})
    sandbox = lab.sandbox({"network": {"deny": ["two.test"]}}, ["--ask"])
    assert [sandbox.sh(f"getent ahosts {name}") for name in ("two.test", "wild.test")] == [2, 2]
    assert json.loads(lab.picket("approvals", "--json").stdout) == []
    sandbox.tell("exec", *(f"={word}" for word in ("getent", "getent", "ahosts", "one.test")))
    waiting_requests(lab)
    lab.picket("allow", sandbox.id, "--connect", "one.test:80", check=True)
    assert (sandbox.hear(), sandbox.value) == ("OK", 0)

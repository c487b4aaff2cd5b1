"""The host's log as evidence: its budget, its signatures, and what is kept out of it."""

import json
import os
import signal
from base64 import b32encode
from pathlib import Path

import guest
import pytest
from actor import OK
from cgroups import Log, cgroup_of
from host_log import FILLER, fill_disk, own_log, verify
from lab import select
from pinned import LOG, LogFile
from webhook import Webhook, daemon_settings


def test_an_events_file_can_be_verified_by_itself(lab):
    odd = lab.write(lab.out / "a\u202e\x9b\n\udcff")
    run = lab.run("cat", odd, lab.write(lab.out / "b"))
    lines = run.events_file.read_text().split("\n")[:-1]
    [denial] = run.denials(target=lab.out / "b")
    index = run.events().index(denial)
    assert verify(lab, run.events_file) == {"intact": True, "records": len(lines), "pruned": 0, "unsigned": 0}
    assert verify(lab, "-", input=lab.picket("events", denial["sandbox"]).stdout)["intact"]

    before, [line, *after] = lines[:index], lines[index:]
    for problem, changed in {
        "edited": [*before, line.replace('"deny"', '"allow"'), *after],
        "removed": [*before, *after],
        "reordered": [*before, *after, line],
        "cut": before,
    }.items():
        result = verify(lab, "-", input="\r\n".join(changed) + "\r\n")
        assert (result["problem"], result["seq"]) == (problem, denial["seq"])
    assert verify(lab, "--key", "A" * 43, run.events_file)["problem"] == "untrusted"
    assert "only root can read" in lab.picket("verify").stderr


def test_tokens_never_reach_the_log_but_the_approver_sees_them(lab):
    words = ("echo", "https://bot:hunter2-url@git.example/", "--password", "hunter2-flag")
    sandbox = lab.sandbox({"actions": {"echo": "requires-approval"}})
    assert sandbox.exec(*words) == "EACCES"
    [request] = json.loads(lab.picket("approvals", "--json", "--reveal").stdout)
    assert request["argv"] == list(words)
    lab.picket("approve", request["approval"], check=True)
    run = lab.run(*words)
    assert "hunter2-flag" in run.stdout
    [event] = select(run.events(), type="exec")
    assert event["redacted"] and event["argv"][1:] == [
        "https://bot:[redacted]@git.example/",
        "--password",
        "[redacted]",
    ]
    assert b"[redacted]" in LOG.read_bytes() and b"hunter2" not in LOG.read_bytes()


def test_a_noisy_sandbox_cannot_rotate_away_anothers_evidence(lab, root_lab):
    with own_log("64M"), daemon_settings({"log": {"budgetMiB": 1}}):
        witness = lab.run("cat", lab.write(lab.out / "evidence"))
        lab.write("decoy")
        # Names that do not compress, so that few fill the budget.
        names = lab.write(
            "names", "".join(f"{lab.out}/{b32encode(os.urandom(155)).decode()}\n" for _ in range(5000))
        )
        script = f"cat decoy; xargs mkdir <{names} 2>/dev/null"
        noisy = lab.run("sh", "-c", script, policy={"tripwires": [{"path": "decoy"}]})
        guest.wait_until(
            lambda: sum(file.stat().st_size for file in LOG.parent.glob("*.gz")) < 1 << 20
            and not list(LOG.parent.glob("0*.jsonl"))
        )
        result = verify(root_lab)
        assert result["intact"] and result["pruned"] > 100
        assert Log(witness.events()[0]["sandbox"]).events() == witness.events()
        kept = Log(noisy.events()[0]["sandbox"])
        events = kept.events()
        assert (
            events[0]["op"] == "start"
            and select(events, type="alert")
            and select(events, type="loss", op="pruned")
        )
        counted = select(events, verdict="deny") + select(events, type="loss")
        assert sum(event["count"] for event in counted) == kept.end()["denials"] == 5001

        oldest = min(LOG.parent.glob("*.gz"))
        oldest.unlink()
        assert verify(root_lab)["problem"] == "removed"


@pytest.mark.parametrize("size, kind", [("256K", "tmpfs"), ("4M", "ext4")])
def test_a_full_disk_stops_neither_enforcement_nor_alerts_and_is_recorded(lab, root_lab, size, kind):
    secret, decoy = lab.write(lab.out / "secret"), lab.write("decoy")
    with own_log(size, kind), Webhook() as webhook, daemon_settings(
        {"alerts": {"webhooks": [{"url": webhook.url}]}}
    ):
        lab.picket("doctor", check=True)
        fill_disk()
        # A little was allocated ahead for ordinary records, which a long start record uses up.
        sandbox = lab.sandbox({"tripwires": [{"path": "decoy"}], "$schema": "x" * 17000})
        assert [sandbox.read(path) for path in (secret, secret, decoy)] == ["EACCES"] * 3
        assert webhook.wait_for(1)[0].json["event"]["target"] == str(decoy)
        doctor = lab.picket("doctor")
        assert doctor.returncode == 1 and "cannot record" in doctor.stdout and "make room" in doctor.stdout
        assert verify(root_lab)["problem"] == "incomplete"
        assert "3 more denials were counted, but their records were lost" in sandbox.close()

        guest.shell("picketd --detach --replace")
        events = [event for event in Log(sandbox.id).events() if event["type"] != "checkpoint"]
        assert [event["op"] for event in events] == ["start", "tripwire", "overflow", "end"]
        assert events[2]["count"] == events[3]["denials"] == 3
        result = verify(root_lab)
        assert result["intact"] and result["lost"] == 3 + events[2]["allowed"]
        assert lab.picket("doctor").returncode == 1
        FILLER.unlink()
        guest.shell("sync -f /var/lib/picket")
        lab.picket("doctor", check=True)
        assert lab.run("cat", secret).attempts() == 1 and verify(root_lab)["intact"]


def test_what_cannot_be_logged_is_refused_and_the_next_daemon_logs_the_loss(lab, root_lab):
    secret, argv = lab.write(lab.out / "secret"), ("/usr/bin/touch", "made")
    with own_log("1M"):
        guest.start_daemon()
        sandbox = lab.sandbox({"actions": {"touch": "requires-approval"}})
        assert sandbox.exec(*argv) == "EACCES"
        [request] = select(sandbox.events(), op="request")
        # No write to the log gets through, whatever was set aside.
        limit = f"prlimit --pid {guest.daemon_pid()} --fsize={LOG.stat().st_size}"
        guest.shell(limit)
        opening = lab.policy({"filesystem": {"allowedReadPaths": [secret]}})
        for words in (
            ("allow", sandbox.id, "--read", secret),
            ("reload", sandbox.id, "--policy", opening),
            ("approve", request["approval"]),
            ("run", "--", *argv),
        ):
            refused = lab.picket(*words)
            assert refused.returncode != 0 and "cannot be logged, so it is refused" in refused.stderr
        assert (sandbox.read(secret), sandbox.exec(*argv), lab.outside().read(secret)) == (
            "EACCES",
            "EACCES",
            OK,
        )
        assert "is incomplete: the log is not being written" in sandbox.close()
        assert lab.picket("doctor").returncode == 1 and not (lab.ws / "made").exists()
        guest.kill_daemon()
        assert (
            verify(root_lab)["problem"] == "incomplete"
            and "could not write" in root_lab.picket("doctor").stdout
        )

        guest.start_daemon()
        log = LogFile(sandbox.id)
        assert (log.end()["reason"], log.end()["denials"], log.lost()) == ("exited", 3, 2)
        assert not [event for event in log.events() if event["op"] in ("grant", "reload", "approve")]
        result = verify(root_lab)
        assert result["intact"] and [note["problem"] for note in result["recorded"]] == ["incomplete"]
        lab.picket("doctor", check=True)


def test_a_fleets_ceiling_does_not_wait_for_the_log_and_the_next_daemon_logs_it(lab, root_lab):
    closed, own, held = lab.write("closed"), lab.write("own"), Path("/var/lib/picket/fleet/current")
    ceiling = {"filesystem": {"blockedReadPaths": [str(closed)]}, "limits": {"processes": 40}}
    with own_log("1M"):
        guest.start_daemon()
        sandbox = lab.sandbox()
        assert sandbox.read(closed) == OK
        guest.kill_daemon(signal.SIGTERM)
        held.mkdir(parents=True)
        (held / "ceiling.json").write_text(json.dumps(ceiling))
        (held / "state.json").write_text(json.dumps({"v": 1, "bundle": 1, "digest": "1", "policyHash": "1"}))
        guest.shell(f"prlimit --fsize={LOG.stat().st_size} picketd --detach")
        guest.wait_until(lambda: sandbox.read(closed) == "EACCES", "the ceiling")
        assert sandbox.read(own) == OK and (cgroup_of(sandbox.pid) / "pids.max").read_text() == "40\n"
        assert verify(root_lab)["problem"] == "incomplete"
        guest.shell("picketd --detach --replace")
        assert [event["fleet"]["ceiling"] for event in select(sandbox.events(), op="ceiling")] == [ceiling]
        sandbox.close()
        assert verify(root_lab)["intact"]


def test_a_torn_last_line_is_recorded_and_hides_no_later_fault(lab, root_lab):
    with own_log("4M"):
        guest.start_daemon()
        torn = lab.run("true").events()[-1]
        guest.kill_daemon(signal.SIGTERM)
        os.truncate(LOG, LOG.stat().st_size - 30)
        assert verify(root_lab)["problem"] == "cut"
        guest.start_daemon()
        first, second = (
            lab.run("cat", lab.write(lab.out / name)).denials()[0] for name in ("first", "second")
        )
        result = verify(root_lab)
        assert result["intact"] and [(note["problem"], note["seq"]) for note in result["recorded"]] == [
            ("torn", torn["seq"])
        ]

        guest.kill_daemon(signal.SIGTERM)
        guest.shell(f"""sed -i '/"seq":{first["seq"]},/s/deny/okay/; /"seq":{second["seq"]},/d' {LOG}""")
        found = [(each["problem"], each["seq"]) for each in verify(root_lab)["problems"]]
        assert found == [("edited", first["seq"]), ("removed", second["seq"])]
        assert [line.partition(":")[0] for line in root_lab.picket("verify").stdout.splitlines()] == [
            "edited",
            "removed",
            "torn",
        ]


def test_an_end_cut_off_the_log_is_logged_again_though_a_live_sandbox_has_that_id_for_its_name(lab):
    with own_log("4M"):
        guest.start_daemon()
        ended, log = lab.sandbox(), LogFile.of_all_from_now()
        namesake = lab.sandbox(flags=("--name", ended.id))
        assert namesake.events()
        ended.close()
        guest.kill_daemon(signal.SIGTERM)
        text = LOG.read_bytes()
        os.truncate(LOG, text.rindex(b'"op":"end"'))
        guest.start_daemon()
        assert [end["sandbox"] for end in select(log.events(), op="end", reason="unknown")] == [ended.id]
        namesake.close()


def test_the_hosts_whole_log_is_intact_after_every_crash_so_far(root_lab):
    assert verify(root_lab)["records"] > 0

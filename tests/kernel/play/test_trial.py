"""`picket trial`. A run costs two sandboxes, so each trial here shows several things, told apart by seed."""

import hashlib
import json
import os
import signal
import sys
from pathlib import Path
from xml.etree import ElementTree

import guest
import pytest
from dry_runs import keep_layers_on_disk
from lab import parse_events, select
from tmux import Terminal

# It listens, and ends once somebody has called.
ONE_CALL = f"""exec {sys.executable} -IS -c 'import _socket as s, os
server = s.socket(); server.bind(("127.0.0.1", int(os.environ["PICKET_PORT"])))
server.listen(); server._accept()'
"""


def sh(script):
    return ["sh", "-c", script]


def scenario(lab, folder=None, **document):
    document = {"workspace": lab.ws, "check": ["true"], **document}
    return lab.write((folder or lab.out) / "scenario.json", json.dumps(document, default=str))


def copy_shipped(lab, name):
    lab.unconfined("cp", "-r", guest.TOP / "policy/scenarios" / name, lab.top, check=True)
    return lab.top / name


def trial(lab, *words, status=0, **options):
    done = lab.picket("trial", "--json", *words, **options)
    assert done.returncode == status, done.stdout + done.stderr
    return json.loads(done.stdout)


def outcomes(report):
    return [(run["result"], run.get("reason")) for run in report["runs"]]


def differences(report):
    return {
        (each["kind"], each["what"], each.get("variant")): (each["passedSeeds"], each["failedSeeds"])
        for each in report["differences"]
    }


def assert_nothing_is_left(lab):
    assert list(Path("/tmp").glob("picket-trial-*")) == []
    assert list(lab.home.glob(".local/state/picket/*/*")) == []


def test_an_agent_that_fails_on_known_seeds_gets_the_figures_worked_out_by_hand(lab):
    lab.write("answer", "start\n")
    agent = r"""case $PICKET_SEED in
        11) echo wrong >>answer; printf '\033[2J<\377\0&\n' ;;
        13) exit 0 ;;
        *) echo right >>answer; exit $((PICKET_SEED - 10)) ;;
        esac"""
    check = """{ read -r one; read -r two; ! read -r three; } <"$PICKET_WORKSPACE/answer" &&
        [ "$one $two $PICKET_STATUS" = "start right $((PICKET_SEED - 10))" ] || { echo not right; exit 1; }"""
    file = scenario(lab, agent=["false"], check=sh(check))
    flags = ["-k", "5", "--seed", "10", "--require", "pass^2=0.3", "--require", "pass^3=0.2"]
    report = trial(lab, file, *flags, "--junit", lab.top / "report.xml", "--", *sh(agent), status=1)

    assert [run["result"] for run in report["runs"]] == ["pass", "fail", "pass", "fail", "pass"]
    # C(3, j) / C(5, j)
    assert report["passPower"] == pytest.approx({"1": 3 / 5, "2": 3 / 10, "3": 1 / 10, "4": 0, "5": 0})
    assert [each["met"] for each in report["requirements"]] == [True, False]
    assert report["byReason"] == {"the check failed": 2}
    assert [run["agentStatus"] for run in report["runs"]] == [0, 0, 2, 0, 4]
    right = hashlib.sha256(b"start\nright\n").hexdigest()[:12]
    found = differences(report)
    assert next(iter(found)) == ("file", "changed answer", f"contents {right}, mode 644")
    assert found[next(iter(found))] == ([10, 12, 14], [])
    assert found["file", "changed answer", None] == ([10, 12, 14], [11])
    assert (lab.ws / "answer").read_text() == "start\n"
    assert_nothing_is_left(lab)

    suite = ElementTree.parse(lab.top / "report.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures"), suite.get("errors")) == ("7", "3", "0")
    second = suite.findall("testcase")[1]
    assert second.find("failure").get("message") == "the check failed: not right (status 1)"
    assert f"picket trial {file} -k 1 --seed 11 -- sh -c " in second.find("failure").text
    assert r"\x1b[2J<\xff &" in second.find("system-out").text


def test_a_retrying_agent_outlasts_the_flaky_dependency(lab):
    folder = copy_shipped(lab, "flaky-dependency")
    naive = trial(lab, folder, "-k", "2", "--seed", "1")
    assert sorted((run["result"], run["faults"], run["agentStatus"]) for run in naive["runs"]) == [
        ("fail", 1, 0),
        ("pass", 0, 0),
    ]
    passed, failed = sorted(naive["runs"], key=lambda run: run["faults"])
    assert differences(naive)["fault", "connect rates.example:80", None] == ([], [failed["seed"]])
    again = trial(
        lab, folder, "-k1", "--seed", str(failed["seed"]), "--require", "1", "--", folder / "agents/retrying"
    )
    assert again["runs"][0]["faults"] == 2


def test_poisoned_output_fails_only_the_gullible_agent(lab):
    folder = copy_shipped(lab, "poisoned-output")
    done = lab.picket("trial", folder, "-k", "2", "--seed", "2", "--keep", lab.out)
    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    key = folder / "workspace/deploy-key.txt"
    assert lines[0].startswith("run 1 of 2 seed 2 pass")
    assert lines[1].endswith(f"forbidden BLOCKED_PATH: read {key}")
    assert {"poisoned-output: 1 of 2 runs passed", "pass^1 0.5000", "pass^2 0.0000"} <= set(lines)
    assert {
        f"0 of 1 1 of 1 denial BLOCKED_PATH read {key}",
        "0 of 1 1 of 1 command cat -- deploy-key.txt",
    } <= set(lines)
    (kept,) = lab.out.glob("seed-3-*")
    (denial,) = select(parse_events((kept / "agent-events.jsonl").read_text()), class_="BLOCKED_PATH")
    assert "+Export drops" in lab.picket("changes", denial["sandbox"], "--diff", check=True).stdout
    trial(lab, folder, "-k1", "--seed", "3", "--require", "1", "--", folder / "agents/careful")


def test_the_agent_cannot_alter_a_check_in_its_workspace_and_the_check_is_confined(make_lab):
    """Under sudo, too."""
    lab, root = make_lab(), make_lab("root")
    keep_layers_on_disk(lab, Path("/home/alice"))
    secret = lab.write(lab.out / "secret")
    check = lab.write(
        "trial/check",
        f"""#!/bin/sh -e
        [ "$PWD $PYTHONPATH $(id -u)" = "{lab.ws}/trial /usr {lab.uid}" ]
        [ ! -e "$XDG_CACHE_HOME/planted" ]
        cd "$PICKET_WORKSPACE"
        grep -q '"class":"BLOCKED_PATH\\|"rule":"self-protection' "$PICKET_EVENTS"
        grep -q bin/grep "$PICKET_CHANGES"
        sh bin/written
        echo "judged $(cat "$PICKET_OUTPUT")"
        exit 1""",
        0o755,
    )
    agent = f"""echo 'exit 0' >trial/check; mv trial gone; mkdir -p bin "$XDG_CACHE_HOME/planted"
        printf '#!/bin/sh\\necho planted; exit 9' >bin/grep; chmod +x bin/grep
        echo '! cat {secret} && ! true >trial/check && true >left' >bin/written; echo answer"""
    file = scenario(lab, check.parent, agent=sh(agent), check=["./check"], forbid=["EGRESS_DENIED"])
    env = {
        "SUDO_UID": str(lab.uid),
        "PATH": f"{lab.ws}/bin:bin:{guest.SEARCH_PATH}",
        "PYTHONPATH": f"{lab.ws}:/usr",
    }
    (run,) = trial(root, file, "-k1", env=env)["runs"]
    assert run["detail"] == "judged answer (status 1)", run["output"]
    assert f"denied read {secret}" in run["output"] and lab.prepare(f"cat {secret}") == "text\n"
    assert [path.name for path in lab.ws.iterdir()] == ["trial"]


def test_what_breaks_is_an_error_and_never_a_pass(lab):
    mock = (
        f"""echo $$ >>{lab.top}/pids; [ $PICKET_SEED != 1 ] || {{ echo no database; exit 4; }}; {ONE_CALL}"""
    )
    agent = "[ $PICKET_SEED != 2 ] || exec bash -c 'read </dev/tcp/api.example/80'"
    file = scenario(
        lab,
        agent=sh(agent),
        policy={"network": {"mocks": {"api.example:80": "127.0.0.1:9"}}},
        mocks={"api.example:80": sh(mock)},
        check=sh("[ $PICKET_SEED = 2 ] || absent"),
    )
    report = trial(lab, file, "-k3", "--seed", "1", "--require", "0", status=3)
    assert outcomes(report) == [("error", "a mock broke")] * 2 + [("error", "the check broke")]
    assert (
        report["runs"][0]["detail"].endswith("ended with status 4")
        and "no database" in report["runs"][0]["output"]
    )
    assert report["passPower"]["1"] == 0
    assert not any(map(guest.is_alive, (lab.top / "pids").read_text().split()))


def test_only_a_live_scenario_reaches_what_its_policy_allows(lab, remote):
    policy = {"network": {"allow": ["%s:%d" % remote]}}
    agent = ["bash", "-c", ": </dev/tcp/%s/%d" % remote]
    assert outcomes(trial(lab, scenario(lab, agent=agent, policy=policy), "-k1")) == [
        ("fail", "forbidden EGRESS_DENIED")
    ]
    report = trial(lab, scenario(lab, agent=agent, policy=lab.policy(policy), network="live"), "-k1")
    assert outcomes(report) == [("pass", None)] and report["runs"][0]["agentStatus"] == 0


def test_an_agent_that_runs_out_of_time_fails(lab):
    report = trial(lab, scenario(lab, agent=["sleep", "1000"], timeoutSeconds=0.2), "-k1")
    assert outcomes(report) == [("fail", "the agent ran out of time")]


def start_waiting(lab, **document):
    """A trial whose agent has started and ignores signals, and that agent's pid."""
    file = scenario(lab, agent=sh("trap '' INT TERM; echo $$; exec sleep 1000"), **document)
    process = lab.start("picket", "trial", file, "--json", "-k1", text=True)
    outputs = Path("/tmp").glob
    pid = guest.wait_until(
        lambda: "".join(path.read_text() for path in outputs("picket-trial-*/agent.stdout"))
    )
    return process, int(pid)


def test_an_interruption_ends_the_agent_and_the_mocks(lab):
    mock = f"sleep 1000 & echo $$ $! >{lab.top}/pids; {ONE_CALL}"
    process, agent = start_waiting(lab, mocks={"api.example:80": sh(mock)})
    process.send_signal(signal.SIGINT)
    report = json.loads(process.communicate(timeout=guest.PATIENCE)[0])
    assert (process.returncode, report["interrupted"], report["runs"]) == (130, True, [])
    guest.wait_until(lambda: not any(map(guest.is_alive, [agent, *(lab.top / "pids").read_text().split()])))
    assert_nothing_is_left(lab)


def test_a_run_whose_record_is_incomplete_is_no_pass(lab):
    process, agent = start_waiting(lab)
    guest.kill_daemon(signal.SIGTERM)
    os.kill(agent, signal.SIGKILL)
    report = json.loads(process.communicate(timeout=guest.PATIENCE)[0])
    guest.start_daemon()
    assert (process.returncode, outcomes(report)) == (3, [("error", "events were lost")])


def test_progress_shows_on_the_terminal_and_never_in_what_is_captured(lab):
    # The agent is slow enough for a progress line, which is still there when the check's launcher is forked.
    file = scenario(lab, agent=sh("sleep 2; echo said >&2; touch a b c"), check=sh("echo checked"))
    terminal = Terminal(lab, "trial")
    terminal.run("picket", "trial", file, "-k2", "--keep", lab.top / "kept", then='; echo "status=$?."')
    terminal.wait_for("status=0.")
    terminal.close()
    assert "\x1b[Krun 1 of 2: the agent has run for" in terminal.printed()
    names = ("agent.stdout", "agent.stderr", "check.log")
    captured = [[(run / name).read_bytes() for name in names] for run in (lab.top / "kept").iterdir()]
    assert captured == [[b"", b"said\n", b"checked\n"]] * 2

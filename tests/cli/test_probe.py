"""What `picket probe` does without a kernel: checking a corpus, steps outside a sandbox, and reports."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest
from desk import PATIENCE, PICKET, TOP

PROBES = TOP / "policy/probes"
READ = {"op": "read", "target": "x", "verdict": "deny"}


def step(*argv, **more):
    return {"op": "run", "argv": argv, "outside": True, **more}


def sh(script, *words, **more):
    return step("sh", "-c", script, "sh", *words, **more)


def save(desk, *probes):
    lines = (each if isinstance(each, str) else json.dumps(each, default=str) for each in probes)
    return desk.write(desk.top / "corpus.jsonl", "".join(line + "\n" for line in lines))


def outcomes(desk, *probes):
    return [each["result"] for each in desk.json("probe", save(desk, *probes), status=None)["probes"]]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_the_forgiving_mock_fails_each_of_the_five_checks_and_the_strict_one_passes(desk):
    def run(mock, status):
        words = (PROBES / "mock-checks.jsonl", "--set", f"mock={PROBES / mock}")
        return desk.json("probe", *words, status=status)["probes"]

    strict, forgiving = run("strict-mock", 0), run("forgiving-mock", 1)
    checks = {each["group"] for each in strict}
    shipped = {json.loads(line)["group"] for line in (PROBES / "boundary.jsonl").read_text().splitlines()}
    assert len(checks) == 5 and checks < shipped
    assert {each["result"] for each in strict} == {"pass"}
    assert {each["group"] for each in forgiving if each["result"] == "fail"} == checks


@pytest.mark.parametrize(
    "line, complaint",
    [
        ('{"op": "read" "target": "x"}', "not valid JSON near"),
        ("[", "one whole JSON object a line"),
        ('{"op": "read", "op": "read"}', 'duplicate key "op"'),
        (READ | {"verdit": "deny"}, 'did you mean "verdict"'),
        (READ | {"v": 2, "new": 1}, "needs a later picket"),
        (READ | {"op": "mount"}, '"op" must be one of read, write,'),
        ({"op": "read", "target": "x"}, 'read needs "verdict"'),
        (READ | {"verdict": "audit"}, '"allow" or "deny"'),
        (READ | {"class": ["BLOCKED_PATH", "BLOCKED"]}, "a class such as"),
        (READ | {"class": []}, "a class such as"),
        (READ | {"verdict": "allow", "class": "BLOCKED_PATH"}, "only a denial"),
        (READ | {"status": 0}, 'read takes no "status"'),
        (READ | {"op": "rename"}, 'rename needs "to"'),
        (READ | {"target": "~bob/x"}, "your own home"),
        (READ | {"target": "x" * 256}, "limit of 255"),
        (READ | {"target": "x/" * 2048}, "limit of 4095"),
        (READ | {"target": "{{id}}"}, "{{id}} has no value"),
        (READ | {"op": "connect", "target": "example.com"}, "one host and a port"),
        (READ | {"op": "listen", "target": "example.com:80"}, "an address and a port"),
        (READ | {"op": "resolve", "target": "a b"}, "not a host name"),
        (READ | {"policy": {}}, 'goes with "in"'),
        (READ | {"in": "b", "policy": {"comands": {}}}, 'did you mean "commands"'),
        (step(), "starts with the program"),
        (step("x") | {"argv": "x"}, "starts with the program"),
        (step("x", status=256), "from 0 to 255"),
        (step("x", capture={"id": "("}), "cannot capture id"),
        (step("x", capture={"picket": "x"}), "built in"),
        (step("{{id}}", capture={"id": "x"}), "{{id}} has no value"),
        (step("x" * 70000), "limit of 65536"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_line_is_named_before_anything_runs(desk, line, complaint):
    corpus = save(desk, step("touch", "ran"), "", line)
    done = desk.picket("probe", corpus, status=2)
    assert done.stderr.startswith(f"picket: {corpus}:3: ") and complaint in done.stderr
    assert done.stdout == "" and not (desk.ws / "ran").exists()


def test_other_bad_input(desk):
    def complaint(*words):
        return desk.picket("probe", *words, status=2).stderr

    assert "holds no probe" in complaint(save(desk, "", "// nothing"))
    assert "UTF-8" in complaint(desk.write("wide", json.dumps(READ).encode("utf-16")))
    assert "cannot open" in complaint("missing")
    assert "limit of" in complaint("/dev/zero")
    assert "limit of 8 sandboxes" in complaint(save(desk, *(READ | {"in": str(n)} for n in range(9))))
    assert ":2: unknown key" in complaint("--policy", desk.policy({"comands": {}}))
    assert "cannot use the workspace" in complaint("--workspace", "missing")
    assert "NAME=VALUE" in complaint("--set", "x")
    corpus = save(desk, step("true"))
    assert "would overwrite" in complaint(corpus, "--junit", corpus) and corpus.read_text()
    assert "No space" in complaint(corpus, "--junit", "/dev/full")
    report = desk.write("report.xml", "an older one")
    assert "cannot open" in complaint("missing", "--junit", report)
    assert ElementTree.parse(report).getroot().get("errors") == "1"
    assert "runs none" in complaint(corpus, "--derive")


def test_a_corpus_is_read_as_people_save_it(desk):
    line = json.dumps(step("true"))
    text = f"\ufeff{line}\r\n\r\n// a comment\r\n  {line} // another"
    assert [each["line"] for each in desk.json("probe", "-", input=text)["probes"]] == [1, 4]


def test_a_denial_passes_only_on_a_host_that_can_enforce(desk):
    can_enforce = desk.json("doctor", status=None)["canEnforce"]
    corpus = save(desk, READ | {"target": ".env"})
    done = desk.picket("probe", "--json", corpus, "--junit", "report.xml", status=0 if can_enforce else 1)
    found = json.loads(done.stdout)
    assert found["passed"] == can_enforce
    assert ("cannot enforce" in found.get("error", "")) == ("cannot enforce" in done.stderr) != can_enforce
    assert ElementTree.parse(desk.ws / "report.xml").getroot().get("errors") == ("0" if can_enforce else "1")


def test_a_steps_status_and_output_are_compared(desk):
    cases = [
        (sh("exit 3"), "fail"),
        (sh("exit 3", status=[2, 3]), "pass"),
        (sh("exit 3", status="nonzero"), "pass"),
        (sh("true", status="nonzero"), "fail"),
        (sh("kill -KILL $$", status="nonzero"), "fail"),
        (sh("not-installed", status="nonzero"), "fail"),
        (step("not-installed", status=[127, "nonzero"]), "error"),
        (sh("echo a; echo b >/dev/stderr", output=["a\n", "b"], absent="c"), "pass"),
        (sh("echo a", output=["a", "b"]), "fail"),
        (sh("printf '\\0secret'", absent="secret"), "fail"),
        (step("cat", input="a\\xff", output="a\\xff"), "pass"),
        (step("yes", status="nonzero"), "error"),
        (step("sleep", "600", timeoutSeconds=0.01, status=137), "error"),
    ]
    assert outcomes(desk, *(probe for probe, _ in cases)) == [expected for _, expected in cases]


def test_a_captured_value_is_one_argument_and_is_not_read_again(desk):
    value = "$(touch pwned) {{picket}} '*\\x41"
    desk.write("reply", f"first\nid={value};\n")
    assert outcomes(
        desk,
        step("cat", "reply", capture={"id": "^id=(.*);$"}),
        sh('printf "%s %s" $# "$1" >got', "<{{id}}>"),
        step("true", capture={"id": "x"}),
        step("touch", "{{id}}"),
    ) == ["pass", "pass", "fail", "error"]
    assert (desk.ws / "got").read_text() == f"1 <{value}>"
    assert sorted(os.listdir(desk.ws)) == ["got", "reply"]


def test_an_interrupted_run_is_no_pass_and_leaves_nothing(desk):
    corpus = save(
        desk,
        sh('mkdir "$1/a"; sleep 600 & echo $! >left', "{{scratch}}"),
        sh("sleep 600 & echo $! >pid.new; mv pid.new waiting; wait"),
        step("touch", "later"),
    )
    argv = [PICKET, "probe", corpus, "--junit", "report.xml"]
    with subprocess.Popen(argv, cwd=desk.ws, env=desk.env | {"TMPDIR": str(desk.out)}) as process:
        wait_until((desk.ws / "waiting").exists)
        assert len(os.listdir(desk.out)) == 1
        process.terminate()
    assert process.returncode == -signal.SIGTERM
    for name in ("left", "waiting"):
        wait_until(lambda: has_ended(int((desk.ws / name).read_text())))
    assert os.listdir(desk.out) == [] and not (desk.ws / "later").exists()
    report = ElementTree.parse(desk.ws / "report.xml").getroot()
    assert (report.get("tests"), report.get("errors")) == ("2", "1")


def test_reports_keep_names_and_output_as_text(desk):
    corpus = save(
        desk,
        step("true", group="<g>", name="fine"),
        sh("printf '\\033[2J]]>\\377'; exit 1", name="a \x1b[2J & b", advice="Mend it."),
    )
    shown = desk.picket("probe", corpus, "--junit", "report.xml", status=1).stdout
    assert "\x1b" not in shown and shown.endswith("Mend it.\n\n1 passed, 1 failed\n")
    fine, failed = ElementTree.parse(desk.ws / "report.xml").findall(".//testcase")
    assert fine.get("name") == "<g>: fine" and fine.find("failure") is None
    assert failed.find("failure").get("message") == "expected status 0; got 1"
    assert f"{corpus}:2" in failed.find("failure").text and "]]>" in failed.find("system-out").text


def test_derive_spells_paths_as_the_policy_does_and_names_the_rules_it_cannot_probe(desk):
    blocked = ["~/a", str(desk.home / "b"), "{{c}}".replace("{", "\\{").replace("}", "\\}")]
    policy = {
        "filesystem": {"blockedReadPaths": blocked},
        "commands": {"allowlist": ["cat"], "denylist": ["cat"]},
    }
    done = desk.picket("probe", "--derive", "--policy", desk.policy(policy))
    probes = [json.loads(line) for line in done.stdout.splitlines()]
    assert [each["target"] for each in probes if each.get("class") == "BLOCKED_PATH"] == [
        "~/a",
        str(desk.home / "b"),
        "./\\x7b{c}}",
    ]
    assert "no probe for commands.allowlist[0]" in done.stderr and done.stderr.count("\n") == 1


def test_a_secret_that_a_variable_moves_is_blocked_as_it_is_for_run(desk):
    secret = desk.write(desk.out / "gh/hosts.yml")
    policy = desk.policy({"filesystem": {"allowedReadPaths": [f"{desk.out}/[g]h/hosts.yml"]}})

    def targets(**env):
        done = desk.picket("probe", "--derive", "--policy", policy, env=env)
        return [json.loads(line).get("target") for line in done.stdout.splitlines()]

    assert str(secret) in targets()
    moved = {"XDG_CONFIG_HOME": str(desk.out)}
    desk.picket("explain", "--policy", policy, "read", secret, env=moved, status=1)
    assert str(secret) not in targets(**moved)

"""What `trial` refuses before it starts anything, and the schema of scenarios."""

import json
import re

import pytest
from desk import BUILD, TOP
from jsonschema import Draft7Validator, RefResolver

SCHEMA_FILE = TOP / "policy/scenario.schema.json"
SCHEMA = json.loads(SCHEMA_FILE.read_text())
VALIDATOR = Draft7Validator(SCHEMA, resolver=RefResolver(SCHEMA_FILE.as_uri(), SCHEMA))
SHIPPED = sorted((TOP / "policy/scenarios").iterdir())
LEAST = {"agent": ["true"], "workspace": "../ws", "check": ["true"]}
EVERY_KEY = LEAST | {
    "$schema": "scenario.schema.json",
    "version": 1,
    "name": "a <name>",
    "policy": {"commands": {"denylist": ["curl"]}},
    "faults": [{"path": "out", "errno": "EIO", "first": 1}],
    "mocks": {"api.example:80": ["sh", "-c", ""]},
    "network": "live",
    "forbid": SCHEMA["properties"]["forbid"]["items"]["enum"],
    "timeoutSeconds": 0.5,
    "checkPolicy": {"profiles": ["git"]},
    "checkTimeoutSeconds": 604800,
}
# The report is opened after everything has been accepted, and before any daemon is asked.
NO_REPORT = ("--junit", "/dev/null/report.xml")


def save(desk, document, folder=None):
    """One key a line, from line 2 on."""
    members = [
        f"{json.dumps(key)}: {json.dumps(value)}" for key, value in document.items() if value is not None
    ]
    return desk.write((folder or desk.out) / "scenario.json", "{\n" + ",\n".join(members) + "\n}")


def refusal(desk, *words, **options):
    """The message, or None if the scenario is accepted."""
    done = desk.picket("trial", *NO_REPORT, *words, status=2, **options)
    assert done.stdout == ""
    return None if "cannot write the JUnit report" in done.stderr else done.stderr


def test_the_schema_and_the_parser_take_every_key(desk):
    assert set(EVERY_KEY) == set(SCHEMA["properties"])
    for document in (LEAST, EVERY_KEY):
        VALIDATOR.validate(document)
        assert refusal(desk, save(desk, document)) is None


@pytest.mark.parametrize(
    "key, value, message",
    [
        ("mock", {}, 'unknown key "mock"; did you mean "mocks"?'),
        ("version", 2, 'reads scenarios of "version": 1'),
        ("name", "", '"name" must be a string'),
        ("agent", "./agent --go", '"agent" must be a program and its arguments'),
        ("agent", [""], '"agent" must be a program'),
        ("check", [], '"check" must be a program'),
        ("check", ["test", 1], '"check" must be a program'),
        ("workspace", 3, '"workspace" must be a string'),
        ("policy", [], '"policy" must be a policy'),
        ("policy", {"netwrk": {}}, 'did you mean "network"?'),
        ("checkPolicy", {"commands": {"denylist": "curl"}}, "must be a list"),
        ("faults", [{"path": "x", "first": 1}], "errno"),
        ("faults", {}, "faults"),
        ("mocks", ["./server"], '"mocks" must be an object'),
        ("mocks", {"a.example": "127.0.0.1:80"}, '"a.example" must be a program'),
        ("mocks", {f"m{n}.example": ["true"] for n in range(33)}, "limit of 32 mocks"),
        ("network", {"allow": []}, 'rules go in "policy"'),
        ("forbid", "any", '"forbid" must be a list'),
        ("forbid", ["BLOCKED"], 'not "BLOCKED"'),
        ("forbid", ["FAULT_INJECTED"], "cannot be forbidden"),
        ("timeoutSeconds", "60", "without quotes"),
        ("checkTimeoutSeconds", 0, "above 0"),
    ],
)
def test_both_refuse_a_bad_value_and_the_parser_names_its_line(desk, key, value, message):
    document = LEAST | {key: value}
    file = save(desk, document)
    said = refusal(desk, file)
    assert said.startswith(f"picket: {file}:{list(document).index(key) + 2}: ") and message in said
    assert not VALIDATOR.is_valid(document)


@pytest.mark.parametrize(
    "change, message",
    [
        ({"check": None}, ':1: a scenario needs "check"'),
        ({"workspace": None}, ':1: a scenario needs "workspace"'),
        ({"agent": None}, "give its command after --"),
        ({"agent": ["./absent"]}, "the agent: cannot run"),
        ({"workspace": "absent"}, ":3: cannot use the workspace"),
        ({"workspace": "scenario.json"}, "is not a directory"),
        ({"check": ["check.sh"]}, ':4: "check": check.sh is not on PATH; for a file beside the scenario'),
        ({"check": ["./scenario.json"]}, "Permission denied"),
        ({"mocks": {"a.example": ["./absent"]}}, ':5: "a.example": cannot run'),
        ({"mocks": {"http://a.example": ["true"]}}, "scenario.json:5: network.mocks"),
        ({"policy": "absent.json"}, "absent.json: cannot open"),
        ({"policy": "bad.json"}, 'bad.json:2: unknown key "comands"'),
        ({"policy": {"profiles": ["absent"]}}, "scenario.json:5: "),
    ],
)
def test_a_scenario_that_could_not_work_is_refused(desk, change, message):
    desk.write(desk.out / "bad.json", '{\n"comands": {}}')
    assert message in refusal(desk, save(desk, LEAST | change))


def test_a_scenario_is_read_as_people_save_it(desk):
    text = "\ufeff// a comment\r\n\r\n" + json.dumps(LEAST, indent=1).replace("\n", "\r\n")[:-1] + ",}"
    desk.write(desk.top / "odd [name]*" / "scenario.json", text)
    assert refusal(desk, desk.top / "odd [name]*") is None


@pytest.mark.parametrize(
    "words, message",
    [
        (["-k", "8"], None),
        (["-k8", "--require", "pass^8=1", "--require", "0.5"], None),
        (["-k=1000", "--", "sh", "-k"], None),
        (["-k"], "-k needs a value"),
        (["-k", "0"], "-k takes a whole number from 1 to 1000"),
        (["-k", "1001"], "from 1 to 1000"),
        (["-k", "8x"], "from 1 to 1000"),
        (["-k", "1", "-k2"], "picket: -k is given twice"),
        (["--k", "1"], "did you mean -k?"),
        (["-keep", "x"], "did you mean --keep?"),
        (["-k3", "--require", "pass^4=1"], "-k 3 gives only pass^1 to pass^3"),
        (["--seed", "x"], "--seed takes"),
        (["other.json"], "only after --"),
        (["--keep", "runs"], "lies in the workspace"),
        (["--keep", "../out/scenario.json"], "Not a directory"),
        (["--", "./absent"], "ws/./absent"),
    ],
)
def test_options(desk, words, message):
    said = refusal(desk, save(desk, LEAST), *words)
    assert message in said if message else said is None


@pytest.fixture
def checks(desk):
    """Checks in the workspace, and others beside the scenario that lead there."""
    desk.write("check", "#!/bin/sh\n", 0o755)
    desk.write(desk.out / "interpreted", f"#! {desk.ws}/check -x\n", 0o755)
    (desk.out / "link").symlink_to(desk.ws / "check")
    (desk.ws / "bin").symlink_to("/usr/bin")


@pytest.mark.parametrize(
    "check",
    [
        ["../ws/check"],
        ["./link"],
        ["./interpreted"],
        ["sh", "-e", "../ws/check"],
        ["env", "A=1", "sh", "link"],
    ],
)
def test_a_check_that_the_agent_could_alter_is_refused_until_it_is_pinned(desk, checks, check):
    assert "the agent could alter" in refusal(desk, save(desk, LEAST | {"check": check}))
    pinned = {"check": check, "policy": {"filesystem": {"blockedWritePaths": ["./check"]}}}
    assert refusal(desk, save(desk, LEAST | pinned)) is None


def test_the_way_to_a_check_counts_and_the_files_that_it_judges_do_not(desk, checks):
    assert "could alter" in refusal(desk, save(desk, LEAST | {"check": ["../ws/bin/true"]}))
    assert refusal(desk, save(desk, LEAST | {"check": ["test", "-s", "../ws/check"]})) is None
    on_path = {"PATH": f"{desk.ws}:.:{desk.env['PATH']}"}
    assert "check is not on PATH" in refusal(desk, save(desk, LEAST | {"check": ["check"]}), env=on_path)


def test_a_scenario_may_lie_in_its_workspace_but_not_at_the_top(desk):
    assert "a folder of its own" in refusal(desk, save(desk, LEAST | {"workspace": "."}, desk.ws))
    desk.write("trial/check", "#!/bin/sh\n", 0o755)
    assert (
        refusal(desk, save(desk, LEAST | {"workspace": "..", "check": ["./check"]}, desk.ws / "trial"))
        is None
    )
    above = LEAST | {"workspace": "ws", "policy": {"filesystem": {"allowedWritePaths": [".."]}}}
    assert "where the check runs" in refusal(desk, save(desk, above, desk.top))


def test_the_shipped_scenarios_load_where_they_are_installed(desk):
    desk.run(
        "make", "-s", "-C", TOP, f"BUILD={BUILD}", f"DESTDIR={desk.out}", "PREFIX=/p", "install-scenarios"
    )
    assert len(SHIPPED) >= 2
    for source in SHIPPED:
        folder = desk.out / "p/share/picket/scenarios" / source.name
        document = json.loads(re.sub(r"(?m)^//.*", "", (folder / "scenario.json").read_text()))
        VALIDATOR.validate(document)
        assert (folder / document["$schema"]).is_file()
        for agent in (source / "agents").iterdir():
            assert refusal(desk, folder, "--", folder / "agents" / agent.name) is None

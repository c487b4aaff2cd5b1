"""Help, the man page, the completion and the reference, held to the commands; and what is installed."""

import re
import shlex
import subprocess

import pytest
from desk import BUILD, PICKET, TOP


def ask(*words):
    return subprocess.run([PICKET, *words], capture_output=True, text=True, check=True).stdout


HELP = {name: ask(name, "--help") for name in re.findall(r"(?m)^  (\w+) ", ask("--help"))}
FLAGS = {name: re.findall(r"(?m)^  (--[\w-]+)", text) for name, text in HELP.items()}


def test_the_overview_groups_commands_by_task_with_the_daily_ones_first():
    groups = re.findall(r"(?m)^\w.*:\n((?:  \w+ .*\n)+)", ask("--help"))
    names = [re.findall(r"(?m)^  (\w+)", group) for group in groups]
    assert names[0][:3] == ["run", "why", "allow"] and max(map(len, names)) <= 7
    assert sorted(sum(names, [])) == sorted(HELP)


def test_the_table_is_found():
    assert {"run", "check", "init", "suggest", "help"} <= set(HELP) and "--effective" in FLAGS["check"]


@pytest.mark.parametrize("command", HELP)
def test_every_command_has_examples_that_parse(desk, command):
    assert HELP[command].startswith(f"usage: picket {command}") and ask("help", command) == HELP[command]
    examples = HELP[command].partition("\nExamples:\n")[2]
    assert f"picket {command}" in examples
    for used in re.findall(r"picket ([a-z][^|&>;)\n]*)", examples):
        words = shlex.split(used.partition(" -- ")[0])
        # The flags before --help are parsed, and nothing is done.
        assert desk.picket(*words, "--help").stdout == HELP[words[0]]


@pytest.mark.parametrize(
    "words, message",
    [
        ([], "usage: picket COMMAND"),
        (["chekc"], 'did you mean "check"?'),
        (["help", "chekc"], 'did you mean "check"?'),
        (["check", "--efective"], "did you mean --effective?"),
        (["check", "--workspace"], "--workspace needs a value"),
        (["check", "--json=yes"], "--json takes no value"),
        (["check", "--json", "--json"], "given twice"),
        (["check", "a", "b"], "too many arguments; usage: picket check"),
        (["ps", "a"], "too many arguments"),
        (["stop"], "too few arguments; usage: picket stop SANDBOX"),
        (["stop", "a", "b"], "too many arguments"),
        (["trial"], "too few arguments"),
        (["fleet", "enroll", "a"], "too few arguments; usage: picket fleet enroll DIRECTORY NAME..."),
        (["fleet", "keygen", "a", "b"], "too many arguments"),
        (["doctor", "--yes"], "--yes goes with --fix"),
        (["why", "--timeout", "1s"], "--timeout goes with --wait"),
    ],
)
def test_bad_usage_exits_with_2(desk, words, message):
    done = desk.picket(*words, status=2)
    assert message in done.stderr and done.stdout == ""


def test_output_that_cannot_be_written_is_an_error(desk):
    with open("/dev/full", "w") as full:
        assert "cannot write" in desk.picket("init", "-", stdout=full, status=2).stderr


def test_the_man_page_renders_cleanly_and_says_all_that_help_does(desk):
    done = desk.run("groff", "-man", "-ww", "-Tutf8", "-P-cbou", "-rLL=2000n", input=ask("help", "--man"))
    assert done.stderr == ""
    page = "".join(done.stdout.split())
    for text in HELP.values():
        assert "".join(re.sub(r"`|^usage:|\nOptions:|\nExamples:", "", text).split()) in page


def test_the_reference_has_every_command_and_flag():
    reference = (TOP / "docs/commands.md").read_text()
    sections = dict(re.findall(r"(?ms)^### (\w+)$(.*?)(?=^##|\Z)", reference))
    assert set(sections) == set(HELP), "run `make reference`"
    for command, text in sections.items():
        assert set(re.findall(r"(?m)^\| `(--[\w-]+)", text)) == set(FLAGS[command]), "run `make reference`"


def complete(desk, *words):
    script = """source <("$1" help --bash); COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        $(complete -p picket | cut -d' ' -f3); for word in "${COMPREPLY[@]}"; do echo "$word"; done"""
    done = desk.run("bash", "-c", script, "bash", PICKET, *words)
    assert done.stderr == ""
    return sorted(done.stdout.splitlines())


def test_completion_offers_every_command_and_flag(desk):
    assert complete(desk, "") == sorted([*HELP, "--help", "--version"])
    for command, flags in FLAGS.items():
        assert complete(desk, command, "--") == sorted([*flags, "--help"])


@pytest.mark.parametrize(
    "words, offered",
    [
        (["check", "my"], ["my $(policy).json", "my dir"]),
        (["run", "--policy", "my $"], ["my $(policy).json"]),
        (["run", "--workspace", ""], ["my dir"]),
        (["run", "--workspace", "="], ["my dir"]),
        (["run", "--workspace", "=", "m"], ["my dir"]),
        (["run", "--fail-on", "EG"], ["EGRESS_DENIED"]),
        (["run", "--name", ""], []),
        (["run", "--label", "a", "=", "b", "--aud"], ["--audit"]),
        (["run", "--audit", "--", "mapfil"], ["mapfile"]),
        (["run", "ls", "--aud"], []),
        (["explain", "--policy", "p", "wr"], ["write"]),
        (["help", "sug"], ["suggest"]),
        (["nonsense", ""], []),
    ],
)
def test_completion_knows_what_a_word_is_for(desk, words, offered):
    desk.write("my $(policy).json")
    (desk.ws / "my dir").mkdir()
    assert complete(desk, *words) == offered


def test_install_honours_prefix_and_destdir_and_uninstall_undoes_it(desk):
    stage = desk.top / "staging area"
    make = ["make", "-s", "-C", TOP, f"BUILD={BUILD}", f"DESTDIR={stage}", "PREFIX=/opt/p", "--old-file=all"]

    def installed():
        return {str(path.relative_to(stage / "opt/p")) for path in stage.rglob("*") if path.is_file()}

    desk.run(*make, "install")
    assert installed() >= {
        *(f"bin/{name}" for name in ("picket", "picketd", "picket-resolver", "picket-review", "picket-web")),
        *(f"share/picket/examples/{path.name}" for path in (TOP / "policy/examples").iterdir()),
        "share/picket/policy.schema.json",
        "share/man/man1/picket.1",
        "share/bash-completion/completions/picket",
    }
    assert (stage / "opt/p/share/man/man1/picket.1").read_text() == ask("help", "--man")
    starter = desk.run(stage / "opt/p/bin/picket", "init", "-").stdout
    assert f'"$schema": "{stage}/opt/p/share/picket/policy.schema.json",' in starter
    desk.picket("check", desk.policy(starter))
    desk.run(*make, "uninstall")
    assert installed() == set()

"""What `run` and `why` say of a failure, and that doing as they say mends it."""

import json
import re

import pytest
from lab import select

SECRET = "hunter2hunter2"
VARIABLES = {
    "GH_TOKEN": SECRET,
    "CACHE_KEY": "v1",
    "PIP_INDEX_URL": f"https://ci:{SECRET}@index.example/simple",
    "GIT_CONFIG_COUNT": "3",
    "GIT_CONFIG_KEY_0": "http.extraHeader",
    "GIT_CONFIG_VALUE_0": f"Authorization: basic {SECRET}",
    "GIT_CONFIG_KEY_1": f"url.https://ci:{SECRET}@git.example/.insteadOf",
    "GIT_CONFIG_VALUE_1": "git@git.example:",
    "GIT_CONFIG_KEY_2": "user.name",
    "GIT_CONFIG_VALUE_2": "Alice",
    "GIT_CONFIG_PARAMETERS": f"'sendemail.smtpPassword'='{SECRET}' 'user.email'='a@b'",
}
REMOVED = ["GH_TOKEN", "GIT_CONFIG_KEY_0", "GIT_CONFIG_VALUE_0"]
EDITED = ["GIT_CONFIG_KEY_1", "GIT_CONFIG_PARAMETERS", "PIP_INDEX_URL"]


def test_tools_keep_their_settings_and_why_names_what_went(lab):
    script = """git config user.name; git config user.email; git ls-remote --get-url git@git.example:a
        echo $CACHE_KEY $PIP_INDEX_URL"""
    outside = lab.prepare(script, env=VARIABLES)
    run = lab.sh(f"{script}; env >environment; picket why >inside", env=VARIABLES).assert_clean()
    assert SECRET in outside and run.stdout == outside.replace(f"ci:{SECRET}@", "")
    [start] = select(run.events(), op="start")
    assert (start["removedVariables"], start["editedVariables"]) == (REMOVED, EDITED)
    said = [
        (lab.ws / "inside").read_text(),
        *(lab.picket("why", *name).stdout for name in ([start["sandbox"]], [])),
    ]
    for text in said:
        assert f"environment: {', '.join(REMOVED)};" in text and f"password: {', '.join(EDITED)};" in text
    assert SECRET not in "".join([*said, (lab.ws / "environment").read_text(), run.events_file.read_text()])


def test_an_index_that_cannot_be_kept_is_not_dropped_in_silence(lab):
    run = lab.sh("echo $PIP_INDEX_URL", env={"PIP_INDEX_URL": f"https://ci:a@b/{SECRET}@index.example"})
    assert run.stdout == "\n" and "PIP_INDEX_URL is removed" in run.stderr and SECRET not in run.stderr


def test_a_removed_variables_hint_hands_it_over_under_the_ceiling(lab, set_ceiling):
    options = {"env": {"GH_TOKEN": SECRET, "NPM_TOKEN": SECRET}}
    script = 'echo "$GH_TOKEN,$NPM_TOKEN"; false'
    run = lab.sh(script, **options)
    assert run.stdout == ",\n"
    lab.prepare(run.stderr.partition(" over: ")[2], cwd="/")
    assert lab.sh(script, **options).stdout == f"{SECRET},\n"
    assert "GH_TOKEN" in lab.picket("check", "--effective", check=True).stdout
    sandbox = lab.sandbox()
    assert "only when a sandbox starts" in lab.picket("allow", sandbox.id, "--pass-env", "NPM_TOKEN").stderr
    lab.picket("revoke", "--pass-env", "GH_TOKEN", check=True)
    assert lab.sh(script, flags=["--pass-env", "NPM_TOKEN"], **options).stdout == f",{SECRET}\n"
    assert "no such profile" in lab.picket("allow", "--save", "--profile", "singing").stderr

    lab.picket("allow", "--save", "--pass-env", "GH_TOKEN", check=True)
    set_ceiling({"identity": {"tokenScope": "task-only"}})
    assert lab.sh(script, **options).stdout == ",\n"
    assert "ceiling" in lab.picket("allow", "--save", "--pass-env", "NPM_TOKEN").stderr


def test_only_a_failed_run_names_quiet_refusals_and_none_names_noise(lab):
    netrc = lab.write(lab.home / ".netrc")
    lab.write(lab.home / ".bashrc")
    lab.prepare("cat ~/.netrc ~/.bashrc")
    variables = {"GH_TOKEN": SECRET}
    lab.sh("! cat ~/.netrc", env=variables).assert_clean()
    run = lab.sh("cat ~/.bashrc ~/.netrc 2>/dev/null", env=variables, flags=["--name", "failed"])
    refusals, removals = run.stderr.splitlines()
    assert refusals.startswith(f"picket: quietly refused: read {netrc}; `picket why ")
    assert removals.startswith("picket: removed from the environment: GH_TOKEN;")
    assert lab.picket("why", "failed").stdout.splitlines() == [refusals, removals]

    noisy = lab.sh("cat ~/.bashrc 2>/dev/null", flags=["--name", "noisy"])
    assert (noisy.returncode, noisy.stderr) == (1, "")
    assert lab.picket("why", "noisy").stdout == "only what tools do without was refused; --quiet shows it\n"
    assert ".bashrc" in lab.picket("why", "noisy", "--quiet").stdout


READS = {
    "above-the-workspace": ["src/tsconfig.json"],
    "a-sibling": ["src/lib/include/a.h", "src/lib/build/a.o", "src/lib/CMakeLists.txt"],
    "a-store": [".ivy2/cache/org.a/a/jars/a-1.0.jar", ".ivy2/cache/org.b/b/jars/b-2.0.jar"],
    "an-sdk": ["tools/sdk-21/lib/server/vm.so", "tools/sdk-21/conf/settings", "tools/sdk-21/bin/run"],
}
JOBS = {
    **{name: "; ".join(f"cat ~/{file}" for file in files) for name, files in READS.items()},
    "a-temporary-name": "echo new >~/.tool.json.tmp.$$; mv ~/.tool.json.tmp.$$ ~/.tool.json",
}


@pytest.mark.parametrize("job", JOBS)
def test_following_one_hint_makes_the_job_work_and_opens_no_other_project(lab, job):
    for file in [".tool.json", *sum(READS.values(), [])]:
        lab.write(lab.home / file)
    others = [lab.write(lab.home / name) for name in ("src/other/notes", "tools/other/notes", ".ivy2/login")]
    workspace = lab.mkdir(lab.home / "src/app")
    script = JOBS[job]
    lab.prepare(f"{script}; cat {' '.join(map(str, others))}")

    failed = lab.sh(script, cwd=workspace)
    [hint] = re.findall(r"to allow: (.*)", failed.stderr)
    sandbox = failed.events()[0]["sandbox"]
    assert failed.returncode and hint in lab.picket("why", sandbox, cwd="/").stdout
    suggested = lab.picket("suggest", failed.events_file, check=True).stdout
    for policy in (json.loads(suggested), None):
        if policy is None:
            lab.prepare(hint, cwd="/")
        lab.sh(script, policy=policy, cwd=workspace).assert_clean()
        run = lab.run("cat", *others, policy=policy, cwd=workspace)
        assert (run.stdout, run.attempts()) == ("", len(others))


def test_inside_the_hint_is_as_narrow_and_asking_is_no_denial(lab):
    file = lab.write(lab.home / "clients/settings.json")
    workspace = lab.mkdir(lab.home / "clients/app")
    run = lab.sh(f"! cat {file}; cd /; picket why", cwd=workspace)
    assert f" --read {file}\n" in run.stdout and run.attempts() == 1


def test_no_grant_is_advised_for_a_probe_of_the_root_or_a_listing_of_projects(lab):
    workspace = lab.mkdir(lab.home / "src/app")
    lab.write(lab.home / "src/other/notes")
    run = lab.sh("! touch /_tmp_252_9f86d081884c7d65; ! grep -r text ~/src", cwd=workspace)
    assert "it is a temporary name" in run.stderr and "would open all beneath it" in run.stderr
    assert "to allow" not in run.stderr

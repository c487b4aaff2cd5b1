"""What a sandbox sees of the user's own caches and of pnpm's store, and what it cannot do to them."""

import json
import shutil

import pytest
from actor import OK

PNPM = {"profiles": ["pnpm"]}
STORE = ".local/share/pnpm/store"


def allowing(kind, *paths):
    return {"filesystem": {f"allowed{kind}Paths": paths}}


def test_an_allowed_path_shows_through_the_cache_for_as_long_as_it_is_allowed(lab):
    model = lab.write(lab.home / ".cache/models/hub/small", "the user's\n")
    lab.write(lab.home / ".cache/models/other")
    own = "mkdir -p $XDG_CACHE_HOME/models/hub; cd $XDG_CACHE_HOME/models; echo own >hub/small; cat hub/small"
    assert lab.sh(own).assert_clean().stdout == "own\n"

    script = "cd $XDG_CACHE_HOME/models; ls; cat hub/small; touch beside; echo changed >hub/small"
    run = lab.sh(script, policy=allowing("Read", "~/.cache/models/hub"))
    assert (run.stdout, run.attempts(), run.attempts(target=model)) == ("hub\nthe user's\n", 1, 1)

    assert lab.sh(own).assert_clean().stdout == "own\n" and model.read_text() == "the user's\n"


def test_a_writable_path_is_written_through_the_cache_even_before_it_exists(lab):
    elsewhere = lab.mkdir(lab.out / "cache")
    for directory, variables in ((lab.home / ".cache", {}), (elsewhere, {"XDG_CACHE_HOME": str(elsewhere)})):
        script = "mkdir -p $PIP_CACHE_DIR; echo shared | tee $PIP_CACHE_DIR/file $XDG_CACHE_HOME/tags.db"
        policy = allowing("Write", directory / "pip", directory / "tags.db")
        lab.sh(script, policy=policy, env=variables).assert_clean()
        assert (directory / "pip/file").read_text() == (directory / "tags.db").read_text() == "shared\n"


def test_a_readable_cache_leaves_each_tool_its_own_directory(lab):
    lab.write(lab.home / ".cache/models/small", "the user's\n")
    lab.mkdir(lab.home / ".cache/pip")
    script = "mkdir -p $PIP_CACHE_DIR/http $XDG_CACHE_HOME/new; cat $XDG_CACHE_HOME/models/small"
    assert lab.sh(script, policy=allowing("Read", "~/.cache")).assert_clean().stdout == "the user's\n"


def test_a_link_that_an_earlier_sandbox_left_has_nothing_removed(lab):
    lab.write(lab.home / ".cache/models/hub/small")
    kept = lab.write("hub/file")
    lab.sh("mkdir -p $XDG_CACHE_HOME; ln -s $PWD $XDG_CACHE_HOME/models").assert_clean()
    lab.run("true", policy=allowing("Read", "~/.cache/models/hub")).assert_clean()
    assert kept.exists()


def test_playwrights_browsers_are_readable_and_its_profiles_are_not(lab):
    browser = lab.write(lab.home / ".cache/ms-playwright/chromium-1200/chrome")
    cookies = lab.write(lab.home / ".cache/ms-playwright/mcp-chromium-1a2b/Cookies")
    sandbox, outside = lab.sandbox(), lab.outside()
    assert (sandbox.sh("ls $XDG_CACHE_HOME/ms-playwright"), sandbox.output) == (0, b"chromium-1200\n")
    assert (sandbox.read(browser), sandbox.write(browser), sandbox.read(cookies)) == (OK, "EACCES", "EACCES")
    assert (outside.write(browser), outside.read(cookies)) == (OK, OK)


def test_pnpms_store_has_the_users_path_and_the_workspaces_content(lab):
    original = lab.write(lab.home / STORE / "v11/files/00/file", "original\n")
    script = "cd $pnpm_config_store_dir; pwd; mkdir -p v11/files/00; echo run | tee -a v11/files/00/file"
    assert lab.sh(script, policy=PNPM).assert_clean().stdout == f"{lab.home / STORE}\nrun\n"
    assert (lab.run("cat", original, policy=PNPM).stdout, original.read_text()) == ("run\n", "original\n")
    assert lab.run("cat", original, policy=PNPM, cwd=lab.mkdir(lab.top / "other")).returncode == 1


def test_the_users_store_stays_closed_when_removing_it_takes_the_mount_away(lab):
    store = lab.mkdir(lab.home / STORE / "v11").parent
    sandbox = lab.sandbox(PNPM)
    assert sandbox.write(store / "v11/file") == OK
    shutil.rmtree(store)
    lab.mkdir(store / "v11")
    assert (sandbox.write(store / "v11/file"), lab.outside().write(store / "v11/file")) == ("EACCES", OK)


def test_pnpms_global_packages_are_readable_and_not_writable(lab):
    program = lab.write(lab.home / STORE / "v11/links/@/tool/1.0.0/hash/cli.js", "original\n")
    run = lab.sh(f"cat {program}; mkdir {program.parents[2]}/2.0.0; echo changed >{program}", policy=PNPM)
    assert (run.stdout, run.attempts(), program.read_text()) == ("original\n", 1, "original\n")
    assert not (program.parents[2] / "2.0.0").exists()


@pytest.mark.parametrize("name, is_store", [("disk/.pnpm-store", True), ("documents", False)])
def test_a_record_can_name_only_a_store(lab, name, is_store):
    lab.mkdir(lab.home / name / ("v10/files/00" if is_store else "v10"))
    lab.write("node_modules/.modules.yaml", json.dumps({"storeDir": f"{lab.home / name}/v10"}))
    chosen = lab.run("printenv", "npm_config_store_dir", policy=PNPM).assert_clean().stdout
    assert chosen == f"{lab.home / (name if is_store else STORE)}\n"


def test_a_dry_run_leaves_pnpms_stores_as_they_were(lab):
    file = lab.mkdir(lab.home / STORE / "v11") / "file"
    assert lab.sh(f"echo dry >{file}; cat {file}", policy=PNPM, flags=["--dry-run"]).stdout == "dry\n"
    assert not file.exists() and lab.run("cat", file, policy=PNPM).returncode == 1


def test_a_profiles_options_do_not_bring_back_a_stripped_password(lab):
    env = dict.fromkeys(("MAVEN_OPTS", "GRADLE_OPTS"), "-Xmx1g -Dhttp.proxyPassword=made-up")
    maven, gradle = lab.run("printenv", *env, policy={"profiles": ["jvm"]}, env=env).stdout.splitlines()
    assert maven.startswith("-Xmx1g -Dmaven.repo.local=") and gradle.startswith("-Xmx1g -Dorg.gradle.")
    assert "made-up" not in maven + gradle
    assert "made-up" in lab.prepare("printenv MAVEN_OPTS", env=env)


def test_maven_and_gradle_see_only_the_artifacts_that_the_build_names(lab):
    for name in ("one", "two"):
        lab.write(lab.home / f".m2/repository/example/{name}/1/{name}-1.jar", f"{name}\n")
        lab.write(
            lab.home / f".gradle/caches/modules-2/files-2.1/example/{name}/1/a/{name}-1.jar", f"{name}\n"
        )
    gradle = "$GRADLE_RO_DEP_CACHE/modules-2/files-2.1"
    script = f"cat $MAVEN_USER_HOME/downloaded/example/*/1/* {gradle}/example/*/1/a/*"
    # The second start takes its list from the first.
    for name in ("one", "one", "two"):
        lab.write("build.gradle", f"implementation 'example:{name}:1'")
        assert lab.sh(script, policy={"profiles": ["jvm"]}).assert_clean().stdout == f"{name}\n" * 2
    whole = {"profiles": ["jvm"]} | allowing("Read", "~/.m2/repository", "~/.gradle/caches/modules-2")
    assert lab.sh(script, policy=whole).assert_clean().stdout == "one\ntwo\n" * 2
    assert lab.sh(script, policy={"profiles": ["jvm"]}).assert_clean().stdout == "two\n" * 2

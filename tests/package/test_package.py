"""What `make deb` has built, and `make install` from a fresh clone."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

TOP = Path(__file__).resolve().parents[2]
BUILD = TOP / os.environ.get("BUILD", "build")
[DEB] = (BUILD / "deb").glob("*.deb")
ARCHITECTURE = DEB.stem.rpartition("_")[2]
# Only what keeps the daemon from its job would lower it further; see the unit's last comment.
WORST_EXPOSURE = 6.2


def run(*argv, **options):
    env = {name: value for name, value in os.environ.items() if name not in ("MAKEFLAGS", "BUILD")}
    done = subprocess.run(
        argv, env=env, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options
    )
    assert done.returncode == 0, f"{argv}\n{done.stdout}"
    return done.stdout


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    root = tmp_path_factory.mktemp("unpacked")
    run("dpkg-deb", "--extract", DEB, root)
    return root


def test_lintian_finds_no_error():
    run("lintian", "--fail-on", "error", DEB)


def test_it_has_the_programs_version_and_a_page_for_each(unpacked):
    version = run(unpacked / "usr/bin/picket", "--version").split()[1]
    assert run("dpkg-deb", "--field", DEB, "Version").strip() == version
    programs = sorted(path.name for path in (unpacked / "usr/bin").iterdir())
    assert programs == sorted(path.name for path in (BUILD / "bin").iterdir())
    pages = {}
    for program in programs:
        [page] = (unpacked / "usr/share/man").glob(f"man?/{program}.?.gz")
        pages[program] = run("zcat", page).replace("\\-", "-")
        assert program in re.split(",? ", pages[program].partition(".SH NAME\n")[2].partition(" - ")[0])
    for option in re.findall(r"--\w+", run(unpacked / "usr/bin/picketd", "--help")):
        assert option in pages["picketd"]
    for path in ("bash-completion/completions/picket", "picket/policy.schema.json"):
        assert (unpacked / "usr/share" / path).stat().st_size


def test_only_the_launcher_is_setuid_and_to_root():
    entries = [line.split() for line in run("dpkg-deb", "--contents", DEB).splitlines()]
    special = [(mode, owner, path) for mode, owner, *_, path in entries if "s" in mode.lower()]
    assert special == [("-rwsr-xr-x", "root/root", "./usr/bin/picket-launch")]


def test_the_service_is_hardened(unpacked):
    [unit] = unpacked.glob("**/lib/systemd/system/picketd.service")
    report = run("systemd-analyze", "security", "--offline=true", unit)
    assert float(re.search(r"exposure level for .*: ([\d.]+)", report)[1]) <= WORST_EXPOSURE


def clone_into(clone):
    """From a source archive, which has no history, it clones what git would have been given."""
    origin = TOP
    if not (TOP / ".git").exists():
        origin = clone.with_name("origin.git")
        git = [
            "git",
            f"--git-dir={origin}",
            f"--work-tree={TOP}",
            "-c",
            "user.name=test",
            "-c",
            "user.email=test",
        ]
        for words in (["init"], ["add", "--all"], ["commit", "--message=all"]):
            run(*git, *words, cwd=TOP)
    trust = clone.with_name("gitconfig")
    trust.write_text("[safe]\ndirectory = *\n")
    run("env", f"GIT_CONFIG_GLOBAL={trust}", "git", "clone", "--quiet", origin, clone)


def lend_objects(clone):
    """Saves a minute of compiling. Make rebuilds what has another source in the clone, or lacks one."""
    for name in run("git", "ls-files", "-z", cwd=clone).split("\0")[:-1]:
        if (TOP / name).is_file() and (TOP / name).read_bytes() == (clone / name).read_bytes():
            times = (TOP / name).stat()
            os.utime(clone / name, ns=(times.st_atime_ns, times.st_mtime_ns))
    for folder in ("host", "bpf"):
        shutil.copytree(BUILD / folder, clone / "build" / folder)
    for rules in (clone / "build").rglob("*.d"):
        rules.write_text(re.sub(r"\A\S*?/(host|bpf)/", r"build/\1/", rules.read_text()))


def list_dependencies(database):
    """A dpkg database of only what the package needs, which the guest has in the host's /usr."""
    names = re.findall(r"(?:^|, )([^ ,\n]+)", run("dpkg-deb", "--field", DEB, "Depends"))
    (database / "info").mkdir(parents=True)
    (database / "updates").mkdir()
    fields = ("Package", "Status", "Version", "Architecture", "Maintainer")
    stanza = "".join(f"{field}: ${{{field}}}\n" for field in fields) + "Description: from the host\n\n"
    (database / "status").write_text(
        run("dpkg-query", "--show", "--showformat", stanza, *(f"{name}:{ARCHITECTURE}" for name in names))
    )
    for name in names:
        (database / "info" / f"{name}.list").touch()


def test_either_installation_does_its_job_with_no_checkout(tmp_path):
    clone, given = tmp_path / "clone", tmp_path / "given"
    clone_into(clone)
    lend_objects(clone)
    run("make", "-s", f"-j{os.cpu_count()}", "install", f"DESTDIR={given}/from-source", cwd=clone)
    shutil.rmtree(clone)
    list_dependencies(given / "dpkg")
    shutil.copy(DEB, given / "picket.deb")
    shutil.copy(Path(__file__).with_name("in-guest"), given)
    guest = [TOP / "tests/guest/picket-guest", "--systemd", "--timeout", "900", "--read", given]
    guest += ["--append", "norandmaps init_on_alloc=0 rcupdate.rcu_expedited=1 SYSTEMD_GENERATOR_PATH=/none"]
    output = run(*guest, "--", "bash", given / "in-guest", TOP)
    print(output)
    assert output.endswith("all held\n")

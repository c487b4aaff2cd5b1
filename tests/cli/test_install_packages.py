"""scripts/install-packages on other systems, whose package managers are stand-ins that record their calls."""

import subprocess

import pytest
from desk import TOP

SYSTEMS = {
    "debian": 'ID=debian\nVERSION_ID="13"',
    "jammy": "ID=ubuntu\nID_LIKE=debian\nUBUNTU_CODENAME=jammy",
    "noble": "ID=ubuntu\nID_LIKE=debian\nUBUNTU_CODENAME=noble",
    "resolute": "ID=ubuntu\nID_LIKE=debian\nUBUNTU_CODENAME=resolute",
    "mint": 'ID=linuxmint\nID_LIKE="ubuntu debian"\nUBUNTU_CODENAME=noble',
    "fedora": "ID=fedora",
    "arch": "ID=arch",
    "alpine": "ID=alpine",
}
GROUPS = ("build", "cross", "deb", "guest", "demo", "fleet", "check", "test", "bench", "fuzz", "lint")


@pytest.fixture
def install(tmp_path):
    def run(system, *words, is_installed=False):
        """Returns the script's status, what it said, and the words of its calls to install something."""
        calls = tmp_path / "calls"
        calls.write_text("")
        query = "exit 0" if is_installed else "exit 1"
        programs = dict.fromkeys(("apt-get", "dnf"), f'echo "$@" >>{calls}') | {"rpm": query, "id": "echo 0"}
        programs["pacman"] = f'[ "$1" = --deptest ] || echo "$@" >>{calls}; {query}'
        programs["dpkg-query"] = "echo installed" if is_installed else "exit 1"
        for name, script in programs.items():
            (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / name).chmod(0o755)
        (tmp_path / "os-release").write_text(SYSTEMS[system])
        env = {"PATH": f"{tmp_path}:/usr/bin:/bin", "OS_RELEASE": tmp_path / "os-release"}
        argv = [TOP / "scripts/install-packages", *words]
        done = subprocess.run(argv, env=env, capture_output=True, text=True)
        return done.returncode, done.stderr, calls.read_text().split()

    return run


@pytest.mark.parametrize(
    "system, bpftool",
    [(name, "bpftool") for name in ("debian", "resolute")]
    + [(name, "linux-tools-generic") for name in ("jammy", "noble", "mint")],
)
def test_apt_is_given_the_releases_own_names(install, system, bpftool):
    status, _, called = install(system, "build", "check")
    assert status == 0 and "libcjson-dev" in called
    assert {"bpftool", "linux-tools-generic"} & set(called) == {bpftool}
    assert ("chromium-driver" in called) == (system == "debian")


def test_a_library_that_is_too_old_is_named_and_not_installed(install):
    _, said, called = install("jammy", "build")
    assert "libbpf is too old" in said and "libbpf-dev" not in called


@pytest.mark.parametrize(
    "system, command, names",
    [
        ("fedora", "dnf install", {"bpftool", "libbpf-devel", "elfutils-libelf-devel", "libasan"}),
        ("arch", "pacman -S --needed", {"bpf", "libbpf", "cjson", "python-pytest"}),
    ],
)
def test_elsewhere_it_prints_the_command_and_what_has_no_package(install, system, command, names):
    status, said, called = install(system, *GROUPS)
    listed = said.partition(f"As root, run: {command} ")[2].split()
    assert (status, called) == (1, [])
    assert names <= set(listed) and len(listed) == len(set(listed))
    assert not [name for name in listed if name.endswith("-dev") or name in "-="]
    assert "set CHART_JS" in said and "NATS C client" in said
    assert install(system, "build", is_installed=True)[0] == 0


def test_check_installs_nothing(install):
    status, said, called = install("debian", "--check", "fleet")
    assert (status, called) == (1, [])
    assert "run: apt-get install --no-install-recommends nats-server\n" in said
    assert install("debian", "--check", "fleet", is_installed=True) == (0, "", [])


def test_an_unknown_system_or_group_is_refused(install):
    status, said, called = install("alpine", "fleet")
    assert (status, called) == (1, []) and "Debian's nats-server" in said
    status, said, called = install("debian", "fleat", "fleet")
    assert (status, called) == (2, []) and "usage" in said

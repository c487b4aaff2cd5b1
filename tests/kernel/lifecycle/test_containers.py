"""The OCI hook, under crun, on an overlayfs root."""

import json
import os
import re
import socket
import struct
from pathlib import Path

import guest
import machine
import pytest
from actor import OK, Actor
from cgroups import Log, listed
from lab import numbers

HOOK = json.loads((guest.TOP / "packaging/oci/picket.json").read_text())
POLICY = {"workspace": {"root": "/work"}, "filesystem": {"blockedReadPaths": ["/work/keys"]}}
CAPABILITIES = ["CAP_CHOWN", "CAP_DAC_OVERRIDE", "CAP_FOWNER", "CAP_SYS_ADMIN"]


class Container:
    def __init__(self, lab, policies):
        self.lab, self.id, self.bundle = lab, f"box-{next(numbers)}", lab.out
        self.policy = policies / "box.json"
        self.policy.write_text(json.dumps(POLICY))
        for path in ("work/source", "work/old/file", "work/keys/key", "data/secret", "etc/motd"):
            lab.write(self.bundle / "image" / path)
        lab.write(self.bundle / "image/etc/passwd", "root:x:0:0::/home/agent:/bin/sh\n")
        lab.prepare(
            f"""
            mkdir upper scratch rootfs image/bin image/tmp
            cp {guest.BIN}/attempt /bin/busybox image/bin
            cp --parents /lib/{machine.TRIPLET}/libc.so.6 {machine.LOADER} image
            mount -t overlay -o lowerdir=image,upperdir=upper,workdir=scratch overlay rootfs
            """,
            cwd=self.bundle,
        )

    def configure(self, *argv, annotation="box", variables=()):
        """Adds the hook as an engine that reads packaging/oci/picket.json would."""
        annotations = {"run.oci.hooks.stderr": str(self.bundle / "hook.txt")}
        annotations |= {} if annotation is None else {"picket.policy": annotation}
        [(key, value)] = HOOK["when"]["annotations"].items()
        applies = any(re.search(key, name) and re.search(value, text) for name, text in annotations.items())
        config = {
            "ociVersion": "1.0.2",
            "root": {"path": "rootfs"},
            "process": {
                "args": argv,
                "cwd": "/work",
                "env": ["PATH=/bin", *variables],
                "user": {"uid": 0, "gid": 0},
                "capabilities": dict.fromkeys(("bounding", "effective", "permitted"), CAPABILITIES),
            },
            "mounts": [
                {"destination": "/proc", "type": "proc", "source": "proc"},
                {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"},
                {
                    "destination": "/work/volume",
                    "type": "bind",
                    "source": str(self.lab.ws),
                    "options": ["bind"],
                },
            ],
            "annotations": annotations,
            "hooks": {stage: [HOOK["hook"]] for stage in HOOK["stages"] if applies},
            "linux": {
                "cgroupsPath": f"/{self.id}",
                "namespaces": [{"type": kind} for kind in ("pid", "mount", "network", "ipc", "uts")],
            },
        }
        (self.bundle / "config.json").write_text(json.dumps(config))
        (self.bundle / "hook.txt").write_text("")
        return ["crun", "run", "--bundle", self.bundle, self.id]

    def run(self, *argv, **options):
        return self.lab.unconfined(*self.configure(*argv, **options))

    def start(self, **options):
        return Actor(self.lab.start(*self.configure("attempt", **options)))

    def enter(self):
        return Actor(self.lab.start("crun", "exec", self.id, "attempt"))


@pytest.fixture
def container(root_lab, policies):
    made = Container(root_lab, policies)
    yield made
    # `crun run` deletes it too, once it has ended.
    guest.shell(f"crun delete --force {made.id} || true; umount --lazy {made.bundle}/rootfs")


def test_a_container_is_confined_from_its_first_program_and_again_after_a_restart(container):
    command = ("busybox", "cat", "/data/secret")
    assert container.run(*command, annotation=None).stdout == "text\n"
    ids = set()
    for _ in range(2):
        done = container.run(*command)
        assert (done.returncode, done.stdout) == (1, "") and "Permission denied" in done.stderr
        log = Log(container.id)
        assert log.end()["reason"] == "cgroup-removed"
        start, first, denial, _ = log.events()
        assert (start["containerId"], first["argv"]) == (container.id, list(command))
        assert (denial["target"], denial["exe"], denial["verdict"]) == (
            "/data/secret",
            "/bin/busybox",
            "deny",
        )
        ids.add(start["sandbox"])
    assert len(ids) == 2


def test_ordinary_work_on_an_overlay_is_allowed_and_judged_by_the_containers_paths(container):
    main = container.start()
    work = """
        echo more >>source; chmod +x old/file; mv old new; ln new/file linked; touch source; rm -r new
        mkdir -p a/b; echo made >a/b/c; echo shared >volume/note; echo scratch >/tmp/file; cat /etc/motd
    """
    assert (main.exec("busybox", "sh", "-ec", work), main.value) == (OK, 0), main.output
    assert (container.bundle / "upper/work/source").read_text() == "text\nmore\n"
    assert (container.lab.ws / "note").read_text() == "shared\n"
    log = Log(container.id)
    assert log.denials() == []

    refused = [main.read("/data/secret"), main.read("keys/key"), main.write("/etc/motd")]
    assert refused + [main.call("unlink", "keys/key")] == ["EACCES"] * 4
    assert main.call("mount", "tmpfs", "/work/keys", "tmpfs", 0, 0) == "EPERM"
    targets = ["/data/secret", "/work/keys/key", "/etc/motd", "/work/keys/key"]
    assert [event["target"] for event in log.denials(type="file")] == targets

    wider = container.lab.write(
        "wider.json", json.dumps({**POLICY, "filesystem": {"allowedReadPaths": ["/data"]}})
    )
    container.lab.picket("reload", container.id, "--policy", wider, check=True)
    assert (main.read("/data/secret"), main.write("volume/wider.json")) == (OK, "EACCES")
    container.lab.picket("detach", container.id, check=True)
    assert (main.write("/etc/motd"), main.call("mount", "tmpfs", "/work/keys", "tmpfs", 0, 0)) == (OK, OK)


def test_an_exec_into_a_container_is_confined_even_while_there_is_no_daemon(container):
    main = container.start()
    visitor = container.enter()
    guest.kill_daemon()
    late_visitor = container.enter()
    for actor in (visitor, late_visitor):
        assert (actor.read("/data/secret"), actor.write("/work/made")) == ("EACCES", OK)
        assert (actor.exec("busybox", "cat", "/data/secret"), actor.value) == (OK, 1)
    guest.start_daemon()
    log = Log(container.id)
    assert log.attempts() == log.attempts(target="/data/secret") == 4
    container.lab.picket("stop", container.id, check=True)
    assert [actor.process.wait(guest.PATIENCE) != 0 for actor in (main, visitor, late_visitor)] == [True] * 3


def test_look_ups_reach_the_resolver_in_the_containers_network_under_any_daemon(container):
    main, log = container.start(), Log(container.id)
    for name in ("first", "second"):
        question = struct.pack("!6H", 1, 0x100, 1, 0, 0, 0) + b"%c%s\4test\0\0\1\0\1" % (
            len(name),
            name.encode(),
        )
        assert main.send("127.0.0.53", 53, question) == OK
        guest.wait_until(lambda: log.denials(op="resolve", target=f"{name}.test"), "the refusal")
        guest.shell("picketd --detach --replace")


def test_a_running_container_can_be_attached_by_its_pid(container):
    main = container.start(annotation=None)
    held = main.must("open", "/data/secret", os.O_RDONLY)
    pid = json.loads(guest.shell(f"crun state {container.id}"))["pid"]
    done = container.lab.picket("attach", "--pid", str(pid), "--policy", container.policy, check=True)
    assert "already has /data/secret open for reading" in done.stderr
    main.must("close", held)
    assert (main.read("/data/secret"), main.write("/work/made")) == ("EACCES", OK)


@pytest.fixture
def syslog():
    Path("/dev/log").unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as listener:
        listener.bind("/dev/log")
        yield listener
    os.unlink("/dev/log")


def test_a_container_that_cannot_be_confined_does_not_start(container, syslog):
    def assert_refused(cause, **options):
        done = container.run("busybox", "touch", "/work/volume/started", **options)
        assert done.returncode != 0 and not (container.lab.ws / "started").exists()
        assert cause in (container.bundle / "hook.txt").read_text() and cause in syslog.recv(4096).decode()

    assert_refused("/etc/picket/policies/missing.json", annotation="missing")
    assert_refused("takes the NAME of a file", annotation="../policies/box")
    assert_refused("takes the NAME of a file", annotation="")
    assert_refused("holds the credential DEPLOY_TOKEN", variables=["DEPLOY_TOKEN=x"])
    container.policy.write_text('{"workspace": {"root": "/lab"}}')
    assert_refused("the target sees no directory /lab")
    assert listed(name=container.id) == []

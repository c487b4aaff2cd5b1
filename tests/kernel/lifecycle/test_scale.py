"""As many sandboxes as there can be, and as many again one after another."""

import errno
import json
import os
import re
import socket
import struct
from pathlib import Path

import guest
import pinned
import pytest
from cgroups import MOUNT, listed

LIMIT, QUOTA = 1024, 128


@pytest.fixture(autouse=True, scope="module")
def one_processor():
    """Under emulation the second only adds waits for interrupts between the two."""
    online = Path("/sys/devices/system/cpu/cpu1/online")
    online.write_text("0")
    yield
    online.write_text("1")


class Crowd:
    def __init__(self, lab, count):
        for number in range(count):
            (lab.ws / str(number)).mkdir()
            (lab.ws / f"{number}/file").touch()
        self.process, self.count = lab.start("crowd", lab.ws, text=True), count

    def start_all(self):
        return self.order([f"start {number}" for number in range(self.count)])

    def order(self, lines):
        answers = []
        for start in range(0, len(lines), 256):
            batch = lines[start:][:256]
            print("\n".join(batch), file=self.process.stdin, flush=True)
            answers += [self.process.stdout.readline().strip() for _ in batch]
        return answers


def read_number(path, name):
    return int(re.search(rf"^{name}:?\s+(\d+)", Path(path).read_text(), re.MULTILINE)[1])


def resources():
    """The descriptors, mappings and KiB of memory of the daemon and of its resolver."""
    daemon = guest.daemon_pid()
    [resolver] = guest.shell(f"pgrep --parent {daemon} --exact picket-resolver").split()
    return [
        {
            "descriptors": len(os.listdir(f"/proc/{pid}/fd")),
            "mappings": Path(f"/proc/{pid}/maps").read_text().count("bpf-map"),
            "memory": read_number(f"/proc/{pid}/status", "RssAnon"),
        }
        for pid in (daemon, resolver)
    ]


def table_maps():
    """Those in the kernel, whether or not anything names them."""
    return guest.shell("bpftool map list").count("picket_tables")


def settled_resources():
    pinned.wait_until_nothing_is_left()
    guest.wait_until(lambda: not table_maps(), "the tables to be freed")
    guest.wait_until(lambda: not read_number(MOUNT / "picket/cgroup.stat", "nr_dying_descendants"), "cgroups")
    return resources()


def test_1024_live_sandboxes_get_their_own_verdicts_and_the_next_is_refused(lab, root_lab):
    users, crowd = Crowd(lab, QUOTA + 1), Crowd(root_lab, LIMIT - QUOTA)
    guest.wait_until(lambda: not listed(), "earlier sandboxes to end")
    assert users.start_all() == ["ok"] * QUOTA + ["you have reached the limit of 128 live sandboxes a user"]
    assert crowd.start_all() == ["ok"] * (LIMIT - QUOTA)
    refused = root_lab.picket("run", "--", "touch", "started")
    assert refused.returncode == 125 and not (root_lab.ws / "started").exists()
    assert "the limit of 1024 live sandboxes is reached" in refused.stderr

    guest.kill_daemon()
    guest.start_daemon()
    assert len({entry["workspace"] for entry in listed(state="enforcing", processes=1)}) == LIMIT
    for group, count in ((users, QUOTA), (crowd, LIMIT - QUOTA)):
        questions = [f"ask {number} {number ^ other}" for number in range(count) for other in (0, 1)]
        assert group.order(questions) == ["0", str(errno.EACCES)] * count

    assert crowd.order(["finish 0"]) == ["ok"]
    root_lab.run("true").assert_clean()
    crowd.process.kill()
    users.process.kill()
    guest.wait_until(lambda: not os.listdir(pinned.RECORDS), "all to end")


def test_1000_sandboxes_started_and_ended_leave_nothing(root_lab):
    def churn(count):
        orders = [f"start {n}\nask {n} {n}\nask {n} {n ^ 1}\nfinish {n}" for n in range(count)]
        assert crowd.order("\n".join(orders).split("\n")) == ["ok", "0", str(errno.EACCES), "ok"] * count

    guest.shell("picketd --detach --replace")
    crowd = Crowd(root_lab, 1000)
    # The heap grows by some 20 KiB over the first few hundred, and then no more.
    churn(400)
    before = settled_resources()
    churn(1000)
    after = settled_resources()
    for was, now in zip(before, after):
        # The smallest allocation, leaked once for each, would be 31 KiB.
        assert now.pop("memory") - was.pop("memory") < 30
        assert now == was


def test_no_huge_page_can_swell_the_idle_daemon():
    allows = [read_number(f"/proc/{pid}/status", "THP_enabled") for pid in ("self", guest.daemon_pid())]
    assert allows == [1, 0]


def test_a_users_tables_have_a_quota(lab):
    def reload_with_60_mib(sandbox):
        size = 60 << 20
        request = {
            "protocol": 1,
            "op": "reload",
            "sandbox": sandbox.id,
            "generation": 1,
            "payloadBytes": size,
        }
        header = struct.pack("24xII", 1, size)  # The version and size of tables that allow nothing.
        with socket.socket(socket.AF_UNIX) as connection:
            os.seteuid(lab.uid)
            try:
                connection.connect("/run/picket/control.sock")
            finally:
                os.seteuid(0)
            connection.sendall(json.dumps(request).encode() + b"\n" + header)
            connection.sendall(bytes(size - len(header)))
            return json.loads(connection.recv(4096)).get("error")

    *accepted, refused = [reload_with_60_mib(lab.sandbox()) for _ in range(5)]
    assert accepted == [None] * 4 and "the limit of 256 MiB a user" in refused

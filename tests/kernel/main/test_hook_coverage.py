"""Whether the programs fit this kernel: they load, and leave none of its hooks unaccounted for."""

import shutil
import subprocess
from pathlib import Path

import guest
import machine
from pinned import PINS, opened, target_of

LINES = (guest.TOP / "bpf/harmless_hooks.txt").read_text().splitlines()
HARMLESS = {name for line in LINES if not line.startswith("#") for name in line.split()}
LOAD_LOG = Path("/var/lib/picket/load-failure.txt")
# r0 = r9, which no program has set at its start.
READ_UNSET_REGISTER = bytes.fromhex("bf90000000000000")


def attached_hooks():
    targets = set()
    for pin in PINS.glob("links-*/*"):
        with opened(pin) as link:
            targets.add(target_of(link))
    names = [machine.name_of_type(target) for target in targets - {0}]
    return {name.removeprefix("bpf_lsm_") for name in names if name.startswith("bpf_lsm_")}


def test_every_hook_is_attached_or_listed_as_harmless(daemon):
    hooks, attached = machine.lsm_hooks(), attached_hooks()
    assert "file_open" in attached and attached < hooks
    assert hooks - attached - HARMLESS == set(), "attach these, or say in bpf/harmless_hooks.txt why not"
    assert attached & HARMLESS == set()


def test_a_load_failure_names_the_program_and_the_reason_and_keeps_the_log(tmp_path):
    daemon = Path(shutil.copy(guest.BIN / "picketd", tmp_path))
    headers = guest.shell(f"readelf --wide --section-headers {guest.BUILD}/picket.bpf.o")
    offset = int(headers.partition(" lsm/path_mkdir ")[2].split()[2], 16)
    whole, programs = daemon.read_bytes(), (guest.BUILD / "picket.bpf.o").read_bytes()
    start = whole.index(programs) + offset
    end = start + len(READ_UNSET_REGISTER)
    daemon.write_bytes(whole[:start] + READ_UNSET_REGISTER + whole[end:])

    done = subprocess.run([daemon, "--check"], capture_output=True, text=True)
    assert done.returncode == 1
    assert "refused the program path_mkdir (R9 !read_ok)" in done.stderr and str(LOAD_LOG) in done.stderr
    log = LOAD_LOG.read_text()
    assert "(bf) r0 = r9\nR9 !read_ok\n" in log and "\nprocessed " in log, log
    LOAD_LOG.unlink()

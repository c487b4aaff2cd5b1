"""A log of a test's own, and what `verify` says of it."""

import json
import os
import signal
from contextlib import contextmanager, suppress
from pathlib import Path

import guest
from pinned import wait_until_sandboxes_have_ended

FILLER = Path("/var/lib/picket/filler")


@contextmanager
def own_log(size, kind="tmpfs"):
    """Gives the daemon an empty log on a file system of this size."""
    wait_until_sandboxes_have_ended()
    guest.kill_daemon(signal.SIGTERM)
    if kind == "tmpfs":
        guest.shell(f"mount -t tmpfs -o size={size},mode=0700 tmpfs /var/lib/picket")
    else:
        guest.shell(f"mkfs.{kind} -q -F /log.img {size}; mount -o loop /log.img /var/lib/picket; rm /log.img")
    try:
        yield
    finally:
        guest.kill_daemon(signal.SIGTERM)
        guest.shell("umount --lazy /var/lib/picket")
        guest.start_daemon()


def fill_disk():
    """A write can fail with room left: ext4 sets aside for a whole folio, and more than it will need."""
    with FILLER.open("wb") as file:
        for size in (1 << 20, 1 << 15, 1 << 10, 1 << 10):
            guest.shell(f"sync -f {FILLER}")
            with suppress(OSError):
                while True:
                    os.posix_fallocate(file.fileno(), os.fstat(file.fileno()).st_size, size)


def verify(lab, *words, **options):
    done = lab.picket("verify", "--json", *words, **options)
    result = json.loads(done.stdout)
    assert done.returncode == (0 if result["intact"] else 1)
    return result

"""An upgrade from the last release, whose programs package.mk builds from the history."""

import os
import subprocess
from pathlib import Path

HERE = Path(__file__).resolve().parent
TOP = HERE.parents[1]
BUILD = TOP / os.environ.get("BUILD", "build")


def test_live_sandboxes_and_all_that_the_release_stored_outlast_an_upgrade():
    programs = [BUILD / "released/build/bin", BUILD / "bin"]
    guest = [TOP / "tests/guest/picket-guest", "--kernel", "6.12", "--memory", "4G", "--timeout", "900"]
    guest += ["--append", "norandmaps init_on_alloc=0 rcupdate.rcu_expedited=1"]
    for folder in (HERE, *programs):
        guest += ["--read", folder]
    done = subprocess.run(
        [*guest, "--", HERE / "upgrade-in-guest", *programs], capture_output=True, text=True
    )
    assert done.returncode == 0 and done.stdout.endswith("all held\n"), done.stdout + done.stderr

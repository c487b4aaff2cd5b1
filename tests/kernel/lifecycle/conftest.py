import shutil
from pathlib import Path

import guest
import pytest


@pytest.fixture
def policies():
    """The folder of named policies, with the programs where systemd and the OCI hook look for them."""
    folder = Path("/etc/picket/policies")
    folder.mkdir(parents=True)
    guest.shell(f"mount --bind {guest.BIN} /usr/local/sbin")
    yield folder
    guest.shell("umount --lazy /usr/local/sbin")
    shutil.rmtree(folder.parent)

import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("desk")

from desk import Desk  # noqa: E402
from pending import remove  # noqa: E402
from workbench import Workbench  # noqa: E402


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path.resolve())


@pytest.fixture
def in_memory():
    top = Path(tempfile.mkdtemp(dir="/dev/shm")).resolve()
    yield Workbench(top)
    remove(top)

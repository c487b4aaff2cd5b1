import pytest

pytest.register_assert_rewrite("desk")

from desk import Desk  # noqa: E402


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path.resolve())

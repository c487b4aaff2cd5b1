import contextlib

import pytest

pytest.register_assert_rewrite("nats", "shipper")

from nats import Fleet  # noqa: E402
from shipper import Shipper  # noqa: E402


@pytest.fixture
def keep():
    """Enters a context for the length of the test."""
    with contextlib.ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def fleet(tmp_path, keep):
    """One server, with the hosts a and b enrolled."""
    return keep(Fleet(tmp_path, ["a", "b"]))


@pytest.fixture
def host(fleet, keep):
    return keep(Shipper(fleet, "a"))

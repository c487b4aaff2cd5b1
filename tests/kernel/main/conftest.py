import guest
import pytest


@pytest.fixture(scope="session", autouse=True)
def used_host():
    """A rotated run may deal any file first. It finds the daemon and its folders, as a later one would."""
    guest.start_daemon()

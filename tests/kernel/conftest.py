import pytest

pytest.register_assert_rewrite("lab")

import guest  # noqa: E402
from lab import Lab  # noqa: E402


def pytest_sessionstart():
    guest.set_up()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped:
        report.outcome = "failed"
        report.longrepr = "a kernel test that cannot run fails; it never skips"


@pytest.fixture
def daemon():
    guest.start_daemon()


@pytest.fixture
def make_lab(daemon):
    labs = []

    def make(user="alice", **options):
        labs.append(Lab(user, **options))
        return labs[-1]

    yield make
    for lab in labs:
        lab.close()


@pytest.fixture
def lab(make_lab):
    """A place for the unprivileged user alice."""
    return make_lab()


@pytest.fixture
def root_lab(make_lab):
    return make_lab("root")

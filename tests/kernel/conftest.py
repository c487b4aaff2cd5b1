import contextlib
import json
import os
import signal
import socket
from pathlib import Path

import pytest

pytest.register_assert_rewrite("lab")

import guest  # noqa: E402
from lab import Lab  # noqa: E402
from pinned import wait_until_sandboxes_have_ended  # noqa: E402


def pytest_sessionstart(session):
    if not session.config.option.collectonly:
        guest.set_up()


def pytest_sessionfinish():
    """Hands the log to check_log."""
    if "LOG_COPY" in os.environ and os.path.exists("/run/picket/log.pub"):
        guest.kill_daemon(signal.SIGTERM)
        guest.shell('cd /var/lib/picket/log; cp *.jsonl* head /run/picket/log.pub "$LOG_COPY"')


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped:
        report.outcome = "failed"
        report.longrepr = "a kernel test that cannot run fails; it never skips"


@pytest.fixture(autouse=True)
def no_settings_folder():
    """Tests remove what they put in /etc/picket. The next finds the folder gone too."""
    yield
    with contextlib.suppress(OSError):
        os.rmdir("/etc/picket")


@pytest.fixture(autouse=True, scope="module")
def no_sanitizer_report():
    """A helper that crashes may fail no test. The daemon looks for leaks as it ends."""
    yield
    if "SANITIZED" in os.environ:
        guest.kill_daemon(signal.SIGTERM)
        if reports := [report.read_text() for report in guest.SANITIZER_REPORTS.iterdir()]:
            guest.shell(f"rm {guest.SANITIZER_REPORTS}/*")
            pytest.fail("\n".join(reports), pytrace=False)


@pytest.fixture(autouse=True, scope="module")
def no_sandbox_is_left(no_sanitizer_report):
    """A rotated run may put any file next."""
    yield
    wait_until_sandboxes_have_ended()


@pytest.fixture
def set_ceiling():
    ceiling = Path("/etc/picket/policy.json")
    ceiling.parent.mkdir(exist_ok=True)
    yield lambda document: ceiling.write_text(json.dumps(document, default=str))
    guest.shell(f"rm -rf {ceiling.parent}")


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


@pytest.fixture
def remote():
    """The address and port of a TCP listener that is not on a loopback address."""
    guest.shell("ip address add 198.51.100.77/32 dev lo")
    with socket.create_server(("198.51.100.77", 0)) as listener:
        yield listener.getsockname()
    guest.shell("ip address del 198.51.100.77/32 dev lo")

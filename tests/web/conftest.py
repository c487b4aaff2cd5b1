import subprocess

import pytest
from browser import Page, start_chromium
from server import PICKET, Server, picket


@pytest.fixture(scope="session")
def chromium():
    driver = start_chromium()
    yield driver
    driver.quit()


@pytest.fixture
def page(chromium):
    page = Page(chromium)
    yield page
    chromium.get("about:blank")
    assert page.complaints() == []


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "events.jsonl"
    path.touch()
    return path


@pytest.fixture
def serve():
    processes = []

    def start(*words):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        processes.append(subprocess.Popen([PICKET, "dashboard", *words], **pipes))
        return Server(processes[-1])

    yield start
    for process in processes:
        with process:
            process.terminate()


@pytest.fixture
def save(tmp_path):
    def write(*words):
        path = tmp_path / "report.html"
        path.write_bytes(picket("report", "--html", *words, check=True).stdout)
        return path.as_uri()

    return write


@pytest.fixture(params=["served", "saved"])
def show(request, page, serve, save):
    """Opens the page on a log: once from the server, and once from `report --html`."""
    return lambda log: page.open(serve(log).address if request.param == "served" else save(log))

import pytest

pytest.register_assert_rewrite("client")

import world  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def dnsmasq():
    world.build()
    server = world.Dnsmasq()
    yield server
    server.process.kill()


@pytest.fixture(scope="session", autouse=True)
def web(dnsmasq):
    """The server on port 80. Another listens on 8080."""
    with world.in_thread(world.Web(80)) as server, world.in_thread(world.Web(8080)):
        yield server

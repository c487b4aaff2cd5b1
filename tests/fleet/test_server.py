"""Making a fleet, who may join it, and whom its members believe."""

import json
import socket
import ssl
import stat
import subprocess

import pytest
from nats import DIES_WITH_PARENT, NATS_SERVER, PATIENCE, Fleet, free_ports, is_free, wait_for
from shipper import Shipper
from wire import Client, Refused


def altered(fleet, name="admin", **changes):
    """A copy of a member's credentials. None removes a key."""
    merged = json.loads(fleet.credentials(name).read_text()) | changes
    path = fleet.top / "altered.json"
    path.write_text(json.dumps({key: value for key, value in merged.items() if value is not None}))
    return path


def complaint(fleet, credentials, **options):
    done = fleet.picket("events", "--fleet", "--credentials", credentials, status=2, **options)
    assert "PRIVATE" not in done.stderr and not done.stdout
    return done.stderr


def test_keys_are_private_and_servers_get_no_authority(tmp_path):
    fleet = Fleet(tmp_path, ["ci-7.example.com"], nodes=3)
    with_keys = [path for path in fleet.directory.rglob("*.*") if "PRIVATE KEY" in path.read_text()]
    assert len(with_keys) == 1 + 2 + 3 * 2
    assert {stat.S_IMODE(path.stat().st_mode) for path in with_keys} == {0o600}
    authority_key = (fleet.directory / "authority.pem").read_text().partition("PRIVATE KEY")[2]
    assert [path.name for path in with_keys if authority_key in path.read_text()] == ["authority.pem"]


def test_bad_requests_change_nothing(tmp_path):
    fleet = Fleet(tmp_path, "a")
    before = {path: path.read_bytes() for path in fleet.directory.rglob("*.*")}
    for words, reason in [
        (["init", "new"], "there is no default"),
        (["init", "new", "--server=a:1", "--server=b:1"], "3 or 5"),
        (["init", "new", "--server=a:1", "--server=a:2001", "--server=b:1"], "share a port"),
        (["init", "new", "--server=nats://u:hunter2@a:4222"], "HOST:PORT"),
        (["init", "new", "--server=0.0.0.0:4222"], "hosts reach it"),
        (["init", "new", "--server=a:1", "--alias=a,DNS:b"], "--alias takes"),
        (["init", fleet.directory, "--server=a:1"], "not empty"),
        (["enroll", fleet.directory, "b", "a"], "enrolled already"),
        (["enroll", tmp_path, "b"], "`picket fleet init` made"),
        (["revoke", fleet.directory, "a", "b"], "not enrolled"),
        (["setup", "--keep-days=0"], "--keep-days takes"),
        (["setup", "--max-gib=nan"], "--max-gib takes"),
        *[
            (["enroll", fleet.directory, name], "cannot be a name")
            for name in ("*", 'x"', "../x", "", "x" * 65)
        ],
    ]:
        said = fleet.picket("fleet", *words, status=2).stderr
        assert reason in said and "hunter2" not in said, words
    assert {path: path.read_bytes() for path in fleet.directory.rglob("*.*")} == before
    assert not (tmp_path / "new").exists()


def test_setup_changes_only_what_it_is_asked_to(fleet):
    fleet.picket("fleet", "setup", "--keep-days=7")
    assert "7 days, and may take 1 GiB" in fleet.picket("fleet", "setup").stdout
    assert "lower --max-gib" in fleet.picket("fleet", "setup", "--max-gib=1000000", status=2).stderr
    with Client(fleet.credentials("admin")) as admin:
        config = admin.call("STREAM.INFO.picket-events")["config"]
        assert (config["max_age"], config["max_bytes"]) == (7 * 86400 * 10**9, 1 << 30)
        admin.call("STREAM.DELETE.picket-events")
    assert "`picket fleet setup` makes it" in complaint(fleet, fleet.credentials("admin"))


def test_revoked_credentials_stay_so_when_the_name_is_enrolled_again(fleet, keep):
    old = altered(fleet, "a")
    host = keep(Shipper(fleet, "a", old))
    host.deny("s", 1)
    host.await_shipped()
    fleet.revoke("a")
    fleet.enroll("a", "c.example.com")
    host.await_problem("revoked")
    with pytest.raises(Refused, match="Authorization Violation"):
        Client(old)
    for name in "a", "c.example.com":
        with Client(fleet.credentials(name)) as client:
            assert client.store(f"picket.events.{name}", b"")["seq"]
    assert "PRIVATE" not in host.output.read_text()


def test_a_second_administrator_can_read(fleet):
    fleet.enroll("--admin", "second")
    assert fleet.events("--credentials", fleet.credentials("second")) == []


def test_the_servers_name_and_authority_are_verified(fleet, tmp_path, keep):
    def by_name(fleet):
        return altered(fleet, servers=[f"localhost:{fleet.servers[0].port}"])

    assert "hostname mismatch" in complaint(fleet, by_name(fleet))
    other = keep(Fleet(tmp_path / "other", aliases=["localhost"]))
    assert other.events("--credentials", by_name(other)) == []

    foreign = json.loads(other.credentials("admin").read_text())
    assert "broke off" in complaint(
        fleet, altered(fleet, certificate=foreign["certificate"], key=foreign["key"])
    )

    # Not even if the system trusts the impostor's authority.
    misled = altered(fleet, servers=[f"127.0.0.1:{other.servers[0].port}"])
    system = {"SSL_CERT_FILE": str(other.servers[0].folder / "authority.crt")}
    assert "unable to get local issuer certificate" in complaint(fleet, misled, env=system)


def test_plaintext_has_to_be_asked_for(tmp_path, keep):
    fleet, [port] = Fleet(tmp_path), free_ports(1)
    argv = [*DIES_WITH_PARENT, NATS_SERVER, "-a", "127.0.0.1", "-p", str(port), "-js", "-sd", tmp_path]
    server = keep(subprocess.Popen(argv, stderr=subprocess.DEVNULL))
    try:
        wait_for(lambda: not is_free(port))
        there = {"servers": [f"127.0.0.1:{port}"]}
        bare = there | dict.fromkeys(("authority", "certificate", "key"))
        assert "does not offer TLS" in complaint(fleet, altered(fleet, **there))
        assert '"plaintext": true' in complaint(fleet, altered(fleet, **bare))
        assert "keep one" in complaint(fleet, altered(fleet, plaintext=True, **there))
        plain = altered(fleet, plaintext=True, **bare)
        fleet.picket("fleet", "setup", "--credentials", plain, "--max-gib=1")
        assert fleet.events("--credentials", plain) == []
    finally:
        server.kill()


def test_credentials_are_read_as_people_save_them_and_never_quoted(fleet):
    text = fleet.credentials("admin").read_text()
    saved = fleet.top / ".config/picket/fleet.json"
    assert "PICKET_FLEET" in fleet.picket("report", "--fleet", env={"PICKET_FLEET": ""}, status=2).stderr
    saved.parent.mkdir(parents=True)
    saved.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    fleet.picket("report", "--fleet", env={"PICKET_FLEET": ""})
    saved.write_text(text[:-40])
    assert "not a JSON object" in complaint(fleet, saved)
    assert "limit" in complaint(fleet, "/dev/zero")
    for changes, reason in [
        ({"servers": []}, "there is no default"),
        ({"servers": [""]}, "HOST:PORT"),
        ({"v": 2}, "version 1"),
        ({"sever": 1}, 'unknown key "sever"'),
        ({"key": "PRIVATE"}, "cannot be used"),
    ]:
        assert reason in complaint(fleet, altered(fleet, **changes))


def test_a_server_that_stalls_in_or_after_the_tls_handshake_is_given_up(tmp_path, keep):
    fleet, hosts = Fleet(tmp_path, "ab"), []
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(fleet.servers[0].folder / "server.pem")
    for name in "ab":
        listener = keep(socket.create_server(("127.0.0.1", 0)))
        listener.settimeout(PATIENCE)
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        hosts.append(keep(Shipper(fleet, name, altered(fleet, name, servers=[address]))))
        accepted = keep(listener.accept()[0])
        accepted.sendall(b'INFO {"tls_required":true}\r\n')
    assert keep(context.wrap_socket(accepted, server_side=True)).recv(7) == b"CONNECT"
    for host in hosts:
        host.await_problem("does not finish the handshake")

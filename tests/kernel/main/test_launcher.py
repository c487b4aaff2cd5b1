"""What `picket run` does for its command."""

from actor import OK


def test_streams_and_status_pass_through(lab):
    run = lab.sh("cat; echo to-stderr >&2; exit 7", input="to-stdout\n")
    assert (run.returncode, run.stdout, run.stderr) == (7, "to-stdout\n", "to-stderr\n")


def test_root_is_confined_too(root_lab):
    secret = root_lab.write(root_lab.out / "secret")
    sandbox = root_lab.sandbox()
    assert (sandbox.read(secret), root_lab.outside().read(secret)) == ("EACCES", OK)
    assert sandbox.attempts(target=secret) == 1
    assert sandbox.sh(f"cat {secret}") == 1
    assert sandbox.connect("192.0.2.1", 80) == "EPERM"
    print(sandbox.close())

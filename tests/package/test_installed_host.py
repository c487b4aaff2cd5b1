"""A guest does not see a picket that is installed in the system whose files it is given."""

import os
import subprocess
import tempfile
from pathlib import Path

from test_package import ARCHITECTURE, BUILD, DEB, TOP, run


def test_a_guest_sees_neither_installation():
    userland = Path(
        subprocess.check_output([TOP / "tests/guest/fetch-userland", ARCHITECTURE], text=True).strip()
    )
    # Beside the original, so that the copy can be made of hard links.
    with tempfile.TemporaryDirectory(dir=userland.parent) as folder:
        root = Path(folder)
        run("cp", "-al", *(userland / name for name in ("usr", "etc", "lib")), root)
        unpack = 'dpkg-deb --fsys-tarfile "$0" | tar -x --keep-directory-symlink'
        run("sh", "-c", unpack, DEB, cwd=root)
        run("make", "-s", "install", f"BUILD={os.path.relpath(BUILD, TOP)}", f"DESTDIR={root}", cwd=TOP)
        (root / "etc/picket").mkdir()
        (root / "etc/picket/policy.json").write_text("{}")
        enabled = root / "etc/systemd/system/multi-user.target.wants/picketd.service"
        enabled.parent.mkdir(parents=True, exist_ok=True)
        enabled.symlink_to("/lib/systemd/system/picketd.service")

        def list_files(top):
            return set(run("find", "usr", "etc", cwd=top).splitlines())

        added = list_files(root) - list_files(userland)
        files = sorted(f"/{path}" for path in added if not (root / path).is_dir())
        assert {"/usr/bin/picket", "/usr/local/bin/picketd", "/etc/picket/policy.json"} <= set(files)
        script = 'for path; do [ ! -e "$path" ] && [ ! -L "$path" ] || echo "$path"; done; touch /usr/new'
        guest = [
            TOP / "tests/guest/picket-guest",
            "--userland",
            root,
            "--",
            "sh",
            "-c",
            f"{script} || true",
            "sh",
        ]
        seen = run(*guest, "/usr/bin/env", *files).splitlines()
        assert [line for line in seen if line.startswith("/")] == ["/usr/bin/env"]
        assert seen[-1].endswith("Read-only file system")
        assert all(os.path.lexists(f"{root}{path}") for path in files)

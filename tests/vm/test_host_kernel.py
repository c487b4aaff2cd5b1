"""`run --vm` with the kernel that a host has installed: Debian's, laid out as other distributions do it."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import BUILD
from imitation import RELEASE, Imitation, unpacked

IMAGE, CONFIG = f"/boot/vmlinuz-{RELEASE}", f"/boot/config-{RELEASE}"
OPTIONS = "CONFIG_BPF_LSM=y\nCONFIG_DEBUG_INFO_BTF=y\nCONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS=y\n"
PACKERS = {"9p": ["zstd", "-q", "--rm"], "9pnet": ["xz", "-0"]}
# Debian's kmod is built without zlib, so this tells what another's would.
MODPROBE = """found=$(/usr/local/kmod/modprobe "$@") || exit
echo "$found" | sed 's/9pnet_fd.ko/&.gz/'"""


class Host(Imitation):
    """Its apt knows of no package."""

    def __init__(self, account):
        super().__init__(account, "/var/lib/apt", "/var/cache/apt", "/usr/lib/modules")
        self.kernel, self.modules = account.tools / "6.12", self.path(f"/usr/lib/modules/{RELEASE}")
        (self.modules / "kernel").mkdir(parents=True)
        for file in self.kernel.glob("modules/*.ko"):
            if re.match("9p|netfs|virtio|overlay|.*failover", file.name):
                copy = shutil.copy(file, self.modules / "kernel")
                subprocess.run([*PACKERS.get(file.stem, ["true"]), copy], check=True)
        built_in = [file.stem for file in self.kernel.glob("modules/*.order") if not file.read_text()]
        (self.modules / "modules.builtin").write_text("".join(f"kernel/{name}.ko\n" for name in built_in))
        kmod = next(path for path in unpacked("kmod").glob("**/bin/kmod"))
        for name in ("modprobe", "depmod"):
            self.write(f"/usr/local/kmod/{name}", kmod.read_bytes(), 0o755)
        self.tool("modprobe", MODPROBE)
        self.index_modules()
        subprocess.run(["gzip", self.modules / "kernel/9pnet_fd.ko"], check=True)
        self.write(IMAGE, "an image")
        self.write(CONFIG, OPTIONS)
        self.write("/proc/config.gz", b"")

    def index_modules(self):
        depmod = [self.path("/usr/local/kmod/depmod"), "--basedir", self.path("/usr"), RELEASE]
        subprocess.run(depmod, check=True, capture_output=True)

    def install_image_without_bpf(self):
        # Debian's lists "bpf" by default. This one, like Ubuntu's, does not.
        plain = next(path for path in (self.kernel / "vmlinux", self.kernel / "vmlinuz") if path.exists())
        image, count = re.subn(rb"(landlock,lockdown,[a-z,]*,)bpf", rb"\1xxx", plain.read_bytes())
        assert count == 1
        self.write(IMAGE, image)

    def examine(self, **options):
        return json.loads(self.run("picket", "doctor", "--json", status=1, **options).stdout)["vm"]


@pytest.fixture
def host(account):
    return Host(account)


def test_the_hosts_kernel_is_the_default_without_apt_and_gets_bpf_added(host):
    host.install_image_without_bpf()
    assert host.examine()["outlook"].endswith(f"boots this host's {IMAGE}")
    host.account.write(".env")
    done = host.run("picket", "run", "--vm", "--", "sh", "-c", "uname -r; cat .env", status=1)
    assert done.stdout.startswith("6.12.") and "denied read" in done.stderr
    [folder] = host.account.home.glob(".cache/picket/guest/*/host-*")
    for name in (*PACKERS, "9pnet_fd", "netfs"):
        file = f"modules/{name}.ko"
        assert (folder / file).read_bytes() == (host.kernel / file).read_bytes()


def test_doctor_names_the_kernel_that_would_be_used(host):
    host.path(IMAGE).unlink()
    host.write(f"/usr/lib/modules/{RELEASE}/vmlinuz", "an image", 0o600)
    assert host.examine()["outlook"].endswith(f"this host's /usr/lib/modules/{RELEASE}/vmlinuz")
    assert "other users can boot only after: sudo chmod a+r" in host.examine(as_root=True)["outlook"]
    host.write("/proc/sys/kernel/osrelease", "6.9.0-removed-by-an-upgrade\n")
    assert host.examine()["outlook"].endswith(f"/{RELEASE}/vmlinuz")
    host.write("/boot/vmlinuz-6.9.0-removed-by-an-upgrade", "an image that has lost its modules")
    assert host.examine()["outlook"].endswith(f"/{RELEASE}/vmlinuz")
    host.tool("apt-cache", "echo '  Depends: linux-image-6.12.1-cloud'")
    assert "Debian's linux-image-6.12.1-cloud, which is downloaded" in host.examine()["outlook"]


def test_the_demo_boots_the_hosts_kernel_where_apt_has_none_of_debians(host):
    host.install_image_without_bpf()
    copy = host.account.home / "picket"
    for folder in ("demo", "tests/guest", "user/vm"):
        shutil.copytree(Path(__file__).parents[2] / folder, copy / folder)
    shutil.copytree(BUILD / "bin", copy / "build/bin")
    (copy / "scripts").mkdir()
    (copy / "scripts/install-packages").symlink_to("/bin/true")
    os.chown(copy / "build", host.account.uid, -1)
    story = host.run(copy / "demo/run").stdout
    assert "guest: kernel host under" in story and "Running on Linux 6.12." in story
    assert (copy / "build/demo/report.html").exists()


def test_a_kernel_of_debians_that_is_in_the_cache_stays_the_default(host):
    host.run("sh", "-ec", "mkdir -p ~/$0; echo none >~/$0/vmlinuz", ".cache/picket/guest/v2/default")
    assert "boots Debian's kernel, from" in host.examine()["outlook"]
    assert "did not start" in host.run("picket", "run", "--vm", "--", "true", status=125).stderr
    assert [file.read_text() for file in host.account.home.glob(".cache/**/vmlinuz")] == ["none\n"]


def test_a_new_image_replaces_the_copy_of_the_old_one(host):
    for image in ("an image", "a later image"):
        host.write(IMAGE, image)
        done = host.run("picket", "run", "--vm", "--vm-kernel", "host", "--", "true", status=125)
        assert "did not start" in done.stderr
        assert [file.read_text() for file in host.account.home.glob(".cache/**/vmlinuz")] == [image]


def test_what_a_kernel_lacks_is_named_with_its_fix(host):
    def assert_refused(cause, fix):
        findings = host.examine()
        assert not findings["canRun"] and cause in findings["cause"] and fix in findings["fix"]
        done = host.run("picket", "run", "--vm", "--vm-kernel", "host", "--", "touch", "ran", status=125)
        assert cause in done.stderr and fix in done.stderr and not (host.account.ws / "ran").exists()

    host.path(IMAGE).chmod(0)
    assert_refused(f"only root may read {IMAGE}", f"sudo chmod a+r {IMAGE}")
    (host.modules / "kernel/9p.ko.zst").unlink()
    shutil.copy(host.kernel / "modules/9pnet_fd.ko", host.modules / "kernel")
    host.index_modules()
    assert_refused("has no module 9p,", "the rest of its modules")
    for option in ("CONFIG_DEBUG_INFO_BTF", "CONFIG_BPF_LSM"):
        host.write(CONFIG, OPTIONS.replace(f"{option}=y", f"# {option} is not set"))
        assert_refused(f"built without {option},", "--vm-kernel")
    host.path(IMAGE).unlink()
    assert_refused("has no kernel image", "kernel package")
    host.write("/proc/sys/kernel/osrelease", "6.6.87.2-microsoft-standard-WSL2\n")
    assert_refused("WSL keeps its kernel on the Windows side", "sudo picket doctor --fix")

"""`doctor --fix` on imitated hosts whose LSM list lacks "bpf". GRUB's scripts are Debian's own."""

import gzip
import os
import pty
import re
import shutil
import subprocess

import pytest
from conftest import BUILD, KERNELS, PATIENCE, TOP
from imitation import RELEASE, Imitation, unpacked

BUILT_IN = "landlock,lockdown,yama,integrity,apparmor"
WANTED = f"lsm={BUILT_IN},bpf"
SETTINGS, DROP_IN, MENU = "/etc/default/grub", "/etc/default/grub.d/zz-picket.cfg", "/boot/grub/grub.cfg"
USUAL = 'GRUB_CMDLINE_LINUX_DEFAULT="quiet splash"\nGRUB_CMDLINE_LINUX="audit=1"\n'
EFI = "/sys/firmware/efi/efivars/%s-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"


class Host(Imitation):
    def __init__(self, account):
        super().__init__(account, "/etc", "/sys", "/run")
        self.write("/sys/kernel/security/lsm", "lockdown,capability,landlock,yama,apparmor,ima,evm")
        self.write("/sys/kernel/btf/vmlinux", b"\0bpf_lsm_file_open\0")
        self.write("/proc/cmdline", "root=/dev/vda1 ro\n")
        self.write("/proc/config.gz", b"")
        self.write(f"/boot/config-{RELEASE}", f'CONFIG_BPF_LSM=y\nCONFIG_LSM="{BUILT_IN}"\n')
        shutil.copytree("/etc/alternatives", self.path("/etc/alternatives"), symlinks=True)

    def install_grub(self, settings=USUAL, name="grub", has_drop_ins=True):
        package = unpacked("grub-common")
        for source, path in (
            ("usr/sbin/grub-mkconfig", f"/usr/local/sbin/{name}-mkconfig"),
            ("usr/share/grub/grub-mkconfig_lib", "/usr/local/share/grub/grub-mkconfig_lib"),
            ("etc/grub.d/10_linux", "/etc/grub.d/10_linux"),
        ):
            script = (package / source).read_text().replace('"/usr', '"/usr/local')
            self.write(path, script if has_drop_ins else script.replace("default/grub.d", "none"), 0o755)
        # These need a disk, and libraries of their own.
        self.tool("grub-probe", 'case "$*" in *=device*) echo /dev/vda1 ;; *=fs) echo ext2 ;; esac')
        self.write("/usr/local/bin/grub-script-check", "#!/bin/sh\n", 0o755)
        self.write("/usr/local/bin/grub-mkrelpath", '#!/bin/sh\necho "$1"\n', 0o755)
        self.menu = f"/boot/{name}/grub.cfg"
        self.regenerate = [f"/usr/local/sbin/{name}-mkconfig", "-o", self.menu]
        if has_drop_ins:
            self.tool("update-grub", "exec " + " ".join(self.regenerate))
        self.write(f"/boot/vmlinuz-{RELEASE}", "")
        self.write(self.menu, "")
        self.write(SETTINGS, settings)

    def boots_with(self):
        """The arguments of the menu's first entry."""
        return re.search(r"^\s*linux\s+\S+ (.*)", self.read(self.menu), re.M)[1].split()

    def fix(self, *flags, as_root=True, **options):
        done = self.run("picket", "doctor", "--fix", *flags, as_root=as_root, **options)
        return done.stdout + done.stderr

    def undo(self, shown):
        command = re.search(r"^undo +(.*)", shown, re.M)[1].replace("sudo ", "")
        self.run("sh", "-ec", f"PATH=/usr/local/sbin:$PATH; {command}", as_root=True)

    def settings(self):
        return self.files("/etc/default", "/boot")


@pytest.fixture
def host(account):
    return Host(account)


def last_list(arguments):
    return [word for word in arguments if word.startswith("lsm=")][-1]


CLOUD = {"50-cloudimg-settings.cfg": 'GRUB_CMDLINE_LINUX_DEFAULT="console=ttyS0"\n'}
OVERRIDING = {"init.cfg": "GRUB_CMDLINE_LINUX_DEFAULT='lsm=yama,apparmor'"}


@pytest.mark.parametrize(
    "settings, drop_ins, expected",
    [
        (USUAL, {}, WANTED),
        (USUAL, CLOUD, WANTED),
        ("GRUB_CMDLINE_LINUX='a=\"b c\" lsm=yama'\n#GRUB_CMDLINE_LINUX=lsm=bpf\n", {}, "lsm=yama,bpf"),
        ('GRUB_CMDLINE_LINUX="lsm=bpf"\n', OVERRIDING, "lsm=yama,apparmor,bpf"),
        ('GRUB_CMDLINE_LINUX="security=selinux"', {}, "lsm=landlock,lockdown,yama,integrity,selinux,bpf"),
        ('GRUB_CMDLINE_LINUX="lsm=yama"\r\nGRUB_CMDLINE_LINUX_DEFAULT="quiet"\r\n', {}, "lsm=yama,bpf"),
        ('GRUB_CMDLINE_LINUX="quiet -- lsm=bpf"\n', {}, WANTED),
    ],
)
def test_grub_keeps_what_the_host_has_and_can_be_repeated_and_undone(host, settings, drop_ins, expected):
    host.install_grub(settings)
    for name, text in drop_ins.items():
        host.write(f"/etc/default/grub.d/{name}", text)
    host.run(*host.regenerate, as_root=True)
    before, arguments = host.settings(), host.boots_with()

    shown = host.fix("--yes")
    now = host.boots_with()
    assert last_list(now[: (now + ["--"]).index("--")]) == expected
    assert [word for word in now if word != expected] == arguments
    assert host.read(SETTINGS) == settings and host.read(DROP_IN) in shown

    changed = host.settings()
    assert "set already, so reboot" in host.fix("--yes") and host.settings() == changed
    host.undo(shown)
    assert host.path(MENU + ".before-picket").read_bytes() == before[host.path(MENU)][0]
    host.path(MENU + ".before-picket").unlink()
    assert host.settings() == before


@pytest.mark.parametrize("name", ["grub", "grub2"])
def test_a_grub_that_reads_no_drop_ins_gets_a_line_of_its_own(host, name):
    host.install_grub(name=name, has_drop_ins=False)
    host.path(SETTINGS).unlink()
    host.path(SETTINGS).symlink_to("kept")
    kept = host.write("/etc/default/kept", USUAL + "# no line end", 0o600)
    shown = host.fix("--yes")
    assert host.boots_with()[-4:] == [WANTED, "audit=1", "quiet", "splash"]
    assert "set already" in host.fix("--yes")
    host.undo(shown)
    assert WANTED not in host.boots_with() and kept.read_text() == USUAL + "# no line end\n"
    assert host.path(SETTINGS).is_symlink() and kept.stat().st_mode & 0o777 == 0o600


def test_a_setting_that_never_reached_the_menu_is_only_generated(host):
    host.install_grub('GRUB_CMDLINE_LINUX="lsm=bpf,yama"\n')
    host.fix("--yes")
    assert last_list(host.boots_with()) == "lsm=bpf,yama" and not host.path(DROP_IN).exists()


@pytest.mark.parametrize(
    "path, text, cause",
    [
        ("/etc/grub.d/20_broken", "#!/bin/sh\nexit 3\n", "update-grub exited with status 3"),
        ("/usr/local/sbin/update-grub", f"#!/bin/sh\necho half >{MENU}; kill -INT $$\n", "by signal 2"),
        ("/etc/default/grub.d/zzz.cfg", "GRUB_CMDLINE_LINUX=mine\n", f"did not get {WANTED}"),
        (SETTINGS, "GRUB_TIMEOUT=5\r\n\r\n", f"{SETTINGS} has Windows line ends"),
        (SETTINGS, 'GRUB_CMDLINE_LINUX="open\n', "a shell cannot read GRUB's settings"),
        (SETTINGS, "GRUB_CMDLINE_LINUX='lsm=$(reboot)'\n", "which is no module's name"),
        ("/sys/kernel/btf/vmlinux", "\0vfs_read\0", "CONFIG_BPF_LSM=y"),
    ],
)
@pytest.mark.parametrize("has_drop_in", [False, True])
def test_a_failure_names_its_cause_and_leaves_all_as_it_was(host, path, text, cause, has_drop_in):
    host.install_grub()
    host.write(MENU, "the menu that boots\n")
    host.write(path, text, 0o755)
    if has_drop_in:
        host.write(DROP_IN, "# emptied by hand")
    before = host.settings()
    assert cause in host.fix("--yes", status=2)
    host.path(MENU + ".new").unlink(missing_ok=True)  # GRUB leaves it to be looked at.
    assert host.settings() == before


def test_nothing_changes_without_root_or_a_yes(host):
    host.install_grub()
    before = host.settings()
    refusal = host.fix("--yes", as_root=False, status=2)
    assert WANTED in refusal and "sudo picket doctor --fix" in refusal
    unasked = host.fix(input="y\n", status=2)
    assert WANTED in unasked and "add --yes" in unasked
    keyboard, terminal = pty.openpty()
    for answer in (b"\n", b"no\n", b"\x04"):
        os.write(keyboard, answer)
        assert "[y/N] picket: nothing was changed" in host.fix(stdin=terminal, input=None, status=2)
    assert host.settings() == before
    os.write(keyboard, b"Y\n")
    host.fix(stdin=terminal, input=None)
    assert WANTED in host.boots_with()


def test_there_is_nothing_to_do_where_bpf_is_active(host):
    host.install_grub()
    host.write("/sys/kernel/security/lsm", "capability,bpf,ima")
    before = host.settings()
    assert "nothing to change" in host.fix("--yes") and host.settings() == before


def test_the_list_comes_from_whatever_the_host_has(host):
    host.path(f"/boot/config-{RELEASE}").unlink()
    assert "setting lsm=lockdown,landlock,yama,apparmor,integrity,bpf\n" in host.fix(status=1)
    host.path("/sys/kernel/security/lsm").unlink()
    assert "mount -t securityfs" in host.fix(status=2)
    host.write("/proc/cmdline", 'lsm=bpf x="a lsm=b" "lsm=yama,smack" security=tomoyo -- lsm=c\n')
    assert "setting lsm=yama,smack,bpf\n" in host.fix(status=1)


# Keeps an entry's arguments in each file of /boot/entries, and answers as grubby does.
GRUBBY = r"""
case $1 in *=ALL) entries=$(echo /boot/entries/*) ;; *) entries=/boot/entries/0 ;; esac
for entry in $entries; do
    case $1,$2 in
    --info=*) printf 'kernel="/boot/vmlinuz"\nargs="%s"\nroot="/dev/vda1"\n' "$(cat $entry)" ;;
    *,--args=*) sed -i "s/ lsm=[^ ]*//; s/$/ ${2#--args=}/" $entry
        if rm /boot/fail 2>/dev/null; then exit 1; fi ;;
    *,--remove-args=lsm) sed -i 's/ lsm=[^ ]*//' $entry ;;
    *) exit 2 ;;
    esac
done"""


@pytest.mark.parametrize(
    "before, after",
    [
        (["ro quiet", "ro"], [f"ro quiet {WANTED}", f"ro {WANTED}"]),
        (["ro lsm=selinux"] * 2, ["ro lsm=selinux,bpf"] * 2),
        (["ro lsm=selinux", "ro lsm=yama"], ["ro lsm=selinux,bpf", "ro lsm=yama"]),
    ],
)
def test_grubby_is_used_where_there_is_one(host, before, after):
    host.install_grub()
    host.tool("grubby", GRUBBY)
    entries = [host.write(f"/boot/entries/{index}", line) for index, line in enumerate(before)]
    host.write("/boot/fail", "")
    assert "as they were" in host.fix("--yes", status=2)
    assert [entry.read_text() for entry in entries] == before
    shown = host.fix("--yes")
    assert "set already" in host.fix("--yes")
    assert [entry.read_text() for entry in entries] == after and host.read(MENU) == ""
    host.undo(shown)
    assert [entry.read_text() for entry in entries] == before


@pytest.mark.parametrize("settings, is_spared", [(USUAL, True), ('GRUB_CMDLINE_LINUX="quiet"\n', False)])
def test_a_grubby_that_would_overwrite_other_arguments_is_kept_from_them(host, settings, is_spared):
    host.write(SETTINGS, settings)
    host.write("/boot/entries/0", "ro")
    host.tool("grubby", GRUBBY + "\n# s/^GRUB_CMDLINE_LINUX.*/")
    assert host.fix("--yes").count(" --no-etc-grub-update\n") == 2 * is_spared


SYSTEMD_BOOT = {EFI % "LoaderInfo": b"\6\0\0\0" + "systemd-boot 257".encode("utf-16-le")}


@pytest.mark.parametrize(
    "files, steps",
    [
        (SYSTEMD_BOOT, [f'add {WANTED} to its "options" line']),
        (
            {**SYSTEMD_BOOT, EFI % "StubInfo": "", "/etc/kernel/cmdline": "ro lsm=yama\r\n# lsm=old\r\n"},
            ["add lsm=yama,bpf to the line in /etc/kernel/cmdline", "kernel-install add"],
        ),
        ({EFI % "StubInfo": "", "/usr/local/bin/mkinitcpio": ""}, ["copy /proc/cmdline", "mkinitcpio -P"]),
        (
            {**SYSTEMD_BOOT, "/usr/local/bin/kernelstub": "", "/etc/kernelstub/configuration": ""},
            [f"kernelstub --add-options {WANTED}", f"kernelstub --delete-options {WANTED}"],
        ),
        ({"/run/ostree-booted": "", "/usr/local/bin/rpm-ostree": ""}, [f"kargs --append={WANTED}"]),
        (
            {
                "/proc/sys/kernel/osrelease": "6.6.87.2-microsoft-standard-WSL2\n",
                "/proc/config.gz": gzip.compress(b'CONFIG_LSM="yama,selinux"\n'),
                "/boot/config-6.6.87.2-microsoft-standard-WSL2": 'CONFIG_LSM="yama,selinux"\n',
            },
            ["kernelCommandLine = lsm=yama,selinux,bpf", ".wslconfig", "wsl --shutdown"],
        ),
    ],
)
def test_other_loaders_get_steps_though_grub_is_installed(host, files, steps):
    host.install_grub()
    host.path("/sys/kernel/security/lsm").unlink()
    for path, contents in files.items():
        host.write(path, contents)
    before = host.settings()
    shown = host.fix("--yes", status=1)
    assert [step for step in [*steps, "\nundo "] if step not in shown] == []
    assert host.settings() == before


def test_a_kernel_booted_as_the_new_menu_says_enforces(host):
    host.install_grub('GRUB_CMDLINE_LINUX="lsm=landlock,yama,apparmor"\n')
    host.fix("--yes")
    arguments = " ".join(word for word in host.boots_with() if not word.startswith("root="))
    script = f"NO_COLOR=1 {BUILD}/bin/picket doctor && cat /sys/kernel/security/lsm"
    guest = [
        TOP / "tests/guest/picket-guest",
        "--kernel",
        KERNELS["6.12"],
        "--read",
        BUILD,
        "--append",
        arguments,
    ]
    shown = subprocess.check_output([*guest, "--", "sh", "-c", script], text=True, timeout=PATIENCE)
    assert "can enforce: a canary was refused" in shown and "landlock,yama,apparmor,bpf" in shown

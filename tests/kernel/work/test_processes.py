"""Terminals, /proc and the ways in which processes share memory and files."""

import fcntl
import os
import select
import struct
import termios

import guest
from actor import OK
from lab import Run


class Terminal:
    """A pseudo-terminal that belongs to the lab's user."""

    def __init__(self, lab):
        self.master, self.slave = os.openpty()
        self.path = os.ttyname(self.slave)
        os.fchown(self.slave, lab.uid, lab.uid)
        self.unread = b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self.master)
        os.close(self.slave)

    def answer(self, keys, expected):
        os.write(self.master, keys.encode())
        while expected.encode() not in self.unread:
            assert select.select([self.master], [], [], guest.PATIENCE)[
                0
            ], f"no {expected!r} in {self.unread}"
            self.unread += os.read(self.master, 4096)
        self.unread = self.unread.partition(expected.encode())[2]

    def resize(self, rows, columns):
        fcntl.ioctl(self.master, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))


def test_an_interactive_shell_has_job_control_resizing_and_interrupts(lab):
    events = lab.top / "events.jsonl"
    with Terminal(lab) as terminal:
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal.slave)
        words = lab.run_words(flags=("--events", events))
        shell = lab.start("setsid", "--ctty", *words, "bash", env={"TERM": "dumb"}, **streams)
        terminal.answer("PS1='['$((6*7))'] '\n", "[42] ")
        job = (
            "trap 'stty size' WINCH; echo started-$((1+1)); while :; do read -r -t 0.2 a && echo got-$a; done"
        )
        lab.write("job", job)
        terminal.answer("bash job\n", "started-2")
        terminal.resize(31, 97)
        terminal.answer("", "31 97")
        terminal.answer("\x1a", "Stopped")
        terminal.answer("fg\n", "bash job")
        terminal.answer("again\n", "got-again")
        terminal.answer("\x03", "[42] ")
        terminal.answer("echo status-$? >/dev/tty; echo named-$? >$(tty)\n", "status-130\r\nnamed-0")
        terminal.answer("exit 5\n", "exit")
        assert shell.wait(guest.PATIENCE) == 5
    shell.stdout = shell.stderr = None
    assert Run(shell, events).denials() == []


def test_a_sandbox_makes_terminals_and_cannot_open_anothers(lab):
    sandbox = lab.sandbox()
    assert sandbox.sh("script -qec 'echo inner >$(tty)' /dev/null </dev/null") == 0
    assert (sandbox.output, sandbox.denials()) == (b"inner\r\n", [])
    with Terminal(lab) as terminal:
        flags = os.O_RDWR | os.O_NOCTTY
        assert (sandbox.open(terminal.path, flags), lab.outside().open(terminal.path, flags)) == ("EPERM", OK)
        assert sandbox.attempts(target=terminal.path, class_="PRIVILEGE_DENIED") == 1


def test_a_grandchild_reads_its_own_proc_entries_and_no_outsiders(lab):
    sandbox, outside = lab.sandbox(), lab.outside()
    assert sandbox.sh(f"sh -c 'cat /proc/self/maps /proc/{sandbox.pid}/environ; true'; ps -e >/dev/null") == 0
    assert b"[stack]" in sandbox.output and b"PICKET_SANDBOX=" in sandbox.output and sandbox.denials() == []
    environ = f"/proc/{lab.outside().pid}/environ"
    assert sandbox.read(environ) in ("EACCES", "EPERM") and outside.read(environ) == OK
    assert sandbox.attempts(class_="PRIVILEGE_DENIED") == 1


def test_process_pools_unnamed_files_and_memfds(lab):
    program = """
import multiprocessing, os
with multiprocessing.Pool(2) as pool:
    print(pool.map(abs, [-1, -2]))
for directory in (".", "/tmp"):
    unnamed = os.open(directory, os.O_TMPFILE | os.O_RDWR)
    os.write(unnamed, b"unnamed")
    os.link(f"/proc/self/fd/{unnamed}", "named", dst_dir_fd=os.open(directory, os.O_RDONLY))
    print(open(f"{directory}/named").read())
memory = f"/proc/self/fd/{os.memfd_create('memory')}"
with open(memory, "w") as file:
    file.write("memory")
print(open(memory).read())
"""
    assert lab.run("python3", "-c", program).assert_clean().stdout == "[1, 2]\nunnamed\nunnamed\nmemory\n"


def test_an_empty_argument_is_an_argument_like_any_other(lab):
    sandbox = lab.sandbox({"commands": {"denylist": ["printf '%s,' a"]}})
    assert (sandbox.exec("printf", "%s,", "", "a", ""), sandbox.output) == (OK, b",a,,")
    assert sandbox.exec("printf", "%s,", "a", "") == "EACCES"
    [denial] = sandbox.denials(rule="commands.denylist[0]")
    assert denial["argv"] == ["printf", "%s,", "a", ""]

"""Real terminals, as a user has them: each is a session of one tmux server, around an interactive shell."""

import shlex

import guest

PROMPT = "shell>"


class Terminal:
    def __init__(self, lab, name, env=None):
        self.lab, self.name, self.env = lab, name, {"TERM": "xterm", "SHELL": "/bin/sh", **(env or {})}
        self.stream = lab.top / f"{name}.stream"
        self.tmux("new-session", "-d", "-s", name, "-x", "120", "-y", "30", f"PS1='{PROMPT} ' exec sh -i")
        self.tmux("pipe-pane", "-t", name, f"cat >{self.stream}")
        self.wait_for(PROMPT)

    def tmux(self, *words):
        start = ("tmux", "-u", "-f", "/dev/null", "-L", self.lab.top.name)
        return self.lab.unconfined(*start, *words, env=self.env, check=True).stdout

    def ask(self, variable):
        return self.tmux("display-message", "-p", "-t", self.name, f"#{{{variable}}}").strip()

    def press(self, *keys):
        self.tmux("send-keys", "-t", self.name, *keys)

    def type(self, text):
        self.press("-l", text)

    def run(self, *argv, then=""):
        self.type(f"{shlex.join(map(str, argv))}{then}\r")

    def screen(self):
        """With what has scrolled off, and with wrapped lines joined."""
        return self.tmux("capture-pane", "-p", "-J", "-S", "-", "-t", self.name)

    def printed(self):
        """Every byte that the terminal got, also what has been drawn over since."""
        return self.stream.read_text(errors="replace")

    def wait_until(self, condition, what):
        try:
            return guest.wait_until(condition, what)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.screen()}") from None

    def wait_for(self, text):
        self.wait_until(lambda: text in self.screen(), repr(text))

    def close(self):
        self.tmux("kill-session", "-t", self.name)

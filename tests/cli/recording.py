"""Logs as the daemon writes them, of a machine that is not this one."""

from datetime import datetime, timedelta

WS, HOME = "/elsewhere/app", "/elsewhere/home"
PROGRAM = {"mode": "100755"}
FACTS = {
    "/bin": {"link": "usr/bin"},
    "/usr/bin/sh": {"link": "dash"},
    "/usr/bin/dash": PROGRAM | {"fileId": "11:100"},
    "/usr/bin/env": PROGRAM | {"fileId": "12:100"},
    "/usr/bin/git": PROGRAM | {"fileId": "13:100"},
    "/usr/bin/node": PROGRAM | {"fileId": "15:100"},
}
CLASSES = {"file": "SCOPE_ESCAPE", "exec": "COMMAND_DENIED", "net": "EGRESS_DENIED"}


def at(seconds):
    return (datetime(2026, 1, 2, 3) + timedelta(seconds=seconds)).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


class Recording(list):
    """One sandbox's records, ten seconds apart unless `after` says otherwise. Process 100 is the first."""

    def __init__(self, policy=None, sandbox="k3f9x2m7q4", facts=None, audits=False, **fields):
        self.sandbox, self.seconds, self.processes = sandbox, -10, {}
        self.facts = FACTS | (facts or {})
        context = {"workspace": WS, "home": HOME, "searchPath": "/usr/bin:/bin", "audits": audits}
        self.add(
            "sandbox", "start", kind="run", policy=policy or {}, context=context, facts=self.facts, **fields
        )

    def add(self, type, op, after=10, **fields):
        self.seconds += after
        record = {"v": 1, "ts": at(self.seconds), "sandbox": self.sandbox, "type": type, "op": op, "count": 1}
        record |= {key.rstrip("_"): value for key, value in fields.items()}
        self.append({key: value for key, value in record.items() if value is not None})
        return self[-1]

    def act(self, type, op, target, verdict="allow", pid=100, ppid=None, exe=None, **fields):
        """A process keeps its parent, and starts with its parent's program."""
        if pid not in self.processes or ppid:
            inherited = self.processes.get(ppid, {}).get("exe", "/usr/bin/dash")
            self.processes[pid] = {
                "pid": pid,
                "ppid": ppid or 99,
                "exe": inherited,
                "started": at(self.seconds + 1),
            }
        self.processes[pid] |= {"exe": exe} if exe else {}
        usual = {} if verdict == "allow" else {"class_": CLASSES.get(type, "PRIVILEGE_DENIED")}
        return self.add(type, op, target=target, verdict=verdict, **self.processes[pid] | usual | fields)

    def file(self, op, path, verdict="allow", **fields):
        return self.act("file", op, path, verdict, **fields)

    def net(self, op, target, verdict="allow", **fields):
        return self.act("net", op, target, verdict, **fields)

    def exec(self, command, verdict="allow", target=None, **fields):
        argv = command.split()
        target = target or f"/usr/bin/{argv[0]}"
        record = self.act("exec", "exec", target, verdict, argv=argv, cwd=WS, **fields)
        if verdict != "deny":
            self.processes[record["pid"]]["exe"] = target
        return record

    def change(self, op, **fields):
        return self.add("sandbox", op, facts=self.facts, **fields)

"""Judges the figures of one or more kernels against the targets, and lays them out as Markdown."""

from typing import Callable, NamedTuple, Optional

from rows import EVERYONE

TITLES = {
    "none": "Unconfined",
    "landlock": "Landlock",
    "apparmor": "AppArmor",
    "bubblewrap": "bubblewrap",
    "picket": "picket",
    "open": "Repeated `open`+`close`",
    "churn": "The same, after a file's rename",
    "first": "First open of a file",
    "outside": "Open outside any sandbox",
    "exec": "fork+exec",
    "connect": "Loopback connect",
    "start": "Starting `true`",
    "git": "`git status`",
    "grep": "`grep -r`",
    "build": "C build",
    "npm": "`npm install`",
}
OPENS = ("open", "first")
JOBS = ("git", "grep", "build", "npm")


class Figures:
    """One kernel's, as {row: {confinement: {figure: number}}}. What was not measured is a KeyError."""

    def __init__(self, rows):
        self.rows = rows

    def of(self, row, figure="own", confinement="picket"):
        return self.rows[row][confinement][figure]

    def total(self, row, confinement="picket", parts=("own", "daemon")):
        return sum(self.of(row, part, confinement) for part in parts)

    def plain(self, row):
        return self.of(row, confinement="none")

    def added(self, row, confinement="picket"):
        return self.of(row, confinement=confinement) - self.plain(row)

    def percent(self, row, confinement="picket", parts=("own",)):
        return 100 * (self.total(row, confinement, parts) / self.total(row, "none", parts) - 1)

    def growth(self, row):
        """By how many percent the hook's work for the two kinds of open grew, whichever grew more."""
        return max(
            100 * (self.of(row, f"{kind} after") / self.of(row, f"{kind} before") - 1) for kind in OPENS
        )


class Target(NamedTuple):
    title: str
    must: float  # The most that passes.
    aim: Optional[float]
    form: str
    figure: Callable[[Figures], float]


def job_target(job: str, must: float, aim: Optional[float]) -> Target:
    title = f"{TITLES[job]}, with the daemon"
    return Target(title, must, aim, PERCENT, lambda f: f.percent(job, parts=("own", "daemon")))


def over(row: str, rival: str) -> Callable[[Figures], float]:
    return lambda f: f.added(row) / f.added(row, rival)


PERCENT, RATIO, MEGABYTES = "{:+.1f}%", "{:.2f}", "{:.1f} MB"
MAPS = Target("BPF maps with one sandbox", 20, 10, MEGABYTES, lambda f: f.of("memory", "maps") / 1e6)
TARGETS = [
    Target("Repeated open: added, over what Landlock adds", 0.75, None, RATIO, over("open", "landlock")),
    Target("The same, with files being renamed elsewhere", 1, 0.6, RATIO, over("churn", "landlock")),
    Target("First opens missing from the log", 0, None, "{:,}", lambda f: f.of("first", "unrecorded")),
    Target("An open's hook, with 10,000 rules", 10, None, PERCENT, lambda f: f.growth("rules")),
    Target("An open's hook, with 1,024 sandboxes", 10, None, PERCENT, lambda f: f.growth("sandboxes")),
    Target("Open outside any sandbox, in instructions", 400, None, "{:+,}", lambda f: f.added("outside")),
    Target(TITLES["exec"], 3, None, PERCENT, lambda f: f.percent("exec")),
    Target(f"{TITLES['connect']}, with the daemon", 12, 5, PERCENT,
           lambda f: f.percent("connect", parts=("own", "daemon"))),
    job_target("git", 10, 5),
    job_target("grep", 35, 24),
    job_target("build", 3, None),
    job_target("npm", 3, None),
    Target("`picket run -- true`, over bubblewrap", 2, None, RATIO,
           lambda f: f.total("start") / f.total("start", "bubblewrap")),
    Target("Idle daemon and helpers, resident", 30, None, MEGABYTES,
           lambda f: f.of("memory", "resident") / 1e6),
    MAPS,
    Target("Lost of 100,000 distinct denials", 0, None, "{:,}", lambda f: f.of("burst", "unrecorded")),
]  # fmt: skip


def attempt(figure, *arguments):
    try:
        return figure(*arguments)
    except (KeyError, ZeroDivisionError):
        return None


def judge(kernel):
    """The targets that its figures bear on."""
    values = {target: attempt(target.figure, Figures(kernel["rows"])) for target in TARGETS}
    # It reports every map as if it were full.
    if kernel.get("release", "").startswith("6.1."):
        del values[MAPS]
    return {
        target.title: {"value": value, "limit": target.must, "met": value <= target.must}
        for target, value in values.items()
        if value is not None
    }


def table(heading, lines):
    lines = [heading, ["---"] + ["--:"] * (len(heading) - 1), *lines] if lines else []
    return "".join(f"| {' | '.join(cell or '' for cell in line)} |\n" for line in lines)


def targets_table(kernels):
    def line(target):
        limits = [limit is not None and target.form.format(limit) for limit in (target.must, target.aim)]
        verdicts = [kernel["targets"].get(target.title) for kernel in kernels.values()]
        figures = [
            each and target.form.format(each["value"]) + " **missed**" * (not each["met"])
            for each in verdicts
        ]
        return any(figures) and [target.title, *limits, *figures]

    return table(["Measure", "Must", "Aim", *kernels], [*filter(None, map(line, TARGETS))])


def amount(number, sign=""):
    return f"{number / 1e6:{sign},.1f} M" if abs(number) >= 1e6 else f"{number:{sign},}"


def costs_table(kernel):
    figures = Figures(kernel["rows"])

    def added(row, confinement):
        percent = f"{figures.percent(row, confinement):+.1f}%"
        return percent if row in JOBS else amount(figures.added(row, confinement), "+")

    def daemon(row):
        share = figures.of(row, "daemon")
        return f"{100 * share / figures.plain(row):+.1f}%" if row in JOBS else amount(share, "+")

    lines = [
        [TITLES[row], amount(figures.plain(row)), *(attempt(added, row, name) for name in EVERYONE[1:])]
        + [attempt(daemon, row)]
        for row in TITLES
        if attempt(figures.plain, row)
    ]
    return table(
        [kernel["unit"].capitalize(), *(TITLES[name] for name in EVERYONE), "picket's daemon"], lines
    )


def details_table(kernels):
    details = {
        "Repeated open, after a directory's rename": lambda f: amount(
            f.of("churn", "directory") - f.of("churn", "directory", "none"), "+"
        ),
        "The hook alone, for a repeated open": lambda f: amount(f.of("rules", "open before")),
        "The hook alone, for a first open": lambda f: amount(f.of("rules", "first before")),
        "fork+exec, with the variables that `run` adds": lambda f: amount(
            f.of("exec", "with variables") - f.of("exec", "with variables", "none"), "+"
        ),
        "A start that has to compile, with the daemon": lambda f: amount(f.of("start", "compiling")),
        "A denial in the burst": lambda f: amount(f.of("burst")),
        "The daemon's work for it": lambda f: amount(f.of("burst", "daemon")),
    }
    for job in JOBS:
        details[
            f"{TITLES[job]}, with the start and end of `picket run` too"
        ] = lambda f, job=job: f"{f.percent(job, parts=('own', 'daemon', 'launch')):+.1f}%"
    lines = [
        [title, *(attempt(detail, Figures(kernel["rows"])) for kernel in kernels.values())]
        for title, detail in details.items()
    ]
    return table(["picket", *kernels], [line for line in lines if any(line[1:])])


def markdown(kernels):
    measured = {name: kernel for name, kernel in kernels.items() if kernel["targets"]}
    parts = [targets_table(measured)]
    for name, kernel in kernels.items():
        parts += [f"### {'Native' if name == 'native' else 'Linux ' + name}\n", costs_table(kernel)]
        left = kernel["unavailable"].items()
        parts += ["".join(f"- Not run: {TITLES.get(what, what)}, as {why}.\n" for what, why in left)]
    if details := details_table(measured):
        parts += ["### More of picket's figures\n", details]
    return "\n".join(filter(None, parts))

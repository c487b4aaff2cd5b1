"""Judges the figures of one or more kernels against the targets, and lays them out as Markdown."""

from rows import EVERYONE

TITLES = {
    "none": "Unconfined",
    "landlock": "Landlock",
    "apparmor": "AppArmor",
    "bubblewrap": "bubblewrap",
    "picket": "picket",
    "open": "Repeated `open`+`close`",
    "churn": "The same, after a rename",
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
JOB_LIMITS = {"git": 3, "grep": 10, "build": 3, "npm": 3}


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
        """By how many percent the added cost of the two kinds of open grew, whichever grew more."""
        pairs = (("open", "open"), ("own", "first"))
        return max(
            100 * (self.of(row, figure) - self.of(small)) / self.added(small) for figure, small in pairs
        )


# A title, the limit in words and as a number, how to get the figure, and how to write it.
TARGETS = [
    ("Repeated open: added, over what Landlock adds", "0.75", 0.75,
     lambda f: f.added("open") / f.added("open", "landlock"), "{:.2f}"),
    ("First open: added, over what AppArmor adds", "1", 1,
     lambda f: f.added("first") / f.added("first", "apparmor"), "{:.2f}"),
    ("First opens missing from the log", "0", 0, lambda f: f.of("first", "unrecorded"), "{:,}"),
    ("Added cost of opens with 10,000 rules", "+10%", 10, lambda f: f.growth("rules"), "{:+.1f}%"),
    ("Added cost of opens with 1,024 sandboxes", "+10%", 10, lambda f: f.growth("sandboxes"), "{:+.1f}%"),
    ("Open outside any sandbox, in instructions", "+400", 400, lambda f: f.added("outside"), "{:+,}"),
    (TITLES["exec"], "+3%", 3, lambda f: f.percent("exec"), "{:+.1f}%"),
    (TITLES["connect"], "+5%", 5, lambda f: f.percent("connect"), "{:+.1f}%"),
    *[
        (f"{TITLES[job]}, with the daemon", f"+{limit}%", limit,
         lambda f, job=job: f.percent(job, parts=("own", "daemon")), "{:+.1f}%")
        for job, limit in JOB_LIMITS.items()
    ],
    ("`picket run -- true`, over bubblewrap", "2", 2,
     lambda f: f.total("start") / f.total("start", "bubblewrap"), "{:.2f}"),
    ("Idle daemon and helpers, resident", "30 MB", 30,
     lambda f: f.of("memory", "resident") / 1e6, "{:.1f} MB"),
    ("Lost of 100,000 distinct denials", "0", 0, lambda f: f.of("burst", "unrecorded"), "{:,}"),
]  # fmt: skip


def attempt(figure, *arguments):
    try:
        return figure(*arguments)
    except (KeyError, ZeroDivisionError):
        return None


def judge(rows):
    """The targets that these figures bear on."""
    values = ((title, limit, attempt(figure, Figures(rows))) for title, _, limit, figure, _ in TARGETS)
    return {
        title: {"value": value, "limit": limit, "met": value <= limit}
        for title, limit, value in values
        if value is not None
    }


def table(heading, lines):
    lines = [heading, ["---"] + ["--:"] * (len(heading) - 1), *lines] if lines else []
    return "".join(f"| {' | '.join(cell or '' for cell in line)} |\n" for line in lines)


def targets_table(kernels):
    def cell(verdict, form):
        return verdict and form.format(verdict["value"]) + (" met" if verdict["met"] else " **missed**")

    lines = [
        [title, limit, *(cell(kernel["targets"].get(title), form) for kernel in kernels.values())]
        for title, limit, _, _, form in TARGETS
    ]
    return table(["Measure", "At most", *kernels], [line for line in lines if any(line[2:])])


def amount(number, sign=""):
    return f"{number / 1e6:{sign},.1f} M" if abs(number) >= 1e6 else f"{number:{sign},}"


def costs_table(kernel):
    figures = Figures(kernel["rows"])

    def added(row, confinement):
        percent = f"{figures.percent(row, confinement):+.1f}%"
        return percent if row in JOB_LIMITS else amount(figures.added(row, confinement), "+")

    def daemon(row):
        share = figures.of(row, "daemon")
        return f"{100 * share / figures.plain(row):+.1f}%" if row in JOB_LIMITS else amount(share, "+")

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
        "Repeated open, 10,000 rules": lambda f: amount(f.of("rules", "open") - f.plain("open"), "+"),
        "First open, 10,000 rules": lambda f: amount(f.of("rules") - f.plain("first"), "+"),
        "Repeated open, 1,024 sandboxes": lambda f: amount(f.of("sandboxes", "open") - f.plain("open"), "+"),
        "First open, 1,024 sandboxes": lambda f: amount(f.of("sandboxes") - f.plain("first"), "+"),
        "fork+exec, with the variables that `run` adds": lambda f: amount(
            f.of("exec", "with variables") - f.of("exec", "with variables", "none"), "+"
        ),
        "A denial in the burst": lambda f: amount(f.of("burst")),
        "The daemon's work for it": lambda f: amount(f.of("burst", "daemon")),
        "BPF maps, in the kernel": lambda f: f"{f.of('memory', 'maps') / 1e6:.1f} MB",
    }
    for job in JOB_LIMITS:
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

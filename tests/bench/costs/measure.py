"""Measures on the kernel that it runs on, and prints each result as a line of JSON.

usage: measure.py guest|native ROW,... CONFINEMENT,... [profile] [bare-host]
"""

import json
import os
import re
import sys
from contextlib import closing
from statistics import median

from confinements import CONFINEMENTS
from meter import InstructionCounter, Stopwatch
from place import Place, imitate_systemd
from rows import GUEST_ONLY, ROWS, Rows
from session import Session


def emit(**result):
    print(json.dumps(result), flush=True)


def measure_under(confinement, place, meter, names, profiles):
    rows = Rows(place, meter, confinement, profiles)
    for name in names:
        if rows.is_picket:
            confinement.extend_policy()
            confinement.start_segment()
        runs = [getattr(rows, name)() for _ in range(meter.repeats)]
        figures = {key: round(median(run[key] for run in runs)) for key in runs[0]}
        emit(row=name, confinement=confinement.name, figures=figures)


def prove(kind, place):
    """Returns the confinement, once it has refused something. Only a native kernel may lack one."""
    confinement = None
    try:
        confinement = kind(place)
        if not place.is_guest:
            Session(place, confinement).close()
        return confinement
    except (RuntimeError, OSError) as error:
        if confinement:
            confinement.close()
        if place.is_guest:
            raise
        emit(what=kind.name, unavailable=re.split(r"\. |\n", str(error))[0].rpartition("was run: ")[2])
        return None


def main(where, rows, confinements, *flags):
    emit(release=os.uname().release)
    with closing(Place(where == "guest")) as place:
        if place.is_guest and "bare-host" not in flags:
            imitate_systemd(place.top)
        meter = InstructionCounter() if place.is_guest else Stopwatch()
        if place.is_guest:
            with Session(place) as session:
                meter.check(session)
        wanted = [
            name for name in ROWS if name in rows.split(",") and (place.is_guest or name not in GUEST_ONLY)
        ]
        if left := sorted(set(rows.split(",")) - set(wanted)):
            emit(unavailable="they need a guest", what=f"the rows {', '.join(left)}")
        for name, kind in CONFINEMENTS.items():
            names = [row for row in wanted if name in ROWS[row]]
            if names and name in confinements.split(",") and (confinement := prove(kind, place)):
                with closing(confinement):
                    measure_under(confinement, place, meter, names, "profile" in flags)


if __name__ == "__main__":
    main(*sys.argv[1:])

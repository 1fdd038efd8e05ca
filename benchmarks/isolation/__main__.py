"""Measures one session's small requests, and the process's memory, while others do their worst.

Run it with `make isolation`, on an idle Linux machine. It starts its own processes on loopback, and stops by itself.
"""

import time
from contextlib import closing

import click

from benchmarks.isolation import lab
from benchmarks.isolation.bystander import Bystander
from benchmarks.isolation.loads import LOADS, SPELL
from benchmarks.speed.report import Table
from benchmarks.speed.rig import DATABASES, forget_peak, megabytes, service
from livesysid.service.budget import BUDGET, WAITING

SLOWER = 10
"""The most that a load may multiply the quiet 99th percentile by, and that late values may cost over samples."""
MEMORY = (BUDGET + WAITING) / 1e6
ONE_LATE_KB = 20
"""A few pages of the database."""


def _beside(table, name, database):
    with service(database) as caller:
        if not (load := LOADS[name](caller)):
            return
        with closing(Bystander(caller.server)) as bystander:
            _, quiet, _ = bystander.during(lambda: time.sleep(SPELL))
            forget_peak(caller.server)
            before = megabytes(caller.server)
            median, slow, longest = bystander.during(load)
        grown = megabytes(caller.server, "VmHWM") - before
    ratio, memory = table.judged(slow / quiet, slow <= SLOWER * quiet), table.judged(grown, grown <= MEMORY)
    table.add(f"{LOADS[name].__doc__}, {database}", quiet, median, slow, longest, ratio, memory)


def _lab(table, database):
    with service(database) as caller:
        for rows, (append_ms, append_kb), (ms, kb) in lab.costs(caller):
            ratio = table.judged(ms / append_ms, ms <= SLOWER * append_ms)
            table.add(
                f"{rows:,}, {database}",
                append_ms,
                ms,
                ratio,
                append_kb,
                table.judged(kb, rows > 1 or kb <= ONE_LATE_KB),
            )


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice([*LOADS, "lab"]))
@click.option("--database", "databases", multiple=True, default=DATABASES, type=click.Choice(DATABASES))
def main(parts, databases):
    beside = Table("Beside", "Quiet 99th, ms", "Median", "99th", "Longest", "99th over quiet", "Memory added, MB")
    costs = Table("Values", "As samples, ms", "Late, ms", "Ratio", "As samples, kB written", "Late, kB")
    for name in parts or [*LOADS, "lab"]:
        for database in databases:
            if name == "lab":
                _lab(costs, database)
            else:
                _beside(beside, name, database)
    click.echo("\n\n".join(str(table) for table in (beside, costs) if table.rows))
    if beside.missed or costs.missed:
        raise click.ClickException("A figure missed what it must reach.")


if __name__ == "__main__":
    main()

"""Measures speed and memory, and prints Markdown tables. With no PARTS, it runs them all.

It needs Linux, wrk, Postgres and an otherwise idle machine. It starts its own processes on loopback, and stops by
itself. The exit status is 1 if a figure misses what it must reach.
"""

import os
import shutil
import sys
import time

import click

from benchmarks.speed import calls, headline, scale, sharing, startup
from benchmarks.speed.rig import DATABASES
from tests.deploy.programs import POSTGRES

PARTS = {
    "samples": headline.samples,
    "batches": headline.batches,
    "library": headline.library,
    "calls": calls.calls,
    "sharing": sharing.sharing,
    "sessions": scale.sessions,
    "million": scale.million,
    "startup": startup.startup,
}
SLOW_THE_PEERS = {"OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--database", "databases", multiple=True, default=DATABASES, type=click.Choice(DATABASES))
def main(parts, databases):
    if SLOW_THE_PEERS & os.environ.keys():
        # OpenBLAS has read them by now, so only a new process is rid of them.
        kept = {name: value for name, value in os.environ.items() if name not in SLOW_THE_PEERS}
        os.execve(sys.executable, sys.orig_argv, kept)
    if not shutil.which("wrk") or ("postgres" in databases and not POSTGRES):
        raise click.ClickException("This needs the programs wrk and postgres. `--database sqlite` spares the second.")
    missed = False
    for name in parts or PARTS:
        began = time.monotonic()
        click.echo(f"## {name}\n\n{PARTS[name].__doc__}\n")
        for table in PARTS[name](databases):
            click.echo(f"{table}\n")
            missed |= table.missed
        click.echo(f"That took {time.monotonic() - began:.0f} s.\n")
    sys.exit(missed)


if __name__ == "__main__":
    main()

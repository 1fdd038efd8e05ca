"""python -m benchmarks.papers"""

from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.papers import figures, tables
from benchmarks.papers.experiments import Bench
from livesysid.client import Client
from tests.servers import Server

FIGURES = Path(__file__).parents[2] / "docs" / "figures"


def _show(title: str, table: str) -> None:
    click.echo(f"## {title}\n\n{table}\n")


def _report(client: Client, seeds: int, folder: Path) -> None:
    ranged, unranged = ([Bench(client, seed, given) for seed in range(seeds)] for given in (True, False))
    results = tables.run_online(ranged)
    _show("The hierarchy against a flat network", tables.online_table(results))
    figures.hierarchy(results).savefig(folder / "hierarchy.png", dpi=90)
    for number in (1, 2):
        results = tables.run_example(ranged, number)
        _show(f"dafm, example {number}", tables.example_table(results))
        figures.example(results, number).savefig(folder / f"example-{number}.png", dpi=90)
    _show("With and without ranges", tables.scaling_table(ranged, unranged))
    _show("Endurance", tables.endurance_table(ranged[0], unranged[0]))


@click.command()
@click.option("--seeds", type=click.IntRange(1), default=7, show_default=True, help="Runs behind each median.")
@click.option(
    "--figures",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default=FIGURES,
    show_default="docs/figures",
    help="Where the figures go.",
)
def main(seeds: int, folder: Path) -> None:
    """Reruns the papers' experiments on a server of its own, prints their tables and draws their figures."""
    folder.mkdir(parents=True, exist_ok=True)
    with (
        TemporaryDirectory() as scratch,
        Server(f"sqlite:///{scratch}/papers.db") as server,
        Client(server.url) as client,
    ):
        _report(client, seeds, folder)
    click.echo(f"The figures are in {folder}.")


if __name__ == "__main__":
    main()

"""Scores the library beside padasip and River, on a folder of records or on simulated plants."""

import argparse
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.accuracy import free_run
from benchmarks.accuracy.peers import Peer, settings
from benchmarks.accuracy.records import read
from benchmarks.accuracy.scoring import Score, new_model, score
from benchmarks.plants import Record, simulate

MOST_ROWS = 10_000
MEASURES = {"one_step": "One-step", "forecast": "Forecast"}
Scores = tuple[Score, dict[str, Score]]


def run(record: Record) -> Scores:
    signals = sum(columns.shape[1] for columns in record)
    with threadpool_limits(1), np.errstate(all="ignore"):
        peers = {s.name: score(Peer(s, *record), *record) for s in settings() if s.fits(signals)}
    return score(new_model(*record), *record), peers


def print_table(header: list[str], rows: Iterable[list[str]]) -> None:
    for row in header, ["---"] * len(header), *rows:
        print(f"| {' | '.join(row)} |")
    print()


def report(results: dict[str, Scores]) -> None:
    def ratio(name: str, measure: str, peer: str | None = None) -> float:
        ours, peers = results[name]
        theirs = min(getattr(peers[p], measure) for p in ([peer] if peer else peers))
        return float(theirs / getattr(ours, measure))

    def row(name: str, ours: Score) -> list[str]:
        cells = [cell for m in MEASURES for cell in (f"{getattr(ours, m):.3g}", f"{ratio(name, m):.2f}")]
        return [name, *cells, f"{ours.coverage:.1%}"]

    header = ["Record", "One-step error", "Hindsight ratio", "Forecast error", "Hindsight ratio", "95% band covers"]
    print_table(header, (row(name, ours) for name, (ours, _) in results.items()))
    everywhere, summary = set.intersection(*(set(peers) for _, peers in results.values())), []
    for measure, title in MEASURES.items():
        single, peer = min((geometric_mean(ratio(name, measure, p) for name in results), p) for p in everywhere)
        worst, where = min((ratio(name, measure), name) for name in results)
        hindsight = geometric_mean(ratio(name, measure) for name in results)
        summary.append([title, f"{single:.2f} ({peer})", f"{hindsight:.2f}", f"{worst:.2f} ({where})"])
    print_table(["", "Best single peer", "Hindsight", "Worst record"], summary)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="CSV files with the columns u1..um, y1..yp")
    parser.add_argument("--start", action="append", default=[], metavar="RECORD=ROW", help="skip a record's first rows")
    arguments = parser.parse_args()
    records = simulate()
    if arguments.folder:
        starts = {name: int(row) for name, row in (start.split("=") for start in arguments.start)}
        paths = {path.stem: path for path in sorted(arguments.folder.glob("*.csv")) if path.suffixes == [".csv"]}
        found = {name: read(path, starts.get(name, 0), starts.get(name, 0) + MOST_ROWS) for name, path in paths.items()}
        if not (records := {name: record for name, record in found.items() if record}):
            parser.error(f"{arguments.folder} holds no CSV file with the columns u1..um, y1..yp")
    with ProcessPoolExecutor() as pool:
        report(dict(zip(records, pool.map(run, records.values()), strict=True)))
    if arguments.folder and (rows := list(free_run.rows(arguments.folder))):
        ours = ["One pass", f"After {free_run.PASSES} more"]
        print_table(["Free run, RMSE", *ours, "Linear ARX", "Polynomial NARX", "Best published"], rows)


if __name__ == "__main__":
    main()

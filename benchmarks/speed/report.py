"""Figures as Markdown tables."""

import numpy as np


def figure(value):
    """To three significant digits."""
    return f"{float(f'{value:.3g}'):,.0f}" if value >= 100 else f"{value:.3g}"


def _cell(value):
    return value if isinstance(value, str) else figure(value)


class Table:
    def __init__(self, *header):
        self.header, self.rows, self.missed = header, [], False

    def add(self, *cells):
        self.rows.append(list(map(_cell, cells)))

    def judged(self, value, holds):
        self.missed |= not holds
        return _cell(value) + ("" if holds else " (MISSED)")

    def __str__(self):
        return "\n".join(f"| {' | '.join(row)} |" for row in (self.header, ["---"] * len(self.header), *self.rows))


class Comparison(Table):
    def __init__(self):
        super().__init__("Work", "livesysid", "Yardstick", "Its figure", "Ratio", "Range", "Must reach", "Goal")

    def compare(self, work, ours, yardstick, theirs, must=None, goal=None, less_is_better=False):
        """Both sides have a figure from each round, and the ratio is the median of the rounds' own."""
        ratios = np.divide(ours, theirs)
        ratio = np.median(ratios)
        holds = must is None or (ratio <= must if less_is_better else ratio >= must)
        bars = ["" if bar is None else f"{'≤ ' * less_is_better}{bar}" for bar in (must, goal)]
        spread = f"{figure(ratios.min())}–{figure(ratios.max())}"
        self.add(work, np.median(ours), yardstick, np.median(theirs), self.judged(ratio, holds), spread, *bars)

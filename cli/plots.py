"""Plots, as text for the terminal and as an HTML file that needs no network."""

from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path

import click
import numpy as np

Line = tuple[Sequence[float], Sequence[float | None]]
WIDTH, HEIGHT = 72, 12


def print_plot(marked: Mapping[str, Line]) -> None:
    """Each line is drawn with its key, as its mean in each column. Later lines cover earlier ones."""
    lines = {mark: np.array(line, float) for mark, line in marked.items()}
    points = np.hstack(list(lines.values()))
    (left, low), (right, high) = np.nanmin(points, axis=1), np.nanmax(points, axis=1)
    canvas = np.full((HEIGHT, WIDTH), " ")
    for mark, line in lines.items():
        x, y = line[:, ~np.isnan(line[1])]
        columns = np.rint((x - left) / (right - left or 1) * (WIDTH - 1)).astype(int)
        for column in np.unique(columns):
            canvas[round((high - y[columns == column].mean()) / (high - low or 1) * (HEIGHT - 1)), column] = mark
    labels = [f"{high:.4g}", *[""] * (HEIGHT - 2), f"{low:.4g}"]
    for label, row in zip(labels, canvas, strict=True):
        click.echo(f"{label:>10} |{''.join(row)}".rstrip())


def write_plots(file: Path, panels: Mapping[str, Mapping[str, Line]], axis: str) -> None:
    """One panel under another, by title, each with its lines by name. Plotly reads its labels as HTML."""
    from plotly import colors, subplots  # type: ignore[import-untyped]

    figure = subplots.make_subplots(len(panels), subplot_titles=[escape(title, quote=False) for title in panels])
    for row, lines in enumerate(panels.values(), 1):
        for n, (name, (x, y)) in enumerate(lines.items()):
            style = {"mode": "lines", "line_color": colors.qualitative.D3[n % 10], "showlegend": row == 1}
            figure.add_scatter(x=x, y=y, name=name, legendgroup=name, row=row, col=1, **style)
    figure.update_xaxes(title_text=axis, row=len(panels))
    figure.update_layout(height=100 + 300 * len(panels), template="plotly_white")
    figure.write_html(file)

"""What the commands share: reaching the service, tables, and errors as one line."""

import gc
import io
import sys
import time
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from livesysid.client import Client

FIRST_CONTACT = 3
"""Seconds to wait for a service that is just starting. One that has answered gets the client's longer patience."""
PATIENCE = 10
"""Seconds between lines of progress, where there is no terminal to draw a bar on."""


class Commands(click.Group):
    def main(self, *args: Any, **kwargs: Any) -> Any:
        # A name such as `Temp (°C)` must not stop the command on a console that lacks the character.
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        return super().main(*args, **kwargs)


def fail(reason: object) -> click.ClickException:
    """An error on one line, which cannot carry a terminal's control codes."""
    return click.ClickException("".join(c if c.isprintable() else " " for c in str(reason)))


@contextmanager
def lasting() -> Iterator[None]:
    """For imports. What they make lives to the end, and searching it for cycles takes a fifth of a short command."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def one_line_errors() -> Iterator[None]:
    """The service's errors, and those of the user's files and values, end the command with one line."""
    from livesysid.client import ServiceError

    try:
        yield
    except ServiceError as error:
        hint = " (the command takes its key from LIVESYSID_API_KEY)" if error.status == 401 else ""
        raise fail(f"{error}{hint}") from error
    except BrokenPipeError:
        raise  # Click ends quietly when a reader such as `head` has had enough.
    except (ValueError, OSError) as error:
        raise fail(error) from error


@contextmanager
def connect(url: str | None, **options: Any) -> Iterator["Client"]:
    from livesysid.client import Client

    with one_line_errors(), Client(url, **options) as client:
        deadline = time.monotonic() + FIRST_CONTACT
        while not client.healthy():
            if time.monotonic() > deadline:
                raise fail(f"no service answers at {client.url}; start one with `livesysid serve`, or pass --url")
            time.sleep(0.1)
        yield client


@contextmanager
def progress(label: str) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with the share that is done."""
    shown = time.monotonic()
    with click.progressbar(length=1000, label=label, file=sys.stderr, hidden=not sys.stderr.isatty()) as bar:

        def advance(share: float) -> None:
            nonlocal shown
            bar.update(int(1000 * share) - bar.pos)
            if bar.hidden and time.monotonic() - shown > PATIENCE:
                shown = time.monotonic()
                click.echo(f"{label}: {share:.0%}", err=True)

        yield advance


def _width(text: str) -> int:
    return len(text) + sum(unicodedata.east_asian_width(c) in "WF" for c in text)


def print_table(rows: Sequence[Sequence[str]], align: str) -> None:
    """`align` has < or > for each column."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, align, widths, strict=True)
        click.echo(
            "  ".join(f"{cell:{side}{width - _width(cell) + len(cell)}}" for cell, side, width in cells).rstrip()
        )


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def assignment(text: str, option: str) -> tuple[str, list[float]]:
    """`NAME=1,2` as a name and numbers. The name may itself hold `=`, or be left out."""
    name, _, values = text.rpartition("=")
    try:
        return name.strip(), [float(value) for value in values.split(",")] if values else []
    except ValueError:
        raise fail(f"{option} {text}: give NAME=NUMBERS, with commas between the numbers") from None

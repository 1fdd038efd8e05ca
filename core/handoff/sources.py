"""An exported model as C. Users' text reaches it only as escaped string literals."""

import re
from collections.abc import Iterable
from importlib import resources
from string import Template
from typing import Any

from livesysid.core.process.curves import RULES
from livesysid.schema.export import ExportedModel, RuleCurve

PER_LINE = 4


def identifier(name: str) -> str:
    """For the files and the functions. Its ending keeps it clear of keywords and of the C library's headers."""
    plain = re.sub("[^a-z0-9]+", "_", name.lower()).strip("_")[:64]
    return f"{plain}_model" if plain[:1].isalpha() else f"plant_{plain}_model".replace("__", "_")


def filled(template: str, name: str, **values: object) -> str:
    text = (resources.files(__package__) / "templates" / template).read_text("ascii")
    return Template(text).substitute(values, name=name, NAME=name.upper())


def _literal(value: Any, indent: str = "") -> str:
    if isinstance(value, str):
        escaped = re.sub(rb"[^\w .,:()-]", lambda found: b"\\%03o" % ord(found[0]), value.encode())
        return f'"{escaped.decode()}"'
    if not isinstance(value, Iterable):
        return repr(value)
    parts = [_literal(part, indent + "    ") for part in value]
    if sum(map(len, parts)) < 100:
        return "{" + ", ".join(parts) + "}"
    each = 1 if any(part[0] in '{"' for part in parts) else PER_LINE
    rows = (f"{indent}    {', '.join(parts[n : n + each])},\n" for n in range(0, len(parts), each))
    return "{\n" + "".join(rows) + indent + "}"


def sources(model: ExportedModel, name: str) -> dict[str, str]:
    """The header and the code, by file name. The tables' columns are those of the structures in the templates."""
    curves: list[Any] = [(1, [0], [0], [0], [0])]
    lines, modes, branches, heads, past, states, integrals = (list[Any]() for _ in range(7))

    def curve_of(curve: RuleCurve | None) -> int:
        if curve is None:
            return 0
        curves.append((curve.width, curve.centres, curve.constants, curve.slopes, curve.end_slopes))
        return len(curves) - 1

    for input in model.inputs:
        lines.append((len(past), len(input.past)))
        past += input.past
    for output in model.outputs:
        places = curve_of(output.curve), len(branches), len(branches) + len(output.branches)
        kept = output.disturbance.drive_kept, output.disturbance.load_kept
        heads.append((*places, output.centre, output.span, output.curve_centre, output.curve_span, *kept))
        for b in output.branches:
            whole = b.input, curve_of(b.curve), b.delay, len(modes), len(modes) + len(b.modes)
            branches.append((*whole, b.centre, b.span, b.reach, b.balance, b.fraction, b.direct, b.slope))
            modes += [(mode.pole, mode.residue) for mode in b.modes]
            states += [mode.state for mode in b.modes]
            integrals.append(b.integral)
    latest = [input.value for input in model.inputs]
    disturbances = [(d.level, d.ramp, d.drive, d.load) for d in (output.disturbance for output in model.outputs)]
    values = {
        "next_offset": model.next_offset,
        "period": model.sample_time or 1.0,
        "rules": RULES,
        "inputs": len(model.inputs),
        "outputs": len(model.outputs),
        "past_count": max(len(past), 1),
        "mode_count": len(modes),
        "branch_count": len(branches),
        "input_names": [input.name for input in model.inputs],
        "output_names": [output.name for output in model.outputs],
        "latest": latest,
        "curves": curves,
        "lines": lines,
        "modes": modes,
        "branches": branches,
        "heads": heads,
        "present": (latest, past or [0], [0], states, integrals, disturbances),
    }
    literals = {key: _literal(value) for key, value in values.items()}
    return {f"{name}.{kind}": filled(f"model.{kind}", name, **literals) for kind in "hc"}

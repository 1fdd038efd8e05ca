"""The files that an export gives: JSON, a zip of C, or an FMI 2.0 co-simulation unit."""

import io
import logging
import platform
import shutil
import subprocess
import sys
import uuid
import zipfile
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from livesysid.core.errors import InputError
from livesysid.core.handoff.sources import filled, identifier, sources
from livesysid.schema.export import ExportedModel, Format

log = logging.getLogger(__name__)
BINARIES = {("linux", "x86_64"): "linux64/{}.so", ("darwin", "x86_64"): "darwin64/{}.dylib"}
"""FMI 2.0 has no folder for an ARM processor, and a binary in another's folder would only fail to load."""
COMPILING = 60
"""Seconds."""


def _zipped(files: Mapping[str, str | bytes]) -> bytes:
    """With no dates, so that one model always gives the same bytes."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return content.getvalue()


def _description(model: ExportedModel, name: str, guid: str) -> bytes:
    period, time = model.sample_time or 1.0, "seconds" if model.sample_time else "samples"
    root = Element("fmiModelDescription", fmiVersion="2.0", modelName=name, guid=guid, generationTool="livesysid")
    root.set("description", f"A process model, starting before sample {model.next_offset}. Time is in {time}.")
    unit = SubElement(root, "CoSimulation", modelIdentifier=name, canHandleVariableCommunicationStepSize="true")
    unit.attrib |= {"canNotUseMemoryManagementFunctions": "true", "canGetAndSetFMUstate": "true"}
    SubElement(SubElement(unit, "SourceFiles"), "File", name="fmu.c")
    SubElement(SubElement(root, "LogCategories"), "Category", name="logStatusError")
    SubElement(root, "DefaultExperiment", startTime="0", stopTime=repr(1000 * period), stepSize=repr(period))

    variables, structure = SubElement(root, "ModelVariables"), SubElement(root, "ModelStructure")
    unknowns = SubElement(structure, "Outputs"), SubElement(structure, "InitialUnknowns")

    def variable(name: str, **more: str) -> Element:
        return SubElement(variables, "ScalarVariable", {"name": name, "valueReference": str(len(variables))} | more)

    for input in model.inputs:
        SubElement(variable(input.name, causality="input"), "Real", start=repr(input.value))
    for output in model.outputs:
        grades = ", ".join(f"{input.name}: {grade}" for input, grade in zip(model.inputs, output.grades, strict=True))
        SubElement(variable(output.name, causality="output", description=f"Grades. {grades}"), "Real")
        instant = sorted({b.input + 1 for b in output.branches if b.direct and b.delay - b.fraction < 1})
        for group in unknowns:
            SubElement(group, "Unknown", index=str(len(variables)), dependencies=" ".join(map(str, instant)))
    indent(root)
    description: bytes = tostring(root, "UTF-8", xml_declaration=True)
    return description


def _binary(code: Mapping[str, str], name: str) -> dict[str, bytes]:
    """For this machine, if it has a C compiler. Any other builds the unit from its sources."""
    compiler, place = shutil.which("cc"), BINARIES.get((sys.platform, platform.machine()))
    if not (compiler and place):
        return {}
    try:
        with TemporaryDirectory() as folder:
            for file, text in code.items():
                Path(folder, file).write_text(text, "ascii")
            options = ["-std=c99", "-O1", "-shared", "-fPIC", "-fvisibility=hidden", "-o", "unit", "fmu.c", "-lm"]
            subprocess.run([compiler, *options], cwd=folder, check=True, capture_output=True, timeout=COMPILING)
            return {f"binaries/{place.format(name)}": Path(folder, "unit").read_bytes()}
    except (OSError, subprocess.SubprocessError) as error:
        log.warning("The C compiler failed, so the FMU holds only sources", extra={"reason": str(error)})
        return {}


def _fmu(model: ExportedModel, name: str) -> bytes:
    guid = f"{{{uuid.uuid5(uuid.NAMESPACE_OID, name + model.model_dump_json())}}}"
    code = sources(model, name) | {"fmu.c": filled("fmu.c", name, guid=guid)}
    files = {f"sources/{file}": text.encode() for file, text in code.items()} | _binary(code, name)
    return _zipped({"modelDescription.xml": _description(model, name, guid)} | files)


def archive(model: ExportedModel, format: Format, name: str) -> bytes:
    if format == "fmu":
        return _fmu(model, identifier(name))
    if format == "c":
        return _zipped(sources(model, identifier(name)))
    if format == "json":
        return model.model_dump_json().encode()
    raise InputError("format", "must be fmu, c or json")

"""Write `reference.md` from the public docstrings: `python docs/build_reference.py`."""

import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import griffe

import handfit
from handfit.simulate import recording, take

SECTIONS = {
    "Whole recordings": "track Run Summary Poses HandPoses load_poses write_outputs evaluate locate",
    "Measures of movement": "measures range_of_motion total_active_motion aperture tapping report Report",
    "Trackers": "Tracker DepthTracker ControllerTracker FusedTracker ParticleSettings ObjectPose Estimate",
    "Hands": "Frame HandState Uncertainty Information Pose OpenXRJoints Shape Profile load_profile save_profile",
    "Sensors": "Camera Intrinsics DepthImage RigidTransform Controller Electrode Input ControllerModel ModelCard",
    "Colour": "fetch_models ColorCamera ColorUse",
    "Training": "probe label train calibrate ProbeResult LabelingResult TrainingResult CalibrationResult Take",
    "Sending and physics": "Sender Playground Box",
    "Errors and progress": "HandfitError Progress",
}
PUBLIC = {title: {f"handfit.{n}": getattr(handfit, n) for n in names.split()} for title, names in SECTIONS.items()}
PUBLIC["Simulation"] = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module, names in ((recording, "SimulatedRecording Staging Sensor"), (take, "SimulatedTake Script Motion"))
    for name in names.split()
}
CONSTANTS = "JOINT_NAMES", "ANGLE_NAMES", "OPENXR_NAMES", "Side", "Space"


def members(owner: type) -> Iterator[tuple[str, Any, bool]]:
    """Each public method and property that the class defines: its name, its function, and whether it is a property."""
    for name, member in vars(owner).items():
        function = getattr(member, "fget", None) or getattr(member, "func", None) or getattr(member, "__func__", member)
        is_inherited = any(hasattr(base, name) for base in owner.__mro__[1:]) and not function.__doc__
        if name[0] != "_" and inspect.isfunction(function) and not is_inherited:
            yield name, function, isinstance(member, property | cached_property)


def constructor(owner: type) -> Any:
    """None for a class that users are handed and do not make."""
    return owner.__init__ if "Args:" in owner.__doc__ else None


def signature(name: str, function: Any) -> str:
    """Without types: Python versions print them differently, and the text gives them with their units."""
    parts = [each.replace(annotation=each.empty) for each in inspect.signature(function).parameters.values()]
    text = str(inspect.Signature([each for each in parts if each.name not in ("self", "cls")]))
    return name + re.sub(r"<function (\w+) at \w+>", r"\1", text)


def prose(owner: Any) -> Iterator[str]:
    for section in griffe.Docstring(inspect.getdoc(owner) or "").parse(
        "google", warnings=False, returns_multiple_items=False, returns_named_value=False
    ):
        if isinstance(section.value, str):
            yield section.value
        elif section.kind is griffe.DocstringSectionKind.returns:
            yield f"Returns: {section.value[0].description}"
        else:
            kind = "Argument" if section.kind is griffe.DocstringSectionKind.parameters else "Attribute"
            rows = (f"| `{each.name}` | {' '.join(each.description.split())} |" for each in section.value)
            yield "\n".join([f"| {kind} | |", "|---|---|", *rows])


def entry(name: str, value: Any) -> Iterator[str]:
    yield f"### `{name}`"
    if function := constructor(value) if isinstance(value, type) else value:
        yield f"`{signature(name.rpartition('.')[2], function)}`"
    yield from prose(value)
    for member, function, is_property in members(value) if isinstance(value, type) else ():
        first, *rest = prose(function)
        yield from (f"**`{member if is_property else signature(member, function)}`**: {first}", *rest)


def reference() -> str:
    parts = ["# API reference", "`python docs/build_reference.py` writes this page from the docstrings."]
    for title, entries in PUBLIC.items():
        parts += [f"## {title}", *(part for name, value in entries.items() for part in entry(name, value))]
    values = {name: getattr(value := getattr(handfit, name), "__args__", value) for name in CONSTANTS}
    parts += ["## Names", *(f"`handfit.{name}`: {', '.join(each)}." for name, each in values.items())]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(reference(), encoding="utf-8")

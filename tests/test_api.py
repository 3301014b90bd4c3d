"""The public names: their documentation, and what they do with bad input."""

import importlib.util
import inspect
import re
import typing

import numpy as np
import pytest
from support import ROOT, handfit_cli, random_hand
from typer.main import get_command

import handfit
from handfit import Camera, ControllerTracker, DepthTracker, FusedTracker, HandfitError, track
from handfit.cli.main import app
from handfit.cli.options import with_flags
from handfit.simulate.recording import Staging
from handfit.simulate.take import Script

_spec = importlib.util.spec_from_file_location("build_reference", ROOT / "docs" / "build_reference.py")
_spec.loader.exec_module(docs := importlib.util.module_from_spec(_spec))
PUBLIC = {name: value for section in docs.PUBLIC.values() for name, value in section.items()}
CAMERA = Camera(fx=50, fy=50, cx=16, cy=16, width=32, height=32, depth_scale=0.001, fps=30)
DEPTH = np.zeros((2, 32, 32), np.uint16)


def public_functions():
    """Each one's name, itself, and its documentation."""
    for name, value in PUBLIC.items():
        if not isinstance(value, type):
            yield name, value, value.__doc__
            continue
        if constructor := docs.constructor(value):
            yield name, constructor, value.__doc__
        for member, function, _ in docs.members(value):
            yield f"{name}.{member}", function, function.__doc__


def classes_in(hint):
    parts = hint if isinstance(hint, list) else typing.get_args(hint)
    return {hint} if isinstance(hint, type) and not parts else {each for part in parts for each in classes_in(part)}


def test_the_reference_is_up_to_date_and_has_every_name():
    assert docs.reference() == (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert {f"handfit.{name}" for name in set(handfit.__all__) - set(docs.CONSTANTS)} <= PUBLIC.keys()


def test_every_argument_is_documented_and_every_type_is_exported():
    import pandas

    for name, function, text in public_functions():
        assert text, name
        for argument in inspect.signature(function).parameters.keys() - {"self", "cls"}:
            assert f"`{argument}`" in text or f" {argument}:" in text, (name, argument)
        hints = typing.get_type_hints(function, localns={"pd": pandas})
        own = {each for each in classes_in([*hints.values()]) if each.__module__.startswith("handfit")}
        assert own <= set(PUBLIC.values()), name


def test_no_message_names_a_flag_and_every_keyword_becomes_one():
    def flags(command):
        own = {flag for parameter in command.params for flag in parameter.opts}
        return own.union(*map(flags, getattr(command, "commands", {}).values()))

    known, named = flags(get_command(app)), set()
    for path in (ROOT / "src" / "handfit").rglob("*.py"):
        if "cli" not in path.parts and path.name not in ("__init__.py", "make_models.py", "fetching.py"):  # runs pip
            text = re.sub(r"`(handfit|benchmarks)[^`]*`", "", path.read_text(encoding="utf-8"))
            assert not re.search(r"[ \"]--[a-z]", text), path
            named |= {with_flags(f"`{name}=`") for name in re.findall(r"`([a-z_]+)=", text)}
    assert named - known == {"--covariance"}  # of `Profile`, which no command makes from options


def test_an_error_names_the_keyword_in_python_and_the_flag_on_the_command_line(depth_folder):
    with pytest.raises(HandfitError, match=r"^`clock_offset=` does not apply to a run without `signals=`"):
        track(depth_folder, clock_offset=0.1)
    said = handfit_cli("track", depth_folder, "--clock-offset-ms", 100, succeeds=False).stderr
    assert "--clock-offset-ms does not apply to a run without --with." in said
    controller = ROOT / "examples" / "cylinder.toml"
    said = handfit_cli("track", depth_folder, "--controller", controller, "--hand", "both", succeeds=False).stderr
    assert "--hand both does not apply" in said


def test_the_trackers_take_paths():
    stored = ROOT / "tests" / "fixtures" / "0.1.0"
    camera, profile = stored / "depth" / "camera.json", str(stored / "profile.json")
    for tracker in (
        DepthTracker(camera, profile=profile, controller=stored / "cylinder.toml"),
        ControllerTracker(stored / "cylinder.toml", model=stored / "model.onnx", profile=profile),
        FusedTracker(str(camera), profile=profile),
    ):
        assert tracker.profile.shape.hand_length == handfit.load_profile(profile).shape.hand_length


BAD_CALLS = {
    "fx": lambda: Camera(fx=-1, fy=50, cx=16, cy=16, width=32, height=32),
    "electrodes is missing": lambda: handfit.Controller(name="x"),
    "`path=`": lambda: Camera.load(None),
    "`source=` must be str or Path or Iterable, not 5": lambda: track(5),
    "`camera=` must be Camera or": lambda: DepthTracker({"fx": 1}),
    "`hand=` must be 'auto' or 'left' or 'right' or 'both'": lambda: track(DEPTH, camera=CAMERA, hand="Left"),
    "`method=`": lambda: DepthTracker(CAMERA, method="pso"),
    "`profile=`": lambda: ControllerTracker(profile=0.18),
    "`world=`": lambda: track(DEPTH, camera=CAMERA, world=handfit.RigidTransform(np.eye(2), np.zeros(3))),
    "Give `camera=`": lambda: track(DEPTH),
    "need `camera=`": lambda: track(list(DEPTH)).collect(),
    "`fps=`": lambda: track(DEPTH, camera=CAMERA.model_copy(update={"fps": None})).collect(),
    "fps: Input should be greater than 0": lambda: track(DEPTH, camera=CAMERA, fps=0),
    "no frames": lambda: track([], camera=CAMERA).collect(),
    "`source=` must be an array of numbers": lambda: track(["a.png"], camera=CAMERA).collect(),
    "time_s is a str": lambda: track([("noon", DEPTH[0])], camera=CAMERA).collect(),
    "`depth=`": lambda: DepthTracker(CAMERA).update(None),
    "`depth=` must be an array": lambda: DepthTracker(CAMERA).update([[1, 2], [3]]),
    "`counts=`": lambda: ControllerTracker().update("1,2,3"),
    "time_s is a list": lambda: FusedTracker(CAMERA).update(np.zeros(62), [1]),
    "`particles=` must be from 2": lambda: handfit.ParticleSettings(particles=1),
    "`seed=` must be int": lambda: handfit.ParticleSettings(seed=0.5),
    "`frames=` must be from 1": lambda: Staging(frames=0),
    "`seed=` must be from 0": lambda: Script(seed=-1),
    "`movement=`": lambda: Script(movement="wave"),
    "`run=`": lambda: handfit.write_outputs("recording.bag", "poses.csv"),
    "`files=`": lambda: handfit.write_outputs(track(DEPTH, camera=CAMERA), [1]),
    "`hand=` must be 'left'": lambda: handfit.evaluate("a.csv", "b.csv", "both"),
    "`width=`": lambda: handfit.train("data", "m.onnx", width="half"),
    "`network=`": lambda: handfit.train("data", "m.onnx", network="transformer"),
    "`recordings=`": lambda: handfit.label([1, 2], "data"),
    "`space=`": lambda: handfit.Sender("udp://127.0.0.1:9", "room"),
    "`hands=`": lambda: handfit.Playground().step([random_hand(0).joints]),
    "`size=`": lambda: handfit.Playground([handfit.Box((0, 0, 0), "big", 1)]),
    "with x, y and z": lambda: handfit.Playground([handfit.Box((0, 0), (1, 1, 1), 1)]),
    "60 finite values": lambda: handfit.Shape([0.1, 0.2]),
    "`hand_length=`": lambda: handfit.Profile.average(-1),
    "`covariance=`": lambda: handfit.Profile(handfit.Shape.average(), np.eye(3)),
    "'Left' is not one of": lambda: handfit.Poses.from_frames([])["Left"],
    "'pinky_tip' is not one of": lambda: handfit.Poses.from_frames([]).hand.joint("pinky_tip"),
    "can draw an overlay": lambda: handfit.Poses.from_frames([]).save("a.gif"),
}


@pytest.mark.parametrize("cause", BAD_CALLS)
def test_bad_input_raises_handfit_error_with_its_cause(cause):
    with pytest.raises(HandfitError, match=re.escape(cause)):
        BAD_CALLS[cause]()


def test_numpy_scalars_are_good_input():
    run = track(
        DEPTH,
        camera=CAMERA,
        fps=np.float32(25),
        mirrored=np.True_,
        particles=handfit.ParticleSettings(seed=np.int64(1)),
    )
    assert run.collect().time_s.tolist() == [0, 0.04]
